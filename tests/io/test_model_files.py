import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from paths import STORED
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator

from dbn import DBN, RBM, DBNClassifier, DBNRegressor, load
from dbn.errors import InputError, StorageError
from dbn.io.model_files import MODELS as FILES

X = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["a", "b", "ü"])
QUICK = {"hidden_layer_sizes": (5, 4), "cd_epochs": 2, "random_state": 0}
MODELS = {
    "rbm": lambda: RBM(4, persistent=True, steepness=2, random_state=0).fit(X),
    "stack": lambda: DBN(**QUICK).fit(X.to_numpy()),
    "text": lambda: DBNClassifier(recipe="paper", **QUICK).fit(X, ["yes", "nö"] * 20),
    "numbers": lambda: DBNClassifier(
        class_weight={3: 2, 5: 1},
        unlabeled=np.nan,
        pretrained=FrozenEstimator(DBN(**QUICK).fit(X)),
        **QUICK,
    ).fit(X, [3, 5, np.nan, 3] * 10),
    "truth": lambda: DBNClassifier(early_stopping=True, **QUICK).fit(X, X.a > 0.5),
    "autoencoders": lambda: DBNClassifier(pretrain="autoencoder", recipe="semi", **QUICK).fit(
        X, X.a > 0.5
    ),
    "rectified": lambda: DBNClassifier(hidden_units="relu", dropout=0.2, **QUICK).fit(X, X.a > 0.5),
    "one target": lambda: DBNRegressor(**QUICK).fit(X, X.a),
    "two targets": lambda: DBNRegressor(**QUICK).fit(X, X[["a", "b"]]),
}


def outputs(model):
    rows = X if hasattr(model, "feature_names_in_") else X.to_numpy()
    methods = [name for name in ("transform", "predict", "predict_proba") if hasattr(model, name)]
    return [np.asarray(getattr(model, name)(rows)) for name in methods]


@pytest.fixture
def saved(tmp_path):
    MODELS["text"]().save(path := tmp_path / "model.dbn")
    return path


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_is_the_same_model(name, tmp_path):
    model = MODELS[name]()
    model.save(tmp_path / "model.dbn")
    loaded = load(str(tmp_path / "model.dbn"))
    assert vars(loaded).keys() == vars(model).keys()
    assert repr(clone(loaded)) == repr(model)
    for ours, theirs in zip(outputs(loaded), outputs(model), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


def test_a_loaded_rbm_trains_on_as_if_nothing_happened(tmp_path):
    (rbm := MODELS["rbm"]()).save(tmp_path / "rbm.dbn")
    resumed = load(tmp_path / "rbm.dbn").partial_fit(X)
    np.testing.assert_array_equal(resumed.components_, rbm.partial_fit(X).components_)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:100],
        lambda content: content[:-4],
        lambda content: content[:-1] + bytes([content[-1] ^ 1]),
        lambda content: content.replace(b"yes", b"yep"),
        lambda content: pickle.dumps(content),
    ],
    ids=["empty", "header cut", "end cut", "flipped bit", "edited", "pickle"],
)
def test_damaged_files(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(InputError, match="cut short or damaged"):
        load(saved)


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [(None, "not a dbn model"), ({"dbn_format": str(FILES.version + 1)}, "newer")],
)
def test_foreign_and_newer_files(saved, metadata, cause):
    safetensors.numpy.save_file({"w": np.zeros(2)}, saved, metadata)
    with pytest.raises(InputError, match=cause):
        load(saved)


def test_only_known_classes_are_built(saved):
    model = json.dumps({"class": "collections.Counter", "arguments": {}, "fitted": {}})
    safetensors.numpy.save_file(
        {}, saved, {"dbn_format": "1", "model": model, "crc32": FILES.checksum(model, {})}
    )
    with pytest.raises(InputError, match="not a dbn model"):
        load(saved)


def test_a_failed_save_keeps_the_old_file(saved, monkeypatch):
    before = saved.read_bytes()
    with pytest.raises(NotFittedError):
        RBM().save(saved)
    monkeypatch.setattr(os, "fsync", lambda _: os.stat(saved / "nothing"))  # noqa: PTH116
    with pytest.raises(StorageError):
        MODELS["rbm"]().save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


@pytest.mark.parametrize(
    "name", ["rbm", "stack", "numbers", "two targets", "autoencoders", "table"]
)
def test_files_of_format_1_still_load(name):
    expected = json.loads((STORED / "models-1" / "outputs.json").read_text())[name]
    model = load(STORED / "models-1" / f"{name.replace(' ', '-')}.dbn")
    actual = model.predict_proba(X.assign(extra="u")) if name == "table" else outputs(model)[-1]
    np.testing.assert_allclose(actual[:3], expected, atol=1e-5)


def test_the_first_release_took_a_thousand_for_the_category_one(saved):
    column = {"class": "Column", "arguments": {"name": "n", "categories": ["2", "1"]}, "fitted": {}}
    model = json.dumps({"class": "Encoding", "arguments": {"columns": [column]}, "fitted": {}})
    safetensors.numpy.save_file(
        {}, saved, {"dbn_format": "1", "model": model, "crc32": FILES.checksum(model, {})}
    )
    assert load(saved).apply(pd.DataFrame({"n": ["1,000", "1", "1.000", "1.0"]}))[:, 1].all()


def test_stored_schemas_of_format_2_still_load():
    """Of a file with every kind of column, decimal commas and the code -99."""
    network, table = (load(STORED / "models-2" / f"{name}.dbn") for name in ("kinds", "joint"))
    rows = pd.read_csv(STORED / "models-2" / "rows.csv", sep=";", dtype=str, keep_default_na=False)
    expected = json.loads((STORED / "models-2" / "outputs.json").read_text())
    np.testing.assert_allclose(network.predict_proba(rows)[:, 0], expected["kinds"], atol=1e-5)
    np.testing.assert_allclose(table.score_samples(rows), expected["joint"], atol=1e-3)


def test_a_stored_network_of_rectified_units_still_loads():
    expected = json.loads((STORED / "models-1" / "rectified.json").read_text())
    model = load(STORED / "models-1" / "rectified.dbn")
    np.testing.assert_allclose(model.predict_proba(X)[:3], expected, atol=1e-5)


def test_stored_generative_models_still_load():
    expected = json.loads((STORED / "models-1" / "generative.json").read_text())
    rbm, stack = (load(STORED / "models-1" / f"{name}.dbn") for name in expected)
    codes = np.random.default_rng(0).integers(3, size=(3, 4))
    np.testing.assert_allclose(rbm.log_likelihood(codes), expected["categorical"], atol=1e-5)
    np.testing.assert_allclose(stack.transform(2 * (codes > 0) - 1), expected["generative"], 1e-4)
    assert stack.sample(2, label=1, n_steps=5).shape == (2, 4)
