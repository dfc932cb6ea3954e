"""A small table of customers, with categories and gaps."""

import numpy as np
import pandas as pd


def customers(count=120, seed=0):
    """The features, a label of two classes, and an amount."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, count).astype(float),
            "plan": rng.choice(["basic", "plus", "pro, yearly"], count),
            "spend": rng.lognormal(7, 0.5, count).round(2),
            "city": rng.choice(["Köln", "Lyon", "Porto"], count),
        }
    )
    signal = (X["age"] - 50) / 15 - np.log(X["spend"] / 1100) * 2 + (X["plan"] == "basic")
    signal = signal.to_numpy() + 0.3 * rng.normal(size=count)
    for name in ("age", "city"):
        X[name] = X[name].mask(rng.random(count) < 0.08)
    return X, np.where(signal > 0.5, "yes", "no"), (5000 + 900 * signal).round(2)
