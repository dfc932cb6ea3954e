"""Small data sets for the model selection tests."""

import numpy as np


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
