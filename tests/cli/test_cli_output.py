"""predict and transform: where rows come from, what is kept of them, and where they go."""

import gzip
import io
import os
import subprocess
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from commands import DBN, dbn, runs_of
from PIL import Image
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from dbn import load
from dbn.data.images import images_of, read_own_images
from dbn.study.metrics import scores
from dbn.study.running_score import ClassTally, ErrorTally
from dbn_cli.main import commands

IDS = ["007", "1.50", "12345678901234567891", "NA", "a, b", "1e3", "-5", "é", "", "=cmd", "x"]
SMALL = "--layers 6 --cd-epochs 2 --epochs 30 --l2 0.01"


@pytest.fixture
def new(rng, tmp_path, monkeypatch, small_pieces):
    """Rows in new.csv for model.dbn."""
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"size": rng.random(44).round(2), "kind": rng.choice(["p", "q"], 44)})
    frame.assign(y=(frame["size"] > 0.5) * 1).to_csv("train.csv", index=False)
    assert dbn(f"fit train.csv --out model.dbn {SMALL} --layers 3").exit_code == 0
    (new := frame[:11].assign(ID=IDS)).to_csv("new.csv", index=False)
    return new


def text_table(source):
    return pd.read_csv(source, dtype=str, keep_default_na=False)


def test_columns_are_kept_as_they_were_spelt(new):
    printed = dbn("predict model.dbn new.csv --keep id,1 --proba").stdout
    output = text_table(io.StringIO(printed))
    assert list(output) == ["ID", "size", "prediction", "probability_0", "probability_1"]
    assert output.ID.tolist() == [text.replace("=", "'=") for text in IDS]
    assert dbn("predict model.dbn new.csv --keep id,1 --proba --out out.csv").stdout == ""
    assert Path("out.csv").read_text("utf-8") == printed

    dbn("predict model.dbn new.csv --keep id --proba --out out.parquet")
    output, model = pd.read_parquet("out.parquet"), load("model.dbn")
    assert (output.ID.fillna("").tolist(), output.prediction.tolist()) == (
        IDS,
        [*model.predict(new)],
    )
    np.testing.assert_array_equal(output.iloc[:, 2:], model.predict_proba(new))


@pytest.mark.parametrize("name", ["new.parquet", "new.jsonl", "new.xlsx"])
def test_ids_with_gaps_stay_whole_numbers(new, name):
    ids = [None] * 6 + [(2**60 if name != "new.xlsx" else 10**12) + n for n in range(5)]
    new = new.assign(ID=pd.array(ids, "Int64"))
    if name == "new.jsonl":
        new.astype(object).to_json(name, orient="records", lines=True)
    else:
        (new.to_excel if name == "new.xlsx" else new.to_parquet)(name, index=False)
    output = text_table(io.StringIO(dbn(f"predict model.dbn {name} --keep ID").stdout))
    assert output.ID.tolist() == [str(n or "") for n in ids]
    assert dbn(f"predict model.dbn {name} --keep ID --out out.parquet").exit_code == 0


def test_transform(new):
    for _ in range(2):  # an earlier output is replaced
        assert dbn("transform model.dbn new.csv --keep id --out f.parquet").exit_code == 0
    output = pd.read_parquet("f.parquet")
    assert list(output) == ["ID", "feature_1", "feature_2", "feature_3"]
    np.testing.assert_array_equal(output.iloc[:, 1:], load("model.dbn").transform(new))
    printed = pd.read_csv(io.StringIO(dbn("transform model.dbn new.csv").stdout), dtype="f4")
    np.testing.assert_array_equal(printed, output.iloc[:, 1:])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict model.dbn new.csv --out new.csv --overwrite", "is an input"),
        ("transform model.dbn new.csv --out train.csv", "may hold data"),
        ("transform model.dbn new.csv --out features.csv", "pass --overwrite"),
        ("predict model.dbn new.csv --keep id --out clash.csv", "pass --overwrite"),
        ("predict model.dbn new.csv --proba --out old.csv", "pass --overwrite"),
        ("sample model.dbn --out train.csv", "pass --overwrite"),
        ("predict model.dbn new.csv --out out.xlsx", ".csv or a .parquet"),
        ("predict model.dbn new.csv --keep name", "--keep name is not a column"),
        ("predict model.dbn late.csv --out old.csv", "Line 13 has 'big'"),
        ("predict model.dbn late.csv --out new.parquet", "Line 13 has 'big'"),
        ("predict model.dbn clash.csv --keep prediction", "has a column 'prediction'"),
        ("transform new.csv model.dbn", "dbn transform model.dbn new.csv"),
        ("predict model.dbn .", "without images or Parquet"),
    ],
)
def test_a_mistake_changes_no_file(new, line, cause):
    Path("late.csv").write_bytes(Path("new.csv").read_bytes() + b"big,p,z\n")
    Path("old.csv").write_text("prediction\n1\n")
    Path("features.csv").write_text("feature_1,feature_2,feature_3,label\n1,2,3,a\n")
    new.assign(prediction=1).to_csv("clash.csv", index=False)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = dbn(line)
    assert (result.exit_code, result.stdout, cause in result.stderr) == (2, "", True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_overwrite_replaces_any_file_but_an_input(new):
    for command in ("predict model.dbn new.csv", "sample model.dbn -n 11"):
        assert dbn(f"{command} --out train.csv --overwrite").exit_code == 0
        assert Path("train.csv").read_text() == dbn(command).stdout


def test_standard_input_and_pipes(new):
    expected, content = dbn("predict model.dbn new.csv").stdout, Path("new.csv").read_bytes()
    lines = new.to_json(orient="records", lines=True).encode()
    for given in (content, gzip.compress(content), new.to_parquet(), lines):
        assert CliRunner().invoke(commands, "predict model.dbn -", given).stdout == expected
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[content], daemon=True).start()
    assert dbn("predict model.dbn pipe").stdout == expected
    command = [DBN, "predict", "model.dbn", "/dev/stdin"]
    assert subprocess.check_output(command, input=content).decode() == expected
    for line in ("fit - --out m.dbn", "run - --test train.csv"):
        result = CliRunner().invoke(commands, f"{line} {SMALL}", Path("train.csv").read_bytes())
        assert (result.exit_code, "44 rows" in result.stderr) == (0, True)


def test_running_scores_are_those_of_all_rows(rng):
    classes = rng.choice([0, 1, 1, 2], 200), rng.choice([0, 1, 3], 200)
    numbers = 1e9 + np.cumsum(rng.normal(size=(2, 200)), axis=0)
    for tally, (truth, predicted) in [(ClassTally(), classes), (ErrorTally(), numbers)]:
        for start in range(0, 200, 70):
            tally.add(truth[start : start + 70], predicted[start : start + 70])
        assert tally.scores() == pytest.approx(scores(truth, predicted, truth.dtype == float))


def test_a_sparse_file_is_trained_on_and_predicted(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dbn.data.columns.encoding._MOST_DENSE_VALUES", 0)
    y, X = np.arange(60) % 2, sparse.random(60, 2500, 1e-3, "lil", random_state=rng)
    X[:, :20] = np.repeat(np.eye(2)[y], 10, axis=1)
    dump_svmlight_file(X.tocsr(), y, "a.svm", zero_based=False)
    dbn(f"fit a.svm --out model.dbn {SMALL}")
    assert dbn("predict model.dbn a.svm").stdout.split()[1:] == [*y.astype(str)]
    assert load("model.dbn").score(X.tocsr(), y) == 1
    assert all("error" not in run for run in runs_of(f"run a.svm --baselines {SMALL}"))


@pytest.fixture
def pictures(rng, tmp_path, monkeypatch):
    """Red and blue ones, in pets/train and pets/test."""
    monkeypatch.chdir(tmp_path)
    for part, count in [("train", 12), ("test", 2)]:
        for name, channel in [("red", 0), ("blue", 2)]:
            (folder := Path("pets", part, name)).mkdir(parents=True)
            for number in range(count):
                pixels = rng.integers(60, size=(8, 10, 3), dtype=np.uint8)
                pixels[..., channel] += 190
                image = Image.fromarray(pixels).resize((20, 30) if number == 1 else (10, 8))
                image.save(folder / f"{number}.{'JPG' if number == 1 else 'png'}")
            (folder / "._0.png").write_text("macOS")
            (folder / "Thumbs.db").write_text("Windows")


def test_a_folder_of_images(pictures):
    said = dbn(f"fit pets/train --out model.dbn {SMALL}").stderr
    for fact in (
        "24 rows, colour images 8 pixels high and 10 wide",
        "(blue, red)",
        "Resizing 2 of",
    ):
        assert fact in said
    result = dbn("predict model.dbn pets/test --keep file")
    assert result.stdout.split()[1::3] == ["blue/0.png,blue", "red/1.JPG,red"]
    assert "accuracy (%) 100.00" in result.stderr
    for source, n_rows in [("pets/test/red", 2), ("pets/test/red/1.JPG", 1)]:
        assert dbn(f"predict model.dbn {source}").stdout.split()[1:] == ["red"] * n_rows
    (run,) = runs_of(f"run pets/train --test pets/test {SMALL}")
    assert (run["n_test"], run["accuracy"]) == (4, 1)
    assert "Name one, such as pets/train" in dbn("run pets").stderr
    Path("pets/train/red/bad.png").write_text("no image")
    assert "Cannot read pets/train/red/bad.png" in dbn("run pets/train").stderr


@pytest.mark.filterwarnings("ignore:Resizing")
def test_a_folder_of_images_for_resnets(pictures):
    data = read_own_images(Path("pets"))
    first = np.asarray(Image.open("pets/train/blue/0.png")).transpose(2, 0, 1)
    np.testing.assert_array_equal(images_of(data, np.array([0]))[0], first)
    assert (data.y.tolist(), data.n_separate_test) == ([0] * 12 + [1] * 12 + [0, 0, 1, 1], 4)
    (run,) = runs_of("csm run pets --width 0.0625 --epochs 1 --lambda 0")
    assert (run["dataset"], run["n_test"]) == ("pets", 4)


def test_images_are_read_as_a_viewer_shows_them(tmp_path):
    ramp = np.arange(24, dtype=np.uint8).reshape(4, 6) * 10
    for name in "ab":
        (tmp_path / name).mkdir()
    Image.fromarray(ramp.astype(np.uint16) * 257).save(tmp_path / "a" / "deep.png")
    Image.fromarray(np.dstack([0 * ramp, 255 - ramp])).save(tmp_path / "a" / "ink.png")
    (turned := Image.Exif())[0x112] = 6
    Image.fromarray(np.rot90(ramp)).save(tmp_path / "b" / "turned.png", exif=turned)
    images = images_of(read_own_images(tmp_path), np.arange(3))
    np.testing.assert_array_equal(images, [[ramp]] * 3)


@pytest.mark.parametrize("is_zero_based", [False, True])
def test_sparse_rows_that_count_from_elsewhere_draw_a_warning(rng, tmp_path, is_zero_based):
    X, y = rng.random((20, 3)), np.arange(20) % 2
    for name, base in [("a.svm", is_zero_based), ("b.svm", not is_zero_based)]:
        dump_svmlight_file(X, y, str(tmp_path / name), zero_based=base)
    dbn(f"fit {SMALL}", tmp_path / "a.svm", "--out", model := tmp_path / "m.dbn")
    for name, n_warnings in [("a.svm", 0), ("b.svm", 1)]:
        assert dbn("predict", model, tmp_path / name).stderr.count("neighbour") == n_warnings


def test_shifted_columns_and_dotted_dates_among_decimal_commas(tmp_path):
    rows = "".join(f"{n},5;{n + 10}.01.2024;{'ab'[n % 2]}\n" for n in range(20))
    (tmp_path / "a.csv").write_text("x;day;y\n;02.04.2024;a\n" + rows)
    result = dbn(f"fit {SMALL}", tmp_path / "a.csv", "--out", model := tmp_path / "m.dbn")
    assert result.exit_code == 0, result.stderr
    (tmp_path / "b.csv").write_text("1,2024-01-13,7\n2,2024-01-14,8\n")
    assert "matched by position" in dbn("predict --no-header", model, tmp_path / "b.csv").stderr
