"""With no client, the shard is in this process."""

import _thread

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
import svmrs
from oracles import NAMES, kkt_gap, make_data
from processes import run_in_child
from svmrs.distributed import fit
from svmrs.distributed._local import LocalShard


def test_no_socket_is_bound():
    printed = run_in_child("""
        import sys, dask.array as da, oracles, svmrs
        from svmrs.distributed import fit
        sys.addaudithook(lambda event, _: event == "socket.bind" and print(event))
        X, y = oracles.make_data("SVC", rows=400)
        model = fit(svmrs.SVC(), da.from_array(X, 100), da.from_array(y, 150))
        print(oracles.kkt_gap(model, X, y) < 1e-3)
    """)
    assert printed.split() == ["True"]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_matrix, sp.csr_array])
@pytest.mark.parametrize("name", NAMES)
def test_each_estimator_reaches_the_optimum(name, form):
    X, y = make_data(name, rows=400)
    chunks = da.from_array(form(X), ((150, 0, 250), 2), asarray=False)
    assert kkt_gap(fit(getattr(svmrs, name)(), chunks, y), X, y) < 1e-3


def test_an_interrupted_fit_resumes_from_its_checkpoint(tmp_path, monkeypatch):
    X, y = make_data("SVC", rows=3000, classes=3)
    model, sent, send = svmrs.SVC(C=100), [], LocalShard.send

    def counted(shard, requests):
        sent.append(requests)
        send(shard, requests)
        if len(sent) == stop:
            _thread.interrupt_main()

    stop, options = None, {"checkpoint": tmp_path / "fit", "checkpoint_interval": 0}
    monkeypatch.setattr(LocalShard, "send", counted)
    steps = fit(svmrs.SVC(C=100), X, y).n_iter_.sum()
    stop = len(sent) * 3 // 2
    with pytest.raises(KeyboardInterrupt):
        fit(model, X, y, **options)
    assert not hasattr(model, "support_")
    assert fit(model, X, y, **options).n_iter_.sum() < 0.9 * steps
    assert kkt_gap(model, X, y) < 1e-3
