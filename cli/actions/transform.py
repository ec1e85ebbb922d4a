"""dbn transform"""

from pathlib import Path
from typing import Any

import pandas as pd

from .new_rows import apply_to_rows, load_table_model


def transform(model_file: Path, file: Path, jobs: int | None, device: str, **options: Any) -> None:
    model = load_table_model(model_file, file, jobs, device)

    def features(encoded: Any, truth: pd.Series | None) -> pd.DataFrame:
        values = model.estimator_.transform(encoded)
        return pd.DataFrame(values, columns=[f"feature_{n + 1}" for n in range(values.shape[1])])

    apply_to_rows(model, file, features, "feature_1", **options)
