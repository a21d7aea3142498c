"""XGBoost and LightGBM, by way of their own files."""

from __future__ import annotations

from typing import Any

import numpy as np

from ingot._live.export import Arrays, Export, Request, made_up_rows
from ingot._native import Error


def booster_of(model: Any) -> Any:
    """The trees that the model's own `predict` uses."""
    if not hasattr(model, "get_booster"):
        return getattr(model, "booster_", model)
    if model.missing is not None and not np.isnan(model.missing):
        raise Error(
            f"the model takes {model.missing} as missing, which its file cannot say; "
            "give model.get_booster(), and NaN for those values"
        )
    booster = model.get_booster()
    return booster[: booster.best_iteration + 1] if hasattr(booster, "best_iteration") else booster


def export(model: Any, request: Request) -> Export:
    booster = booster_of(model)
    is_xgboost = hasattr(booster, "inplace_predict")
    path = request.folder / ("model.ubj" if is_xgboost else "model.txt")
    booster.save_model(path)
    features = booster.num_features() if is_xgboost else booster.num_feature()

    def original(arrays: Arrays) -> Arrays:
        x = arrays["x"]
        y = booster.inplace_predict(x, validate_features=False) if is_xgboost else booster.predict(x)
        return {"y": np.reshape(y, (len(x), -1))}

    return Export(path, original, {"x": ["batch", features]}, {"x": made_up_rows(features)})
