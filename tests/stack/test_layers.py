"""Layers of a user's own, by the example in the guide to extending."""

import pickle
import re

import numpy as np
import onnxruntime
import pytest
import torch
from paths import ROOT
from sklearn.frozen import FrozenEstimator

from dbn import DBN, RBM, DBNClassifier, DBNRegressor
from dbn.errors import InputError
from dbn.io.onnx.network import to_onnx
from dbn.layers import Cost, Layer

GUIDE = (ROOT / "docs/reference/extending.md").read_text("utf-8")
CODE = re.findall("```python\n(.*?)```", GUIDE, re.DOTALL)
QUICK = {"cd_epochs": 2, "epochs": 5, "l2": 0.1, "random_state": 0}


@pytest.fixture(scope="module")
def example():
    exec(CODE[0], names := {})
    return names


def test_the_guide_needs_no_private_name(example):
    assert not re.search(r"\._[a-z]|import _", "".join(CODE))
    assert isinstance(example["Convolution"](2), Layer)
    assert isinstance(RBM(), Layer)


def test_both_exports_agree_with_the_model(example):
    model, X = example["model"], example["X"][-40:]
    session = onnxruntime.InferenceSession(to_onnx(model, None))
    (in_onnx,) = session.run(["probabilities"], {"X": X})
    in_torch = model.to_torch()(torch.tensor(X)).softmax(1).detach()
    for found in (in_onnx, in_torch):
        np.testing.assert_allclose(found, model.predict_proba(X), atol=1e-3)


def test_the_twin_keeps_the_first_filters_and_the_argument_is_left_alone(example):
    X, y, layer = example["X"][:100], example["y"][:100], example["Convolution"](3)
    twin, pretrained = (
        DBNClassifier((layer, 5), pretrain_layers=n, **QUICK).fit(X, y) for n in (0, 1)
    )
    assert vars(layer) == {"n_filters": 3, "random_state": None}
    epochs = [len(m.fixed_layers_[0].rbm_.reconstruction_errors_) for m in (twin, pretrained)]
    assert (epochs, twin.rbms_, pretrained.rbms_) == ([0, 2], [], [])


def test_a_stack_with_one_is_inherited_but_not_sampled(example):
    X = example["X"][:100]
    stack = DBN((example["Convolution"](3), 5), cd_epochs=2, random_state=0).fit(X)
    frozen = {"epochs": 0, "top_epochs": 5, "temperature": 1, "l2": 0.1}
    model = DBNRegressor(pretrained=FrozenEstimator(stack), **frozen).fit(X[:50], X[:50, 20])
    np.testing.assert_allclose(model.transform(X), stack.transform(X), atol=1e-6)
    for use in (stack.sample, lambda: stack.score(X), lambda: stack.reconstruct(X)):
        with pytest.raises(InputError, match="Convolution"):
            use()


def test_an_rbm_with_its_own_settings_is_a_fixed_layer(example):
    X, y = example["X"][:100], example["y"][:100]
    model = DBNClassifier((RBM(7, n_iter=1), 4), **QUICK).fit(X, y)
    assert model.coefs_[0].shape == (7, 4)
    assert (pickle.loads(pickle.dumps(model)).predict(X) == model.predict(X)).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"size": lambda self, n: 5}, "must give 5 finite"),
        ({"cost": lambda self, *shape: Cost(0, 2**50)}, "MiB"),
    ],
)
def test_a_layer_that_breaks_its_word_or_the_memory(example, change, cause):
    kind = type("Odd", (example["Convolution"],), change)
    with pytest.raises(InputError, match=cause):
        DBN((kind(2),)).fit(example["X"][:20])
    with pytest.raises(InputError, match="come first"):
        DBN((3, kind(2))).fit(example["X"][:20])
