from dbn.study.record import RunRecord
from dbn.study.store import View
from dbn.study.tracks.dbn.tables import score_table, tables_of, wide_table


def accuracy_table(records):
    return score_table(View(records))


def record(accuracy, seed=0, split="S25-T25", layers="60", alpha=0.1, top_epochs=0):
    outcome = {"error": "diverged"} if accuracy is None else {}
    fixed = {"dataset": "penbased", "recipe": "paper", "model": "dbn", "stratify": False}
    cell = {"split": split, "layers": layers, "alpha": alpha, "top_epochs": top_epochs}
    cell |= {"pretrain_layers": int("U" in split), "asked": {"top_epochs": 150}}
    return RunRecord(fixed | cell | outcome, seed=seed, accuracy=accuracy)


RECORDS = [
    record(0.90, 0),
    record(0.92, 1),
    record(0.80, 0, alpha=0.2),
    record(None, 1, alpha=0.2),
    record(0.95, 0, "S25-U75-T25", top_epochs=150),
    record(0.99, 1, "S25-U75-T25", top_epochs=150),
]


def test_csv():
    assert accuracy_table(RECORDS).render("csv").splitlines() == [
        "split,α=0.1,α=0.2",
        "S25-T25,91.00 ± 1.41,failed (1 of 2)",
        "S25-U75-T25,97.00 ± 2.83,",
    ]


def test_latex_needs_no_unicode():
    lines = accuracy_table(RECORDS).render("latex").splitlines()
    body = "\n".join(line for line in lines if not line.startswith("%"))
    assert body.isascii()
    assert r"91.00 $\pm$ 1.41" in body
    assert r"$\alpha$=0.2" in body


def test_the_extra_epochs_are_named_where_they_are_compared():
    assert "150 more supervised epochs" in accuracy_table(RECORDS).render("markdown")
    assert "more supervised" not in accuracy_table(RECORDS[:4]).render("markdown")
    for epochs, is_warned in [(150, False), (5, True)]:
        notes = accuracy_table([RunRecord(run, epochs=epochs) for run in RECORDS]).notes
        assert ("--top-epochs 0" in notes[0]) == is_warned


def test_one_seed_has_no_spread_and_columns_name_what_varies():
    table = wide_table(View([record(0.5), record(0.25, layers="60-45", alpha=0.2)]))
    assert table.header == ["split", "60 α=0.1", "60-45 α=0.2"]
    assert table.rows == [["S25-T25", "50.00", "25.00"]]


def test_recipes_with_their_own_layers_leave_no_cell_empty():
    runs = [record(0.5, layers="256-128"), RunRecord(record(0.75, layers="256"), recipe="standard")]
    sizes = {"n_supervised": 9, "n_test": 99}
    scores, gain = tables_of(View([RunRecord(run | sizes) for run in runs], compare=True))
    assert scores.header == ["split", "recipe=paper", "recipe=standard"]
    assert (scores.rows, gain.rows) == ([["S25-T25", "50.00", "75.00"]], [["S25-T25", "+25.00"]])
    assert "layers 256-128 under paper and 256 under standard" in scores.caption
