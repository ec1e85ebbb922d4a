"""dbn fit with lists of settings."""

import re

import numpy as np
import pandas as pd
import pytest
from commands import dbn
from sklearn.datasets import load_wine

from dbn import load
from dbn.study.tracks.dbn.runs import DBNRun

FIT = "fit t.csv --out m.dbn --cd-epochs 2 --top-epochs 0 --l2 0.1"


@pytest.fixture(autouse=True)
def frame(rng, tmp_path, monkeypatch):
    """A fifth of the rows have no label."""
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"a": rng.normal(size=250), "b": rng.normal(size=250)})
    frame["site"] = rng.integers(20, size=250)
    frame["y"] = np.where(np.arange(250) < 200, np.where(frame.a > frame.b, "up", "down"), None)
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "options", ["", "--metric log-loss", "--target a --drop y", "--target a --metric rmse"]
)
def test_the_best_model_is_saved_and_equals_a_plain_fit(frame, options):
    said = dbn(f"{FIT} --layers 6 --epochs 0,40,1 {options}").stdout
    assert said.startswith("Chose epochs 40, by 5 folds")
    chosen = load("m.dbn").estimator_.coefs_
    dbn(f"{FIT} --layers 6 --epochs 40 {options.partition('--metric')[0]}")
    np.testing.assert_equal(chosen, load("m.dbn").estimator_.coefs_)


@pytest.mark.parametrize("key", ["a", "site"])
def test_the_scored_rows_take_no_part_in_the_choice(frame, monkeypatch, key):
    seen, evaluate = [], DBNRun.evaluate

    def spy(run, data, *rest):
        result, keys = (
            evaluate(run, data, *rest),
            dict(zip(frame.a.round(9), frame[key], strict=True)),
        )
        parts = [{keys[a] for a in data.X.a.iloc[rows].round(9)} for rows in run.rows(data)]
        seen.append((*parts, result.outcome["accuracy"]))
        return result

    monkeypatch.setattr(DBNRun, "evaluate", spy)
    said = dbn(
        f"{FIT} --layers 3,6 --epochs 9 --folds 3" + " --group site" * (key == "site")
    ).stdout
    *contest, (_, trained, scored, accuracy) = seen
    assert len(contest) == 6
    assert not scored & trained.union(*(part for run in contest for part in run[:3]))
    assert float(re.search(r"in the choice: ([0-9.]+)\.", said)[1]) == round(100 * accuracy, 2)


def test_a_setting_that_the_winner_has_no_use_for():
    result = dbn(f"{FIT} --layers 4 --optimizer rprop,adam --fine-tuning-rate 1e-9 --epochs 30")
    assert (result.exit_code, load("m.dbn").estimator.optimizer) == (0, "rprop")


def test_a_candidate_that_fails_is_passed_over():
    result = dbn(f"{FIT} --layers 4 --alpha 1e9,0.1 --epochs 5")
    assert "5 of 10 runs failed" in result.stderr
    assert load("m.dbn").estimator.learning_rate == 0.1


def test_folds_alone_score_one_model():
    assert "over 4 folds" in dbn(f"{FIT} --layers 4 --epochs 5 --folds 4").stdout
    assert dbn(f"{FIT} --layers 4 --epochs 5").stdout == ""


def test_too_few_rows_to_choose(frame):
    frame[:4].assign(y=list("pqpq")).to_csv("t.csv", index=False)
    assert "at least 5 labelled rows" in dbn(f"{FIT} --layers 3,4").stderr


@pytest.mark.parametrize("command", ["fit --out m.dbn", "run"])
def test_folds_that_lack_a_class_draw_a_warning_with_the_pooled_score(frame, command):
    pd.DataFrame({"x": np.arange(40) % 2, "y": ["rare"] * 2 + ["usual"] * 38}).to_csv(
        "rare.csv", index=False
    )
    result = dbn(f"{command} rare.csv --folds 5 --metric balanced-accuracy --layers 3 --l2 1")
    assert re.search("3 of 5 runs lack a class.* 50.00", " ".join(result.output.split()))


@pytest.mark.parametrize(("n_pretrained", "is_idle"), [(0, True), (1, False)])
def test_a_fit_says_that_a_setting_has_no_effect(n_pretrained, is_idle, tmp_path):
    load_wine(as_frame=True).frame.to_csv(file := tmp_path / "wine.csv", index=False)
    line = f"fit --layers 4 --epochs 2 --l2 1 --alpha 0.1 --pretrain-layers {n_pretrained} --out"
    result = dbn(line, tmp_path / "m.dbn", file)
    assert (result.exit_code, result.stderr.count("--alpha has no effect")) == (0, is_idle)
