"""The package's imports form no circle, counting those in functions and those only for types."""

import ast
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest
import svmrs

PACKAGE = Path(svmrs.__file__).parent


def imported_names(node, *, is_package):
    """The dotted names that are imported anywhere under `node`."""
    match node:
        case ast.Import(names):
            yield from (alias.name for alias in names)
        case ast.ImportFrom(module, names, level):
            assert level == 0, "a relative import would be missed"
            yield from (f"{module}.{alias.name}" for alias in names)
        case ast.If(ast.Name("TYPE_CHECKING")) if is_package:
            # These declare the names that the package's `__getattr__` loads on first use.
            return
    for child in ast.iter_child_nodes(node):
        yield from imported_names(child, is_package=is_package)


def import_graph(package, depth=None):
    """What each module imports, with names cut to their first `depth` parts."""
    files = {
        path.relative_to(package.parent).with_suffix("").parts: path
        for path in package.rglob("*.py")
    }
    files = {tuple(p for p in parts if p != "__init__"): path for parts, path in files.items()}
    graph = {module[:depth]: set() for module in files}
    for module, path in files.items():
        tree = ast.parse(path.read_text(encoding="utf-8"))
        for name in imported_names(tree, is_package=path.stem == "__init__"):
            parts = tuple(name.split("."))
            # The extension imports no Python, and the version is its own.
            if parts[0] == package.name and not {"_core", "__version__"} & set(parts):
                target = parts if parts in files else parts[:-1]
                graph[module[:depth]] |= {target[:depth]} - {module[:depth]}
    return graph


@pytest.mark.parametrize("depth", [None, 2], ids=["modules", "folders"])
def test_imports_form_no_circle(depth):
    graph = import_graph(PACKAGE, depth)
    assert ("svmrs", "_state") in graph[("svmrs", "estimators", "_base")[:depth]]
    TopologicalSorter(graph).prepare()


@pytest.mark.parametrize("guard", ["def later():", "if TYPE_CHECKING:"])
def test_a_deferred_import_counts(guard, tmp_path):
    (package := tmp_path / "sample").mkdir()
    (package / "low.py").write_text(f"{guard}\n    from sample.high import name\n")
    (package / "high.py").write_text("from sample import low\n")
    with pytest.raises(CycleError):
        TopologicalSorter(import_graph(package)).prepare()


def test_exchange_offers_the_functions_that_make_estimators():
    from svmrs.exchange import from_sklearn, load

    assert (from_sklearn, load) == (svmrs.from_sklearn, svmrs.load)
