"""Pictures of a fitted model. Each draws on the Axes `ax`, or on a new one, and returns it.

They need matplotlib: ``pip install ".[plot]"`` in a clone of svmrs.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError(
        'svmrs.plot needs matplotlib; run pip install ".[plot]" in a clone of svmrs',
        name="matplotlib",
    )

from svmrs.plot._models import decision_boundary, margin_distribution, regression_tube
from svmrs.plot._search import search_heatmap

__all__ = ["decision_boundary", "margin_distribution", "regression_tube", "search_heatmap"]
