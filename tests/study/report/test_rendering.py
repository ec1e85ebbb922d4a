"""Tables fit a terminal and a page, and users' names stay text in them."""

import csv
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from dbn.study.record import RunRecord
from dbn.study.report.output import tables_of
from dbn.study.report.rendering import Table, render_all
from dbn.study.report.summaries import summarise
from dbn.study.store import View

AWKWARD = "[50%_of $x^2 & {\\y} #1 ~ <é> 漢 --a"
NUMBER = r"[-+]?[0-9]+\.[0-9]+"


def sweep_tables(n_values, metric="accuracy"):
    """Networks × α × two splits, by five seeds."""
    rng = np.random.default_rng(0)
    records = [
        {"dataset": AWKWARD, "recipe": "paper", "model": "dbn", "split": split, "seed": seed}
        | {"layers": "-".join(["500"] * depth), "alpha": step / 8, "top_epochs": 0}
        | {"pretrain_layers": depth * ("U" in split), "n_unsupervised": 9 * ("U" in split)}
        | {"n_supervised": 9, "n_test": 99, metric: rng.uniform(0.5, 1)}
        for split in ("S25-U75-T25", "S25-T25")
        for depth in range(1, n_values + 1)
        for step in range(1, n_values + 1)
        for seed in range(5)
    ]
    return tables_of(View(list(map(RunRecord, records)), metric=metric, compare=True))


@pytest.mark.parametrize("n_values", [3, 9])
def test_a_terminal_gets_every_number_within_100_columns(n_values):
    for table in sweep_tables(n_values):
        text = table.render("table")
        assert max(map(len, text.splitlines())) <= 100
        cells = " ".join(" ".join(row) for row in table.rows)
        body = " ".join(line for line in text.splitlines() if "α" not in line)
        assert sorted(re.findall(NUMBER, body)) == sorted(re.findall(NUMBER, cells))


def test_each_block_names_its_rows():
    table = Table(["a", "b", *"cdefghijkl"], [["first", "second", *["1" * 12] * 10]], n_keys=2)
    assert len(re.findall("first +second", table.render("table"))) == 2


@pytest.mark.parametrize(("metric", "best"), [("accuracy", max), ("log_loss", min)])
def test_the_best_cell_is_bold(metric, best):
    table = sweep_tables(3, metric)[0]
    mean = best(text.split()[0] for row in table.rows for text in row[2:])
    assert re.findall(r"\\textbf\{(\S+)", table.render("latex")) == [mean]
    assert re.findall(r"<b>(\S+)", table.render("html")) == [mean]


def test_minus_signs_are_true_and_hyphens_stay():
    table = Table(["split", "60-45"], [["S25-T25", "-1.5 [-2e-05, +0.1] hurts"]])
    assert r"S25-T25 & $-$1.5 [$-$2e$-$05, +0.1] hurts" in table.render("latex")
    assert "60-45" in table.render("latex")


def test_floats_have_captions_and_distinct_labels():
    text = render_all(2 * sweep_tables(3), "float")
    assert text.count(r"\begin{table}") == text.count(r"\caption{") == 6
    assert len(set(re.findall(r"\\label\{tab:[-a-z0-9]+\}", text))) == 6
    assert r"\begin{table}" not in render_all(sweep_tables(3), "latex")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_latex_compiles_and_fits_an_article(tmp_path):
    tables = [*sweep_tables(3), *sweep_tables(7, "auc")]
    tables.append(
        Table([AWKWARD] * 4, [[AWKWARD, "*", "0" * 70, "e" * 70]] * 2, AWKWARD, [AWKWARD])
    )
    body = "\n\\clearpage\n".join(render_all(tables, style) for style in ("float", "latex"))
    opening = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "t.tex").write_text(f"{opening}\n{body}\n\\end{{document}}\n", "utf-8")
    line = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "t.tex"]
    result = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout
    assert not re.findall("Overfull.*|.*too large.*", result.stdout)


def test_advice_on_flags_stays_out_of_a_float():
    table = Table(["a"], [["1"]], "Caption", ["Few seeds. Use --repeats 5."])
    *paper, comment = render_all([table], "float").splitlines()
    assert (comment, "Few seeds.}" in paper[-2]) == ("% Use --repeats 5.", True)


def test_large_errors_are_written_out():
    assert summarise([{"rmse": 24_000.2}, {"rmse": 26_000.2}], "rmse") == "25000 ± 1414"


@pytest.mark.parametrize(
    ("name", "escaped"),
    [
        ("$5 to $9", r"\$5 to \$9"),
        ("R&amp;D", r"R\&amp;D"),
        ("a[^1] ~~b~~ *c* `d` <e> f|g", r"a[\^1] \~\~b\~\~ \*c\* \`d\` \<e> f\|g"),
    ],
)
def test_a_name_is_no_markdown(name, escaped):
    assert Table([name], [[name]], name, [name]).render("markdown").count(escaped) == 4


@pytest.mark.parametrize("name", ["<script>&amp;\"'", "$x$ & y", 'a,"b"'])
def test_a_name_reads_back_from_html_and_csv(name):
    table = Table([name], [[name]], name, [name])
    page = ElementTree.fromstring(f"<body>{table.render('html')}</body>")
    assert [text for text in page.itertext() if text.strip()] == [name] * 4
    assert list(csv.reader(table.render("csv").splitlines())) == [[name]] * 2
