import html
import re

import pandas as pd
from commands import QUICK, dbn, runs_of


def test_the_page_is_self_contained_and_has_every_figure(tmp_path):
    swept = "--split S03-U08-T25,S03-T25,S08-U08-T25 --layers 8,8-6 --alpha 0.1,0.2"
    printed = dbn(f"sweep optdigits8 {swept} --repeats 2 {QUICK} --out", tmp_path).stdout
    assert dbn("report", tmp_path).stdout == printed
    assert {path.suffix for path in tmp_path.glob("figures/*")} == {".png"}
    dbn("report --pdf", tmp_path)

    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(cell in page for cell in re.findall(r"[\d.]+ ± [\d.]+", printed))
    links = re.findall(r'(?:src|href)="(.{1,5})', page)
    assert sorted(links) == ["data:"] * 7
    assert (page.count("<table"), page.count("<h2"), "learning rate" in page) == (3, 1, False)
    assert page.index("<li>") == page.index("<li>Pretraining gets no") < page.index("<table")
    assert "<pre>dbn sweep" in page
    for name in ("labels", "depth", "alpha", "gain", "curves", "filters", "confusion"):
        for folder, points in [("figures", b"496.8"), ("figures/one-column", b"237.6")]:
            assert (tmp_path / folder / f"1-{name}.png").read_bytes().startswith(b"\x89PNG")
            pdf = (tmp_path / folder / f"1-{name}.pdf").read_bytes()
            assert b"/MediaBox [ 0 0 " + points in pdf
            assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (True, False)


def test_a_single_run_without_pretraining(tmp_path):
    (run,) = runs_of(f"run penbased --split S03-T25 --layers 8 {QUICK} --out", tmp_path)
    assert dbn("report", tmp_path).exit_code == 0
    assert {path.stem for path in tmp_path.glob("figures/*.png")} == {"1-curves", "1-confusion"}
    counts = run["confusion_matrix"][3]
    row = (
        f"<td>3</td><td>{sum(counts)}</td><td>[0-9.]*</td><td>{100 * counts[3] / sum(counts):.2f}<"
    )
    assert re.search(row, (tmp_path / "report.html").read_text("utf-8"))


def test_a_folder_with_pdfs_keeps_them_up_to_date(tmp_path):
    dbn(f"run penbased --split S03-T25 --layers 8 {QUICK} --l2 1 --out", tmp_path)
    (stale := tmp_path / "figures/one-column/1-curves.pdf").parent.mkdir(parents=True)
    stale.write_bytes(b"of other runs")
    dbn("report", tmp_path)
    assert stale.read_bytes().startswith(b"%PDF")


def test_a_users_columns_are_ranked_and_their_names_stay_text(tmp_path, rng):
    name = r"$\nosuch$ & <b>"  # matplotlib would fail on it, as a formula
    rows = pd.DataFrame({"noise": rng.normal(size=300), name: rng.choice(list("abc"), 300)})
    rows.assign(y=rows[name].map({"a": name, "b": "no", "c": "no"})).to_csv(
        file := tmp_path / "rows.csv", index=False
    )
    printed = dbn("run --layers 8 --l2 0.1 --out", tmp_path, file).stdout
    ranked = printed.partition("Permutation importance")[2]
    assert ranked.index(name) < ranked.index("noise")
    (run,) = runs_of("report", tmp_path)
    assert run["importance"][name] > 10 * abs(run["importance"]["noise"])
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f"relies most on “{html.escape(name)}”." in page
    assert name not in page
    assert (tmp_path / "figures/1-importance.png").exists()
