"""Stopping, resuming, watching, and sharing a process."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import svmrs
from numpy.testing import assert_allclose, assert_array_equal
from oracles import NAMES, kkt_gap, make_data, values_of
from processes import run_in_child
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from svmrs import _core
from svmrs._progress import progress_bar

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_work_that_would_take_hours(n_jobs):
    printed = run_in_child(
        f"""
        import os, signal, threading
        import numpy as np, svmrs
        from oracles import make_data

        signal.signal(signal.SIGINT, signal.default_int_handler)
        X, y = make_data("SVC", rows=1_000_000, columns=4)
        model = svmrs.SVC(gamma=50, n_jobs={n_jobs}).fit(X[:8000], y[:8000])
        before = dict(vars(model))
        many = np.tile(X.astype(np.float32), (12, 1))
        for call in (lambda: model.fit(X, y + 5), lambda: model.decision_function(many)):
            # Another Python thread runs meanwhile, so the GIL is released.
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                call()
            except KeyboardInterrupt:
                same = all(value is before.get(key) for key, value in vars(model).items())
                print(same and vars(model).keys() == before.keys())
        """
    )
    assert printed.split() == ["True", "True"]


def test_a_failed_fit_leaves_the_estimator_as_it_was():
    X, y = make_data("SVC")
    model = svmrs.SVC().fit(X, y)
    expected = model.predict(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.full((2, 1), np.nan), ["a", "b"])
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("name", NAMES)
def test_max_iter_counts_steps_and_warm_start_resumes(name):
    X, y = make_data(name, rows=700)
    model = getattr(svmrs, name)(max_iter=40, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_iter=40"):
        model.fit(X, y)
    assert np.all(model.n_iter_ == 40)
    assert model.kkt_gap_ > 1e-3
    assert kkt_gap(model.set_params(max_iter=-1).fit(X, y), X, y) < 1e-3
    assert np.sum(model.fit(X, y).n_iter_) < 10


@pytest.mark.parametrize("max_time", [1e-9, 0.02])
@pytest.mark.parametrize("name", NAMES)
def test_max_time_returns_the_model_so_far(name, max_time):
    X, y = make_data(name, rows=60_000, classes=3)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = getattr(svmrs, name)(max_time=max_time, n_jobs=1).fit(X, y)
    assert model.fit_status_ == 1
    assert np.isfinite(values_of(model, X[:10])).all()


def test_fits_that_run_out_of_time_add_up():
    X, y = make_data("SVC", rows=3000)
    model = svmrs.SVC(C=30, max_time=1e-4, warm_start=True)
    with pytest.warns(ConvergenceWarning):
        model.fit(X, y)
    assert kkt_gap(model.set_params(max_time=None).fit(X, y), X, y) < 1e-3


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("SVC", {"C": 1.1}),
        ("SVR", {"C": 0.9}),
        ("NuSVC", {"nu": 0.51}),
        ("NuSVR", {"nu": 0.49}),
        ("OneClassSVM", {"nu": 0.49}),
        *((name, {}) for name in NAMES),
    ],
)
def test_warm_start_after_a_change_or_added_rows(name, change):
    X, y = make_data(name, rows=1500)
    rows = len(y) if change else -10
    model = getattr(svmrs, name)(gamma=0.2, tol=1e-2, warm_start=True).fit(X[:rows], y[:rows])
    cold = clone(model.set_params(**change)).fit(X, y)
    assert np.sum(model.fit(X, y).n_iter_) < 0.8 * np.sum(cold.n_iter_)
    assert kkt_gap(model, X, y) < 1e-2


@pytest.mark.parametrize("name", NAMES)
def test_warm_start_from_unrelated_data_finds_the_optimum(name):
    model = getattr(svmrs, name)(warm_start=True, tol=1e-8).fit(*make_data(name, rows=400))
    X, y = make_data(name, rows=300, columns=3, seed=1)
    assert_allclose(values_of(model.fit(X, y), X), values_of(clone(model).fit(X, y), X), atol=1e-5)


def test_verbose_draws_a_bar(capsys):
    X, y = make_data("SVC")
    svmrs.SVC().fit(X, y)
    assert capsys.readouterr().err == ""
    model = svmrs.SVC(verbose=True).fit(X, y)
    bar = capsys.readouterr().err
    assert "100%" in bar
    assert f"KKT gap {model.kkt_gap_:.1e}, {len(model.support_)} support vectors" in bar


def test_threads_can_fit_and_predict_at_once():
    problems = [make_data("SVC", rows=1500, seed=seed) for seed in range(4)]
    shared = svmrs.SVC().fit(*problems[0])

    def work(problem):
        return svmrs.SVC().fit(*problem).intercept_, shared.decision_function(problem[0])

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(work, problems))
    for result, problem in zip(together, problems, strict=True):
        assert_array_equal(np.concatenate(result), np.concatenate(work(problem)))


@posix_only
def test_a_forked_child_can_fit_with_threads():
    printed = run_in_child(
        """
        import os, svmrs
        from oracles import make_data

        def fit():
            print(svmrs.SVC(n_jobs=2).fit(*make_data("SVC", rows=3000)).objective_, flush=True)

        fit()
        if os.fork() == 0:
            fit()
            os._exit(0)
        os.wait()
        """
    )
    parent, child = printed.split()
    assert parent == child


@pytest.mark.parametrize("name", ["SVC", "NuSVC"])
def test_pairs_without_time_keep_their_earlier_solution(name, tmp_path):
    X, y = make_data(name, rows=200, classes=4)
    model = getattr(svmrs, name)(warm_start=True, max_time=1e-9)
    with pytest.warns(ConvergenceWarning, match="6 of 6 class pairs were never begun"):
        model.fit(X, y).save(tmp_path / "model")
    assert svmrs.load(tmp_path / "model").kkt_gap_ == np.inf
    expected = model.set_params(max_time=None).fit(X, y).decision_function(X)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.set_params(max_time=1e-9).fit(X, y)
    assert_array_equal(model.decision_function(X), expected)


@pytest.mark.parametrize("name", NAMES)
def test_a_time_limit_that_is_not_reached_changes_no_bit(name):
    X, y = make_data(name, rows=6500, classes=2)
    plain, limited = (getattr(svmrs, name)(max_time=t).fit(X, y) for t in (None, 1e6))
    assert_array_equal(limited.dual_coef_, plain.dual_coef_)
    assert_array_equal(limited.intercept_, plain.intercept_)


@pytest.mark.parametrize(("name", "classes"), [("SVC", 2), ("SVC", 6), ("NuSVC", 2), ("SVR", 2)])
def test_a_fit_that_runs_out_of_time_is_as_good_as_one_on_a_subsample(name, classes):
    X, y = make_data(name, rows=400_000, classes=classes)
    # Every pair of classes must be begun, even on a busy machine.
    model = getattr(svmrs, name)(max_time=classes / 4, n_jobs=1)
    small = clone(model).set_params(max_time=None).fit(X[:150], y[:150])
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(X[:-3000], y[:-3000])
    assert model.score(X[-3000:], y[-3000:]) > small.score(X[-3000:], y[-3000:]) - 0.02
    assert model.tol < model.kkt_gap_ < np.inf


def test_the_bar_moves_before_the_first_gap_and_estimates_the_time_left(capsys):
    with progress_bar("SVC", show=True) as draw:
        draw(0, 1, 0.0, 0.031, 0)
    last = capsys.readouterr().err.split("\r")[-1]
    assert re.search(r" 3%.*\d\d:\d\d<\d\d:\d\d, finding a start", last)


def test_progress_is_reported_while_a_start_is_found():
    X, y = make_data("SVC", rows=300_000)
    seen = []

    def record(solved, problems, gap, fraction, vectors):
        seen.append((gap, fraction))
        if gap or len({fraction for _, fraction in seen}) > 2:
            raise StopIteration

    with pytest.raises(StopIteration):
        _core.fit(X, y * 1.0, {"formulation": "c_svc", "C": 1}, on_progress=record)
    assert seen[-1][0] == 0 < seen[-1][1] < 1


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="reads /proc")
def test_a_fit_leaves_no_thread_running():
    printed = run_in_child(
        """
        import os, svmrs
        from oracles import make_data

        def running():
            # A thread that has been joined may still be listed, but has given up its memory.
            for thread in os.listdir("/proc/self/task"):
                try:
                    yield "VmRSS" in open(f"/proc/self/task/{thread}/status").read()
                except OSError:
                    pass

        X, y = make_data("SVC", rows=3000)
        model = svmrs.SVC(n_jobs=16)
        before = sum(running())
        print(sum(model.fit(X, y) and sum(running()) > before for _ in range(30)))
        """
    )
    assert int(printed) == 0


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="reads /proc")
def test_an_absurd_n_jobs_starts_no_more_threads_than_cores():
    X, y = make_data("SVC", rows=30_000)
    counts, params = [], {"formulation": "c_svc", "C": 1000.0, "max_time": 0.3}

    def count(*_):
        counts.append(len(os.listdir("/proc/self/task")))

    count()
    _core.fit(X, y.astype(float), params, threads=10**6, on_progress=count)
    assert len(counts) > 1
    assert max(counts) - counts[0] <= os.process_cpu_count()
