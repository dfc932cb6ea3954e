"""The phase timers account for a fit, and their projection keeps within Amdahl's law."""

import pickle
import warnings

import pytest
import svmrs
from oracles import make_data
from paths import asserting
from sklearn.datasets import dump_svmlight_file
from svmrs.commands import _scaling, main


def test_phases_and_regions_lie_within_the_whole():
    X, y = make_data("SVC", rows=6000)
    model = svmrs.SVC(n_jobs=1)
    with svmrs.time_phases() as timing:
        model.fit(X, y)
    assert {"prepare", "select", "block", "solve", "update", "certify"} <= set(timing.phases)
    assert 0 < sum(timing.phases.values()) < timing.seconds
    assert timing.phases["solve"] / timing.seconds < timing.serial_share < 1
    assert all(tasks > 1 and count > 0 for tasks, count, _ in timing.regions)
    assert "update" in str(timing)
    assert (model.dual_coef_ == svmrs.SVC().fit(X, y).dual_coef_).all()


def test_class_pairs_are_one_region():
    X, y = make_data("SVC", rows=60, classes=5)
    with svmrs.time_phases() as timing:
        svmrs.SVC(n_jobs=1).fit(X, y)
    assert [region[:2] for region in timing.regions] == [(10, 1)]


def test_the_projection_is_bounded_by_the_serial_solve_and_by_the_cores():
    X, y = make_data("SVC", rows=6000, columns=60)
    with svmrs.time_phases() as timing:
        svmrs.SVC(n_jobs=1).fit(X, y)
    timing = pickle.loads(pickle.dumps(timing))
    assert timing.projected_speedup(1) == pytest.approx(1, rel=1e-3)
    solve = timing.projected_phases(1)["solve"]
    for cores in (2, 16, 64):
        assert timing.projected_phases(cores)["solve"] == pytest.approx(solve, rel=0.2)
        assert timing.projected_speedup(cores) < min(cores, timing.seconds / solve)
    # Every support vector's row is written once at least.
    assert sum(timing.memory_traffic.values()) > 4 * 6000 * 2000
    assert "GB" in str(timing)


def test_a_fit_on_several_threads_is_not_projected_further():
    X, y = make_data("SVC", rows=3000)
    with asserting(capped_threads=False), svmrs.time_phases() as timing:
        svmrs.SVC(n_jobs=2).fit(X, y)
    assert timing.projected_speedup(64) == pytest.approx(1)
    with pytest.raises(ValueError, match="cores must be at least 1"):
        timing.projected_speedup(0)


def test_the_command_measures_and_projects(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(_scaling, "_SECONDS", 1e-6)
    dump_svmlight_file(*make_data("SVC", rows=500), str(tmp_path / "data"))
    assert main(["scaling", "--threads", "3", "-c", "10", str(tmp_path / "data")]) == 0
    table = [line.split() for line in capsys.readouterr().out.splitlines()[-5:]]
    expected = [("1", 4), ("2", 4), ("3", 4), ("16", 2), ("64", 2)]
    assert [(line[0], len(line)) for line in table] == expected


def test_predictions_and_reading_are_recorded_too(tmp_path):
    X, y = make_data("SVC", rows=6000)
    model = svmrs.SVC(n_jobs=1).fit(X[:1000], y[:1000])
    svmrs.write_svmlight(tmp_path / "data", X, y)

    def most_tasks(job, *arguments, **options):
        with svmrs.time_phases() as timing:
            job(*arguments, **options)
        assert 0 < timing.serial_share < 1
        return max(tasks for tasks, _, _ in timing.regions)

    assert most_tasks(model.predict, X) > 8
    with (tmp_path / "data").open("rb") as stream:
        assert most_tasks(svmrs.read_svmlight, stream, n_jobs=1) > 8
    # From a path, those tasks are within one that runs beside the reading of the next block.
    assert most_tasks(svmrs.read_svmlight, tmp_path / "data", n_jobs=1) == 2


@pytest.mark.parametrize(("cache_size", "tasks"), [(500, 3), (9, 2), (5, 5)])
def test_a_search_records_the_tasks_that_many_threads_would_have(cache_size, tasks):
    """Values of gamma run side by side as far as the cache allows, and otherwise the folds do."""
    X, y = make_data("SVC", rows=600, columns=60)
    grid = {"Cs": [1, 2], "gammas": [0.01, 0.02, 0.03]}
    with warnings.catch_warnings(action="ignore"):
        other = svmrs.SVCCV(**grid, n_jobs=2).fit(X, y)
        with svmrs.time_phases() as timing:
            search = svmrs.SVCCV(**grid, cache_size=cache_size, n_jobs=1).fit(X, y)
    assert tasks in [region[0] for region in timing.regions]
    assert (search.cv_results_["mean_test_score"] == other.cv_results_["mean_test_score"]).all()
