"""Every public name has a numpydoc docstring that agrees with its signature."""

import dataclasses
import enum
import inspect
import pydoc
import typing
from pkgutil import resolve_name

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate
from public_names import public_names

# A docstring and its summary exist, its sections are known and in order, its parameters are the
# signature's, and what is returned or yielded is stated.
CHECKS = {"GL06", "GL07", "GL08", "SS01", "PR01", "PR02", "PR10", "RT01", "YD01"}


def public_paths():
    for module, names in public_names().items():
        for path in (f"{module}.{name}" for name in names):
            yield path
            if inspect.isclass(owner := resolve_name(path)):
                yield from (f"{path}.{name}" for name in own_members(owner))


def own_members(owner):
    """The public methods and properties that svmrs wrote, and not scikit-learn."""
    for name, member in inspect.getmembers(owner):
        function = member.fget if isinstance(member, property) else member
        is_ours = inspect.isfunction(function) and function.__module__.startswith("svmrs")
        if is_ours and not name.startswith("_"):
            yield name


PATHS = list(public_paths())


def test_the_search_reaches_modules_and_methods():
    assert {"svmrs.SVC.predict_proba", "svmrs.SVR.fit", "svmrs.plot.search_heatmap"} <= set(PATHS)


@pytest.mark.parametrize("path", PATHS)
def test_docstring(path):
    subject, checks = resolve_name(path), CHECKS
    # Users read results and enumerations but never construct them, so these have no parameters.
    if isinstance(subject, enum.EnumType):
        checks = CHECKS - {"PR01"}
    elif dataclasses.is_dataclass(subject) and not hasattr(subject, "fit"):
        checks = CHECKS - {"PR01"}
        entries = NumpyDocString(inspect.getdoc(subject))["Attributes"]
        described = {name for entry in entries for name in entry.name.split(", ")}
        fields = {field.name for field in dataclasses.fields(subject) if field.name[0] != "_"}
        assert fields - described == set()
    assert [message for code, message in validate(path)["errors"] if code in checks] == []


@pytest.mark.parametrize("path", PATHS)
def test_annotations_resolve_at_run_time(path):
    subject = resolve_name(path)
    subject = subject.fget if isinstance(subject, property) else subject
    hints = typing.get_type_hints(subject)
    if inspect.isfunction(subject):
        assert hints.keys() - {"return"} == inspect.signature(subject).parameters.keys() - {"self"}
    elif dataclasses.is_dataclass(subject):
        assert inspect.signature(subject).parameters.keys() <= hints.keys()
        assert (
            inspect.signature(subject).parameters.keys()
            <= typing.get_type_hints(subject.__init__).keys()
        )
    assert subject.__name__ in pydoc.render_doc(subject)
