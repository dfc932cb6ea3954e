"""The pictures, by what their artists hold."""

import io
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from primal_programmes import overlapping, wavy
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from svmrs import SVC, SVCCV, SVR, NuSVR, OneClassSVM, plot

WIDE, y, _ = overlapping(80)
X = WIDE[:, :2]


@pytest.fixture
def ax():
    return Figure().subplots()


def contour_points(ax, level):
    lines = [it for it in ax.collections if isinstance(it, ContourSet) and not it.filled]
    return np.concatenate([it.get_paths()[0].vertices for it in lines if it.levels[0] == level])


def marked(ax, *labels):
    points = [it.get_offsets() for it in ax.collections if it.get_label() in labels]
    return sorted(np.concatenate(points).tolist())


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array, np.ndarray.tolist])
def test_the_lines_are_the_boundary_and_the_margins(ax, container):
    model = SVC().fit(container(X), y)
    assert plot.decision_boundary(model, container(X), y, ax=ax) is ax
    for level in (0, 1):
        assert_allclose(abs(model.decision_function(contour_points(ax, level))), level, atol=0.01)
    assert marked(ax, "misclassified") == sorted(X[model.predict(X) != y].tolist())
    support = marked(ax, "on the margin", "margin error", "misclassified")
    assert support == sorted(X[model.support_].tolist())


def test_the_one_class_line_is_its_boundary(ax):
    model = OneClassSVM(nu=0.2).fit(X)
    plot.decision_boundary(model, X, ax=ax)
    assert_allclose(model.decision_function(contour_points(ax, 0)), 0, atol=0.01)


@pytest.mark.filterwarnings("error")
def test_many_classes_in_a_pipeline_keep_their_names(ax):
    X, codes = load_iris(return_X_y=True)
    frame = pd.DataFrame(X[:, :2], columns=[r"$\nosuch$", "width"])
    labels = np.array(["_hidden", r"$\nosuch$", "plain"])[codes]
    model = make_pipeline(StandardScaler(), SVC()).fit(frame, labels)
    plot.decision_boundary(model, frame, labels, ax=ax).figure.savefig(io.BytesIO())
    assert ax.get_xlabel() == r"$\nosuch$"
    assert "class _hidden" in [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("width", [1, 3])
def test_the_tube_has_the_learned_width(ax, width):
    X, y, _ = wavy(60)
    X = X[:, :width]
    model = NuSVR().fit(X, y)
    assert plot.regression_tube(model, X, y, ax=ax) is ax
    across, up = ax.collections[0].get_paths()[0].vertices.T
    centre = model.predict(across[:, None]) if width == 1 else across
    assert_allclose(abs(up - centre), model.epsilon_)
    support = marked(ax, "on the tube's edge", "outside the tube")
    assert sorted(target for _, target in support) == sorted(y[model.support_])


def test_the_histogram_holds_every_geometric_margin(ax):
    model = SVC(kernel="linear").fit(WIDE, y)
    assert plot.margin_distribution(model, WIDE, y, bins=7, ax=ax) is ax
    norm = np.linalg.norm(model.coef_)
    heights = np.sum([bars.datavalues for bars in ax.containers], axis=0)
    assert_array_equal(heights, np.histogram(y * model.decision_function(WIDE) / norm, 7)[0])
    assert [line.get_xdata()[0] for line in ax.lines] == pytest.approx([0, 1 / norm])


def test_each_cell_is_the_best_score_for_its_parameters(ax):
    grid = {"svc__C": [1000, 0.1], "svc__gamma": ["scale", 9, 0.1], "svc__coef0": [0, 1]}
    model = make_pipeline(SVC(kernel="poly", degree=2))
    search = GridSearchCV(model, grid, cv=2, scoring=["f1", "accuracy"], refit="f1").fit(X, y)
    assert plot.search_heatmap(search, ax=ax) is ax
    table = pd.DataFrame(search.cv_results_).astype({"param_svc__gamma": str})
    best = table.pivot_table("mean_test_f1", "param_svc__gamma", "param_svc__C", aggfunc="max")
    assert_allclose(ax.images[0].get_array(), best)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["0.1", "1000"]
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["0.1", "9", "scale"]
    column, row = ax.lines[0].get_xydata()[0].astype(int)
    assert best.iloc[row, column] == search.best_score_
    with pytest.raises(ValueError, match="metric must be one of"):
        plot.search_heatmap(search, metric="recall", ax=ax)


def test_the_heatmap_of_a_pipeline_that_ends_in_a_search(ax):
    model = make_pipeline(StandardScaler(), SVCCV(Cs=3, gammas=2)).fit(X, y)
    plot.search_heatmap(model, ax=ax)
    scores = model[-1].cv_results_["mean_test_score"].reshape(3, 2)
    assert_allclose(ax.images[0].get_array(), scores.T)


def test_the_wrong_picture_names_the_right_one(ax):
    with pytest.raises(ValueError, match="2 features"):
        plot.decision_boundary(SVC().fit(WIDE, y), WIDE, y, ax=ax)
    with pytest.raises(TypeError, match="decision_boundary"):
        plot.regression_tube(SVC().fit(X, y), X, y, ax=ax)
    for draw in (plot.decision_boundary, plot.margin_distribution):
        with pytest.raises(TypeError, match="regression_tube"):
            draw(SVR().fit(X, y), X, y, ax=ax)
    with pytest.raises(ValueError, match="fitted search"):
        plot.search_heatmap(GridSearchCV(SVC(), {"C": [1]}), ax=ax)


def test_the_script_draws_the_guides_pictures(tmp_path, monkeypatch):
    root = Path(__file__).parents[2]
    monkeypatch.setattr(sys, "argv", ["guide_pictures.py", str(tmp_path)])
    runpy.run_path(str(root / "examples" / "guide_pictures.py"), run_name="__main__")
    drawn = [path.name for path in tmp_path.iterdir()]
    guide = (root / "docs" / "guide.md").read_text(encoding="utf-8")
    assert len(drawn) == guide.count("](images/")
    assert all(f"](images/{name})" in guide for name in drawn)
