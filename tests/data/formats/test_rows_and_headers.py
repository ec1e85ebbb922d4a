"""Which lines of a file are rows, and which decimal mark they have."""

import csv

import numpy as np
import pandas as pd
import pytest
from table_cases import CASES, write

from dbn.data.formats.raw_table import ReadOptions
from dbn.data.formats.readers import read_pieces, read_whole
from dbn.data.formats.table_file import TableFile
from dbn.data.formats.tidying import tidy
from dbn.errors import DataWarning, InputError

BODY = "".join(f"{n},{n % 4}.5,{'ab'[n % 2]}\n" for n in range(10, 30))


def table(path, known=(), known_decimal=None, **options):
    return tidy(
        read_whole(TableFile(path, ReadOptions(**options), known, known_decimal=known_decimal))
    )


def rows(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def new_rows(path, known):
    """The same whether they are read whole or in pieces."""
    pieces = read_pieces(TableFile(path, ReadOptions(), known))
    found = [row for n, raw in enumerate(pieces) for row in rows(tidy(raw, not n).frame)]
    assert found == rows(table(path, known).frame)
    return found


EMPTY = [None, None]
NEW = pd.DataFrame([EMPTY, [1, 2], *[EMPTY] * 11, [3, 4], EMPTY], columns=["a", "b"], dtype=float)
SAVERS = {
    "a.csv": lambda path: NEW.to_csv(path, index=False),
    "a.tsv": lambda path: NEW.to_csv(path, index=False, sep="\t"),
    "bare.csv": lambda path: NEW.to_csv(path, index=False, header=False),
    "spaced.csv": lambda path: NEW.to_csv(path, index=False, lineterminator="\n\n  \n"),
    "a.parquet": NEW.to_parquet,
    "a.jsonl": lambda path: NEW.to_json(path, orient="records", lines=True),
    "a.npy": lambda path: np.save(path, NEW.to_numpy()),
    "a.arff": lambda path: path.write_text(
        "@attribute a real\n@attribute b real\n@data\n% none\n\n"
        + NEW.to_csv(index=False, header=False, na_rep="?")
    ),
    "a.xlsx": lambda path: NEW.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_new_row_of_empty_cells_is_a_row(tmp_path, name, small_pieces):
    SAVERS[name](path := tmp_path / name)
    found = pd.DataFrame(new_rows(path, ["a", "b"])).astype(float)
    assert rows(found) == rows(NEW[:-1] if name == "a.xlsx" else NEW)  # a sheet has no last row


def test_training_has_no_use_for_empty_rows(tmp_path):
    assert rows(table(write(tmp_path, "a,b\n,\n1,2\n\n,\n3,4\n")).frame) == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\n,\n", [EMPTY]),
        (",\n", [EMPTY]),
        ("1,\n2,\n", [[1, None], [2, None]]),
        ("a\n1\n" + "\n" * 11 + "2\n\n\n", [[1], *[[None]] * 11, [2]]),
        ('a\n""\n1\n""\n', [[None], [1], [None]]),
    ],
)
def test_new_rows_that_are_mostly_missing(tmp_path, text, expected, small_pieces):
    assert new_rows(write(tmp_path, text), ["a", "b"]) == expected


def test_the_decimal_mark_is_found_after_many_whole_numbers():
    expected = pd.read_csv(CASES / "late-commas.csv", sep=";", decimal=",")
    assert rows(table(CASES / "late-commas.csv").frame) == rows(expected)


def test_a_late_mark_that_stays_open_is_asked_for(tmp_path):
    with pytest.raises(InputError, match=r"'6,949' may be.*--decimal"):
        table(write(tmp_path, "a;b\n" + "1;2\n" * 300 + "6,949;3\n"))


def test_a_column_is_not_half_parsed(tmp_path):
    raw = table(write(tmp_path, "a;b\n" + "0,125;1\n" * 300_000 + "1.000,5;2\n"))
    assert set(raw.frame.a) == {"0,125", "1.000,5"}


@pytest.mark.parametrize(
    ("text", "known", "mark"),
    [
        ("a\tb\n8.500\t1\n", ",", ","),
        ("a;b\n8,500;1\n", ",", ","),
        ("a;b\n8.500;1\n", ".", "."),
        ('a,b\n"8,500",1\n', ".", "."),
        ("a\tb\n8.500\t1\n7.25\t1\n", ",", "."),
        ("a;b\n8,5;1\n", ".", ","),
        ("a,b\n8.500,1\n", ",", None),
        ("a;b\n8,500;1\n", ".", None),
    ],
)
def test_the_training_mark_settles_only_what_is_open(tmp_path, text, known, mark):
    path = write(tmp_path, text)
    if mark:
        assert table(path, ["a", "b"], known).decimal == mark
    else:
        with pytest.raises(InputError, match="--decimal"):
            table(path, ["a", "b"], known)


def test_a_repeated_name_is_numbered(tmp_path):
    raw = table(CASES / "twice-named.csv")
    assert list(raw.frame) == ["port", "head len", "bytes", "head len.1", "label"]
    assert (len(raw.frame), raw.written_names) == (60, {"head len.1": "head len"})
    assert "'head len.1'" in raw.notes[0]
    assert list(table(write(tmp_path, "a,a,a.1\n1,2,3\n")).frame) == ["a", "a.2", "a.1"]


@pytest.mark.parametrize("name", ["a.csv", "bom.csv", "a.xlsx"])
def test_a_repeated_header_is_no_row(tmp_path, name, small_pieces):
    lines = (CASES / "header-again.csv").read_text().splitlines(keepends=True)
    expected = pd.read_csv(CASES / "header-again.csv", skiprows=[31])
    path = write(
        tmp_path, "".join(lines).replace("ms,", "\ufeffms," if "bom" in name else "ms,"), name
    )
    if name == "a.xlsx":
        header = pd.DataFrame([list(expected)], columns=list(expected))
        pd.concat([expected[:30], header, expected[30:]]).to_excel(path, index=False)
    raw = table(path)
    assert rows(raw.frame) == new_rows(path, list(expected)) == rows(expected)
    assert (raw.frame.index[30], raw.notes[0][-3:]) == (33, "32.")
    assert raw.written().ms.astype(int).tolist() == expected.ms.tolist()


@pytest.mark.parametrize(
    ("name", "options", "line"),
    [
        ("total-row-german.csv", {"sep": ";", "decimal": ",", "nrows": 40}, 42),
        ("three-header-rows.csv", {"skiprows": [1, 2]}, 2),
        ("numbers-above-header.csv", {"sep": ";", "decimal": ",", "skiprows": 1}, 1),
    ],
)
def test_lines_that_are_no_data_are_left_out(name, options, line):
    raw, expected = table(CASES / name), pd.read_csv(CASES / name, **options)
    assert (list(raw.frame), rows(raw.frame)) == (list(expected), rows(expected))
    assert f"line {line}," in raw.notes[0]


@pytest.mark.parametrize("top", ["n,kg,y\nnumber,weight,kind\n", "Size,,Kind\nn,kg,y\n"])
def test_a_header_of_two_lines(tmp_path, top):
    frame = table(write(tmp_path, top + BODY)).frame
    assert (list(frame), len(frame)) == (["n", "kg", "y"], 20)


def test_a_line_that_may_be_header_or_data_is_asked_about(tmp_path):
    path = write(tmp_path, "Q1,Q2\nWhich plan?,Renew?\n" + "basic,yes\nplus,no\n" * 10)
    with pytest.raises(InputError, match=r"Line 2 \(Which.*--skip-lines 2;.*--header"):
        table(path)
    assert len(table(path, skip_lines="2").frame) == 20
    assert len(table(path, has_header=True).frame) == 21
    with pytest.raises(InputError, match=r"Line 1 \(14, 37.*--header or --no-header"):
        table(CASES / "number-header.csv")
    assert table(CASES / "number-header.csv", has_header=True).frame.shape == (60, 6)


@pytest.mark.parametrize("lines", ["1,3-4, 25", [1, 3, 4, 25]])
def test_lines_can_be_skipped(tmp_path, lines):
    path = write(tmp_path, f"1,2,3\nn,kg,y\n9;9\n7,7,7,7,7,7\n{BODY}Source: me\n")
    frame = table(path, skip_lines=lines).frame
    assert (list(frame.n), list(frame.index)) == (list(range(10, 30)), list(range(5, 25)))
    with pytest.raises(InputError, match="--skip-lines takes"):
        table(path, skip_lines="0")


def test_a_total_that_does_not_add_up_names_the_option(tmp_path):
    with pytest.warns(DataWarning, match="Line 22 has 'Insgesamt'.*--skip-lines 22"):
        table(write(tmp_path, f"n,kg,y\n{BODY}1,99,Insgesamt\n"))


def test_a_header_beyond_the_csv_modules_limit(tmp_path):
    names, limit = [f"sensor_{n:08}" for n in range(9000)], csv.field_size_limit()
    path = write(tmp_path, ",".join(names) + "\n" + ",".join("1" * 9000) + "\n")
    assert list(read_whole(TableFile(path, ReadOptions())).frame) == names
    assert csv.field_size_limit() == limit


def test_text_is_given_as_it_is_spelt(tmp_path):
    raw = table(write(tmp_path, "id,x\n9007199254740995,1.50\n\n,NA\n007,1e3\n"), ["id", "x"])
    assert rows(raw.written()) == [["9007199254740995", "1.50"], [None, "NA"], ["007", "1e3"]]


def test_a_skipped_line_may_have_breaks_within_quotes(tmp_path):
    raw = table(write(tmp_path, f'n,kg,y\n"How\nmany?",3,Which?\n{BODY}'), skip_lines="2")
    assert list(raw.frame.n) == list(range(10, 30))
    assert raw.notes == ["Leaving out line 2, as --skip-lines asks."]


def test_a_skipped_line_need_not_be_json(tmp_path):
    path = write(tmp_path, '// by me\n{"a": 1}\n{"a": 2}\n', "a.jsonl")
    assert rows(table(path, skip_lines="1").frame) == [["1"], ["2"]]


def test_a_key_that_the_first_rows_lack_does_not_become_the_target(tmp_path):
    text = '{"b": 1, "y": 2}\n' * 300 + '{"a": 3, "b": 4, "c": 5, "d": 6, "y": 7}\n'
    frame = table(write(tmp_path, text, "a.jsonl")).frame
    assert (list(frame), list(frame.iloc[-1])) == (list("abcdy"), list("34567"))


def test_arff_declares_na_as_a_class(tmp_path):
    text = "@attribute a real\n@attribute y {EU,NA}\n@data\n1,NA\n2,EU\n"
    raw = table(write(tmp_path, text, "a.arff"))
    assert (raw.nominal, list(raw.written().y)) == ({"y"}, ["NA", "EU"])
