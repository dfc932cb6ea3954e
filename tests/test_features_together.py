"""Places where files, commands, diagnostics and searches meet."""

import numpy as np
import pytest
import svmrs
from numpy.testing import assert_array_equal
from oracles import make_data
from svmrs.commands import main

X, y = make_data("SVC", rows=200, classes=4)


def test_labels_written_as_text_keep_their_values_in_the_commands(tmp_path):
    labels = np.array([2, 10, -1, 3])[y]
    model = svmrs.SVC().fit(X, labels.astype(str))
    data, saved, out = (str(tmp_path / name) for name in ("data", "model", "out"))
    model.save(saved)
    svmrs.write_svmlight(data, X, labels)
    assert main(["predict", data, saved, out]) == 0
    assert_array_equal(np.loadtxt(out, dtype=str), model.predict(X))
    assert_array_equal(svmrs.load(saved).predict(X), model.predict(X))


def test_leave_one_out_does_not_guess_a_libsvm_models_parameters(tmp_path):
    svmrs.SVC(C=100).fit(X, y).save(tmp_path / "model", format="libsvm")
    with pytest.raises(ValueError, match="does not record C"):
        svmrs.leave_one_out(svmrs.load(tmp_path / "model"), X, y)


def test_a_diagnosis_breaks_ties_as_the_estimator_does():
    model = svmrs.SVC(break_ties=True, gamma=1.0, C=10).fit(X, y)
    new = np.random.default_rng(1).normal(size=(2000, 5))
    predictions = model.predict(new)
    assert svmrs.diagnose(model, new, predictions).error == 0
    assert svmrs.diagnose(model.set_params(break_ties=False), new, predictions).error > 0


def test_a_class_without_weight_has_no_margins_to_draw():
    from matplotlib.figure import Figure

    model = svmrs.SVC(class_weight={0: 0}).fit(X, y)
    ax = svmrs.plot.margin_distribution(model, X, y, ax=Figure().subplots())
    assert sum(bar.get_height() for bar in ax.patches) == np.sum(y != 0)


def test_a_search_saves_and_draws(tmp_path):
    from matplotlib.figure import Figure

    search = svmrs.SVCCV(Cs=[1, 10], gammas=[0.1, 1]).fit(X, y)
    search.save(tmp_path / "model")
    for model in (svmrs.load(tmp_path / "model"), search.to_sklearn()):
        assert_array_equal(model.predict(X), search.predict(X))
    cells = svmrs.plot.search_heatmap(search, ax=Figure().subplots()).images[0].get_array()
    assert cells.max() == search.best_score_
    with pytest.raises(ValueError, match="no 'Cs'"):
        svmrs.plot.search_heatmap(search, x="Cs")
