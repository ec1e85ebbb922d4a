"""CIFAR's binary archives, and a user's .npz."""

import io
import tarfile

import numpy as np
import pytest

from dbn.data.images import images_of, read_npz
from dbn.data.named.catalogue import find
from dbn.data.named.loader import load_named
from dbn.errors import InputError

IMAGES = np.random.default_rng(0).integers(256, size=(12, 3, 32, 32), dtype=np.uint8)
LABELS = np.arange(12, dtype=np.uint8) % 10


def batches(name):
    coarse = [19 - LABELS] if name == "cifar100" else []
    records, files = np.column_stack([*coarse, LABELS, IMAGES.reshape(12, -1)]), find(name).files
    parts = [*np.split(records[:10], len(files) - 1), records[10:]]
    return {file: part.tobytes() for file, part in zip(files, parts, strict=True)}


def write_archive(folder, name, contents):
    path = folder / f"cifar-{name[5:]}-binary.tar.gz"
    with tarfile.open(path, "w:gz") as archive:
        for file, content in reversed(contents.items()):
            member = tarfile.TarInfo(f"batches-bin/{file}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def assert_holds_the_images(data, rows=slice(None)):
    np.testing.assert_array_equal(images_of(data, np.arange(len(data.y))), IMAGES[rows])
    np.testing.assert_array_equal(data.y, LABELS[rows])
    assert data.n_separate_test == 2


@pytest.mark.parametrize("name", ["cifar10", "cifar100"])
def test_an_archive_is_read(name, tmp_path):
    write_archive(tmp_path, name, batches(name))
    assert_holds_the_images(load_named(name, tmp_path))


def test_some_unpacked_batches_are_enough(tmp_path):
    (folder := tmp_path / "cifar-10-batches-bin").mkdir()
    for file in ("data_batch_2.bin", "test_batch.bin"):
        (folder / file).write_bytes(batches("cifar10")[file])
    assert_holds_the_images(load_named("cifar10", tmp_path), [2, 3, 10, 11])


@pytest.mark.parametrize("fault", ["cut", "record", "pickles", "label"])
def test_a_broken_archive_is_named(fault, tmp_path):
    contents = batches("cifar10")
    last = contents["test_batch.bin"]
    contents["test_batch.bin"] = {"record": last[:-1], "label": b"\x0a" + last[1:]}.get(fault, last)
    if fault == "pickles":
        contents = {file.removesuffix(".bin"): content for file, content in contents.items()}
    path = write_archive(tmp_path, "cifar10", contents)
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match=r"Cannot read .*cifar-10-binary"):
        load_named("cifar10", tmp_path)


def test_left_out_pixels_come_back_as_zeros():
    data = load_named("mnist10k")
    (image,) = images_of(data, np.array([0]))
    assert (image.shape, image.sum(), image[0, :2].sum()) == ((1, 28, 28), data.X[0].sum(), 0)


@pytest.mark.parametrize(
    ("names", "axes", "labels"),
    [
        ("x_train y_train x_test y_test", (0, 2, 3, 1), LABELS[:, None]),
        ("X Y X_test Y_test", (0, 1, 2, 3), np.eye(10)[LABELS]),
        ("trainImages train_labels test-images TEST_LABELS", (0, 2, 3, 1), LABELS.astype(str)),
    ],
)
def test_an_npz_is_read_as_people_save_it(names, axes, labels, tmp_path):
    x = IMAGES.transpose(axes)
    arrays = dict(zip(names.split(), [x[:10], labels[:10], x[10:], labels[10:]], strict=True))
    np.savez(tmp_path / "a.npz", **arrays, label_names=np.arange(10))
    assert_holds_the_images(read_npz(tmp_path / "a.npz"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"x": IMAGES.reshape(12, -1)}, "shape"),
        ({"x": np.zeros((12, 8, 8, 5))}, "shape"),
        ({"x": np.full((12, 8, 8), np.nan)}, "finite"),
        ({"y": LABELS[:5]}, "12 images"),
        ({"y": LABELS / 3}, "fractions"),
        ({"y": 0 * LABELS}, "same label"),
        ({"y": LABELS.astype(object)}, "plain arrays"),
        ({"x_test": IMAGES}, "y_test"),
        ({"x_test": IMAGES[..., :8], "y_test": LABELS}, "differ in shape"),
        ({"images": IMAGES}, "two arrays"),
    ],
)
def test_a_wrong_npz_is_named(changes, cause, tmp_path):
    np.savez(tmp_path / "a.npz", **{"x": IMAGES, "y": LABELS, **changes})
    with pytest.raises(InputError, match=cause):
        read_npz(tmp_path / "a.npz")
