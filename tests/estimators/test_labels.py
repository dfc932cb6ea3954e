"""Labels come back exactly, whatever holds them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import svmrs
from sklearn.model_selection import GroupKFold

CODES = np.arange(60) % 3
X = CODES[:, None] + np.random.default_rng(0).normal(scale=0.05, size=(60, 2))
# float64 cannot tell the last two of each apart.
SIGNED, UNSIGNED = [-7, 2**60 + 1, 2**60 + 2], [7, 2**63 + 1, 2**63 + 2]
MIXED, HUGE = [-7, 2**63 + 1, 2**63 + 2], [7, 2**70 + 1, 2**70 + 2]
COLUMNS = {
    "nullable": (SIGNED, lambda y: pd.Series(y, dtype="Int64")),
    "nullable unsigned": (UNSIGNED, lambda y: pd.array(y, dtype="UInt64")),
    "nullable frame": (SIGNED, lambda y: pd.DataFrame({"y": y}, dtype="Int64")),
    "pandas on Arrow": (SIGNED, lambda y: pd.Series(y, dtype="int64[pyarrow]")),
    "categorical": (SIGNED, lambda y: pd.Series(y, dtype="Int64").astype("category")),
    "objects": (SIGNED, lambda y: np.array(y, dtype=object)),
    "Arrow": (SIGNED, pa.array),
    "polars": (UNSIGNED, lambda y: pl.Series(y, dtype=pl.UInt64)),
    "polars of 128 bits": (HUGE, lambda y: pl.Series(y, dtype=pl.Int128)),
    "unsigned list": (UNSIGNED, list),
    "list of both signs": (MIXED, list),
    "list with a float": ([1.0, *SIGNED[1:]], list),
    "huge list": (HUGE, list),
}

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")


@pytest.mark.parametrize(("classes", "column"), COLUMNS.values(), ids=COLUMNS)
def test_long_integers_stay_apart(classes, column, tmp_path):
    labels = [classes[code] for code in CODES]
    y, swapped = column(labels), column([classes[-code] for code in CODES])
    model = svmrs.SVC(class_weight={classes[2]: 2}).fit(X, y)
    assert model.class_weight_.tolist() == [1, 1, 2]
    model.save(tmp_path / "model")
    search = svmrs.SVCCV(Cs=[1], gammas=[1]).fit(X, y)
    assert search.best_score_ == 1
    spread = svmrs.distributed.fit(svmrs.SVC(), X, y)
    copies = svmrs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for each in (model, search, spread, *copies):
        assert each.predict(X).tolist() == labels
        assert (each.score(X, y), each.score(X, swapped)) == (1, 1 / 3)
    assert svmrs.leave_one_out(model, X, y).predictions.tolist() == labels
    assert svmrs.diagnose(model, X, y).labels.tolist() == labels


def test_a_named_scorer_and_a_splitter_see_exact_values():
    y = pd.Series(np.array(SIGNED)[CODES], dtype="Int64")
    groups = pd.Series(2**60 + np.arange(60) % 2, dtype="Int64")
    search = svmrs.SVCCV(Cs=[1], gammas=[1], scoring="f1_macro", cv=GroupKFold(2))
    assert search.fit(X, y, groups=groups).score(X, y) == 1


@pytest.mark.parametrize("dtype", ["boolean", "bool[pyarrow]", "Int8", object])
def test_small_labels_keep_their_type(dtype):
    y = pd.Series(CODES == 0).astype(dtype)
    assert svmrs.SVC().fit(X, y).classes_.dtype == (np.int8 if dtype == "Int8" else bool)


@pytest.mark.parametrize("dtype", ["boolean", "Int64", "int64[pyarrow]", "string", "category"])
def test_missing_labels_are_refused(dtype):
    y = pd.Series(CODES % 2).astype(dtype).mask(np.arange(60) == 5)
    with pytest.raises(ValueError, match=r"y contains (NaN|missing values)"):
        svmrs.SVC().fit(X, y)
