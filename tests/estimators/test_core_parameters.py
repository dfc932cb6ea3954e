"""The parameters that cross to the core: none is dropped or misread without an error."""

from dataclasses import dataclass

import numpy as np
import pytest
import svmrs
from svmrs import _core
from svmrs._names import FORMULATIONS
from svmrs._params import Params

X, y = np.array([[0.0], [1.0], [4.0], [5.0]]), np.array([0.0, 0.0, 1.0, 1.0])
DATA = X, y, None, None
VALID = {"formulation": "c_svc", "C": 1.0}
PYTHON_ONLY = {
    *("break_ties", "class_weight", "decision_function_shape"),
    *("n_jobs", "preprocess", "random_state", "verbose", "warm_start"),
}


def cross_validate(params):
    folds = [(np.array([0], np.uint32), None, None)]
    _core.selection.cross_validate(DATA, [VALID, params], folds, "prediction", 1, None)


def examine(params):
    options = {"weights": None, "class_weights": None, "delta": 0.05, "radius": False, "threads": 1}
    _core.theory.examine(_core.fit(X, y, VALID), params, X, X, y, **options)


@pytest.mark.parametrize(
    "call",
    [
        lambda params: _core.fit(X, y, params),
        lambda params: _core.selection.leave_one_out(DATA, params, None, "prediction", 1, None),
        cross_validate,
        examine,
    ],
    ids=["fit", "leave_one_out", "cross_validate", "examine"],
)
@pytest.mark.parametrize("key", ["gama", 3])
def test_an_unknown_key_is_refused(call, key):
    call(VALID | {"gamma": 0.5})
    with pytest.raises(ValueError, match=f"no parameter {key!r}; use one of .*gamma"):
        call(VALID | {key: 0.5})


@pytest.mark.parametrize("name", FORMULATIONS)
def test_a_formulation_needs_exactly_the_parameters_in_its_table(name):
    values = dict.fromkeys(FORMULATIONS[name].parameters, 0.5)
    model = _core.fit(X, y[:0] if name == "one_class" else y, {"formulation": name, **values})
    assert (model.svm_type, model.parts()["purpose"]) == (name, FORMULATIONS[name].purpose)
    for missing in values:
        rest = {key: value for key, value in values.items() if key != missing}
        with pytest.raises(ValueError, match=f"{missing} is missing"):
            _core.fit(X, y, {"formulation": name, **rest})


def test_the_type_has_the_keys_that_the_core_takes():
    assert Params.__required_keys__ | Params.__optional_keys__ == set(_core.PARAMETERS)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_each_parameter_reaches_the_core_or_is_read_in_python(name):
    estimator = getattr(svmrs, name)()
    assert estimator.get_params().keys() - estimator._core_params().keys() <= PYTHON_ONLY


def test_a_subclass_may_have_more_parameters_and_attributes(tmp_path):
    @dataclass(kw_only=True, repr=False, eq=False)
    class Annotated(svmrs.SVC):
        author: str = "nobody"

    estimator = Annotated(C=3.0)
    estimator.remark = "set from outside"
    plain = svmrs.SVC(C=3.0).fit(X, y)
    np.testing.assert_array_equal(estimator.fit(X, y).dual_coef_, plain.dual_coef_)
    assert svmrs.leave_one_out(estimator, X, y).error == 0
    assert svmrs.diagnose(estimator, X, y).certificate is not None
    assert type(estimator.to_sklearn()).__name__ == "SVC"
    estimator.save(tmp_path / "model")
    assert svmrs.load(tmp_path / "model").get_params() == plain.get_params()
