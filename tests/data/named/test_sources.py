"""Finding, downloading and reading the data sets that are not bundled."""

import gzip
import hashlib
import io
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from commands import QUICK, dbn, runs_of
from paths import SHARED

from dbn.data.named.catalogue import catalogue
from dbn.data.named.loader import load_named
from dbn.errors import InputError

IMAGES = np.random.default_rng(0).integers(256, size=(60, 28, 28), dtype=np.uint8)
LABELS = np.arange(60, dtype=np.uint8) % 10


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def idx_files(labels=LABELS):
    arrays = [IMAGES[:40], labels[:40], IMAGES[40:], labels[40:]]
    names = catalogue()["mnist"].files
    return {name: gzip.compress(idx(a)) for name, a in zip(names, arrays, strict=True)}


def bitmaps(n=3, promised=3):
    lines = ["A title", "", f"ntot = {promised}"]
    for label in range(n):
        lines += ["1" * label + "0" * (32 - label)] * 32 + [f" {label}"]
    return "\n".join(lines).encode()


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.fixture
def server(monkeypatch):
    """Serves `files` as MNIST's. `sent` can be edited to differ from them."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path[1:]
            http.requests.append(name)
            if name not in http.sent:
                return self.send_error(404)
            asked = http.has_ranges and self.headers["Range"]
            http.starts.append(start := int(asked[len("bytes=") : -1]) if asked else 0)
            if start >= len(files[name]):
                return self.send_error(416)
            self.send_response(206 if asked else 200)
            self.send_header("Content-Length", str(len(files[name]) - start))
            self.end_headers()
            self.wfile.write(http.sent[name][start:][: http.most_at_once])

        def log_message(self, *arguments):
            pass

    files = idx_files()
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        http.sent, http.requests, http.files = dict(files), [], files
        http.has_ranges, http.starts, http.most_at_once = True, [], None
        downloads = {
            f"http://127.0.0.1:{http.server_port}/{name}": hashlib.sha256(content).hexdigest()
            for name, content in files.items()
        }
        monkeypatch.setitem(
            catalogue(), "mnist", replace(catalogue()["mnist"], downloads=downloads)
        )
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield http
        http.shutdown()


def test_files_are_downloaded_once(server):
    for _ in range(2):
        dataset = load_named("mnist")
        np.testing.assert_array_equal(dataset.X, IMAGES.reshape(60, -1))
        assert dataset.n_separate_test == 20
    assert server.requests == list(server.files)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(lambda b: b[:-9], "connection failed"), (lambda b: b[::-1], "checksum"), (None, "HTTP 404")],
    ids=["cut off", "corrupt", "missing"],
)
def test_a_bad_download_is_explained_and_not_kept(server, tmp_path, damage, cause):
    name = "t10k-images-idx3-ubyte.gz"
    good = server.sent.pop(name)
    if damage:
        server.sent[name] = damage(good)
    with pytest.raises(InputError, match=cause) as raised:
        load_named("mnist")
    assert f"{server.server_port}/{name} and put it in {tmp_path / 'cache'}" in str(raised.value)
    assert len(list((tmp_path / "cache" / "mnist").iterdir())) == 2

    server.sent[name] = good
    assert len(load_named("mnist").y) == 60


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_download_resumes_and_shows_its_progress(server, capsys, has_ranges):
    name, good = next(iter(server.files.items()))
    server.sent[name], server.has_ranges = good[:20_000], has_ranges
    with pytest.raises(InputError, match="The same command resumes"):
        load_named("mnist")
    server.sent[name], server.starts = good, []
    np.testing.assert_array_equal(load_named("mnist").X, IMAGES.reshape(60, -1))
    assert (server.starts[0] > 10_000) == has_ranges
    assert f"{'Resuming' if has_ranges else 'Downloading'} {name}: 100%" in capsys.readouterr().err


def test_a_connection_that_breaks_is_made_again(server):
    server.most_at_once = 17_000
    assert len(load_named("mnist").y) == 60
    assert len(server.requests) == 5


@pytest.mark.parametrize("left", [lambda b: b, lambda b: b[99::-1], lambda b: b * 2])
def test_whatever_an_earlier_attempt_left(server, tmp_path, left):
    name, good = next(iter(server.files.items()))
    folder = write(tmp_path / "cache" / "mnist", {f"{name}.part": left(good)})
    assert len(load_named("mnist").y) == 60
    assert {path.name for path in folder.iterdir()} == set(server.files)


@pytest.mark.parametrize("place", [".", "anything"])
def test_a_folder_of_original_files(tmp_path, monkeypatch, place):
    write(tmp_path / "data" / place, idx_files())
    assert len(load_named("mnist", tmp_path / "data").y) == 60
    monkeypatch.setenv("DBN_DATA_DIR", str(tmp_path / "data"))
    (run,) = runs_of(f"run mnist --test official --labels 10 --stratify --layers 5 {QUICK}")
    assert [run[k] for k in ("split", "n_supervised", "n_unsupervised", "n_test")] == [
        "N10-U100", 10, 40, 20,
    ]  # fmt: skip


def test_files_as_a_browser_unpacks_them(tmp_path):
    unpacked = {
        name[:-3].replace("-idx", ".idx").upper(): gzip.decompress(content)
        for name, content in idx_files().items()
    }
    np.testing.assert_array_equal(load_named("mnist", write(tmp_path, unpacked)).y, LABELS)


def test_mnist_is_never_taken_for_fashion_mnist(tmp_path):
    labels = {name: LABELS.copy() for name in ("mnist", "fashion-mnist")}
    for folder, (name, y) in zip("ab", labels.items(), strict=True):
        y[:8] = catalogue()[name].first_labels
        with pytest.raises(InputError, match="Could not download"):
            load_named(name, tmp_path)
        write(tmp_path / folder, idx_files(y))
    for name, y in labels.items():
        np.testing.assert_array_equal(load_named(name, tmp_path).y, y)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<html>",
        gzip.compress(idx(IMAGES[:40]))[:-20],
        gzip.compress(idx(IMAGES[:40])[:-20]),
        gzip.compress(idx(IMAGES[:39])),
        gzip.compress(idx(IMAGES[:40, :20])),
        gzip.compress(idx(LABELS)),
    ],
    ids=["empty", "page", "cut archive", "cut content", "too few", "other size", "labels"],
)
def test_a_damaged_file_is_named(tmp_path, content):
    write(tmp_path, {**idx_files(), "train-images-idx3-ubyte.gz": content})
    with pytest.raises(InputError, match=r"Cannot read .*train-"):
        load_named("mnist", tmp_path)


@pytest.mark.parametrize("change", [bytes, lambda text: text.replace(b"\n", b" \r\n\r\n")])
def test_bitmaps_loose_and_in_their_archive(tmp_path, change):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("optdigits-orig.tra", change(bitmaps()))
    for folder, name, content in [
        ("loose", "optdigits-orig.tra", change(bitmaps())),
        ("packed", "optical+recognition+of+handwritten+digits.zip", archive.getvalue()),
    ]:
        dataset = load_named("optdigits", write(tmp_path / folder, {name: content}))
        assert (dataset.X.sum(axis=1).tolist(), dataset.y.tolist()) == ([0, 32, 64], [0, 1, 2])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("optdigits-orig.tra", b""),
        ("optdigits-orig.tra", bitmaps()[:-40]),
        ("optdigits-orig.tra", bitmaps(2)),
        ("optdigits-orig.tra", bitmaps().replace(b"110", b"1x0")),
        ("optdigits-orig.tra.Z", b"not compressed"),
        ("optical+recognition+of+handwritten+digits.zip", b"not an archive"),
    ],
    ids=range(6),
)
def test_damaged_bitmaps(tmp_path, name, content):
    with pytest.raises(InputError, match="Cannot read"):
        load_named("optdigits", write(tmp_path, {name: content}))


def test_reproduce_all_misses_its_data_before_it_trains(tmp_path):
    result = dbn("reproduce all --out", tmp_path / "results")
    assert result.exit_code == 2
    assert "archive.ics.uci.edu" in result.stderr
    assert not (tmp_path / "results").exists()


@pytest.mark.skipif(not SHARED.exists(), reason="needs the original files in ../shared/data")
def test_the_original_files():
    optdigits, mnist = load_named("optdigits", SHARED), load_named("mnist", SHARED)
    assert optdigits.X.shape == (1934, 1024)
    # UCI made its 8×8 data by counting the pixels in blocks of 4×4.
    counts = optdigits.X.reshape(-1, 8, 4, 8, 4).sum(axis=(2, 4)).reshape(-1, 64)
    small = load_named("optdigits8")
    known = set(map(tuple, np.column_stack([small.X, small.y]).tolist()))
    assert set(map(tuple, np.column_stack([counts, optdigits.y]).astype(int).tolist())) <= known
    bundled = load_named("mnist10k")
    np.testing.assert_array_equal(mnist.X[60_000:, bundled.pixels.ravel()], bundled.X)
