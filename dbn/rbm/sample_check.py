"""Samples against the data: do they resemble it, and do they copy it?"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, stats
from sklearn.utils.extmath import randomized_svd

from dbn.errors import InputError

Array = NDArray[np.float64]

_MOST_ROWS = 5000  # that are compared; every training row counts as a neighbour
_MOST_CORRELATED = 200  # the columns that vary most
_MOST_CATEGORIES = 100
_COMPONENTS = 4
_SAME = 1e-4  # the distance of a copy, after rounding


@dataclass(frozen=True)
class SampleCheck:
    mean_error: float
    correlation_error: float
    component_error: float
    closer_share: float
    copied_share: float
    held_out_copied_share: float
    pairs: dict[str, tuple[Array, Array]] = field(repr=False)  # of the data, and of the samples

    def __str__(self) -> str:
        return (
            f"Means differ by {self.mean_error:.3f} standard deviations, and correlations by "
            f"{self.correlation_error:.3f} (RMS).\n"
            f"Principal components differ by up to {self.component_error:.3f} (Kolmogorov-Smirnov)."
            f"\nA sample lies closer to the training rows than a real row does in "
            f"{self.closer_share:.0%} of pairs; well over 50% is copying.\n"
            f"{self.copied_share:.1%} of the samples equal a training row, against "
            f"{self.held_out_copied_share:.1%} of real rows."
        )

    def plot(self) -> Any:
        """A matplotlib figure, with a panel for each of the four comparisons."""
        from matplotlib.figure import Figure

        figure = Figure((8, 7), layout="constrained")
        panels = dict(zip(self.pairs, figure.subplots(2, 2).ravel(), strict=True))
        for name in ("Means", "Correlations"):
            panels[name].axline((0, 0), slope=1, color="0.7", linewidth=1)
            panels[name].scatter(*self.pairs[name], s=8, alpha=0.5, linewidths=0, zorder=2)
            panels[name].set(title=name, xlabel="data", ylabel="samples")
        cloud, distances = panels["Principal components"], panels["Neighbours"]
        for label, places in zip(
            ("data", "samples"), self.pairs["Principal components"], strict=True
        ):
            second = places[:1000, min(1, places.shape[1] - 1)]
            cloud.scatter(places[:1000, 0], second, s=8, alpha=0.5, linewidths=0, label=label)
        cloud.set(title="Principal components", xlabel="first", ylabel="second")
        for label, values in zip(("data", "samples"), self.pairs["Neighbours"], strict=True):
            distances.ecdf(values, label=label)
        distances.set(title="Nearest training row", xlabel="distance", ylabel="share within it")
        cloud.legend(markerscale=2)
        distances.legend()
        return figure


def check_samples(
    samples: Any, data: Any, held_out: Any = None, *, categorical: bool = False
) -> SampleCheck:
    """Compare a model's samples with the rows that it was trained on.

    Measurements are standardised, and text counts as a bit for each category.

    Parameters
    ----------
    samples : array-like or DataFrame of shape (n_samples, n_features)
    data : array-like or DataFrame of shape (n_rows, n_features)
        The training rows.
    held_out : array-like or DataFrame, default=None
        Real rows that the model has not seen, as the yardstick for copying. Without them it is
        each training row's distance from the nearest other one.
    categorical : bool, default=False
        All columns hold codes, as for categorical units. One of the type category always does.

    Returns
    -------
    SampleCheck
        Print it, or call its ``plot()`` for a figure. Its numbers are `mean_error` (RMS, in
        standard deviations), `correlation_error` (RMS), `component_error` (the largest
        Kolmogorov-Smirnov distance along four principal components), `closer_share` (how often a
        sample is nearer to the training rows than a real row is: 0.5 is right, and more is
        copying), `copied_share` and `held_out_copied_share` (of exact copies).

    Examples
    --------
    >>> import numpy as np
    >>> from dbn import check_samples
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> check_samples(X[:50], X).copied_share
    1.0
    """
    from sklearn.neighbors import NearestNeighbors

    tables = [data, samples, *[held_out] * (held_out is not None)]
    training, drawn, *others = _as_numbers(tables, categorical)
    rng = np.random.default_rng(0)
    real, drawn, *others = (
        rng.permutation(rows)[:_MOST_ROWS].astype(float) for rows in (training, drawn, *others)
    )
    centre, deviations = training.mean(axis=0, dtype=float), real.std(axis=0)
    varying = np.argsort(-deviations, kind="stable")[: max(1, np.count_nonzero(deviations))]
    axes = randomized_svd(real - centre, _COMPONENTS, random_state=0)[2]
    index = NearestNeighbors().fit(training)
    to_real = index.kneighbors(others[0], 1) if others else index.kneighbors(real, 2)
    means = centre, drawn.mean(axis=0)
    of_data, of_samples = (_correlations(r[:, varying[:_MOST_CORRELATED]]) for r in (real, drawn))
    places = (real - centre) @ axes.T, (drawn - centre) @ axes.T
    # Rounded, so that equal distances between rows of bits tie.
    near = to_real[0][:, -1].round(4), index.kneighbors(drawn, 1)[0][:, 0].round(4)
    return SampleCheck(
        mean_error=_rms((means[1] - centre)[varying] / np.maximum(deviations[varying], 0.01)),
        correlation_error=_rms(of_samples - of_data),
        component_error=max(
            float(stats.ks_2samp(a.round(6), b.round(6), method="asymp").statistic)
            for a, b in zip(places[0].T, places[1].T, strict=True)
        ),
        closer_share=float(stats.mannwhitneyu(*near).statistic / len(near[0]) / len(near[1])),
        copied_share=float(np.mean(near[1] <= _SAME)),
        held_out_copied_share=float(np.mean(near[0] <= _SAME)),
        pairs={
            "Means": means,
            "Correlations": (of_data, of_samples),
            "Principal components": places,
            "Neighbours": near,
        },
    )


def _as_numbers(tables: list[Any], are_codes: bool) -> list[Array]:
    """Like the first. Bits and grey levels keep their scale, and a gap becomes the mean."""
    frames = [pd.DataFrame(t.toarray() if sparse.issparse(t) else t) for t in tables]
    data, drawn = frames[:2]
    if not all(isinstance(table, pd.DataFrame) for table in tables):
        if len({frame.shape[1] for frame in frames}) > 1:
            raise InputError(
                f"The tables have {[f.shape[1] for f in frames]} columns. Give the same."
            )
        frames = [frame.set_axis(drawn.columns, axis=1) for frame in frames]
    if lacking := [name for frame in frames for name in drawn if name not in frame]:
        raise InputError(f"The samples have the column {lacking[0]!r}, which the data lacks.")
    if min(map(len, frames)) < 2:
        raise InputError("Each table needs at least two rows.")
    frames = [frame[drawn.columns].infer_objects() for frame in frames]
    frames = [f.astype(dict.fromkeys(f.select_dtypes(["bool", "boolean"]), float)) for f in frames]
    joined = pd.concat(frames, ignore_index=True).infer_objects()
    codes = frames[0] if are_codes else frames[0].select_dtypes("category")
    numbers = joined.drop(columns=codes.columns).select_dtypes("number").astype(float)
    n_rows = len(data)
    known = numbers[:n_rows]
    if ((known < 0) | (known > 1)).any(axis=None):
        is_image = (
            numbers.shape[1] > 30 and known.min().eq(0).all() and known.eq(0).mean(axis=None) > 0.3
        )
        spread = known.max(axis=None) if is_image else known.std().replace(0, 1).fillna(1)
        numbers = (numbers - known.min()) / spread
    parts = [numbers.fillna(numbers[:n_rows].mean()).fillna(0).to_numpy()]
    for _, column in joined.drop(columns=numbers.columns).items():
        counts = column[:n_rows].value_counts()
        parts += [
            column.isin([value]).to_numpy()[:, None]
            for value in counts.index[counts > 1][:_MOST_CATEGORIES]
        ]
    return np.split(np.hstack(parts, dtype=float), np.cumsum([len(f) for f in frames])[:-1])


def _correlations(rows: Array) -> Array:
    deviations = rows.std(axis=0)
    standard = (rows - rows.mean(axis=0)) / np.where(deviations > 0, deviations, 1)
    return (standard.T @ standard / len(rows))[np.triu_indices(rows.shape[1], 1)]


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2))) if values.size else 0.0
