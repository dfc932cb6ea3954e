"""Small data sets for the model selection tests."""

import numpy as np
import pandas as pd


def classes(count=60, kinds=2, features=3, seed=0):
    random = np.random.default_rng(seed)
    y = random.permutation(np.minimum(np.arange(count) % (kinds + 1), kinds - 1))
    return random.normal(size=(count, features)) + random.normal(size=(kinds, features))[y], y


def curve(count=60, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, 2))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * random.normal(size=count)


def weights(count, seed=0):
    return np.random.default_rng(seed).choice([0, 0.5, 1, 3], count, p=[0.1, 0.3, 0.3, 0.3])


def labels(count=90, seed=0):
    """Three labels that a sample can have together."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, 3))
    return X, (X + random.normal(size=X.shape) > [0, 0.5, -0.8]).astype(int)


def table(count=80, seed=0):
    """Unscaled numbers with gaps, and a text column with a category in one row only."""
    random = np.random.default_rng(seed)
    age, income = random.normal(40, 10, count), random.lognormal(10, 1, count)
    job = random.choice(["clerk", "nurse", "pilot"], count).astype(object)
    y = 500 + 9 * age + 60 * np.log(income) + 90 * (job == "nurse") + random.normal(0, 40, count)
    age[::9], job[5] = np.nan, "judge"
    return pd.DataFrame({"age": age, "income": income, "job": job}), y
