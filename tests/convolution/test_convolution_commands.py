"""Convolutions from the command line: on named images, folders, rows of pixels and logs."""

import io

import numpy as np
import pandas as pd
import pytest
from commands import dbn, prose, runs_of
from PIL import Image
from test_convolutional_stacks import few_patches, stripes  # noqa: F401  (a fixture)

from dbn import DBN, DBNClassifier, load, sweep
from dbn.data.named.loader import load_or_imitate

RUN = "optdigits8 --split S05-U20-T10 --l2 1 --epochs 20"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def succeeds(line):
    result = dbn(line)
    assert result.exit_code == 0, result.stderr
    return result


def test_a_run_in_a_sweep_equals_the_run_alone_and_is_reported(tmp_path):
    line = "--layers c6,c6-c8k3,c6-c8k3-10 --alpha 0.1,0.3 --pretrain-layers all,1,0 --cd-epochs 1"
    runs = runs_of(f"sweep {RUN} {line} --out results")
    assert len({run["log_loss"] for run in runs}) == 2 + 4 + 4 + 3
    for run in runs[::3]:
        flags = f"--layers {run['layers']} --alpha {run['alpha']} --cd-epochs 1"
        (alone,) = runs_of(f"run {RUN} {flags} --pretrain-layers {run['pretrain_layers']}")
        assert (alone["id"], alone["log_loss"]) == (run["id"], run["log_loss"])
    assert "c6-c8k3-10" in succeeds("report results").stdout
    assert list(tmp_path.glob("results/**/*filters*.png"))
    assert "Training" not in succeeds("sweep --config results/study.toml --out results").stderr


def test_depth_and_python_take_convolutions():
    runs = runs_of(f"sweep {RUN} --depth 1-2 --width c5 --cd-epochs 1")
    assert [run["layers"] for run in runs] == ["c5", "c5-c5"]
    frame = sweep("optdigits8", split="S05-T10", layers=("c5", 7), l2=1, epochs=20, verbose=False)
    assert frame.layers.tolist() == ["c5-7"]


def test_self_training_goes_on_from_convolutions():
    (run,) = runs_of("run optdigits8 --split N40-U30-T10 --layers c24k3 --recipe semi")
    assert run["self_trained"]
    assert run["accuracy"] > 0.8


@pytest.mark.parametrize(
    ("name", "is_convolved"),
    [("cifar10", True), ("fashion-mnist", True), ("mnist10k", False), ("optdigits8", False)],
)
def test_the_defaults_of_named_data(name, is_convolved):
    data = load_or_imitate(name)
    assert data.usual_layers("standard") == (("c128", "c256") if is_convolved else None)
    assert "c128" not in (data.usual_layers("generative") or ())


def test_a_folder_of_mixed_sizes(tmp_path):
    X, y = stripes((10, 16), 40)
    for number, (image, label) in enumerate(zip(X, y, strict=True)):
        (tmp_path / "cloth" / f"kind{label}").mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray((128 + 60 * image).clip(0, 255).astype(np.uint8))
        picture = picture.resize((32, 20)) if number < 5 else picture
        picture.save(f"cloth/kind{label}/{number}.png")
    assert "c128k5-c256k2" in succeeds("fit cloth --out cloth.dbn").stderr
    found = pd.read_csv(io.StringIO(succeeds("predict cloth.dbn cloth --keep file").stdout))
    assert (found.file.str[:5] == found.prediction).all()
    succeeds("export cloth.dbn --out cloth.onnx")
    succeeds("sample cloth.dbn --filters --out filters.png")
    assert "Convolution" in dbn("sample cloth.dbn --out sheet.png").stderr
    assert runs_of("run cloth --l2 1")[0]["layers"] == "c128-c256"


def test_rows_of_pixels_take_a_shape():
    X, y = stripes((5, 30))
    X[:, 0, 0] = 0
    pd.DataFrame(X.reshape(len(X), -1)).add_prefix("p").assign(y=y).to_csv("p.csv", index=False)
    runs = [runs_of(f"run p.csv --shape {s} --layers c32 --l2 1")[0] for s in ("5x30", "30x5")]
    assert runs[0]["accuracy"] > 0.9
    assert runs[0]["id"] != runs[1]["id"]
    assert not runs[0].get("importance")
    succeeds("fit p.csv --shape 5x30 --layers c32 --out p.dbn")
    assert load("p.dbn").score(pd.read_csv("p.csv"), y) > 0.9


def test_an_array_brings_its_shape_and_new_images_must_have_it(tmp_path):
    grey, y = stripes((10, 16), 40)
    X = (128 + grey[..., None] * [60, -40, 20]).clip(0, 255).astype(np.uint8)
    np.savez("own.npz", X=X, y=y)
    said = succeeds("fit own.npz --out own.dbn").stderr
    assert "c128k5-c256k2" in said
    for number, image in enumerate(X):
        Image.fromarray(image).save(tmp_path / f"{number:02}.png")
    expected = succeeds("predict own.dbn own.npz --proba").stdout
    assert succeeds("predict own.dbn . --proba").stdout == expected
    for number, image in enumerate(X):
        Image.fromarray(image).resize((48, 30)).save(tmp_path / f"{number:02}.png")
    assert pd.read_csv(io.StringIO(succeeds("predict own.dbn .").stdout)).prediction.eq(y).all()

    np.savez("planes.npz", X=X.transpose(0, 3, 1, 2), y=y)
    for line in ("predict own.dbn planes.npz", "fit own.npz --shape 3x10x16 --out other.dbn"):
        assert "transpose them" in prose(dbn(line).stderr)
    np.savez("fractions.npz", X=X / 255, y=y)
    assert "Scale them alike" in prose(succeeds("predict own.dbn fractions.npz").stderr)


def test_a_rare_grey_level_is_no_code_for_a_missing_value():
    X = np.random.default_rng(0).integers(4, size=(40, 36))
    X[0, 0], y = 99, np.arange(40) % 2
    np.savez("rows.npz", X=X, y=y)
    np.savez("images.npz", X=X.reshape(-1, 6, 6), y=y)
    for data, is_advised in {"rows.npz": 1, "rows.npz --shape 6x6": 0, "images.npz": 0}.items():
        said = prose(succeeds(f"fit {data} --layers 4 --out a.dbn").stderr)
        assert ("--missing 99" in said) == is_advised


@pytest.mark.parametrize("sides", [(30,), (5, 6)])
def test_values_beyond_training_s_are_not_ignored(sides):
    X = np.random.default_rng(0).random((40, 20))
    np.savez("narrow.npz", X=X, y=X[:, 0] > 0.5)
    np.savez("wide.npz", X=np.hstack([X, X[:, :10]]).reshape(-1, *sides), y=X[:, 0] > 0.5)
    succeeds("fit narrow.npz --layers 4 --out narrow.dbn")
    for line in ("predict narrow.dbn wide.npz", "run narrow.npz --test wide.npz"):
        assert "values; the training data had 21" in prose(dbn(line).stderr)


def test_a_stack_of_another_range_is_refused():
    X, y = stripes((10, 16), 40)
    stack = DBN(("c4",), random_state=0).fit(255 * X)
    with pytest.raises(ValueError, match="Scale them alike"):
        DBNClassifier(pretrained=stack).fit(X, y)


def test_photographs_that_cannot_be_read_are_not_lost(tmp_path):
    for name in ("cat/1.png", "dog/1.png", "dog/1.HEIC", "fox/1.heic"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (8, 8)).save(tmp_path / name, "PNG")
    said = prose(dbn("fit . --out pets.dbn").stderr)
    assert ("1.heic" in said, "1.HEIC" in said) == (True, False)


def test_a_spectrum_keeps_its_pitch_under_convolutions():
    rng, steps = np.random.default_rng(0), np.arange(1500)
    waves = (np.sin((0.9 + 0.1 * (n % 3)) * steps + n) + rng.normal(0, 1, 1500) for n in range(15))
    pd.concat(
        pd.DataFrame({"take": f"t{n}", "g": wave, "fault": f"f{n % 3}"})
        for n, wave in enumerate(waves)
    ).to_csv("log.csv", index=False)
    line = "run log.csv --target fault --group take --window 256 --stride 64 --spectrum"
    assert runs_of(f"{line} --layers c32")[0]["accuracy"] > 0.9


def test_windows_of_a_log_are_signals():
    rng, steps = np.random.default_rng(0), np.arange(600)
    pd.concat(
        pd.DataFrame(
            {
                "take": f"t{n}",
                "site": "ab"[n // 6],
                "g": np.sin((0.5 + n % 2) * steps + n) + rng.normal(0, 0.3, 600),
                "fault": f"f{n % 2}",
            }
        )
        for n in range(12)
    ).to_csv("log.csv", index=False)
    line = "log.csv --target fault --group take --window 64 --stride 32 --layers c8"
    for more in ("", "--spectrum"):
        assert runs_of(f"run {line} {more}")[0]["accuracy"] > 0.95
    succeeds(f"fit {line} --out log.dbn")
    log = pd.read_csv("log.csv")
    assert load("log.dbn").score(log, log.fault) > 0.95
    log[:600][["g"]].to_csv("one.csv", index=False)
    ours, persistence = runs_of("run one.csv --window 24 --horizon 3 --layers c4")
    assert ours["rmse"] < 0.6 * persistence["rmse"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run penbased --layers c8", "needs images or signals"),
        ("run optdigits8 --layers c8k9", "does not fit"),
        ("run optdigits8 --layers 10-c8", "come first"),
        ("run optdigits8 --layers c8k", "not layer sizes"),
        ("diagnose optdigits8 --layers c8", "not of convolutions"),
        ("fit t.csv --layers c8 --out t.dbn", "needs images or signals"),
        ("run t.csv --shape 3x3", "9 values"),
    ],
)
def test_mistakes(line, cause):
    pd.DataFrame(np.eye(4).repeat(5, 0)).add_prefix("x").assign(y=[*"ab"] * 10).to_csv(
        "t.csv", index=False
    )
    result = dbn(line)
    assert (result.exit_code, cause in prose(result.stderr)) == (2, True), result.stderr


def test_a_setting_of_dense_layers_is_said_to_be_idle():
    assert "no dense hidden layer" in succeeds(f"run {RUN} --layers c4 --dropout 0.2").stderr
