"""scikit-learn's models that a DBN is compared with, and their names."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from dbn.errors import InputError

# By the name in --baselines: the name in a record for classes, and for a regression.
_MODELS = {
    "svc": ("SVC", "SVR"),
    "mlp": ("MLP", "MLP"),
    "spreading": ("label spreading", None),
    "logistic": ("logistic regression", "ridge regression"),
    "forest": ("random forest", "random forest"),
    "boosting": ("gradient boosting", "gradient boosting"),
    "persistence": ("persistence", "persistence"),
}
_SETS = {"default": ["svc", "mlp", "spreading", "persistence"], "all": list(_MODELS), "none": []}
_NEIGHBOURS = 7


def baseline_names(asked: Any) -> list[str]:
    """`asked` is a switch, a name, or several names in a list or with commas."""
    if isinstance(asked, str) or not isinstance(asked, Iterable):
        asked = ["default" if asked else "none"] if asked in (True, False, None) else [asked]
    names = [word.strip().lower() for item in asked for word in str(item).split(",")]
    for name in names:
        if name not in (known := [*_MODELS, *_SETS]):
            likely = "".join(f" Is it {near}?" for near in get_close_matches(name, known, 1))
            raise InputError(
                f"Unknown baseline {name!r}.{likely} Use {', '.join(known)}, or put --baselines "
                "last and without names."
            )
    return names or ["none"]


def models_named(names: list[str], is_regression: bool, is_forecast: bool) -> list[str]:
    if "persistence" in names and not is_forecast:
        raise InputError("Persistence repeats the target's last value, so it needs a --horizon.")
    if "spreading" in names and is_regression:
        raise InputError("Label spreading needs classes. Leave it out of --baselines.")
    members = (member for name in names for member in _SETS.get(name, [name]))
    members = (member for member in members if is_forecast or member != "persistence")
    return [model for model in dict.fromkeys(_MODELS[m][is_regression] for m in members) if model]


def estimator_for(model: str, n_rows: int, is_regression: bool, seed: int) -> Any:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.preprocessing import StandardScaler

    if is_regression:
        scaler = StandardScaler()
        return TransformedTargetRegressor(_untrained(model, n_rows, True, seed), transformer=scaler)
    return _untrained(model, n_rows, False, seed)


def _untrained(model: str, n_rows: int, is_regression: bool, seed: int) -> Any:
    from sklearn import ensemble, linear_model, neural_network, svm
    from sklearn.semi_supervised import LabelSpreading

    def either(classifier: Any, regressor: Any, **options: Any) -> Any:
        return (regressor if is_regression else classifier)(random_state=seed % 2**32, **options)

    match model:
        case "SVC":
            return svm.SVC(C=10)
        case "SVR":
            return svm.SVR()
        case "label spreading":
            return LabelSpreading("knn", n_neighbors=min(_NEIGHBOURS, n_rows), alpha=0.8)
        case "MLP":
            return either(neural_network.MLPClassifier, neural_network.MLPRegressor, max_iter=1000)
        case "random forest":
            return either(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor)
        case "gradient boosting":
            return either(
                ensemble.HistGradientBoostingClassifier,
                ensemble.HistGradientBoostingRegressor,
                min_samples_leaf=min(20, max(1, n_rows // 20)),  # or few labels allow no split
                early_stopping=False,
            )
    return either(linear_model.LogisticRegression, linear_model.Ridge, max_iter=1000)
