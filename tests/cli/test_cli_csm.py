"""dbn csm, from the command to the report."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from commands import dbn, runs_of
from PIL import Image

from dbn.csm import load
from dbn.csm.checkpoints import Checkpoint
from dbn.data.images import images_of
from dbn.data.label_noise import Noise
from dbn.data.named.loader import load_named
from dbn.study.planning.request import Request
from dbn.study.planning.sweeps import plan_sweep
from dbn.study.published import csm_table
from dbn.study.store import Store
from dbn.study.tracks.csm import FEATURES
from dbn.study.tracks.csm.figures import accuracy_curves, embeddings
from dbn.study.tracks.csm.plans import crossed, plan_resnets
from dbn.study.tracks.csm.runs import CSMRun

TINY = "--width 0.05 --images 100 --test-images 40 --batch-size 40"
RUN = f"csm run optdigits8 {TINY} --epochs 3"
SAME = CSMRun(dataset="optdigits8", seed=0, width=0.05, images=100, test_images=40)


def stored(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


def test_a_grid_gives_paired_gains_networks_and_a_report(tmp_path):
    runs = runs_of(f"{RUN} --repeats 2 --out", tmp_path)
    assert [(run["lambda"], run["seed"]) for run in runs] == [(0, 0), (0, 1), (1, 0), (1, 1)]
    gain = np.mean([runs[2 + seed]["accuracy"] - runs[seed]["accuracy"] for seed in (0, 1)])
    assert runs[2]["gain"] == pytest.approx(gain)
    assert all(run["shortened"] and run["n_supervised"] == 80 for run in runs)

    first = runs[0]
    curves = json.loads((tmp_path / f"runs/{first['id']}.json").read_text())["curves"]
    assert first["best_epoch"] == 1 + np.argmax(curves["validation"])
    last = first["last_accuracy"], first["last_training_accuracy"]
    assert last == pytest.approx((curves["test"][-1], curves["training"][-1]), abs=1e-4)
    test = SAME.parts(load_named("optdigits8"))[2]
    logits = load(tmp_path / f"networks/{first['id']}.safetensors")(torch.tensor(test.pixels))
    assert np.mean(logits.argmax(1).numpy() == test.labels) == first["accuracy"]
    assert not list(tmp_path.glob("checkpoints/*"))

    printed = dbn("report", tmp_path).stdout
    assert "SHORTENED" in printed and "140 of 5,620 images" in printed
    figures = sorted(path.stem for path in tmp_path.glob("figures/*.png"))
    assert figures == ["1-curves", "1-lambda", "1-tsne"]


def test_the_embedding_names_each_colours_class_as_plain_text(tmp_path):
    (run,) = runs_of(f"{RUN} --lambda 0 --out", tmp_path)
    names, store = [f"${n}^ to ${n + 1}" for n in range(10)], Store(tmp_path)
    figure = embeddings([run | {"classes": names}], store, 3.3)
    figure.savefig(tmp_path / "embedding.png")  # fails if the names are taken for formulas
    (legend,), (labels,) = figure.legends, store.arrays(FEATURES, run["id"], "labels")
    assert [text.get_text() for text in legend.get_texts()] == names
    colours = np.array([dot.get_color() for dot in legend.legend_handles])
    np.testing.assert_array_equal(figure.axes[0].collections[0].get_facecolors(), colours[labels])


def test_the_legend_has_a_named_data_sets_titles_or_else_its_numbers(tmp_path):
    (run,) = runs_of(f"{RUN} --lambda 0 --out", tmp_path)

    def legend(*runs):
        return [t.get_text() for t in embeddings(runs, Store(tmp_path), 6.9).legends[0].get_texts()]

    fashion, cifar = (run | {"dataset": name} for name in ("fashion-mnist", "cifar10"))
    assert (legend(fashion)[9], legend(cifar)[3]) == ("ankle boot", "cat")
    without_classes = {key: value for key, value in run.items() if key != "classes"}
    assert legend(fashion, cifar) == legend(without_classes) == list("0123456789")


def test_the_curves_show_training_validation_and_test_accuracy(tmp_path):
    (run,), store = runs_of(f"{RUN} --lambda 1 --noise sym-50 --out", tmp_path), Store(tmp_path)
    figure, curves = accuracy_curves([run], store, 6.9), store.run(run["id"])["curves"]
    drawn = {line.get_linestyle(): line.get_ydata() for line in figure.axes[0].lines}
    (legend,) = figure.legends
    keys = dict(zip((t.get_text() for t in legend.get_texts()), legend.legend_handles, strict=True))
    assert list(keys) == ["λ = 1", "training", "validation", "test"]
    for name in list(keys)[1:]:
        assert drawn[keys[name].get_linestyle()] / 100 == pytest.approx(curves[name])


@pytest.mark.parametrize("noise", ["sym-50", "pair-45"])
@pytest.mark.parametrize("source", ["name", "arrays", "folder"])
def test_both_tracks_learn_the_same_noisy_labels(tmp_path, source, noise):
    """Two commands have two readers, which number a file's classes differently."""
    digits = load_named("optdigits8")
    images, labels = images_of(digits, np.arange(90)).astype(np.uint8), 11 - digits.y[:90]
    data = {"arrays": tmp_path / "own.npz", "folder": tmp_path}.get(source, "optdigits8")
    if source == "arrays":
        np.savez(data, x=images, y=labels)
    for n in range(len(labels)) if source == "folder" else ():
        (tmp_path / str(labels[n])).mkdir(exist_ok=True)
        Image.fromarray(images[n, 0]).save(tmp_path / str(labels[n]) / f"{n}.png")

    def by_image(pixels, y, names):
        keys = (np.ravel(image).astype(int).tobytes() for image in pixels)
        return {key: names[n] if names else n for key, n in zip(keys, y, strict=True)}

    cells = {None: crossed(str(data), noise=[Noise.parse(noise)])}
    where = {"data_dir": None, "out": None, "scheduler": None, "dry_run": False}
    grid = plan_resnets(cells, {"device": "cpu"}, repeats=1, seed=3, **where).grid
    (run,), (own,) = grid.runs, grid.datasets.values()
    of_resnet = by_image(*run.parts(own)[0], own.class_names)
    grid = plan_sweep(Request.of(str(data), layers="c4", label_noise=noise, seed=3)).grid
    (run,), (own,) = grid.runs, grid.datasets.values()
    pixels = run.features(own, run.rows(own).supervised)
    of_dbn = by_image(pixels, run.targets(own), own.class_names)
    shared = of_resnet.keys() & of_dbn.keys()
    assert len(shared) > 30 and all(of_resnet[image] == of_dbn[image] for image in shared)


def test_no_crop_is_another_run_and_a_departure():
    usual, plain = (runs_of(f"{RUN} --lambda 0 {flag}")[0] for flag in ("--crop", "--no-crop"))
    assert "crop" not in usual  # or stored runs would lose their ids
    assert set(plain["departures"]) - set(usual["departures"]) == {"crop False"}
    assert plain["last_training_accuracy"] != usual["last_training_accuracy"]


def test_a_killed_run_resumes_to_the_same_network(tmp_path, monkeypatch):
    line, write, epochs = f"{RUN} --lambda 1 --noise pair-20 --out", Checkpoint.write, []
    (whole,) = runs_of(line, tmp_path / "whole")

    def dying(checkpoint, state):
        write(checkpoint, state)
        epochs.append(len(state.curves["loss"]))
        if epochs == [1]:
            raise SystemExit

    monkeypatch.setattr(Checkpoint, "write", dying)
    assert dbn(line, tmp_path / "cut").exit_code == 1
    (checkpoint,) = tmp_path.glob("cut/checkpoints/*")

    (other,) = runs_of(f"{RUN} --lambda 2 --out", tmp_path / "other")
    shutil.rmtree(tmp_path / "other/runs")
    (tmp_path / "other/checkpoints").mkdir(exist_ok=True)
    shutil.copy(checkpoint, tmp_path / f"other/checkpoints/{other['id']}.safetensors")
    before = stored(tmp_path / "other")
    refused = dbn(f"{RUN} --lambda 2 --out", tmp_path / "other")
    assert (refused.exit_code, "other settings (lambda, noise" in refused.stderr) == (2, True)
    assert stored(tmp_path / "other") == before

    del epochs[1:]
    (resumed,) = runs_of(line, tmp_path / "cut")
    assert epochs == [1, 2, 3]
    assert resumed | {"seconds": 0} == whole | {"seconds": 0}
    files = [tmp_path / name / f"runs/{whole['id']}.json" for name in ("whole", "cut")]
    assert len({str(json.loads(file.read_text())["curves"]) for file in files}) == 1
    networks = [
        load(f.parent.parent / f"networks/{f.stem}.safetensors").state_dict() for f in files
    ]
    torch.testing.assert_close(*networks, atol=0, rtol=0)


def test_noise_spares_the_test_labels_and_a_share_spares_validation():
    data = load_named("optdigits8")
    changed = replace(SAME, noise=Noise("pair", 100), train_percent=50)
    clean, noisy, rows = SAME.parts(data), changed.parts(data), SAME.rows(data)
    assert len(np.unique(np.concatenate(rows))) == 140
    np.testing.assert_array_equal(noisy[0].labels, (clean[0].labels[:40] + 1) % 10)
    np.testing.assert_array_equal(noisy[1].labels, (clean[1].labels + 1) % 10)
    np.testing.assert_array_equal(noisy[2].labels, data.y[rows.test])


def test_a_shortened_reproduction_says_so_beside_the_paper(monkeypatch, rng):
    monkeypatch.setattr(
        "dbn.study.tracks.csm.plans.load_named",
        lambda name, *_: replace(load_named("optdigits8"), name=name),
    )
    text = dbn(f"csm reproduce vi --repeats 1 --epochs 1 {TINY}").stdout
    assert "Table VI. SHORTENED" in text and "59.34 ± 0.26" in text
    sizes = [len(csm_table(name)) for name in ("II", "III", "IV", "V", "VI", "figure-1")]
    assert sizes == [8, 8, 12, 12, 8, 36]


def test_a_dry_run_needs_no_data_and_stores_nothing(tmp_path):
    (plan,) = runs_of("csm reproduce figure-1 --dry-run --width 0.05 --repeats 1 --out", tmp_path)
    assert (plan["runs"], plan["minutes"] > 0, stored(tmp_path)) == (36, True, {})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run optdigits8 --lambda 0,-1", "λ must be 0 or more"),
        ("run optdigits8 --noise sym-101", "from 0 to 100"),
        ("run optdigits8 --noise sym--5", "from 0 to 100"),
        ("run optdigits8 --noise gauss-5", "sym-50"),
        ("run optdigits8 --model vgg", "preact18"),
        ("run optdigits8 --train-percent 0", "above 0"),
        ("run optdigits8 --images 2", "Use more images"),
        ("run penbased", "does not consist of images"),
        ("run cifar10", "cifar-10-binary.tar.gz"),
        ("reproduce VII", "II to VI"),
    ],
)
def test_mistakes_are_named_before_training(line, cause, tmp_path):
    result = dbn(f"csm {line} --out", tmp_path / "out")
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr
    assert not (tmp_path / "out").exists()


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("dbn_cli.csm.find_spec", lambda name: None)
    assert "dbn-toolkit[torch]" in dbn("csm run cifar10").stderr


def test_a_record_says_how_to_use_its_network(tmp_path):
    labels = np.tile(["square", "circle"], 20)
    images = np.zeros((40, 6, 5), np.uint8) + np.uint8(200) * (labels == "square")[:, None, None]
    np.savez(tmp_path / "shapes.npz", x=images, y=labels)
    line = "csm run --width 0.1 --epochs 6 --batch-size 4 --lambda 0 --no-crop --out"
    (run,) = runs_of(line, tmp_path / "out", tmp_path / "shapes.npz")
    (network,) = map(load, (tmp_path / "out" / "networks").iterdir())
    logits = network(torch.tensor(images).reshape(-1, *run["image_shape"]))
    assert [run["classes"][number] for number in logits.argmax(1)] == list(labels)


@pytest.mark.parametrize(("weights", "is_idle"), [("0", True), ("0,1", False)])
def test_targets_without_csm_are_said_to_have_no_effect(weights, is_idle):
    notes = dbn(f"{RUN} --lambda {weights} --csm-targets detached --dry-run").stderr
    assert notes.count("--csm-targets has no effect") == is_idle


def test_noise_that_looks_like_a_share_draws_a_warning():
    notes = dbn(f"{RUN} --noise sym-0.5,pair-45 --dry-run").stderr
    assert (notes.count("under 1%"), "write sym-50" in notes) == (1, True)
