"""Seeded data with hundreds or thousands of dense columns, which the public sets here lack."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_classification, make_regression

LATENT = 48


def embeddings(rows: int, columns: int, classes: int, noise: float) -> tuple[Any, Any]:
    """Overlapping classes in a few latent dimensions, bent and spread over many."""
    random = np.random.default_rng(0)
    y = random.integers(classes, size=rows)
    latent = random.normal(size=(classes, LATENT))[y] + noise * random.normal(size=(rows, LATENT))
    X = np.tanh(latent @ random.normal(size=(LATENT, columns)) / 12)
    return X + 0.3 * random.normal(size=X.shape), y


def assays(rows: int, columns: int) -> tuple[Any, Any]:
    """More columns than rows, and nearly all of them noise."""
    X, y = make_classification(rows, columns, n_informative=40, n_redundant=0, random_state=0)
    return X, y


def noisy_plane(rows: int, columns: int) -> tuple[Any, Any]:
    """A linear target under as much noise, which leaves about `columns` free support vectors."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    return X, X @ random.normal(size=columns) / columns**0.5 + random.normal(size=rows)


GENERATORS: dict[str, Callable[[], tuple[Any, Any]]] = {
    "embeddings-384": partial(embeddings, 18_750, 384, 2, 4),
    "embeddings-768": partial(embeddings, 12_500, 768, 20, 1.7),
    "embeddings-1536": partial(embeddings, 6_250, 1_536, 2, 4),
    "assays-1000": partial(assays, 2_500, 1_000),
    "assays-4000": partial(assays, 1_875, 4_000),
    "assays-8000": partial(assays, 750, 8_000),
    "classes-300": partial(embeddings, 3_750, 128, 300, 1),
    "plane-300": partial(noisy_plane, 1_875, 300),
    "plane-450": partial(noisy_plane, 750, 450),
    "plane-900": partial(noisy_plane, 1_625, 900),
    "regression-150": partial(
        make_regression, 10_000, 150, n_informative=50, noise=60, random_state=0
    ),
}
