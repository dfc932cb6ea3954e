"""Sphinx's settings for the API reference."""

import re
import sys
from pathlib import Path
from typing import Any

import svmrs
from sphinx.application import Sphinx

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE))

from public_names import public_names  # noqa: E402

project = "svmrs"
release = svmrs.__version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
templates_path = ["templates"]
exclude_patterns = ["html", "templates"]
default_role = "py:obj"
autodoc_typehints = "none"
# scikit-learn generates these.
autosummary_context = {
    "routing_methods": [f"set_{name}_request" for name in ("fit", "predict", "score")]
}
numpydoc_show_class_members = False
html_theme = "furo"
html_title = f"svmrs {release}"
html_show_copyright = False

MODULE_PAGE = """\
{module}
{rule}

.. automodule:: {module}

.. autosummary::
   :toctree: names
   :nosignatures:

   {names}
"""


def write_module_pages() -> None:
    (HERE / "generated").mkdir(exist_ok=True)
    for module, names in public_names().items():
        page = MODULE_PAGE.format(module=module, rule="=" * len(module), names="\n   ".join(names))
        (HERE / "generated" / f"{module}.rst").write_text(page)


def adapt_docstring(*arguments: Any) -> None:
    """Keeps the bars of a norm from meaning a substitution, and unlinks scikit-learn's manual."""
    lines: list[str] = arguments[-1]
    for place, line in enumerate(lines):
        if not line.lstrip().startswith((">>>", "...")):
            line = re.sub(r":ref:`(.*?) <.*?>`", r"\1", line)
            lines[place] = re.sub(r"(`+[^`]*`+)|\|", lambda found: found[1] or r"\|", line)


def setup(app: Sphinx) -> None:
    write_module_pages()
    app.connect("autodoc-process-docstring", adapt_docstring)
