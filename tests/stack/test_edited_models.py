"""Whatever is done to a fitted model or its file, the outcome is an error or a finite answer."""

import json
from copy import deepcopy
from functools import cache

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from safetensors import safe_open
from scipy.special import expit

from dbn import DBN, RBM, DBNClassifier, DBNRegressor, load
from dbn.errors import DivergenceError, InputError
from dbn.io.model_files import MODELS

X = np.random.default_rng(0).random((30, 6))
QUICK = {"hidden_layer_sizes": (40, 5), "cd_epochs": 1, "visible_units": "gaussian"}
TUNING = {"top_epochs": 1, "epochs": 1, "l2": 0.1, **QUICK}

EDITS = {
    "shorter": lambda a: a[:-1],
    "narrower": lambda a: a[..., :1],
    "empty": lambda a: a[:0],
    "longer": lambda a: np.concatenate([a] * 50),
    "wider": lambda a: np.concatenate([a] * 50, axis=-1),
    "transposed": lambda a: a.T,
    "flat": np.ravel,
    "deeper": lambda a: a[None],
    "scalar": lambda a: np.array(a.flat[0]),
    "strided": lambda a: a[::-1],
    "doubles": lambda a: a.astype(float),
    "bytes": lambda a: a.astype(np.int8),
    "NaN": lambda a: a * np.nan,
    "infinite": lambda a: a + np.inf,
}

pytestmark = pytest.mark.filterwarnings("ignore")


@cache
def fitted(name):
    return {
        "rbm": lambda: RBM(5, n_iter=1, random_state=0).fit(X),
        "stack": lambda: DBN(random_state=0, **QUICK).fit(X),
        "classifier": lambda: DBNClassifier(random_state=0, **TUNING).fit(X, np.arange(30) % 3),
        "regressor": lambda: DBNRegressor(random_state=0, **TUNING).fit(X, X[:, :2]),
    }[name]()


def assert_error_or_finite(model):
    assume(np.isfinite(getattr(model, "classes_", 0)).all())  # labels are handed back as they are
    uses = [
        lambda name=name, rows=rows: getattr(model, name)(rows)
        for name in ("transform", "reconstruct", "predict", "predict_proba", "gibbs", "free_energy")
        for rows in (X, X[:1])
        if hasattr(model, name)
    ]
    uses.append(lambda: model.sample(3, n_steps=2))
    if isinstance(model, RBM):
        uses.append(lambda: model.partial_fit(X).components_)
    else:
        uses.append(lambda: DBNRegressor(pretrained=model, **TUNING).fit(X, X[:, 0]).predict(X))
    for use in uses:
        try:
            answer = use()
        except (InputError, DivergenceError):
            continue
        assert np.isfinite(answer).all()


def places(model):
    """Each array of fitted state, as the container that holds it and its key there."""
    for name, value in vars(model).items():
        if isinstance(value, np.ndarray):
            yield vars(model), name
        elif name in ("coefs_", "intercepts_"):
            yield from ((value, index) for index in range(len(value)))
        elif name == "_velocity":
            yield from places(value)
    for rbm in getattr(model, "rbms_", []):
        yield from places(rbm)


models, edits = (
    st.sampled_from(["rbm", "stack", "classifier", "regressor"]),
    st.sampled_from([*EDITS]),
)


@settings(max_examples=400)
@given(models, edits, st.data())
def test_edited_attributes(name, edit, data):
    model = deepcopy(fitted(name))
    found = list(places(model))
    holder, key = found[data.draw(st.integers(0, len(found) - 1))]
    holder[key] = EDITS[edit](holder[key])
    assert_error_or_finite(model)


def rewritten(model, path, change):
    """The file after `change(description, tensors)`, with a valid checksum."""
    model.save(path)
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    description, tensors = json.loads(metadata["model"]), safetensors.numpy.load(path.read_bytes())
    change(description, tensors)
    text = json.dumps(description)
    metadata |= {"model": text, "crc32": MODELS.checksum(text, tensors)}
    path.write_bytes(safetensors.numpy.save(tensors, metadata))
    return path


@settings(max_examples=200)
@given(models, edits, st.integers(0, 100))
def test_edited_files(tmp_path_factory, name, edit, number):
    def change(description, tensors):
        key = str(number % len(tensors))
        tensors[key] = np.array(EDITS[edit](tensors[key]), order="C")

    path = rewritten(fitted(name), tmp_path_factory.getbasetemp() / "edited.dbn", change)
    assert_error_or_finite(load(path))


def test_a_short_velocity_is_refused(tmp_path):
    def shorten(description, tensors):
        key = description["fitted"]["_velocity"]["arguments"]["hidden_bias"]["tensor"]
        tensors[key] = tensors[key][:1]

    with pytest.raises(ValueError, match="Velocities"):
        load(rewritten(fitted("rbm"), tmp_path / "rbm.dbn", shorten)).partial_fit(X)


@pytest.mark.parametrize("part", ["arguments", "fitted"])
def test_an_unknown_name_is_from_a_newer_version(tmp_path, part):
    path = rewritten(fitted("rbm"), tmp_path / "a.dbn", lambda model, _: model[part].update(new=1))
    with pytest.raises(ValueError, match=r"RBM\.new.*newer"):
        load(path)


@pytest.mark.parametrize(
    "layers", [lambda rbms: rbms[1:], lambda rbms: [RBM(500, n_iter=0).fit(X), rbms[1]]]
)
def test_layers_that_do_not_fit_each_other(layers):
    stack = deepcopy(fitted("stack"))
    stack.rbms_ = layers(stack.rbms_)
    sizes = [len(rbm.components_) for rbm in stack.rbms_]
    with pytest.raises(ValueError, match="do not fit"):
        stack.transform(X)
    with pytest.raises(ValueError, match="do not fit"):
        DBNClassifier(sizes, pretrained=stack).fit(X, np.arange(30) % 3)


def test_weights_that_are_set_by_hand(rng):
    rbm, W = RBM(4, random_state=0), rng.normal(size=(4, 6))
    rbm.components_, rbm.intercept_hidden_, rbm.intercept_visible_ = W, np.ones(4), np.zeros(6)
    np.testing.assert_allclose(rbm.transform(X), expit(X @ W.T + 1), atol=1e-6)
    assert rbm.gibbs(X).shape == X.shape
    assert rbm.sample(2, n_steps=1).shape == (2, 6)
    assert 0 < np.abs(rbm.partial_fit(X).components_ - W).max() < 0.5
