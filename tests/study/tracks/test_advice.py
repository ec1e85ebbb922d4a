"""What dbn diagnose makes of its measures."""

import pytest
from commands import dbn, prose, runs_of

from dbn.study.record import RunRecord
from dbn.study.tracks.diagnosis.advice import advice

LINE = "diagnose penbased --split U10-T10 --labels 30,300 --layers 30 --epochs 40 --top-epochs 5"


@pytest.fixture(scope="module")
def runs():
    return runs_of(LINE)


def said(runs, **of_pretrained):
    neutral = dict.fromkeys(["instability_frozen", "own_residual_before"], 1)
    neutral |= {"own_residual_after": 1, "rank_before": 10}
    edited = [run | neutral | (of_pretrained if run["pretrain_layers"] else {}) for run in runs]
    return " ".join(advice(list(map(RunRecord, edited))))


@pytest.mark.parametrize(
    ("measures", "words"),
    [
        ({"own_residual_before": 0.7}, "loses 70% of its input, so"),
        ({"own_residual_before": 0.2, "own_residual_after": 0.3}, "keeps most"),
        ({"own_residual_before": 0.2, "own_residual_after": 0.9}, "with 30 labels, fine-tuning"),
        ({"rank_before": 2}, "--damping 0"),
        ({"instability_frozen": 0.5}, "as the theory says"),
        ({"temperature": "auto"}, "means nothing here"),
    ],
)
def test_each_finding_has_its_own_words(runs, measures, words):
    assert words in said(runs, **measures)
    assert words not in said(runs)


@pytest.mark.parametrize(("gain", "words"), [(0.1, "helps"), (-0.1, "hurts"), (0, "no clear")])
def test_accuracy_needs_a_verdict(runs, gain, words):
    assert "--repeats 5" in said(runs)
    seeds = [
        run | {"seed": s, "accuracy": 0.8 + bool(run["pretrain_layers"]) * (gain + (s - 2) / 500)}
        for run in runs
        for s in range(5)
    ]
    assert words in said(seeds).partition("Residual")[0]


def test_unfinished_runs_get_no_advice(runs):
    assert advice([RunRecord(run | {"accuracy": None}) for run in runs]) == []


def test_the_remedies_move_their_measures(runs):
    def with_(options):
        return runs_of(f"{LINE} {options}")[1]

    plain, near = runs[1], with_(f"--radius {runs[1]['moved_1'] / 2}")
    assert near["own_residual_after"] < plain["own_residual_after"]
    assert with_("--output-penalty 0.01")["instability_frozen"] < plain["instability_frozen"]
    assert with_("--damping 0")["rank_before"] > plain["rank_before"]
    assert with_("--layers 100")["own_residual_before"] < plain["own_residual_before"]


def test_the_command_and_its_page_give_the_advice(tmp_path):
    printed = prose(dbn(f"{LINE} --out", tmp_path).stdout)
    for topic in ("Accuracy:", "Residual:", "Rank:", "Stability:"):
        assert topic in printed
        assert topic in (tmp_path / "report.html").read_text("utf-8")
