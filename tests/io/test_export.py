"""A model gives the same outputs in onnxruntime and in torch."""

import json
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from commands import dbn
from paths import STORED
from scipy import sparse

from dbn import RBM, DBNClassifier, DBNRegressor, load
from dbn.data.formats.blocks import pack_images, pack_sparse
from dbn.stack.table_model import TableModel

QUICK = {"cd_epochs": 2, "epochs": 25, "l2": 0.01, "random_state": 0}


@pytest.fixture
def table(rng):
    def gaps(values):
        return pd.Series(values).mask(rng.random(90) < 0.15)

    return pd.DataFrame(
        {
            "far": 1e9 + gaps(rng.normal(size=90)),
            "prediction": rng.normal(size=90),
            "town": gaps(rng.choice(["Gießen", "São Paulo", "a.*(b", "12", "12 m²"], 90)),
            "grade": pd.Categorical(rng.choice(["a", "A"], 90)),
            "at": gaps(pd.to_datetime(rng.integers(-(10**8), 10**8, 90), unit="s")),
            "open": rng.random(90) < 0.5,
        }
    )


@pytest.fixture
def new(table):
    towns = [
        " GIESSEN ",
        "sa\u0303o  paulo",
        "a.*(b",
        "axxb",
        "12.0",
        "12.000",
        "?",
        "12 M2",
        "Rome",
    ]
    return table.assign(town=[*towns, *table.town[9:]], prediction=table.prediction.shift())


def exported(model, folder):
    model.save(folder / "model.dbn")
    result = dbn("export", folder / "model.dbn", "--out", folder / "model.onnx")
    assert result.exit_code == 0, result.stderr
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    return onnxruntime.InferenceSession(folder / "model.onnx")


def run(session, frame):
    def cells(column, kind):
        if column.dtype.kind == "M":
            return (column - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        if kind == "tensor(string)":
            return np.array(["" if pd.isna(cell) else str(cell) for cell in column], object)
        return column.to_numpy(float)

    return session.run(None, {i.name: cells(frame[i.name], i.type) for i in session.get_inputs()})


@pytest.mark.parametrize(
    "settings", [{}, {"hidden_units": "relu"}, {"loss": "squared_error", "l2": 0}], ids=str
)
@pytest.mark.parametrize("labels", [["no", "yes", "é"], [3, 5, 7], [True, False]], ids=str)
def test_a_classifier_of_a_raw_table(table, new, tmp_path, settings, labels):
    y = np.array(labels)[(table.town.str.len().fillna(0).astype(int) + table.open) % len(labels)]
    model = DBNClassifier((7, 5), **QUICK | settings)
    model = (TableModel(model) if labels[0] == "no" else model).fit(table, y)
    expected = model.predict_proba(new)
    assert np.ptp(expected[:, 0]) > 0.05

    predicted, probabilities, features = run(session := exported(model, tmp_path), new)
    np.testing.assert_allclose(probabilities, expected, atol=2e-5)
    np.testing.assert_allclose(features, model.transform(new), atol=2e-5, rtol=1e-4)
    assert predicted.tolist() == model.predict(new).tolist()
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == sorted(labels)

    network = model.to_torch()
    for rows in (new, network.encode(new)):
        np.testing.assert_allclose(network(rows).softmax(1).detach(), expected, atol=2e-5)
    np.testing.assert_allclose(network.features(new).detach(), features, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("targets", ["prediction", ["prediction", "open"]])
def test_a_regressor(table, new, tmp_path, targets):
    model = DBNRegressor((6,), **QUICK).fit(table, 100 * table[targets].astype(float) + 5)
    for found in (run(exported(model, tmp_path), new)[0], model.to_torch()(new).detach().numpy()):
        np.testing.assert_allclose(found, model.predict(new), atol=2e-3)
        assert found.shape == table[targets].shape


@pytest.mark.parametrize("kind", ["array", "frame", "wide table", "hashed", "sparse", "images"])
def test_models_that_take_one_matrix(rng, tmp_path, kind):
    X, y, model = rng.random((30, 108)).round(1), np.arange(30) % 3, DBNClassifier((4,), **QUICK)
    training = new = given = X
    if kind in ("frame", "wide table"):
        new = given = np.where(X > 0.9, np.nan, X)
        training, new = pd.DataFrame(X if kind == "frame" else new), pd.DataFrame(new)
    elif kind == "hashed":
        training = new = sparse.hstack([sparse.csr_array((30, 100_000)), X], "csr")
        given = new.toarray()
    elif kind == "sparse":
        training, given = pd.DataFrame({"s": pack_sparse(sparse.csr_array(X))}), X.astype("f4")
    elif kind == "images":
        new = (250 * X).astype(np.uint8).reshape(30, 3, 6, 6)
        training, given = pd.DataFrame({"image": pack_images(new)}), new.astype("f4")
    model = (TableModel(model) if kind in ("sparse", "images") else model).fit(training, y)
    session = exported(model, tmp_path)
    (found,) = session.run(["probabilities"], {session.get_inputs()[0].name: given})
    np.testing.assert_allclose(found, model.predict_proba(new), atol=1e-5)
    np.testing.assert_allclose(model.to_torch()(new).softmax(1).detach(), found, atol=1e-5)


@pytest.mark.filterwarnings("ignore:Ignoring")
def test_categories_in_any_spelling_and_the_other_kinds_of_column(tmp_path, rng):
    words = ["2½", "O´Brien", "１０", "´tis", "ﬃx", "𝐁old", "0" * 3 + "1011121314" * 3, "10.5"]  # noqa: RUF001
    minutes, codes = rng.integers(1440, size=48), rng.choice([-99, 1, 2, np.inf], 48)
    frame = pd.DataFrame({"word": words * 5 + ["-99"] * 8, "code": codes})
    frame = frame.assign(long=10**18 + minutes, clock=[f"{n // 60}:{n % 60:02}" for n in minutes])
    frame.assign(y=np.arange(48) % 8).to_csv(path := tmp_path / "a.csv", index=False)
    line = "fit --missing -99 --categorical word --layers 8 --cd-epochs 2 --epochs 25 --l2 0.01"
    dbn(line, path, "--out", tmp_path / "a.dbn")
    model = load(tmp_path / "a.dbn")
    frame.loc[:4, "word"] = ["21⁄2", "o´BRIEN", "10.0", "FFIX", "bold"]  # noqa: RUF001
    found = run(exported(model, tmp_path), frame.assign(clock=60 * minutes))[1]
    np.testing.assert_allclose(found, model.predict_proba(frame), atol=2e-5)


def test_a_column_without_a_name_is_refused(table, tmp_path):
    model = DBNClassifier((2,), **QUICK).fit(table.rename(columns={"town": ""}), table.open)
    model.save(tmp_path / "a.dbn")
    assert "needs a name" in dbn("export", tmp_path / "a.dbn", "--out", tmp_path / "a.onnx").stderr


def test_a_stored_model_is_exported(tmp_path):
    model = load(STORED / "models-1" / "table.dbn")
    frame = pd.DataFrame({"a": [0.1, None], "b": 0.5, "ü": 0.9, "extra": ["U", "new"]})
    found = run(exported(model, tmp_path), frame)[1]
    np.testing.assert_allclose(found, model.predict_proba(frame), atol=1e-5)


def test_the_torch_module_trains_and_leaves_the_model_alone(table):
    model = DBNClassifier((8,), **QUICK | {"epochs": 1}).fit(table, table.open)
    before, network = model.predict_proba(table), model.to_torch()
    rows, y = network.encode(table), torch.tensor((table.grade == "a").to_numpy(int))
    optimizer = torch.optim.Adam(network.parameters(), 0.05)
    for _ in range(100):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(rows), y).backward()
        optimizer.step()
    assert (network(rows).argmax(1) == y).all()
    np.testing.assert_array_equal(model.predict_proba(table), before)


def test_what_cannot_be_exported(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RBM(2, n_iter=1).fit([[0, 1]]).save("rbm.dbn")
    assert (
        "a classifier, a regressor or an autoencoder" in dbn("export rbm.dbn --out a.onnx").stderr
    )
    assert "names an .onnx" in dbn("export rbm.dbn --out rbm.dbn").stderr
    monkeypatch.setattr("dbn_cli.models.find_spec", lambda name: None)
    assert "dbn-toolkit[onnx]" in dbn("export rbm.dbn --out a.onnx").stderr


def test_integers_have_64_bits_where_numpy_gives_32(table, new, tmp_path, monkeypatch):
    """As NumPy 1 does on Windows."""

    def narrowing(function):
        def narrowed(values, *rest):
            array = function(values, *rest)
            is_default = array.dtype == np.int64 and not rest and not hasattr(values, "dtype")
            return array.astype(np.int32) if is_default else array

        return narrowed

    makers = {name: narrowing(getattr(np, name)) for name in ("array", "asarray", "arange")}
    for module in ("graph", "columns", "network"):
        monkeypatch.setattr(f"dbn.io.onnx.{module}.np", SimpleNamespace(**vars(np) | makers))
    model = DBNClassifier((4,), **QUICK).fit(table, table.open.astype(int))
    predicted = run(exported(model, tmp_path), new)[0]
    assert predicted.dtype == np.int64
    np.testing.assert_array_equal(predicted, model.predict(new))


@pytest.mark.parametrize("kind", [DBNClassifier, DBNRegressor])
def test_no_double_moves_to_a_gpu_of_apples(table, kind, monkeypatch):
    """torch's device `meta` stands in for it, which has no values and does not mix with the CPU."""
    move = torch.Tensor.to

    def to(tensor, *target):
        if tensor.is_meta and target[0] == torch.device("cpu"):
            return torch.zeros(tensor.shape, dtype=tensor.dtype)
        moved = move(tensor, *target)
        assert not (moved.is_meta and moved.dtype == torch.float64)
        return moved

    network = kind((4,), **QUICK).fit(table, table.open.astype(int)).to_torch()
    expected = network.scaling(network.encode(table))
    monkeypatch.setattr(torch.Tensor, "to", to)
    monkeypatch.setattr(torch.Tensor, "is_mps", property(lambda tensor: tensor.is_meta))
    rows = network.to("meta").encode(table)
    assert network(rows).is_meta and network.features(rows.float().to("meta")).is_meta
    torch.testing.assert_close(network.scaling(rows), expected, rtol=0, atol=0)
