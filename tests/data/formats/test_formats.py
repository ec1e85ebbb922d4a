"""Each format gives the table that was saved in it, whole and in pieces."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import tracemalloc
import zipfile

import arff
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from table_cases import CASES, cells, pieces_of, read, said, write

from dbn import load_dataset
from dbn.data.columns.encoding import Encoding
from dbn.data.columns.roles import Roles
from dbn.data.columns.user_tables import read_whole_table
from dbn.data.formats.raw_table import ReadOptions
from dbn.errors import InputError

X = np.random.default_rng(0).integers(-8, 40, (12, 3)) / 4 * (np.arange(36) % 5 > 0).reshape(12, 3)
Y = np.arange(12) % 3
FRAME = pd.DataFrame(X, columns=list("abc")).assign(y=Y)
ROWS = np.column_stack([X, Y])
CSV = FRAME.to_csv(index=False).encode()


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def as_arff(rows):
    attributes = [*((name, "REAL") for name in "abc"), ("y", ["0", "1", "2"])]
    return arff.dumps({"relation": "r", "attributes": attributes, "data": rows}).encode()


def libsvm(matrix=X, y=Y, **options):
    dump_svmlight_file(matrix, y, content := io.BytesIO(), **{"zero_based": False, **options})
    return content.getvalue()


DENSE = FRAME.astype(object).to_numpy().tolist()
SAVERS = {
    "a.svm": lambda path: path.write_bytes(libsvm()),
    "from-zero.txt": lambda path: path.write_bytes(libsvm(zero_based=True, comment="by me")),
    "queries.t": lambda path: path.write_bytes(libsvm(query_id=np.ones(12, int))),
    "a9a.bz2": lambda path: path.write_bytes(bz2.compress(libsvm())),
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.ndjson.gz": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "lines.txt": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "values.json": lambda path: FRAME.to_json(path, orient="values"),
    "nested.jsonl": lambda path: path.write_text(
        "\n".join(json.dumps({"x": {"first": r[0], "rest": r[1:3]}, "y": r[3]}) for r in DENSE)
    ),
    "a.npy": lambda path: np.save(path, ROWS),
    "big-endian.npy": lambda path: np.save(path, np.asfortranarray(ROWS, ">f4")),
    "records.npy": lambda path: np.save(path, FRAME.to_records(index=False)),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.csc_matrix(ROWS)),
    "a.mat": lambda path: scipy.io.savemat(path, {"X": X, "Y": Y}),
    "turned.mat": lambda path: scipy.io.savemat(path, {"inputs": X.T, "targets": np.eye(3)[Y].T}),
    "sparse.mat": lambda path: scipy.io.savemat(path, {"fea": sparse.csc_matrix(X), "gnd": Y}),
    "one.mat": lambda path: scipy.io.savemat(path, {"trees": ROWS}),
    "struct.mat": lambda path: scipy.io.savemat(path, {"s": {"X": X, "y": Y}}),
    "cells.mat": lambda path: scipy.io.savemat(path, {"m": X, "s": Y.astype(str).astype(object)}),
    "a.csv.bz2": lambda path: path.write_bytes(bz2.compress(CSV)),
    "a.csv.XZ": lambda path: path.write_bytes(lzma.compress(CSV)),
    "packed.csv": lambda path: path.write_bytes(gzip.compress(CSV)),
    "mac.zip": lambda path: path.write_bytes(
        zipped(
            {"d/": "", "d/a.csv": CSV, "__MACOSX/d/._a.csv": "x", "README.txt": "", "a.names": ""}
        )
    ),
    "parquet.zip": lambda path: path.write_bytes(zipped({"a.parquet": FRAME.to_parquet()})),
    "download": lambda path: path.write_bytes(FRAME.to_parquet()),
    "dense.arff": lambda path: path.write_bytes(as_arff(DENSE)),
    "sparse.arff": lambda path: path.write_bytes(
        as_arff([{i: v for i, v in enumerate(row) if v} for row in DENSE])
    ),
    "savetxt.txt": lambda path: np.savetxt(path, ROWS, header="Made by me\na b c y", footer="end"),
    "savetxt.csv": lambda path: np.savetxt(path, ROWS, "%g", ",", header="a,b,c,y", footer="1,2"),
    "remark.txt": lambda path: np.savetxt(path, ROWS, "%g", "\t", header="2 runs, 4 cols"),
    "mixed.txt": lambda path: np.savetxt(path, ROWS, "%g %g\t%g  %g"),
    "aligned.txt": lambda path: path.write_bytes(
        CSV.replace(b",", b"\t").replace(b"5\t", b"5\t\t")
    ),
}


@pytest.mark.parametrize("name", SAVERS)
def test_the_table_is_what_was_saved(tmp_path, name, small_pieces):
    SAVERS[name](path := tmp_path / name)
    assert cells(table := read(path)) == ROWS.tolist()
    assert len(pieces := pieces_of(path, table)) > 1
    assert [row for piece in pieces for row in cells(piece)] == ROWS.tolist()
    assert (
        read_whole_table(path, Roles(), ReadOptions()).cells.astype(float).to_numpy().tolist()
        == ROWS.tolist()
    )


@pytest.mark.parametrize(
    ("name", "columns", "first"),
    [
        ("keel_inputs.dat", "girth height", [9.3, 6, "ash"]),
        ("integer_fractions.arff", "share grade", [0.16, "a", "ash"]),
        ("date.arff", "girth height seen", [10, 29, "2020-03-01", "ash"]),
        ("range.arff", "girth height", [10, 29, "ash"]),
        ("sparse.svm", "x1 x2 x3", [10, 0, 3.7, 1]),
        ("rows.jsonl", "girth height", [10, 29, "ash"]),
        ("table.mat", "x1 x2", [10, 29, 0]),
        ("table.npy", "x1 x2", [10, 29, 0]),
        ("table.csv.zip", "girth temp °C", [10, 29, "ash"]),
        ("r_quoted_header.txt", "girth height", [10, 29, "ash"]),
        ("savetxt_header.txt", "girth height", [10, 29, 0]),
        ("numbered_header.csv", "1 2 3", [10, 29, 3.7, 0]),
    ],
)
def test_cases(name, columns, first):
    table = read(CASES / name)
    assert (" ".join(table.features), cells(table)[0], len(table.target)) == (columns, first, 48)


def test_keel_has_unlabelled_rows_and_outputs_anywhere(tmp_path):
    y = read(CASES / "keel_unlabeled.dat").target
    assert (y.count(), len(y), set(y.dropna())) == (24, 48, {"ash", "oak"})
    head = "@attribute y {1, 2}\n@attribute Dry mass real[0,9]\n@attribute z integer\n"
    text = f"@relation r\n{head}@output y\n@data\n1, 5, 6\n2, 7, <null>\nunlabeled, 8, 9\n"
    table = read(write(tmp_path, text, "a.dat"))
    assert (list(table.features), cells(table)) == (
        ["Dry mass", "z"],
        [[5, 6, 1], [7, None, 2], [8, 9, None]],
    )


def test_declared_values_keep_their_case():
    features = read(CASES / "integer_fractions.arff").features
    assert Encoding.fit(features).apply(features[:2])[:, 1:].tolist() == [[1, 0], [0, 1]]
    assert Encoding.fit(features).apply(features.astype(object)[1:2])[0, 1:].tolist() == [0, 1]


def test_all_that_weka_writes(tmp_path):
    text = (
        "% by me\n@RELATION r\n\n@ATTRIBUTE\t'it\\'s'\tREAL % cm\n@attribute note string\n"
        '@attribute at date "dd.MM.yy\'T\'HH"\n@attribute y{"a, b",c}\n@DATA\n% first\n'
        "1\t'5%, or so'\t01.02.20T07\t\"a, b\"\n 2 x ? c {0.5}\n3,y,?,c,{2}%last\n{0 4, 3 c}\n"
    )
    assert cells(table := read(write(tmp_path, text, "a.arff"))) == [
        [1, "5%, or so", "2020-02-01 07:00:00", "a, b"],
        [2, "x", None, "c"],
        [3, "y", None, "c"],
        [4, None, None, "c"],
    ]
    assert table.features.columns[0] == "it's"
    assert "weights" in table.notes[0]
    assert cells(read(CASES / "sparse.arff"))[1:3] == [
        [0, 1, "dry sand", None, "elm"],
        [1, 1, "clay", None, "ash"],
    ]


ARFF = "@relation r\n@attribute x numeric\n@attribute y {a,b}\n@data\n1,a\n"


def tarred():
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.arff", ARFF + "2,c\n", "Line 6 has 'c', which 'y' does not declare"),
        ("a.arff", ARFF + "2\n", "Line 6 has 1 values for 2"),
        ("a.arff", ARFF + "{5 1}\n", "Line 6 is no sparse row"),
        ("a.arff", ARFF.replace("numeric", "relational"), "Line 2 declares a table"),
        ("a.dat", ARFF.replace("@data", "@inputs z\n@data"), "'z', which is no @attribute"),
        ("a.txt", "1,2 1:1 2:1\n3 1:2 2:5\n", "as LIBSVM"),
        ("a.txt", "1 0:1:1 1:3:1\n0 0:2:1 1:4:1\n", "as LIBSVM"),
        ("a.svm", "1 2000000000:1\n0 1:1\n", "may have 16,777,216"),
        ("a.jsonl", '{"a": 1}\n\n{"a": 2,}\n', "Line 3 cannot be read as JSON"),
        ("a.txt", "{'a': 1, 'y': 'b'}\n{'a': 2, 'y': 'c'}\n", "Line 1 cannot be read as JSON"),
        ("a.jsonl", '{"a": 1, "y": 0}\n{"A": 2, "y": 1}\n', "Spell them alike"),
        ("a.json", '{"data": [{"a": 1, "y": 0}, {"a": 2, "y": 1}]}', "orient='records'"),
        ("a.json", FRAME.to_json(), "orient='records'"),
        ("a.json", FRAME.to_json(orient="split"), "orient='records'"),
        ("a.log", "size=1 kind=a\nsize=2 kind=b\nsize=1 kind=a\n", "names with values"),
        ("a.h5", "anything", "HDF5, which is not read. The formats are CSV.*LIBSVM"),
        ("a.csv", b"SQLite format 3\0", "a database, which is not read"),
        ("a.csv", "<!DOCTYPE html><p>a,b</p>\n<p>c,d</p>", "HTML, which is not read"),
        ("a.tar.gz", tarred(), "tar.*not read"),
        ("a.bin", b"\1\0\2\0", "The formats are CSV"),
        ("a.mat", b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "-v7"),
        ("a.mat", CSV, "cannot be read"),
        ("a.npy", CSV, "cannot be read"),
        ("a.xz", CSV, "cannot be read"),
        ("a.zip", zipped({"train.csv": CSV, "test.csv": CSV}), "holds train.csv, test.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_what_is_not_understood_is_refused(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path, content, name))


def test_arrays_that_cannot_be_trained_on(tmp_path):
    for array, message in [(np.ones((9, 4, 4)), "no targets"), (np.array([{}]), "cannot be read")]:
        np.save(tmp_path / "a.npy", array)
        with pytest.raises(InputError, match=message):
            read(tmp_path / "a.npy")


def test_unpacking_stops_at_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("dbn.data.formats.raw_table.MOST_BYTES", 1000)
    for name, pack in [("a.xz", lzma.compress), ("a.zip", lambda data: zipped({"a.csv": data}))]:
        with pytest.raises(InputError, match="past the limit"):
            read(write(tmp_path, pack(b"1,2\n" * 1000), name))


def test_encodings(tmp_path):
    with pytest.raises(InputError, match="--encoding cp1252"):
        read(CASES / "cp1252.csv")
    assert "temp °C" in read(CASES / "cp1252.csv", encoding="cp1252").features
    texts = {
        "a.csv": "é,y\n1,ä\n2,b\n",
        "a.jsonl": '{"é": 1, "y": "ä"}\n{"é": 2, "y": "b"}',
        "a.arff": "@relation r\n@attribute é real\n@attribute y {ä,b}\n@data\n1,ä\n2,b",
    }
    for name, text in texts.items():
        for written, given in [("utf-16", "UTF-16"), ("latin-1", "latin1"), ("utf-8-sig", "utf8")]:
            table = read(write(tmp_path, text.encode(written), name), encoding=given)
            assert (list(table.features), cells(table)) == (["é"], [[1, "ä"], [2, "b"]])
    for unknown in ("ansi-ish", "zlib"):
        with pytest.raises(InputError, match=f"--encoding {unknown} is unknown"):
            read(CASES / "cp1252.csv", encoding=unknown)


def test_a_header_one_cell_short(tmp_path):
    table = read(CASES / "label_without_name.data", target="1")
    assert (" ".join(table.features), cells(table)[0]) == (
        "GIRTH HEIGHT LEAN",
        [10, 29, 3.7, "ASH"],
    )
    text = '"dry mass" "kind"\n"Big one" 1.5 "a \\"b\\" c"\n"2" NA "d, e"\n"3" 2 "d, e"\n'
    table = read(write(tmp_path, text, "r.txt"), target="kind")
    assert cells(table) == [[1.5, 'a "b" c'], [None, "d, e"], [2, "d, e"]]


@pytest.mark.parametrize(
    "rows",
    [
        [["x", 1, "a"], ["# 5", 2, "b"], ["y\n# z", 3, "a"]],
        [["1", 1, "2024-03-01 10:30"], ["2", 2, "2024-03-01 11:45"]],
        [["[0-10)", 1, "a"], ["[10-20)", 2, "b"], ["[0-10)", 2, "b"]],
    ],
    ids=["comments", "LIBSVM", "JSON"],
)
def test_rows_that_look_like_another_format(tmp_path, rows):
    pd.DataFrame(rows).to_csv(path := tmp_path / "a.csv", index=False, header=False)
    table = read_whole_table(path, Roles(), ReadOptions(has_header=False))
    assert table.cells.x2.tolist() == [r[1] for r in rows]


def test_a_first_row_that_counts_up(tmp_path):
    body = "".join(f"{5 * n},{7 * n},{3 * n}\n" for n in range(1, 9))
    with pytest.raises(InputError, match=r"counts up.*--header or --no-header"):
        read(write(tmp_path, "2019,2020,2021\n" + body))
    assert len(read(write(tmp_path, "1,2,3\n" + "1,2,3\n2,1,1\n" * 4)).target) == 9
    table = read(CASES / "numbered_header.csv")
    (piece,) = pieces_of(write(tmp_path, "1,2,3\n4,5,6\n"), table)
    assert piece.features.to_numpy().tolist() == [[4, 5, 6]]


def test_parquet_keeps_a_named_index(tmp_path, small_pieces):
    for index in (pd.RangeIndex(5, 29, 2, name="n"), pd.Index(np.arange(12) ** 2, name="n")):
        FRAME.set_axis(index).to_parquet(path := tmp_path / "a.parquet")
        assert cells(table := read(path)) == np.column_stack([index, ROWS]).tolist()
        assert [n for piece in pieces_of(path, table) for n in piece.features.n] == list(index)
    FRAME.iloc[[3, 1, 2]].to_parquet(path)
    assert list(read(path).features) == ["a", "b", "c"]


def test_a_partitioned_folder(tmp_path):
    frame = FRAME.assign(a=np.arange(12) // 6 + 2020)
    frame.to_parquet(path := tmp_path / "parts", partition_cols=["a"])
    (path / "_SUCCESS").touch()
    assert cells(table := read(path)) == frame.to_numpy().tolist()
    assert sum(len(piece.target) for piece in pieces_of(path, table)) == 12


def workbook(path, change):
    FRAME.to_excel(path, index=False)
    change(book := openpyxl.load_workbook(path))
    book.save(path)
    return path


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_passed_over_unless_it_is_named(tmp_path, state):
    def hide(book):
        (sheet := book.create_sheet("Lists")).sheet_state = state
        for row in [["p", "q"], *([n, n % 2] for n in range(99))]:
            sheet.append(row)

    assert cells(read(path := workbook(tmp_path / "a.xlsx", hide))) == ROWS.tolist()
    assert len(read(path, sheet="lists").target) == 99


@pytest.mark.parametrize("where", [(60_000, 31), (5, 16384)])
def test_a_far_cell_costs_no_memory(tmp_path, where):
    path = workbook(tmp_path / "a.xlsx", lambda book: book.active.cell(*where, "oops"))
    tracemalloc.start()
    table = read(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (cells(table), peak < 2**23) == (ROWS.tolist(), True)
    assert f"row {where[0]}" in table.notes[0]


def test_a_far_cell_in_an_ods_file_is_named(tmp_path):
    def ods(last):
        cell = '<table:table-cell office:value-type="float" office:value="{}"></table:table-cell>'
        gap = '<table:table-cell table:number-columns-repeated="1000"/>'
        rows = "".join(
            f"<table:table-row>{''.join(map(cell.format, row))}{gap}</table:table-row>"
            for row in ROWS
        )
        rows += f'<table:table-row table:number-rows-repeated="1000000">{gap}</table:table-row>'
        rows += f"<table:table-row>{gap}{cell.format(1) * last}</table:table-row>"
        members = {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest></manifest:manifest>",
            "content.xml": f'<o><table:table table:name="S">{rows}</table:table></o>',
        }
        return write(tmp_path, zipped(members), "a.ods")

    assert cells(read(ods(False))) == ROWS.tolist()
    with pytest.raises(InputError, match="far from the others, in row 1000013 and column 1001"):
        read(ods(True))


def test_a_libsvm_file_that_stops_short_of_the_training_columns(tmp_path):
    table = read(write(tmp_path, libsvm(), "a.svm"))
    (piece,) = pieces_of(write(tmp_path, "1 2:5\n0\n", "new.svm"), table)
    assert cells(piece) == [[0, 5, 0, 1], [0, 0, 0, 0]]


@pytest.mark.parametrize("name", ["a.svm", "a.mat", "a.arff"])
def test_a_large_sparse_file_stays_sparse(tmp_path, name):
    matrix = sparse.random(400, 30_000, 2e-4, "lil", random_state=np.random.default_rng(0))
    matrix[0, -1], y = 1, np.arange(400) % 2
    matrix, path = matrix.tocsr()[:, -19_000 * (name == "a.arff") :], tmp_path / name
    if name == "a.arff":
        matrix, y = sparse.vstack([matrix] * 2, "csr"), np.tile(y, 2)
        attributes = [*((f"w{n}", "REAL") for n in range(19_000)), ("y", ["0", "1"])]
        data = sparse.hstack([matrix, y[:, None]], "csr").tocoo()
        text = arff.dumps({"relation": "r", "attributes": attributes, "data": data})
        path.write_text(text.replace("19000 1.0", "19000 1"))
    elif name == "a.mat":
        scipy.io.savemat(path, {"X": matrix, "y": y})
    else:
        path.write_bytes(libsvm(matrix, y))
    found, labels = load_dataset(path)
    assert abs(found - matrix).max() < 1e-6
    assert (sparse.issparse(found), labels.tolist()) == (True, y.tolist())
    assert f"{matrix.shape[1]:,} numeric" in said(path)

    encoding = Encoding.fit((table := read(path)).features)
    short = write(tmp_path, "1 2:5 99999:1\n", "new.svm")
    (new,) = pieces_of(short, table)
    assert encoding.apply(new.features)[0].tolist() == [0, 5] + [0] * (matrix.shape[1] - 2)


def test_pieces_end_between_rows_and_know_their_lines(tmp_path, small_pieces):
    frame = FRAME.assign(c=['two\n"lines"', '5" nail', "x"] * 4)
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    table = read(path)
    assert [row for piece in pieces_of(path, table) for row in cells(piece)] == cells(table)
    with pytest.raises(InputError, match="Line 21 has 'oops'"):
        pieces_of(write(tmp_path, CSV + b"\n" * 7 + b"oops,1,x,1\n"), table)
