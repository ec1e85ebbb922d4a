import numpy as np
import pytest
from commands import QUICK, accuracies, dbn, prose, runs_of
from scipy import stats
from sklearn.svm import SVC

from dbn.study.metrics import METRICS
from dbn.study.planning.splits import SplitCode
from dbn.study.record import RunRecord
from dbn.study.report.findings import finding
from dbn.study.report.summaries import gain_note
from dbn.study.report.verdicts import Gain, holm
from dbn.study.store import View
from dbn.study.tracks.dbn.gains import gains
from dbn.study.tracks.dbn.report import findings_of


def cell(values, pretrained, layers="60", n_supervised=100):
    split = "S25-U75-T25" if pretrained else "S25-T25"
    fixed = {"split": split, "layers": layers, "alpha": 0.1, "n_test": 1000, "model": "dbn"}
    fixed |= {"pretrain_layers": int(pretrained), "n_supervised": n_supervised}
    return [RunRecord(fixed, seed=seed, accuracy=value) for seed, value in enumerate(values)]


def only_gain(records):
    (gain,) = gains(records).values()
    return gain


def test_the_interval_is_the_paired_t_interval(rng):
    without = rng.uniform(0.5, 0.9, 5)
    with_it = without + rng.normal(0.02, 0.004, 5)
    gain = only_gain(cell(with_it, True) + cell(without, False)[::-1])
    expected = stats.ttest_rel(100 * with_it, 100 * without).confidence_interval()
    assert (gain.low, gain.high) == pytest.approx(expected)
    assert gain.verdict == "helps"
    assert only_gain(cell(without, True) + cell(with_it, False)).verdict == "hurts"


def test_holm_steps_down_and_stops():
    assert holm([0.04, 0.01, 0.02]) == [True, True, True]
    assert holm([0.04, 0.01, 0.03]) == [False, True, False]


def test_a_verdict_is_corrected_for_the_size_of_its_table():
    records = cell([0.91, 0.92, 0.93, 0.915], True) + cell([0.9] * 4, False)
    assert only_gain(records).verdict == "helps"
    assert "Add --repeats" not in gain_note(gains(records).values())
    for layers in "1234":
        records += cell([0.9, 0.8, 0.9, 0.8], True, layers) + cell([0.85] * 4, False, layers)
    assert {gain.verdict for gain in gains(records).values()} == {"unclear"}
    assert "Add --repeats" in gain_note(gains(records).values())


def test_pure_noise_is_seldom_given_a_verdict(rng):
    def has_verdict():
        records = [
            record
            for layers in "123456"
            for pretrained in (True, False)
            for record in cell(rng.normal(0.9, 0.01, 5).tolist(), pretrained, layers)
        ]
        return any(gain.verdict != "unclear" for gain in gains(records).values())

    assert 0.02 < np.mean([has_verdict() for _ in range(500)]) < 0.08


@pytest.mark.parametrize("values", [[0.9, 0.8], [0.901, 0.801]])
def test_equal_differences_of_a_row_or_none_are_unclear(values):
    assert only_gain(cell(values, True) + cell([0.9, 0.8], False)).verdict == "unclear"


@pytest.mark.parametrize(("n_seeds", "verdict"), [(2, "unclear"), (3, "unclear"), (4, "helps")])
def test_too_few_seeds_get_no_verdict_and_are_told_so(n_seeds, verdict):
    gain = only_gain(cell([0.9, 0.91, 0.9, 0.91][:n_seeds], True) + cell([0.5] * n_seeds, False))
    assert (gain.verdict, gain.excludes_zero) == (verdict, True)
    assert (f"{n_seeds} seeds are too few" in gain_note([gain])) == (verdict == "unclear")


def test_findings_follow_the_verdicts():
    helps, hurts = Gain(2, 1, 3, "helps", 5), Gain(-1, -1.5, -0.5, "hurts", 5)
    unclear, metric = Gain(0.2, -1, 1.4, "unclear", 5), METRICS["accuracy"]
    assert finding("It", [unclear], metric) == (
        "It is undecided: the gain in accuracy is +0.20 points, and 5 seeds cannot rule out "
        "anything from -1.00 to +1.40."
    )
    assert finding("It", [hurts, helps, unclear, helps], metric, "X") == (
        "It beats X in 2 of 4 cells (by 2.00 points in accuracy) and loses to it in 1 (by 1.00 "
        "points in accuracy). The other cell is undecided: 5 seeds cannot rule out anything from "
        "-1.00 to +1.40."
    )
    assert "seeds are too few" in finding("It", [Gain(2, 1, 3, "unclear", 3)], metric)


def test_the_verdict_comes_first_and_no_alpha_is_named_without_pretraining():
    cells = cell([0.5, 0.51, 0.5, 0.51], True) + cell([0.9] * 4, False)
    runs = [RunRecord(run, alpha=alpha, recipe="paper") for alpha in (0.1, 0.2) for run in cells]
    verdict, best, _ = findings_of(View(runs))
    assert verdict.startswith("Pretraining hurts in both cells")
    assert best.endswith("with no pretraining.")


def test_no_gain_without_a_whole_twin():
    assert not gains(cell([0.9, 0.8], True) + cell([0.5, 0.6], False, n_supervised=50))
    assert not gains(cell([0.9, 0.8, 0.7], True) + cell([0.5, 0.6, None], False))


def test_the_command_gives_verdicts_only_with_repeats():
    line = f"run penbased --split S08-U25-T25,S08-L25-T25,S08-T25 --layers 9-9 {QUICK}"
    assert "One repeat gives no verdict" in dbn(line).stdout
    assert "verdict" not in runs_of(line)[2]
    assert dbn(f"{line} --repeats 3").stdout.count("] ") == 2
    runs = runs_of(f"{line} --repeats 3")
    values = np.reshape([run["accuracy"] for run in runs], (3, 3))
    assert runs[3]["gain"] == pytest.approx((values[1] - values[2]).mean())


def test_the_twin_is_the_run_with_the_same_preprocessing_in_any_order():
    line = f"run penbased --layers 9 {QUICK} --l2 0.1 --pretrain-layers all,0 --split"
    for codes in ("S01-T25,S01-U25-T25", "S01-U25-T25,S01-T25"):
        runs = {(r["n_unsupervised"] > 0, r["pretrain_layers"]): r for r in runs_of(line, codes)}
        assert runs[True, 0]["accuracy"] != runs[False, 0]["accuracy"]
        gain = runs[True, 1]["accuracy"] - runs[True, 0]["accuracy"]
        assert runs[True, 1]["gain"] == pytest.approx(gain)
        assert "fitted on U" not in dbn(line, codes).stdout


def test_a_gain_says_what_else_differs():
    line = f"run optdigits8 --layers 9 {QUICK} --split S25-U0.2-T25,S25-T25"
    assert "features in use differ in 1 of 1 pairs" in prose(dbn(line).stdout)
    assert "fitted on U" not in dbn(f"{line} --recipe paper").stdout


def test_baselines_get_the_same_rows(penbased):
    line = f"run penbased --split S01-U25-T25,S01-T25 --layers 9 --seed 4 --baselines {QUICK}"
    found = {(run["model"], run["split"]): run["accuracy"] for run in runs_of(line)}
    labelled, _, test = SplitCode.parse("S01-T25").rows(penbased, 4)
    X, y = penbased.X / 100, penbased.y
    svc = SVC(C=10).fit(X[labelled], y[labelled]).score(X[test], y[test])
    assert found["SVC", "S01-U25-T25"] == found["SVC", "S01-T25"] == svc
    assert found["label spreading", "S01-U25-T25"] > found["label spreading", "S01-T25"] > 0.5
    assert found["MLP", "S01-T25"] > 0.7
    assert accuracies(f"{line} --jobs 1") == list(found.values())
    assert dbn(f"{line} --format csv").stdout.startswith("split,9,SVC,MLP,label spreading\n")
