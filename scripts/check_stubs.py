"""Compare the stubs of `svmrs._core` with the extension, by mypy's stubtest."""

import inspect
import sys

from mypy import stubtest
from svmrs import _core

# stubtest imports each module by name, and the extension's submodules are only its attributes.
for name, module in inspect.getmembers(_core, inspect.ismodule):
    sys.modules[f"svmrs._core.{name}"] = module

options = ["--mypy-config-file", "pyproject.toml", "--allowlist", "scripts/stubs_allowlist.txt"]
sys.exit(stubtest.test_stubs(stubtest.parse_options([*options, "svmrs._core"])))
