"""Reading users' files, clean and as they really come."""

import gzip

import numpy as np
import pandas as pd
import pytest
from paths import SHARED
from table_cases import cells, pieces_of, write

from dbn.data.columns.encoding import Encoding
from dbn.data.columns.roles import Roles
from dbn.data.columns.user_tables import read_training_table
from dbn.data.formats.raw_table import ReadOptions
from dbn.errors import InputError

CLEAN = """\
length,count,colour,kind
1.5,3,red,a
2.25,,dark blue,b
-0.5,1200,red,
4,7,,a
5.5,2,dark blue,b
6.5,9,red,a
"""
FRAME = pd.DataFrame(
    {
        "length": [1.5, 2.25, -0.5, 4, 5.5, 6.5],
        "count": [3, np.nan, 1200, 7, 2, 9],
        "colour": ["red", "dark blue", "red", None, "dark blue", "red"],
        "kind": ["a", "b", None, "a", "b", "a"],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
BODY = CLEAN.partition("\n")[2]
DECLARATIONS = """@relation r
@attribute length real{0}
@attribute count {1}
@attribute colour {2}
@attribute kind {{a, b}}
"""
QUOTED = BODY.replace(",,", ",?,").replace(",\n", ",?\n")
TEXTS = {
    "clean.csv": CLEAN,
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "bars.txt": CLEAN.replace(",", "|"),
    "european.csv": EUROPEAN,
    "thousands.csv": EUROPEAN.replace("1200", "1.200"),
    "quoted-thousands.csv": CLEAN.replace("1200", '"1,200"'),
    "windows.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "padded.csv": CLEAN.replace(",", " ,  ").replace("\n", " \n"),
    "empty-rows.csv": "\n" + CLEAN.replace("a\n", "a\n\n,,,\n  \n"),
    "title.csv": "Survey of 2024, north\n\n" + CLEAN,
    "padded-title.csv": "Survey;;;\nBy;me;;\n;;;\n" + EUROPEAN,
    "trailing-separator.csv": CLEAN.replace("\n", ",\n"),
    "markers.csv": CLEAN.replace("2.25,", "2.25,n/a")
    .replace("7,,", "7,?,")
    .replace("red,\n", "red,NA\n"),
    "dashes.csv": CLEAN.replace("kind\n", "kind\n-,-,,\n"),
    "index.csv": FRAME.to_csv(),
    "headerless.data": BODY,
    "keel.dat": DECLARATIONS.format(" [0, 9]", "integer[0,9]", "{red,dark blue}")
    + "@outputs kind\n@data\n"
    + QUOTED,
    "weka.arff": "% remark\n"
    + DECLARATIONS.format("", "numeric", "{red,'dark blue'}")
    + "@data\n"
    + QUOTED.replace("dark blue", "'dark blue'"),
}


def read(path, options=None, **roles):
    return read_training_table(path, Roles(**roles), options or ReadOptions())


EXPECTED = FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()


@pytest.mark.parametrize("is_gzipped", [False, True])
@pytest.mark.parametrize("name", TEXTS)
def test_text_files(tmp_path, name, is_gzipped):
    content = gzip.compress(TEXTS[name].encode()) if is_gzipped else TEXTS[name]
    assert cells(read(write(tmp_path, content, name + ".gz" * is_gzipped))) == EXPECTED


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("plain.xlsx", lambda path: FRAME.to_excel(path, index=False)),
        ("shifted.xlsx", lambda path: FRAME.to_excel(path, index=False, startrow=3, startcol=2)),
        ("table.parquet", FRAME.to_parquet),
    ],
)
def test_binary_files(tmp_path, name, save):
    save(tmp_path / name)
    assert cells(read(tmp_path / name)) == EXPECTED


def test_the_fullest_sheet_is_read_unless_another_is_named(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"by": ["me"], "on": ["Monday"]}).to_excel(book, sheet_name="Notes")
        FRAME.to_excel(book, sheet_name="All", index=False)
        FRAME[:2].to_excel(book, sheet_name="First two", index=False)
    assert cells(table := read(path)) == EXPECTED
    assert "'All'" in table.notes[0]
    assert cells(read(path, ReadOptions(sheet="first two"))) == EXPECTED[:2]
    with pytest.raises(InputError, match="no sheet 'Al', only Notes, All, First two"):
        read(path, ReadOptions(sheet="Al"))


def test_decimal_commas_in_a_sheet_name_their_option(tmp_path):
    texts = FRAME["length"].astype(str).str.replace(".", ",")
    FRAME.assign(length=texts).to_excel(path := tmp_path / "a.xlsx", index=False)
    with pytest.raises(InputError, match=r"Row 2 has '1,5'.*--decimal ,"):
        read(path)
    assert cells(read(path, ReadOptions(decimal=","))) == EXPECTED


def test_arrays_and_idx(tmp_path):
    X, y = np.arange(24, dtype=np.uint8).reshape(6, 2, 2), np.array([1, 0] * 3, np.uint8)
    np.savez(tmp_path / "arrays.npz", X=X, y=y)
    write(tmp_path, b"\0\0\x08\x01\0\0\0\x06" + y.tobytes(), "a-labels-idx1-ubyte")
    write(
        tmp_path, b"\0\0\x08\x03\0\0\0\x06" + b"\0\0\0\x02" * 2 + X.tobytes(), "a-images-idx3-ubyte"
    )
    for name in ("arrays.npz", "a-images-idx3-ubyte"):
        assert cells(read(tmp_path / name)) == np.column_stack([X.reshape(6, 4), y]).tolist()


def test_a_first_row_with_many_gaps_is_not_a_title(tmp_path):
    table = read(write(tmp_path, "m,,,a\nm,1,2,b\nf,3,4,a\nm,5,6,b\n"))
    assert cells(table)[0] == ["m", None, None, "a"]


def test_columns_separated_by_spaces(tmp_path):
    table = read(write(tmp_path, "  1.5  2 a\n10.5\t 3 b\n 2.5  4 a\n", "uci.data"))
    assert cells(table) == [[1.5, 2, "a"], [10.5, 3, "b"], [2.5, 4, "a"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("a,b\n", "no rows"),
        (
            "\n" + CLEAN.replace("4,7", "\n4,seven"),
            "Line 7 has 'seven' in the numeric column 'count'",
        ),
        (CLEAN.replace("5.5", "1e39"), "Line 6 has 1e\\+39"),
        ("a,b\n1 kg,x\n2.5 kg,y\n3 kg,x\n", "Line 2 has '1 kg'"),
        (CLEAN.replace("9,red,a", "9,red,a."), "Line 7 has the label 'a.'"),
        ("a,b\n1,02\n2,2\n3,7\n4,7\n", "Line 3 has the label '2'"),
        ("a,b\n1%,x\n2%,y\n3%,x\n", "Line 2 has '1%'"),
        (CLEAN.replace("2,dark blue,b", "2"), "Line 6 has 2 cells"),
        (CLEAN.replace("2,dark blue", "2,dark, blue"), "Line 6 has 5 cells"),
        (CLEAN.replace("3,red", "3,r,e,d"), "Line 2 has 6 cells"),
        ("a;b\n1,250;x\n2,500;y\n", "--decimal"),
        ("1,2,oops,a\n1,2,3,a\n1,2,3,b\n1,2,3,a\n", "--no-header"),
        (CLEAN.replace(",b\n", ",a\n"), "only the value 'a'"),
        (CLEAN.replace("9,red,a", "9,red,A"), "Line 7 has the label 'A'"),
        (CLEAN.replace("red", "rød").encode("cp1252"), "UTF-8"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("a,id\n" + "".join(f"1,p{n}\n" for n in range(30)), "must recur"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_the_cause_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=f"table.csv: .*{message}"):
        read(write(tmp_path, text))


@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.parquet", "a.npz", "a.arff", "a.csv.gz", "a-idx3-ubyte"]
)
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(InputError, match="read"):
        read(write(tmp_path, CLEAN, name))


def test_ambiguities_can_be_settled(tmp_path):
    path = write(tmp_path, "a;b\n1,250;x\n2,500;y\n")
    assert cells(read(path, ReadOptions(decimal=",")))[0] == [1.25, "x"]
    assert cells(read(path, ReadOptions(decimal=".")))[0] == [1250, "x"]
    path = write(tmp_path, "doors,y\n2,1.0\n2,0\n5more,1\n")
    assert cells(read(path, categorical=["doors"])) == [["2", 1], ["2", 0], ["5more", 1]]


@pytest.mark.parametrize("target", ["colour", " COLOUR", "3", "-2"])
def test_the_target_by_name_or_position(tmp_path, target):
    table = read(write(tmp_path, CLEAN), target=target, drop=["1"])
    assert (table.target.name, list(table.features)) == ("colour", ["count", "kind"])


def test_dates_and_ranks_are_text_and_accents_have_one_spelling(tmp_path):
    text = "day,rank,y\n20.02.2024,1st,\u00e9\n21.02.2024,2nd,e\u0301\n22.02.2024,3rd,a\n"
    assert cells(read(write(tmp_path, text)))[1] == ["21.02.2024", "2nd", "\u00e9"]


DAYS = [
    pd.to_datetime(["2024-03-14", "2024-01-02"]),
    ["2024-03-14", "2024-01-02"],
    ["2024/03/14 00:00:00", "2024/01/02 00:00:00"],
    ["14.03.2024", "2.1.2024"],
    ["3/14/2024", "1/2/2024"],
    ["14-Mar-2024", "02-JAN-2024"],
    ["March 14, 2024", "January 2, 2024"],
]


@pytest.mark.parametrize("trained", DAYS, ids=lambda days: str(days[0]))
def test_a_date_as_a_category_matches_in_any_spelling(trained):
    encoding = Encoding.fit(pd.DataFrame({"day": [*trained, *trained]}, dtype="category"))
    for days in DAYS:
        new = pd.DataFrame({"day": [*days[::-1], None]})
        assert encoding.apply(new).tolist() == [[0, 1], [1, 0], [0, 0]]
        assert not list(encoding.unknown_categories(new))


def test_an_ambiguous_date_matches_only_as_it_is_spelled():
    encoding = Encoding.fit(
        pd.DataFrame({"day": ["14/03/2024", "01/02/2024"] * 2}, dtype="category")
    )
    new = pd.DataFrame({"day": ["01/02/2024", "1.2.2024"]})
    assert encoding.apply(new).tolist() == [[0, 1], [0, 0]]
    assert list(encoding.unknown_categories(new)) == [("day", ["1.2.2024"])]


def test_a_test_file_gets_the_spelling_of_the_training_labels(tmp_path):
    training = read(pd.DataFrame({"x": [1, 2, 3], "y": ["yes", "7", "yes"]}))
    (table,) = pieces_of(write(tmp_path, "x,y\n1,Yes.\n2,7\n3,new\n"), training)
    assert table.target.tolist() == ["yes", "7", "new"]


def test_limits(tmp_path, monkeypatch):
    monkeypatch.setattr("dbn.data.formats.raw_table.MOST_CELLS", 20)
    with pytest.raises(InputError, match="limit"):
        read(write(tmp_path, CLEAN))
    monkeypatch.setattr("dbn.data.formats.raw_table.MOST_BYTES", 20)
    with pytest.raises(InputError, match="GiB"):
        read(write(tmp_path, CLEAN))


def test_encoding():
    training = FRAME.assign(id=list("uvwxyz"), time=1.7e9 + np.arange(6))
    encoding = Encoding.fit(training.drop(columns="kind"))
    new = pd.DataFrame(
        {"time": 1.7e9 + 1, "Colour": ["RED", "green", None], "count": [None, 1, 2], "length": 0}
    )
    # length; count and its gap; red, dark blue and their gap; time
    assert encoding.apply(new).tolist() == [
        [0, 7, 1, 1, 0, 0, 1],
        [0, 1, 0, 0, 0, 0, 1],
        [0, 2, 0, 0, 0, 1, 1],
    ]
    assert list(encoding.unknown_categories(new)) == [("colour", ["green"])]


@pytest.mark.skipif(not SHARED.exists(), reason="needs the original files in ../shared/data")
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("pendigits/pendigits.tes", (3498, 16)),
        ("pendigits/penbased-keel-header-subset.dat", (1100, 16)),
        ("optdigits/optdigits.tes", (1797, 64)),
        ("mnist/t10k-images-idx3-ubyte.gz", (10_000, 784)),
    ],
)
def test_original_files(name, shape):
    table = read(SHARED / name)
    assert (table.features.shape, set(table.target)) == (shape, set(range(10)))
