"""dbn fit --autoencoder, and the commands that take its model."""

import io
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from commands import dbn, prose
from matplotlib.image import imread, imsave
from paths import STORED
from sklearn.datasets import load_digits
from test_export import run

from dbn import load

FIT = "fit --autoencoder --cd-epochs 3 --epochs 30 --l2 1"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def trees(rng):
    age = rng.uniform(1, 9, 200)
    table = pd.DataFrame({"id": [f"t{n}" for n in range(200)], "age": age, "height": np.sqrt(age)})
    table["girth"], table["soil"] = age**2, np.where(age > 5, "clay", "sand")
    table["kind"] = rng.choice(["oak", "$elm$", "_ash"], 200)
    table.loc[3, "girth"] = np.nan
    table.to_csv("trees.csv", index=False)
    return table


def printed(line):
    result = dbn(line)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))


def fitted(file, options="--layers 16-2"):
    result = dbn(f"{FIT} {file} {options} --out coder.dbn")
    assert result.exit_code == 0, result.stderr
    return load("coder.dbn")


def test_the_commands_give_what_python_does(trees):
    model = fitted("trees.csv")
    codes = printed("transform coder.dbn trees.csv --keep id")
    assert list(codes) == ["id", "code_1", "code_2"]
    np.testing.assert_allclose(codes.iloc[:, 1:], model.transform(trees), atol=1e-5)
    rebuilt = printed("reconstruct coder.dbn trees.csv")
    expected = model.reconstruct(trees)
    pd.testing.assert_frame_equal(rebuilt, expected, check_dtype=False, atol=1e-4)
    beside = printed("reconstruct coder.dbn trees.csv --keep age")
    np.testing.assert_allclose(beside[["age", "age_reconstructed"]].T, [trees.age, rebuilt.age])
    errors = printed("score coder.dbn trees.csv").error
    np.testing.assert_allclose(errors, model.reconstruction_errors(trees), rtol=1e-4)
    assert model.score(trees) == pytest.approx(-errors.mean(), rel=1e-4)


def test_score_finds_the_row_and_its_column_in_any_piece(trees, small_pieces):
    fitted("trees.csv")
    trees.loc[150, "height"] = 30
    trees.drop(columns="kind").to_csv("new.csv", index=False)
    (worst,) = printed("score coder.dbn new.csv --keep id --top 1").itertuples()
    assert (worst.id, worst.line, worst.rank, worst.worst_columns) == ("t150", 152, 1, "height")


@pytest.mark.parametrize(
    ("columns", "options", "target"),
    [
        (["age", "height", "kind"], "", "kind"),
        (["age", "height", "kind"], "--no-target", None),
        (["age", "height", "kind"], "--target age", "age"),
        (["age", "kind", "height"], "", None),
        (["Label", "age", "height"], "", "Label"),
        (["age", "q1", "q2"], "", None),
        (["age", "height", "q2"], "", "q2"),
    ],
)
def test_the_target_is_no_feature(trees, rng, columns, options, target):
    answers = {name: rng.integers(1, 6, 200) for name in ("Label", "q1", "q2")}
    trees.assign(**answers)[columns].to_csv("some.csv", index=False)
    model = fitted("some.csv", f"--layers 4-1 {options}")
    assert model.target == target
    assert list(model.feature_names_in_) == [name for name in columns if name != target]


def test_figures(trees):
    model = fitted("trees.csv")
    for line, words in [
        ("transform", ["$elm$", "_ash", "kind"]),
        ("transform --colour soil", ["clay"]),
        ("transform --colour age", ["age"]),
        ("reconstruct", ["soil = clay", "girth missing"]),
        ("units --layer 1", ["Layer 1", "soil = sand"]),
    ]:
        assert dbn(f"{line} coder.dbn trees.csv --out figure.svg --overwrite").exit_code == 0
        text = Path("figure.svg").read_text("utf-8").replace("\\$", "$")
        assert all(f"<!-- {word}" in text for word in words)
    for draw in (model.plot_codes, model.plot_reconstructions, model.plot_units):
        assert draw(trees).axes
    assert "exists" in dbn("transform coder.dbn trees.csv --out figure.svg").stderr


def test_a_folder_of_photographs(rng, tmp_path):
    for number in range(24):
        (folder := tmp_path / "photos" / ["red", "blue"][number % 2]).mkdir(
            parents=True, exist_ok=True
        )
        picture = rng.random((6, 9, 3)) / 4
        picture[..., 2 * (number % 2)] += 0.7
        imsave(folder / f"{number}.png", picture)
    model = fitted("photos", "--layers 8-2")
    assert model.estimator_.n_features_in_ == np.prod(model.estimator_.image_shape_[:3])
    for command in ("transform", "units", "reconstruct"):
        assert dbn(f"{command} coder.dbn photos --out {command}.png").exit_code == 0
    assert list(printed("score coder.dbn photos")) == ["file", "row", "error", "rank"]
    red, _, blue = imread("reconstruct.png")[..., :3].transpose(2, 0, 1)
    assert min(np.mean(red > blue + 0.3), np.mean(blue > red + 0.3)) > 0.05


def test_arrays_without_labels():
    np.save("digits.npy", load_digits().images[:200])
    assert fitted("digits.npy").target is None
    assert printed("transform coder.dbn digits.npy").shape == (200, 2)
    assert dbn("transform coder.dbn digits.npy --out map.png").exit_code == 0


def test_windows_of_a_log_in_any_order(rng):
    hours = pd.date_range("2024-01-01", periods=500, freq="h")
    log = pd.DataFrame(
        {"at": hours, "flow": np.sin(np.arange(500) / 2), "heat": np.cos(np.arange(500) / 2)}
    )
    log.to_csv("log.csv", index=False)
    model = fitted("log.csv", "--window 12 --layers 16-2")
    assert model.estimator_.n_features_in_ == 24
    log.loc[300, "heat"] += 3
    log.sample(frac=1, random_state=0).to_csv("new.csv", index=False)
    found = printed("score coder.dbn new.csv --top 12")
    assert sorted(pd.to_datetime(found["at"])) == list(hours[300:312])
    assert set(found.worst_columns) == {"heat"}
    assert np.isnan(model.reconstruction_errors(log)).sum() == 11
    assert list(printed("transform coder.dbn log.csv")) == ["at", "code_1", "code_2", "history"]
    for command in ("transform", "units", "reconstruct"):
        assert dbn(f"{command} coder.dbn log.csv --out {command}.png").exit_code == 0
    assert dbn("transform coder.dbn log.csv --colour at --out at.svg").exit_code == 0
    assert "2024-Jan" in Path("at.svg").read_text("utf-8")
    assert model.plot_reconstructions(log).axes
    log[:5].to_csv("short.csv", index=False)
    assert "too short" in dbn("score coder.dbn short.csv").stderr
    assert "figure" in dbn("reconstruct coder.dbn log.csv").stderr


@pytest.mark.parametrize(
    "options", ["--layers 16-8-2", "--layers 2", "--layers 9-3 --hidden-units relu"]
)
def test_onnx_and_torch(trees, options):
    model = fitted("trees.csv", options)
    assert dbn("export coder.dbn --out coder.onnx").exit_code == 0
    session, network = onnxruntime.InferenceSession("coder.onnx"), model.to_torch()
    found = dict(zip((o.name for o in session.get_outputs()), run(session, trees), strict=True))
    names = json.loads(session.get_modelmeta().custom_metadata_map["reconstruction"])
    assert names[:4] == ["age", "height", "girth", "girth missing"]
    rebuilt = model.estimator_.inverse_transform(codes := model.transform(trees))
    for ours, theirs in [
        (codes, found["features"]),
        (codes, network.features(trees).detach()),
        (rebuilt, found["reconstruction"]),
        (rebuilt, network(trees).detach()),
        (model.reconstruction_errors(trees), found["error"]),
    ]:
        np.testing.assert_allclose(theirs, ours, rtol=1e-3, atol=1e-3)


def test_a_stored_autoencoder_answers_as_it_did():
    folder = STORED / "autoencoder-2"
    for command in ("transform", "score"):
        result = dbn(command, folder / "coder.dbn", STORED / "f658260" / "new.csv")
        found, stored = map(pd.read_csv, (io.StringIO(result.stdout), folder / f"{command}.csv"))
        pd.testing.assert_frame_equal(found, stored, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fit trees.csv --autoencoder --joint --out x.dbn", "two models"),
        ("fit trees.csv --no-target --out x.dbn", "needs --autoencoder"),
        ("fit trees.csv --autoencoder --optimizer sgd --out x.dbn", "no --optimizer"),
        ("fit trees.csv --autoencoder --folds 3 --out x.dbn", "no --folds"),
        ("fit trees.csv --autoencoder --layers 4-2,8-2 --out x.dbn", "one network"),
        ("fit trees.csv --autoencoder --horizon 2 --out x.dbn", "forecasts nothing"),
        ("score bare.dbn trees.csv", "dbn fit --autoencoder"),
        ("predict coder.dbn trees.csv", "has no target"),
        ("transform coder.dbn trees.csv --colour soil", "is for a map"),
        ("transform coder.dbn trees.csv --colour sol --out x.png", "is not a column"),
        ("score coder.dbn trees.csv --false-alarms 0.1", "--joint"),
        ("units coder.dbn trees.csv --layer 3 --out x.png", "no hidden layer 3"),
        ("reconstruct coder.dbn trees.csv --out trees.csv --overwrite", "never replaced"),
    ],
)
def test_mistakes(trees, line, words):
    fitted("trees.csv", "--layers 4-2").estimator_.save("bare.dbn")
    result = dbn(line)
    assert result.exit_code == 2
    assert words in prose(result.stderr)
