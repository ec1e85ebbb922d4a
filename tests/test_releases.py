"""What the release f658260 wrote opens, and gives the answers that it gave then."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
from commands import dbn
from paths import STORED

from dbn import load

SAMPLES = STORED / "f658260"

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    ("command", "model", "expected"),
    [
        ("predict --proba", "classes", "classes"),
        ("transform", "classes", "features"),
        ("predict", "quantity", "quantity"),
        ("predict --proba", "generative", "generative"),
        ("impute", "joint", "filled"),
        ("score", "joint", "scores"),
    ],
)
def test_models_from_the_command(command, model, expected):
    result = dbn(command, SAMPLES / f"{model}.dbn", SAMPLES / "new.csv")
    found, stored = map(pd.read_csv, (io.StringIO(result.stdout), SAMPLES / f"{expected}.csv"))
    # It blamed an ordinary date for the wild cell beside it.
    stored = stored.replace("rings; seen", "rings")
    pd.testing.assert_frame_equal(found, stored, rtol=1e-4, atol=1e-5)


ANSWERS = {
    "frame": lambda model, rows: model.predict_proba(rows.drop(columns="health"))[:, 0],
    "numbers": lambda model, rows: model.predict(rows[["rings", "volume"]].replace(400, np.nan)),
    "table": lambda model, rows: model.score_samples(rows),
    "imputer": lambda model, rows: model.transform(rows).height,
}


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("name", ANSWERS)
def test_models_from_python(name, is_saved_again, tmp_path):
    model = load(SAMPLES / f"{name}.dbn")
    if is_saved_again:
        model.save(tmp_path / "again.dbn")
        model = load(tmp_path / "again.dbn")
    found = ANSWERS[name](model, pd.read_csv(SAMPLES / "new.csv"))
    np.testing.assert_allclose(found, pd.read_csv(SAMPLES / "python.csv")[name], 1e-4, 1e-4)


def test_a_result_folder_shows_its_figures_and_its_study_runs(tmp_path):
    folder = shutil.copytree(SAMPLES, tmp_path / "samples") / "results"
    shown = dbn("report", folder).stdout
    for line in (SAMPLES / "results.txt").read_text("utf-8").splitlines():
        if line.startswith("S"):  # the rows of its tables
            assert line in shown
    assert dbn("sweep --config", folder / "study.toml").exit_code == 0
