"""preprocess=True against scikit-learn's transformers."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
import sklearn.svm
import svmrs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from svmrs._preprocessing import Preprocessor, read_training_columns
from table_samples import customers


def transformer():
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["age", "spend"]),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["plan", "city"]),
    )


def learn(X, weights=None, kernel="rbf"):
    return Preprocessor.learn(read_training_columns(X), weights, kernel)


def test_a_classifier_is_scikit_learns_pipeline():
    (X, y, _), (new, _, _) = customers(), customers(seed=1)
    new.loc[0, "city"] = "Turku"
    ours = svmrs.SVC(preprocess=True, tol=1e-8).fit(X, y)
    theirs = make_pipeline(transformer(), sklearn.svm.SVC(tol=1e-8)).fit(X, y)
    assert_allclose(ours.decision_function(new), theirs.decision_function(new), atol=1e-5)
    assert list(ours.feature_names_in_) == list(X)
    assert list(ours.preprocessor_.get_feature_names_out()[1:3]) == ["spend", "plan=basic"]


def test_a_regressor_predicts_in_the_targets_units():
    (X, _, y), (new, _, _) = customers(), customers(seed=1)
    ours = svmrs.SVR(preprocess=True, tol=1e-8).fit(X, y)
    inner = make_pipeline(transformer(), sklearn.svm.SVR(tol=1e-8))
    theirs = TransformedTargetRegressor(inner, transformer=StandardScaler()).fit(X, y)
    assert_allclose(ours.predict(new), theirs.predict(new), rtol=1e-5)


def test_each_target_has_its_own_scale():
    X, _, y = customers()
    both = svmrs.SVR(preprocess=True, tol=1e-8).fit(X, np.c_[y, -y / 1000]).predict(X)
    assert_allclose(both[:, 0], -1000 * both[:, 1], rtol=1e-6)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.booleans(), st.sampled_from([1e-200, 1.0, 1e200]))
def test_a_weight_repeats_a_row(seed, is_sparse, unit):
    rng = np.random.default_rng(seed)
    X = rng.normal(3, 1, (30, 5)) * (rng.random((30, 5)) < 0.7)
    X[rng.random(X.shape) < 0.1] = np.nan
    X[:, 4] = 0.1
    counts = rng.integers(0, 4, 30)
    oracle = make_pipeline(SimpleImputer(), StandardScaler(with_mean=not is_sparse))
    expected = oracle.fit(X.repeat(counts, axis=0)).transform(X)
    X[:, :4] *= unit
    X = sp.csr_array(X) if is_sparse else X
    features = learn(X, counts.astype(float)).transform(X)
    assert sp.issparse(features) == is_sparse
    assert_allclose(features.toarray() if is_sparse else features, expected, atol=1e-10)


def test_rows_without_weight_teach_nothing():
    X, _, y = customers()
    X.loc[0, ["plan", "spend"]], y[0] = ["secret", 1e9], 1e12
    weighted = svmrs.SVR(preprocess=True).fit(X, y, np.arange(len(y)) > 0)
    without = svmrs.SVR(preprocess=True).fit(X[1:], y[1:])
    assert weighted.preprocessor_.categories == without.preprocessor_.categories
    assert_allclose(weighted.predict(X), without.predict(X), rtol=1e-9)


CONTAINERS = {
    "polars": pl.from_pandas,
    "polars categories": lambda X: pl.from_pandas(X).cast({"city": pl.Categorical}),
    "arrow": pa.table,
    "categories": lambda X: X.astype({"city": "category"}),
    "nullable": lambda X: X.convert_dtypes(),
    "objects": lambda X: X.astype(object),
    "array": lambda X: X.to_numpy(),
    "lists": lambda X: X.to_numpy().tolist(),
    "strings": lambda X: X.astype(object).fillna("").to_numpy().astype(str),
}


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=CONTAINERS)
def test_every_container_gives_the_same_features(convert):
    X = customers()[0]
    expected = learn(X).transform(X)
    assert_array_equal(learn(convert(X)).transform(convert(X)), expected)
    assert_array_equal(learn(X).transform(convert(X)), expected)


def test_columns_are_matched_by_name():
    X, y, _ = customers()
    model = svmrs.SVC(preprocess=True).fit(X, y)
    assert_array_equal(model.predict(X.iloc[:, ::-1].assign(extra=1)), model.predict(X))
    assert len(model.predict(X[:1].assign(age=None, city=np.nan))) == 1
    with pytest.raises(ValueError, match="lacks the column 'spend'"):
        model.predict(X.drop(columns="spend"))
    with pytest.raises(ValueError, match=r"'age' should hold numbers.*'old'"):
        model.predict(X.assign(age="old"))


def test_numbers_as_categories_survive_a_gap():
    X = pd.DataFrame({"floor": pd.Categorical([1, 2, 3, 1])})
    features = learn(X).transform(pd.DataFrame({"floor": [2.0, np.nan]}))
    assert features.tolist() == [[0, 1, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("code", [f"C{i}" for i in range(120)], "identifiers or free text"),
        ("note", ["fine"] * 40 + [f"called {i} times" for i in range(80)], "free text"),
        ("customerID", range(1000, 1120), "identifiers"),
        ("size", ["?", *range(119)], "also the text '\\?'"),
        ("joined", pd.date_range("2020", periods=120), "dates"),
        ("tags", [["a"]] * 120, "lists"),
        ("ratio", np.inf, "infinity"),
    ],
)
def test_an_unusable_column_is_named(name, values, cause):
    X, y, _ = customers()
    with pytest.raises(ValueError, match=f"column '{name}'.*{cause}"):
        svmrs.SVC(preprocess=True).fit(X.assign(**{name: values}), y)


def test_many_categories_make_sparse_features():
    X = pd.DataFrame({"x": np.arange(300.0), "shop": [f"s{i % 100:02}" for i in range(300)]})
    features = learn(X).transform(X)
    assert sp.issparse(features)
    assert_array_equal(features.toarray()[:, 1:], np.tile(np.eye(100), (3, 1)))


def test_kernels_of_counts_get_no_negative_values():
    X, y, _ = customers()
    assert svmrs.SVC(kernel="chi2", preprocess=True).fit(X, y).support_vectors_.min() == 0


@pytest.mark.parametrize("kind", [svmrs.NuSVC, svmrs.NuSVR, svmrs.OneClassSVM])
def test_it_travels_in_files_and_pickles(kind, tmp_path):
    X, labels, amounts = customers()
    model = kind(preprocess=True).fit(X, amounts if kind is svmrs.NuSVR else labels)
    model.save(tmp_path / "model")
    for twin in (svmrs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert twin.preprocess
        assert_array_equal(twin.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="preprocessing"):
        model.save(tmp_path / "model", format="libsvm")
    with pytest.raises(ValueError, match="preprocessing"):
        model.to_sklearn()


def test_a_refit_without_it_forgets_it():
    X = np.random.default_rng(0).normal(5, 1, (40, 2))
    model = svmrs.SVR(preprocess=True).fit(X, X[:, 0]).set_params(preprocess=False)
    assert_array_equal(model.fit(X, X[:, 0]).predict(X), svmrs.SVR().fit(X, X[:, 0]).predict(X))


@pytest.mark.filterwarnings("error")
def test_a_degenerate_kernel_warns_and_the_remedy_works():
    X = np.random.default_rng(0).normal(0, 100, (60, 6))
    with pytest.warns(UserWarning, match="degenerated.*preprocess=True"):
        svmrs.SVC(gamma="auto").fit(X, X[:, 0] > 0)
    assert svmrs.SVC(gamma="auto", preprocess=True).fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0) > 0.9
    # Every row is a support vector here too, but the kernel relates them.
    assert len(svmrs.SVR(epsilon=0, C=1e-3).fit(X, X[:, 0]).support_) == 60
