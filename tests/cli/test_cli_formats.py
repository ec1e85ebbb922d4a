"""Awkward files, from the command line to its result."""

import io

import numpy as np
import pandas as pd
import pytest
from commands import QUICK, accuracies, dbn, prose
from table_cases import CASES, write

ROWS = "basic,friend,yes\nplus,poster,no\nplus,friend,yes\n" * 10
SMALL = f"--layers 4 {QUICK}"


def test_the_lines_that_a_stop_names_can_be_skipped(tmp_path):
    clean = write(tmp_path, f"Q1,Q2,Q3\n{ROWS}", "clean.csv")
    survey = write(tmp_path, f"Q1,Q2,Q3\nPlan?,Source?,Renew?\ntext,choice,flag\n{ROWS}")
    assert "pass --skip-lines 2,3;" in prose(dbn("run", survey).stderr)
    out, model = tmp_path / "results", tmp_path / "m.dbn"
    expected = accuracies(f"run {SMALL}", clean)
    assert accuracies(f"run {SMALL} --skip-lines 2,3 --out", out, survey) == expected
    assert accuracies("run --config", out / "study.toml") == expected
    assert dbn(f"fit {SMALL} --skip-lines 2-3 --out", model, survey).exit_code == 0
    predicted = dbn("predict --skip-lines 2-3", model, survey).stdout
    assert predicted == dbn("predict", model, clean).stdout
    assert len(predicted.splitlines()) == 31


@pytest.mark.parametrize(
    ("name", "width", "n_rows"), [("channels.mat", 3, 200), ("alignment.fasta", 12, 60)]
)
def test_a_file_without_a_target_is_modelled(tmp_path, name, width, n_rows):
    fitted = dbn("fit --joint --n-updates 5 --out", model := tmp_path / "m.dbn", CASES / name)
    assert f"{n_rows} rows" in fitted.stderr
    assert pd.read_csv(io.StringIO(dbn("sample", model).stdout)).shape[1] == width


def test_a_row_of_empty_cells_gets_an_answer(tmp_path):
    model, new = tmp_path / "m.dbn", write(tmp_path, "Q1,Q2,Q3\nplus,poster,no\n,,\n", "new.csv")
    training = write(tmp_path, f"Q1,Q2,Q3\n{ROWS}")
    for fit, commands in [(SMALL, "predict transform"), ("--joint --n-updates 5", "impute score")]:
        dbn(f"fit {fit} --out", model, training)
        for command in commands.split():
            assert len(dbn(command, model, new).stdout.splitlines()) == 3, command


def test_a_model_keeps_the_range_of_its_images(tmp_path):
    from PIL import Image

    for level, name in [(200, "dark"), (4000, "light")]:
        (folder := tmp_path / "images" / name).mkdir(parents=True)
        for n in range(6):
            Image.fromarray(np.full((4, 4), level + n, np.uint16)).save(folder / f"{n}.png")
    dbn(f"fit {SMALL} --out", model := tmp_path / "m.dbn", folder.parent)
    together, alone = (
        np.loadtxt(dbn("transform", model, path).stdout.splitlines()[1:], delimiter=",", ndmin=2)
        for path in (folder.parent, tmp_path / "images" / "dark" / "0.png")
    )
    np.testing.assert_allclose(alone[0], together[0], atol=1e-5)


def test_a_class_that_arff_declares_as_na_is_predicted(tmp_path):
    rows = "".join(f"{n % 3},{['EU', 'NA', 'AS'][n % 3]}\n" for n in range(30))
    path = write(tmp_path, f"@attribute a real\n@attribute y {{EU,NA,AS}}\n@data\n{rows}", "a.arff")
    assert "3 classes" in dbn(f"fit {SMALL} --out", model := tmp_path / "m.dbn", path).stderr
    assert "NA" in dbn("predict --proba", model, path).stdout.splitlines()[0]
