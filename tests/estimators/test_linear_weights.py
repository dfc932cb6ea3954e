"""`coef_` of a sparse fit."""

import sys

import numpy as np
import pytest
import scipy.sparse as sp
import svmrs
from numpy.testing import assert_allclose, assert_array_equal
from processes import run_in_child
from sklearn.feature_selection import SelectFromModel

X = sp.random_array((60, 30), density=0.3, format="csr", rng=0)


@pytest.mark.parametrize("classes", [2, 5])
def test_sparse_weights_are_an_ordinary_matrix(classes):
    model = svmrs.SVC(kernel="linear", decision_function_shape="ovo")
    y = np.arange(60) % classes
    dense = model.fit(X.toarray(), y).coef_
    selected = SelectFromModel(model, prefit=True).get_support()
    model.fit(X, y)
    values = X @ model.coef_.toarray().T + model.intercept_
    assert_allclose(values.squeeze(), model.decision_function(X), atol=1e-12)
    assert abs(model.coef_).max() == pytest.approx(np.abs(dense).max())
    assert_array_equal(SelectFromModel(model, prefit=True).get_support(), selected)
    changed = model.coef_
    changed *= 2
    assert_allclose(model.coef_.toarray(), dense, atol=1e-12)


def test_a_model_without_support_vectors_has_zero_weights():
    weights = svmrs.SVR(kernel="linear", epsilon=9).fit(X, np.arange(60) % 2).coef_
    assert (weights.shape, weights.nnz) == ((1, 30), 0)


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
@pytest.mark.parametrize("classes", [2, 3])
def test_memory_follows_the_entries_and_not_the_width(classes):
    printed = run_in_child(f"""
        import resource, psutil, scipy.sparse as sp, svmrs
        X = sp.csr_array(([1.0] * 3, [0, 2**30, 9], range(4)), (3, 2**30 + 1))[:{classes}]
        model = svmrs.SVC(kernel="linear").fit(X, range({classes}))
        limit = psutil.Process().memory_info().vms + 2**28
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        print(*model.coef_.indices[:2])
    """)
    assert printed.split() == ["0", str(2**30)]
