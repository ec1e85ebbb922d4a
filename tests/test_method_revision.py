"""Small runs of each recipe, pinned. Result folders reuse runs for as long as these hold.

If a change is meant to alter them, raise METHOD_REVISION and run this file to pin the new ones.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from dbn import DBNClassifier, DBNRegressor
from dbn.study.store import METHOD_REVISION

PINNED = Path(__file__).with_name("pinned.json")
# Short, so that another CPU's rounding does not grow into other samples or signs.
SHORT = {"hidden_layer_sizes": (7, 5), "cd_epochs": 2, "top_epochs": 4, "epochs": 6}
LONGER = {"cd_epochs": 12, "top_epochs": 20, "epochs": 12}  # standard starts with smaller steps
RUNS = {
    "paper": ("bits", {"recipe": "paper"}),
    "paper, first layer": ("bits", {"recipe": "paper", "pretrain_layers": 1, "optimizer": "sgd"}),
    "paper, chains": ("bits", {"recipe": "paper", "cd_steps": 2, "persistent": True, "noise": 0.2}),
    "standard": ("bits", {}),
    "standard, measurements": ("measurements", {}),
    "standard, no pretraining": ("measurements", {"pretrain_layers": 0, "early_stopping": True}),
    "standard, autoencoder": ("measurements", {"pretrain": "autoencoder", "corruption": 0.2}),
    "standard, regularised": ("bits", {"csm": 1, "radius": 0.1, "optimizer": "adam"}),
    "standard, regression": ("quantity", {"steepness": 1.5, "cd_steps": 2}),
    "standard, rectified": ("measurements", {"hidden_units": "relu", "dropout": 0.2}),
    "paper, CSM by Rprop": ("bits", {"recipe": "paper", "csm": 1}),
    "semi": ("measurements", {"recipe": "semi", "top_epochs": 0, "epochs": 2}),
}


def outputs(name):
    kind, settings = RUNS[name]
    rng, labels = np.random.default_rng(0), np.arange(90) % 3
    X = 5 * rng.normal(size=(3, 6))[labels] + rng.normal(size=(90, 6))
    X = (X > 0).astype(float) if kind == "bits" else X
    y = np.where(np.arange(90) < 45, X[:, 0] if kind == "quantity" else labels, np.nan)
    estimator = DBNRegressor if kind == "quantity" else DBNClassifier
    lengths = SHORT if name.startswith("paper") else SHORT | LONGER
    model = estimator(**lengths | settings, unlabeled=np.nan, random_state=0).fit(X, y)
    return np.ravel(getattr(model, "predict_proba", model.predict)(X[-4:]))


@pytest.mark.filterwarnings("ignore:The network gives")
@pytest.mark.parametrize("name", RUNS)
def test_results_change_only_with_the_revision(name):
    pinned = json.loads(PINNED.read_text())
    assert pinned["revision"] == METHOD_REVISION
    np.testing.assert_allclose(outputs(name), pinned["outputs"][name], atol=1e-4)


if __name__ == "__main__":
    if PINNED.exists() and json.loads(PINNED.read_text())["revision"] == METHOD_REVISION:
        raise SystemExit("Raise METHOD_REVISION first.")
    found = {name: outputs(name).round(6).tolist() for name in RUNS}
    PINNED.write_text(json.dumps({"revision": METHOD_REVISION, "outputs": found}) + "\n")
