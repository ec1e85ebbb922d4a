import re

from commands import QUICK, dbn


def test_the_page_is_self_contained_and_has_every_figure(tmp_path):
    swept = "--split S03-U08-T25,S03-T25,S08-U08-T25 --layers 8,8-6 --alpha 0.1,0.2"
    printed = dbn(f"sweep optdigits8 {swept} --repeats 2 {QUICK} --out", tmp_path).stdout
    assert dbn("report", tmp_path).stdout == printed

    page = (tmp_path / "report.html").read_text("utf-8")
    assert all(cell in page for cell in re.findall(r"[\d.]+ ± [\d.]+", printed))
    links = re.findall(r'(?:src|href)="(.{1,5})', page)
    assert sorted(links) == ["#part", *["data:"] * 6]
    for name in ("labels", "depth", "alpha", "gain", "curves", "filters"):
        assert (tmp_path / "figures" / f"1-{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (tmp_path / "figures" / f"1-{name}.pdf").read_bytes().startswith(b"%PDF")


def test_a_single_run_without_pretraining(tmp_path):
    dbn(f"run penbased --split S03-T25 --layers 8 {QUICK} --out", tmp_path)
    assert dbn("report", tmp_path).exit_code == 0
    assert [path.name for path in tmp_path.glob("figures/*.png")] == ["1-curves.png"]
