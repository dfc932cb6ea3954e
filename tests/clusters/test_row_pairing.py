"""Rows keep their labels and weights, though their graph gives another order each time."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import svmrs
from svmrs.distributed import fit, predict

X = np.random.default_rng(0).normal(size=(800, 2))
y = X[:, 0] > 0
# Half of the labels are wrong, and those weigh nothing.
IS_RIGHT = np.arange(800) % 2 == 0
TABLE = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y == IS_RIGHT, "w": IS_RIGHT}, dtype=float)


def reordered(part):
    order = np.random.default_rng().permutation(len(part))
    return part.iloc[order] if hasattr(part, "iloc") else part[order]


def array():
    table = da.from_array(TABLE.to_numpy(), (200, 4)).map_blocks(reordered, dtype=float)
    return table[:, :2], table[:, 2], table[:, 3]


def frame(step):
    table = step(dd.from_pandas(TABLE, npartitions=4))
    return table[["a", "b"]], table["y"], table["w"]


STEPS = {
    "partitions": lambda table: table.map_partitions(reordered, meta=TABLE),
    "disk": lambda table: table.shuffle("b", shuffle_method="disk"),
    "sample": lambda table: table.sample(frac=0.9),
    "persisted": lambda table: table.map_partitions(reordered, meta=TABLE).persist(),
}


def inputs(name):
    return array() if name == "array" else frame(STEPS[name])


def assert_paired(model):
    queries = TABLE[["a", "b"]] if hasattr(model, "feature_names_in_") else X
    assert model.score(queries, y) > 0.95


@pytest.fixture(params=["in process", "cluster"])
def maybe_client(request):
    return request.getfixturevalue("client") if request.param == "cluster" else None


@pytest.mark.parametrize("name", ["array", *STEPS])
def test_a_distributed_fit(maybe_client, name):
    assert_paired(fit(svmrs.SVC(), *inputs(name), client=maybe_client))


def test_a_table_that_is_shuffled_or_held_on_the_cluster(client):
    with client.as_current():
        for step in (lambda table: table.shuffle("b", shuffle_method="p2p"), client.persist):
            assert_paired(fit(svmrs.SVC(), *frame(step)))


@pytest.mark.parametrize("name", ["array", "partitions"])
def test_local_fits_and_searches(name):
    model = svmrs.SVC().fit(*inputs(name))
    assert_paired(model)
    assert_paired(svmrs.SVCCV(Cs=[1], gammas=1).fit(*inputs(name)))
    assert svmrs.leave_one_out(model, *inputs(name)).error < 0.05
    assert svmrs.diagnose(model, *inputs(name), radius=False).error < 0.05


@pytest.mark.parametrize(("name", "cause"), [("partitions", "run to run"), ("disk", "on disk")])
def test_labels_with_their_own_copy_of_the_step_are_refused(maybe_client, name, cause):
    with pytest.raises(RuntimeError, match=f"{cause}.*persist"):
        fit(svmrs.SVC(), *(each.to_dask_array() for each in inputs(name)), client=maybe_client)


def test_predictions_are_in_the_order_of_the_labels_they_meet():
    rows, labels, weights = array()
    is_hit = predict(svmrs.SVC().fit(X, y), rows) == labels
    assert da.average(is_hit, weights=weights).compute() > 0.95


@pytest.mark.parametrize("model", [svmrs.SVC(), svmrs.SVR(), svmrs.SVCCV(Cs=[1], gammas=1)])
def test_a_score(model):
    expected = model.fit(X, y * 1.0).score(X, TABLE["y"], IS_RIGHT)
    assert model.score(*array()) == pytest.approx(expected)
