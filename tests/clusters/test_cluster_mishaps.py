"""Lost workers, killed coordinators, interruptions and time limits."""

import _thread
import time

import dask.array as da
import numpy as np
import psutil
import pytest
import svmrs
from oracles import kkt_gap, make_data
from processes import run_in_child, run_python
from sklearn.exceptions import ConvergenceWarning
from svmrs._data.graphs import Columns
from svmrs.distributed import fit
from svmrs.distributed._shards import Shards

X, y = make_data("SVC", rows=4000)
# It takes many rounds, however large a working set the latency calls for.
HARD = {"C": 100, "tol": 1e-7}


@pytest.fixture
def at_round(client, monkeypatch):
    """Runs an action just before the coordinator's nth message."""
    client.wait_for_workers(3, timeout=120)
    actions, sent, send = {}, [], Shards.send

    def counted(shards, requests):
        sent.append(requests)
        actions.pop(len(sent), lambda: None)()
        send(shards, requests)

    monkeypatch.setattr(Shards, "send", counted)
    yield actions.__setitem__
    assert not actions, "the fit ended before the action's round"


def kill_a_worker(client):
    psutil.Process(next(iter(client.cluster.workers.values())).pid).kill()


def assert_workers_are_freed(client):
    deadline = time.monotonic() + 20
    held = lambda dask_worker: len(dask_worker.state.actors) + len(dask_worker.data)  # noqa: E731
    while any(client.run(held).values()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(("given", "message"), [(da.from_array(X, 900), 14), (X, 12), (X, 3)])
def test_a_lost_worker_costs_time_and_not_the_fit(client, at_round, given, message):
    before = set(client.nthreads())
    at_round(message, lambda: kill_a_worker(client))
    model = fit(svmrs.SVC(**HARD), given, y, client=client)
    assert before - set(client.nthreads())
    assert kkt_gap(model, X, y) < HARD["tol"]
    assert_workers_are_freed(client)


def in_no_fixed_order():
    table = da.from_array(np.c_[X, y], 500).map_blocks(
        lambda part: np.random.default_rng().permutation(part)
    )
    return table[:, :-1], table[:, -1]


@pytest.mark.parametrize("message", [1, 12])
def test_rows_that_differ_when_made_again_are_refused(client, at_round, message):
    at_round(message, lambda: kill_a_worker(client))
    with pytest.raises(RuntimeError, match="other rows the second time"):
        fit(svmrs.SVC(**HARD), *in_no_fixed_order(), client=client)


def test_a_worker_lost_between_the_rows_and_the_labels_restarts_the_reading(client, monkeypatch):
    client.wait_for_workers(3, timeout=120)
    compute, calls = Columns.compute, []

    def then_lose_a_worker(*arguments):
        calls.append(compute(*arguments))
        if len(calls) == 1:
            before = set(client.nthreads())
            kill_a_worker(client)
            while before <= set(client.nthreads()):
                time.sleep(0.05)
        return calls[-1]

    monkeypatch.setattr(Columns, "compute", then_lose_a_worker)
    model = fit(svmrs.SVC(tol=1e-5), *in_no_fixed_order(), client=client)
    assert model.objective_ == pytest.approx(svmrs.SVC(tol=1e-5).fit(X, y).objective_, rel=1e-6)
    assert_workers_are_freed(client)


def test_an_interruption_frees_the_workers(client, at_round):
    at_round(10, lambda: (_thread.interrupt_main(), time.sleep(0.2)))
    model = svmrs.SVC(**HARD)
    with pytest.raises(KeyboardInterrupt):
        fit(model, da.from_array(X, 900), y, client=client)
    assert not hasattr(model, "support_")
    assert_workers_are_freed(client)


def test_an_error_frees_the_workers(client):
    with pytest.raises(ValueError, match="infeasible") as kept:
        fit(svmrs.NuSVC(nu=0.9), da.from_array(X, 900), np.arange(4000) < 10, client=client)
    assert_workers_are_freed(client)
    assert kept.traceback


def test_max_time_gives_the_model_so_far_and_warm_start_goes_on(client, at_round, capsys):
    at_round(10, lambda: time.sleep(5))
    model = svmrs.SVC(**HARD, max_time=5, warm_start=True, verbose=True)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        fit(model, X, y, client=client)
    assert "KKT gap" in capsys.readouterr().err
    assert HARD["tol"] < model.kkt_gap_ < 1.001 * kkt_gap(model, X, y)
    fit(model.set_params(max_time=None), X, y, client=client)
    assert kkt_gap(model, X, y) < HARD["tol"]


def test_a_killed_coordinator_resumes_from_its_checkpoint(client, tmp_path):
    client.wait_for_workers(3, timeout=120)
    path, labels = tmp_path / "fit.checkpoint", make_data("SVC", rows=4000, classes=3)[1]
    dying = f"""
        import os, distributed, oracles, svmrs
        from svmrs.distributed._shards import Shards
        send, sent = Shards.send, []
        def counted(*arguments):
            sent.append(1)
            os._exit(9) if len(sent) == 28 else send(*arguments)
        Shards.send = counted
        distributed.Client({client.scheduler.address!r})
        X, y = oracles.make_data("SVC", rows=4000, classes=3)
        options = dict(checkpoint={str(path)!r}, checkpoint_interval=0)
        svmrs.distributed.fit(svmrs.SVC(**{HARD}), X, y, **options)
    """
    run_in_child(dying, status=9)
    assert_workers_are_freed(client)
    resumed = fit(svmrs.SVC(**HARD), X, labels, client=client, checkpoint=path)
    afresh = fit(svmrs.SVC(**HARD), X, labels, client=client)
    assert kkt_gap(resumed, X, labels) < HARD["tol"]
    assert resumed.n_iter_[0] < 0.9 * afresh.n_iter_[0]
    again = fit(svmrs.SVC(**HARD), X, labels, client=client, checkpoint=path)
    assert again.n_iter_.sum() < afresh.n_iter_.sum() / 10


def test_a_file_that_is_not_this_fits_checkpoint_is_left_alone(client, tmp_path):
    path, small = tmp_path / "fit.checkpoint", (X[:300], y[:300])
    fit(svmrs.SVC(), *small, client=client, checkpoint=path)
    whole = path.read_bytes()
    cases = [
        (whole, 2, "other data or parameters"),
        (whole[:-5], 1, "damaged"),
        (b"a,b", 1, "kind"),
    ]
    for contents, c, message in cases:
        path.write_bytes(contents)
        with pytest.raises(ValueError, match=message):
            fit(svmrs.SVC(C=c), *small, client=client, checkpoint=path)
        assert path.read_bytes() == contents
    with pytest.raises(OSError, match="cannot use the checkpoint"):
        fit(svmrs.SVC(), *small, client=client, checkpoint=tmp_path / "missing" / "file")


@pytest.mark.parametrize("cap", [None, 1])
@pytest.mark.parametrize("imported_first", [True, False])
def test_a_local_cluster_leaves_this_process_its_threads(imported_first, cap, monkeypatch):
    for name in ("OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_"):
        monkeypatch.delenv(name, raising=False)
    code = f"""
        {"import svmrs" * imported_first}
        import os, distributed
        with distributed.LocalCluster(n_workers=1, dashboard_address=None, host="127.0.0.1"):
            import svmrs
        svmrs.show_config()
        assert os.environ["OMP_NUM_THREADS"] == "1"
    """
    printed = run_python(code, **({"OMP_NUM_THREADS": "1"} if cap else {}))
    expected = cap or run_python("import svmrs; svmrs.show_config()").split()[-1]
    assert printed.endswith(f"threads: {expected}\n")


def test_pairs_that_share_rounds_all_survive_a_lost_worker(client, at_round):
    X, y = make_data("SVC", rows=1500, classes=7)
    at_round(12, lambda: kill_a_worker(client))
    model = fit(svmrs.SVC(**HARD), X, y, client=client)
    assert kkt_gap(model, X, y) < HARD["tol"]
    assert_workers_are_freed(client)


def test_an_error_in_a_shared_round_is_the_one_raised(client, at_round):
    at_round(12, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fit(svmrs.SVC(**HARD), *make_data("SVC", rows=1500, classes=7), client=client)
    assert_workers_are_freed(client)
