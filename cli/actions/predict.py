"""dbn predict"""

from pathlib import Path
from typing import Any

import click
import pandas as pd

from dbn.study.metrics import METRICS, UNDEFINED_R2
from dbn.study.running_score import ClassTally, ErrorTally
from dbn_cli.messages import tell

from .new_rows import apply_to_rows, load_table_model


def predict(
    model_file: Path, file: Path, proba: bool, jobs: int | None, device: str, **options: Any
) -> None:
    model = load_table_model(model_file, file, jobs, device)
    has_classes = hasattr(model, "classes_")
    if proba and not has_classes:
        raise click.UsageError("A regression has no probabilities. Leave out --proba.")
    tally = ClassTally() if has_classes else ErrorTally()

    def predictions(encoded: Any, truth: pd.Series | None) -> pd.DataFrame:
        output = pd.DataFrame({"prediction": (predicted := model.estimator_.predict(encoded))})
        if truth is not None and (known := truth.notna().to_numpy()).any():
            tally.add(truth[known].to_numpy(), predicted[known])
        if not proba:
            return output
        names = [f"probability_{label}" for label in model.classes_]
        return output.join(pd.DataFrame(model.estimator_.predict_proba(encoded), columns=names))

    apply_to_rows(model, file, predictions, "prediction", **options)
    if isinstance(tally, ClassTally) and tally.has_none_of(model.classes_):
        tell(
            f"Warning: no value of {model.target!r} is a class of the model. If the file has no "
            "header, its columns were matched by position, and one too many shifts them."
        )
    if tally.n_rows:
        found = tally.scores()
        shown = (
            f"{m.title} {m.text(m.factor * score)}"
            for name, m in METRICS.items()
            if (score := found.get(name)) is not None
        )
        tell(f"Score on {tally.n_rows:,} rows: {', '.join(shown)}.")
        tell(*[UNDEFINED_R2] * (None in found.values()))
