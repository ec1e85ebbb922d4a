"""Parquet's types and folders, named arrays, sequences, and images of unusual depth."""

import struct
import zlib
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet
from scipy.io import loadmat
from table_cases import CASES, write

from dbn.data.formats.blocks import unpack
from dbn.data.formats.raw_table import ReadOptions
from dbn.data.formats.readers import read_pieces, read_whole
from dbn.data.formats.table_file import TableFile
from dbn.data.images import read_own_images
from dbn.errors import InputError

X = np.arange(24.0).reshape(8, 3)
RAMP = np.arange(24).reshape(4, 6) * 11


def raw(path, **known):
    return read_whole(TableFile(path, ReadOptions(), **known))


def test_parquet_is_given_in_its_own_types(small_pieces):
    file = TableFile(CASES / "types.parquet", ReadOptions())
    for tables in ([read_whole(file)], read_pieces(file)):
        written = pd.concat(table.written() for table in tables)
        found = pa.Table.from_pandas(written, preserve_index=False)
        assert found.equals(parquet.read_table(file.path))


def test_a_folder_is_the_union_of_its_files(tmp_path):
    first = {"n": pa.array([1], pa.int8()), "code": [7], "late": [None]}
    second = {"late": ["x"], "n": [2.5], "code": ["7b"], "new": [True]}
    for name, columns in [("a", first), ("b", second)]:
        parquet.write_table(pa.table(columns), tmp_path / f"{name}.parquet")
    table = raw(tmp_path)
    assert pa.table(table.written().reset_index(drop=True)).to_pydict() == {
        "n": [1, 2.5],
        "code": ["7", "7b"],
        "late": [None, "x"],
        "new": [None, True],
    }
    assert "lack 'new'" in table.notes[1]


def test_sparks_timestamps_reach_the_year_9999(tmp_path):
    days, path = [datetime(9999, 12, 31), datetime(2020, 1, 2, 3, 4, 5, 6)], tmp_path / "a.parquet"
    table = pa.table({"until": days})
    parquet.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    assert list(raw(path).frame.until) == list(raw(tmp_path).frame.until) == days


@pytest.mark.parametrize(
    ("log", "title"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_of_versions_is_refused(tmp_path, log, title):
    for path in (tmp_path / "lake" / log, part := tmp_path / "lake" / "data" / "a.parquet"):
        path.parent.mkdir(parents=True)
        path.touch()
    parquet.write_table(pa.table({"a": [1]}), part)
    for folder in part.parents[:3]:
        with pytest.raises(InputError, match=f"lake is an? {title} table"):
            raw(folder)
    assert raw(part).frame.a.tolist() == [1]


@pytest.mark.parametrize(
    ("arrays", "names"),
    [
        ({"data": X, "columns": list("abc")}, "a b c"),
        ({"data": X[:3], "columns": list("abc")}, "a b c"),
        ({"spectra": X, "nm": [400, 410, 420]}, "400 410 420"),
        ({"data": X[:, :2], "target": X[:, 2], "feature_names": ["a", "b"]}, "a b target"),
        ({"data": X, "columns": np.array(list("abc"), object)}, "x1 x2 x3"),
        ({"label": X[:, 2], "a": X[:, 0], "b": X[:, 1], "rate": 50}, "a b label"),
        ({"testX": X, "trainX": X[:, :2], "testY": X[:, 0], "trainY": X[:, 2]}, "x1 x2 target"),
    ],
)
def test_named_arrays(tmp_path, arrays, names):
    np.savez(tmp_path / "a.npz", **arrays)
    table = raw(tmp_path / "a.npz")
    assert (" ".join(table.frame), table.has_target) == (names, True)
    np.testing.assert_array_equal(table.frame, X[: len(arrays.get("data", X))])


def test_a_model_that_knows_columns_by_position_gets_them_so(tmp_path):
    np.savez(tmp_path / "a.npz", data=X, columns=list("abc"))
    assert list(raw(tmp_path / "a.npz", known=["x1", "x2", "x3"]).frame) == ["x1", "x2", "x3"]


def test_matlabs_training_set_and_channels():
    arrays, table = loadmat(path := CASES / "train-and-test.mat"), raw(path)
    expected = np.column_stack([arrays["train_x"], arrays["train_y"].argmax(axis=1)])
    np.testing.assert_array_equal(table.frame, expected)
    assert table.notes == ["Passing over the arrays test_x, test_y."]
    arrays, frame = loadmat(path := CASES / "channels.mat"), raw(path).frame
    assert list(frame) == ["R1_drive", "R1_fan", "R1_base"]
    np.testing.assert_array_equal(frame, np.hstack([arrays[name] for name in frame]))


def test_aligned_sequences(tmp_path):
    table = raw(CASES / "alignment.fasta")
    assert (len(table.frame), len(table.nominal), list(table.ignored)) == (60, 12, ["name"])
    assert "".join(table.frame.iloc[0]) == "seq1ECFHGCWQGKTL"
    wrapped = raw(write(tmp_path, ">a, b\r\nAC\r\n-t\r\n\r\n>c\r\nACGT\r\n", "a.txt")).frame
    assert wrapped.to_numpy().tolist() == [["a, b", *"AC-T"], ["c", *"ACGT"]]
    with pytest.raises(InputError, match=r"line 3 has 3 letters.*Align"):
        raw(write(tmp_path, ">a\nAC\n>b\nACG\n", "a.fa"))


def pixels(path, **known):
    return unpack(raw(path, **known).frame.image)[0].tolist()


def colour_png(path, array):
    """Of 16 bits, which Pillow does not write."""
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in array)
    header = struct.pack(">IIBBBBB", *array.shape[1::-1], 16, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    parts = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts))


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_deep_images_are_read_by_the_bits_that_they_use(tmp_path, bits):
    deep = (RAMP << (bits - 8)).astype(np.uint16)
    for name in ("a.png", "a.tif"):
        Image.fromarray(deep).save(tmp_path / name)
        assert pixels(tmp_path / name) == RAMP.ravel().tolist()
    colour_png(path := tmp_path / "colour.png", np.dstack([deep, deep[::-1], deep]))
    assert pixels(path) == np.ravel([RAMP, RAMP[::-1], RAMP]).tolist()
    assert raw(tmp_path).pixel_range == [0, 2**bits]


@pytest.mark.parametrize(("kind", "step", "black"), [("i1", 1, -128), ("i2", 16, -1024)])
def test_signed_images_do_not_wrap(tmp_path, kind, step, black):
    stored = (RAMP * step + black).astype(kind).view(kind.replace("i", "u"))
    Image.fromarray(stored).save(path := tmp_path / "a.tif", tiffinfo={339: 2})
    assert pixels(path) == RAMP.ravel().tolist()


def test_new_images_are_read_by_the_range_of_training(tmp_path):
    Image.fromarray((RAMP * 32).astype(np.uint16)).save(path := tmp_path / "a.png")
    assert pixels(path, pixel_range=[0, 4096]) == (2 * RAMP).clip(0, 255).ravel().tolist()
    assert pixels(path, pixel_range=[0, 65536]) == (RAMP // 8).ravel().tolist()


def test_test_images_do_not_set_the_range(tmp_path):
    for name, step in [("train/a", 16), ("train/b", 16), ("test/a", 256)]:
        (tmp_path / name).mkdir(parents=True)
        Image.fromarray((RAMP * step).astype(np.uint16)).save(tmp_path / name / "1.png")
    assert read_own_images(tmp_path).X[0].tolist() == RAMP.ravel().tolist()


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
@pytest.mark.parametrize("name", ["raw.tif", "tiff_lzw.tif", "raw.png"])
def test_images_are_turned_upright(tmp_path, name, kind):
    stored = [RAMP, RAMP[:, ::-1], RAMP[::-1, ::-1], RAMP[::-1]]
    stored += [RAMP.T, np.rot90(RAMP), RAMP[::-1, ::-1].T, np.rot90(RAMP, -1)]
    for orientation, array in enumerate(stored, 1):
        (exif := Image.Exif())[274] = orientation
        Image.fromarray(array.astype(kind)).save(tmp_path / name, exif=exif, compression=name[:-4])
        assert pixels(tmp_path / name) == RAMP.ravel().tolist(), orientation


@pytest.mark.parametrize("names", ["train test", "train valid test", "x_train x_test"])
def test_a_test_matrix_is_not_taken_for_labels(tmp_path, names):
    first, *others = names.split()
    np.savez(tmp_path / "a.npz", **dict.fromkeys(others, np.eye(3)), **{first: X})
    np.testing.assert_array_equal(raw(tmp_path / "a.npz").frame, X)


def test_images_are_preferred_to_their_flat_copy(tmp_path):
    images = np.arange(48, dtype=np.uint8).reshape(2, 4, 6)
    np.savez(tmp_path / "a.npz", data=images.reshape(2, -1), images=images, target=[0, 1])
    assert read_own_images(tmp_path / "a.npz").pixels.shape == (4, 6)


def test_files_whose_types_differ_lose_no_digit(tmp_path):
    for name, cell in [("a", 2**53 + 3), ("b", 0.5)]:
        parquet.write_table(pa.table({"id": [cell]}), tmp_path / f"{name}.parquet")
    assert list(raw(tmp_path).written().id) == ["9007199254740995", "0.5"]
    parquet.write_table(pa.table({"id": [[1]]}), tmp_path / "c.parquet")
    with pytest.raises(InputError, match="give 'id' the types double, int64, list"):
        raw(tmp_path)
