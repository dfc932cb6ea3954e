"""Errors name their cause and remedy in the user's terms, and the pictures take linear SVMs."""

import io
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import svmrs
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from svmrs import SVC, SVR, LinearSVC, LinearSVR, plot

pytestmark = pytest.mark.filterwarnings("ignore::svmrs.selection.GridEdgeWarning")

PLAIN = ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR"]
SEARCHES = {
    "SVCCV": {"Cs": [1], "gammas": [1]},
    "SVRCV": {"Cs": [1], "gammas": [1], "epsilons": [0.1]},
    "OneClassSVMCV": {"gammas": [0.1]},
    "LinearSVCCV": {"Cs": [1]},
    "LinearSVRCV": {"Cs": [1]},
}
ALL = [*PLAIN, *SEARCHES]
SUPERVISED = [name for name in ALL if "OneClass" not in name]
FRAMES = [pd.DataFrame, pl.DataFrame, pa.table]

X = np.random.default_rng(0).normal(size=(40, 2))
y = np.where(X.sum(axis=1) > 0, 1, -1)
COLUMNS = {"age": X[:, 0], "income": X[:, 1]}


def make(name, **params):
    return getattr(svmrs, name)(**SEARCHES.get(name, {}), **params)


def spoilt(value):
    return COLUMNS | {"income": np.where(np.arange(len(X)) == 7, value, X[:, 1])}


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("name", ALL)
def test_a_value_that_is_not_finite_has_its_column_named(name, value, word, frame):
    bad, message = frame(spoilt(value)), rf"{word} at row 7, column 1 \('income'\);"
    for call in (partial(make(name).fit, y=y), make(name).fit(frame(COLUMNS), y).predict):
        with pytest.raises(ValueError, match=message) as caught:
            call(bad)
        assert ("preprocess=True" in str(caught.value)) == (word == "NaN")


@pytest.mark.parametrize(
    "call",
    [
        lambda model, bad: svmrs.diagnose(model, bad, y),
        lambda model, bad: svmrs.compress(model, bad),
        lambda model, bad: svmrs.leave_one_out(model, bad, y),
        lambda model, bad: svmrs.l1_min_c(bad, y),
        lambda model, bad: svmrs.write_svmlight(io.BytesIO(), bad, y),
        lambda model, bad: svmrs.distributed.fit(model, dd.from_pandas(bad, 2), y),
        lambda model, bad: svmrs.distributed.fit(LinearSVC(), bad, y),
        lambda model, bad: plot.decision_boundary(model, bad, y, ax=Figure().subplots()),
    ],
    ids=["diagnose", "compress", "loo", "l1_min_c", "write", "shards", "linear shards", "plot"],
)
@pytest.mark.parametrize("value", [np.nan, "high"])
def test_the_functions_name_the_column_too(call, value):
    bad = pd.DataFrame(COLUMNS).astype({"income": type(value)})
    bad.loc[7, "income"] = value
    with pytest.raises(ValueError, match="'income'"):
        call(SVC().fit(pd.DataFrame(COLUMNS), y), bad)


def test_labels_that_are_numbers_are_not_confused_with_positions():
    bad = pd.DataFrame(spoilt(np.inf)).set_axis([2020, 2021], axis=1)
    with pytest.raises(ValueError, match=r"column 1 \(2021\);"):
        SVC().fit(bad, y)
    with pytest.raises(ValueError, match="column 2021 contains infinity"):
        SVC(preprocess=True).fit(bad, y)
    with pytest.raises(ValueError, match="column 1;"):
        SVC().fit(bad.to_numpy(), y)


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("name", ALL)
def test_a_text_column_is_named_with_its_remedy(name, frame):
    with pytest.raises(ValueError, match=r"column 'job' of X holds 'cook'.*preprocess=True"):
        make(name).fit(frame(COLUMNS | {"job": ["cook"] * len(X)}), y)


def test_a_column_of_dates_is_named():
    dated = pd.DataFrame(COLUMNS | {"day": pd.date_range("2020-01-01", periods=len(X))})
    with pytest.raises(ValueError, match=r"column 'day' .* drop the column"):
        SVC().fit(dated, y)


@pytest.mark.parametrize("frame", FRAMES[:2])
@pytest.mark.parametrize(
    ("estimator", "value"),
    [(SVR(), np.nan), (LinearSVR(), np.inf), (SVR(), "high"), (SVC(), 2.0), (SVC(), None)],
)
def test_a_faulty_column_of_y_is_named(estimator, value, frame):
    targets = frame({"sport": [0.0, 1.0] * 20, "news": [value] * 40})
    with pytest.raises(ValueError, match="'news'"):
        estimator.fit(X, targets)


def test_a_regressor_says_that_text_labels_need_a_classifier():
    with pytest.raises(ValueError, match="use a classifier"):
        SVR().fit(X, ["low", "high"] * 20)


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series, lambda it: list(map(set, it))])
@pytest.mark.parametrize("name", SUPERVISED)
def test_lists_of_labels_are_sent_to_the_binarizer(name, container):
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        make(name).fit(X, container([["a"], ["a", "b"]] * 20))


@pytest.mark.parametrize("name", [name for name in ALL if "SVR" not in name])
def test_missing_probabilities_say_how_to_get_them(name):
    for model in (make(name), make(name).fit(X, y)):
        for method in ("predict_proba", "predict_log_proba")[: 1 + is_classifier(model)]:
            assert not hasattr(model, method)
            with pytest.raises(AttributeError, match=f"{method} .* pass probability=True"):
                getattr(model, method)(X)
    with pytest.raises((NotFittedError, AttributeError), match="pass probability=True"):
        model.set_params(probability=True).predict_proba(X)
    assert model.fit(X, y).predict_proba(X).shape == (len(X), 2)


@pytest.mark.parametrize("name", ["SVCCV", "LinearSVCCV"])
def test_a_scorer_of_probabilities_says_how_to_get_them(name):
    with pytest.raises(AttributeError, match="pass probability=True"):
        make(name, scoring="neg_log_loss").fit(X, y)


@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
def test_a_warning_points_at_the_line_that_fits(name):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter") as caught:
        make(name, max_iter=1, C=1000).fit(X, y)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("name", PLAIN)
def test_with_preprocessing_weights_are_repeats_to_within_the_tolerance(name):
    """At the default tol they differ by that much, with or without preprocessing."""
    weights = np.random.default_rng(1).integers(0, 4, len(X))
    jobs = np.where(weights == 0, "unseen", np.where(X[:, 0] > 0.5, "cook", "clerk"))
    table = pd.DataFrame(spoilt(np.nan) | {"job": jobs})
    table.loc[weights == 0, "age"] = 1e6
    rows = np.repeat(np.arange(len(X)), weights)
    targets = X[:, 1] ** 2 if is_regressor(make(name)) else y
    weighted = make(name, preprocess=True, tol=1e-12).fit(table, targets, weights)
    repeated = make(name, preprocess=True, tol=1e-12).fit(table.iloc[rows], targets[rows])
    features = [model.preprocessor_.transform(table) for model in (weighted, repeated)]
    assert_allclose(*features, rtol=1e-12, atol=1e-12)
    method = "predict" if is_regressor(weighted) else "decision_function"
    values = [getattr(model, method)(table) for model in (weighted, repeated)]
    assert_allclose(*values, rtol=1e-7, atol=1e-9)


@pytest.fixture
def ax():
    return Figure().subplots()


def contour(ax, level):
    lines = [it for it in ax.collections if isinstance(it, ContourSet) and not it.filled]
    return np.concatenate([it.get_paths()[0].vertices for it in lines if it.levels[0] == level])


def marked(ax, *labels):
    points = [it.get_offsets() for it in ax.collections if it.get_label() in labels]
    return sorted(np.concatenate(points).tolist())


@pytest.mark.parametrize(
    "model", [LinearSVC(), make("LinearSVCCV"), make_pipeline(StandardScaler(), LinearSVC())]
)
def test_a_linear_classifier_has_its_boundary_and_margins_drawn(ax, model):
    X, y = make_blobs(80, centers=2, cluster_std=2, random_state=0)
    plot.decision_boundary(model.fit(X, y), X, y, ax=ax)
    for level in (0, 1):
        assert_allclose(abs(model.decision_function(contour(ax, level))), level, atol=1e-9)
    margins = (2 * y - 1) * model.decision_function(X)
    assert marked(ax, "misclassified") == sorted(X[margins < 0].tolist())
    assert marked(ax, "margin error", "misclassified") == sorted(X[margins < 1].tolist())


@pytest.mark.parametrize("multi_class", ["ovr", "crammer_singer"])
def test_among_several_classes_the_boundary_is_where_the_best_two_tie(ax, multi_class):
    X, codes = make_blobs(90, cluster_std=1.5, random_state=0)
    y = np.array(["a", "b", "c"])[codes]
    model = LinearSVC(multi_class=multi_class).fit(X, y)
    plot.decision_boundary(model, X, y, ax=ax)
    values = np.sort(model.decision_function(contour(ax, 0)))
    assert_allclose(values[:, -1], values[:, -2], atol=0.02)
    assert marked(ax, "misclassified") == sorted(X[model.predict(X) != y].tolist())


def test_the_marked_samples_of_a_hinge_loss_are_the_support_vectors(ax):
    model = LinearSVC(loss="hinge", intercept_scaling=100, tol=1e-6).fit(X, y)
    plot.decision_boundary(model, X, y, ax=ax)
    support = SVC(kernel="linear", tol=1e-8).fit(X, y).support_
    drawn = marked(ax, "on the margin", "margin error", "misclassified")
    assert drawn == sorted(X[support].tolist())


def test_a_linear_classifier_has_its_geometric_margins_drawn(ax):
    model = LinearSVC().fit(X, y)
    plot.margin_distribution(model, X, y, bins=7, ax=ax)
    norm = np.linalg.norm(model.coef_)
    heights = np.sum([bars.datavalues for bars in ax.containers], axis=0)
    assert_array_equal(heights, np.histogram(y * model.decision_function(X) / norm, 7)[0])
    assert [line.get_xdata()[0] for line in ax.lines] == pytest.approx([0, 1 / norm])


@pytest.mark.parametrize("preprocess", [False, True])
def test_a_linear_regressor_has_its_tube_drawn_in_the_targets_units(ax, preprocess):
    feature, targets = X[:, :1], 3 * X[:, 0] + X[:, 1]
    model = LinearSVR(epsilon=0.3, preprocess=preprocess).fit(feature, targets)
    plot.regression_tube(model, feature, targets, ax=ax)
    across, up = ax.collections[0].get_paths()[0].vertices.T
    width = 0.3 * (targets.std() if preprocess else 1)
    assert_allclose(abs(up - model.predict(across[:, None])), width)


def test_several_linear_outputs_have_a_histogram_but_no_boundary(ax):
    labels = (X > 0).astype(int)
    model = LinearSVC().fit(X, labels)
    plot.margin_distribution(model, X, labels, ax=ax)
    assert np.sum([bars.datavalues for bars in ax.containers]) == len(X)
    with pytest.raises(TypeError, match="one column of y"):
        plot.decision_boundary(model, X, labels, ax=ax)
    with pytest.raises(TypeError, match="one column of y"):
        plot.regression_tube(LinearSVR().fit(X, X), X, X, ax=ax)


@pytest.mark.parametrize("kernel", ["chi2", "intersection"])
def test_a_kernel_without_negative_values_is_drawn_behind_a_scaler(ax, kernel):
    model = make_pipeline(MinMaxScaler(), SVC(kernel=kernel)).fit(X, y)
    plot.decision_boundary(model, X, y, ax=ax)
    assert_allclose(model.decision_function(contour(ax, 0)), 0, atol=0.05)


@pytest.mark.parametrize("name", ["SVC", "LinearSVC"])
def test_a_table_is_drawn_with_missing_values_but_not_with_text(ax, name):
    table = pd.DataFrame(spoilt(np.nan)).astype("Float64")
    model = make(name, preprocess=True).fit(table, y)
    plot.decision_boundary(model, table, y, ax=ax)
    assert_allclose(model.decision_function(contour(ax, 0)), 0, atol=0.01)
    table["income"] = ["low", "high"] * 20
    with pytest.raises(ValueError, match=r"text \('income'\); use margin_distribution"):
        plot.decision_boundary(model.fit(table, y), table, y, ax=ax)


@pytest.mark.parametrize("name", ALL)
def test_sparse_dask_chunks_are_not_mistaken_for_a_scalar(name):
    lazy = da.from_array(X, chunks=(20, 2)).map_blocks(sp.csr_matrix)
    assert_allclose(
        make(name).fit(lazy, y).predict(lazy), make(name).fit(X, y).predict(X), atol=0.01
    )


@pytest.mark.parametrize("use", [svmrs.compress, partial(svmrs.diagnose, y=y)])
def test_a_search_without_a_model_says_to_refit(use):
    with pytest.raises(TypeError, match="fit it with refit=True"):
        use(make("SVCCV", refit=False).fit(X, y), X)
