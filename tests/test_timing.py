"""The phase timers account for a fit, and their projection follows Amdahl's law."""

import pytest
import svmrs
from oracles import make_data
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


def test_the_projection_is_bounded_by_the_serial_share_and_by_the_tasks():
    timing = svmrs.Timing(seconds=100.0, regions=[(1000, 1, 60.0), (2, 1, 30.0)])
    assert timing.projected_speedup(1) == pytest.approx(1)
    assert timing.projected_speedup(10) == pytest.approx(100 / (10 + 6 + 15), rel=1e-4)


def test_the_command_measures_and_projects(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(_scaling, "_SECONDS", 1e-6)
    dump_svmlight_file(*make_data("SVC", rows=500), str(tmp_path / "data"))
    assert main(["scaling", "--threads", "3", "-c", "10", str(tmp_path / "data")]) == 0
    table = [line.split() for line in capsys.readouterr().out.splitlines()[-5:]]
    expected = [("1", 4), ("2", 4), ("3", 4), ("16", 2), ("64", 2)]
    assert [(line[0], len(line)) for line in table] == expected
