"""Install svmrs into a new environment outside the checkout, then fit and run each command.

The argument is anything that pip takes: a wheel, an sdist or a git URL.
"""

import argparse
import os
import shutil
import subprocess
import sysconfig
import tempfile
import venv
from pathlib import Path

FIT = """
import sys
from importlib.resources import files
from pathlib import Path

import svmrs
from sklearn.datasets import load_digits

package = files("svmrs")
assert Path(package).resolve().is_relative_to(Path(sys.prefix).resolve()), package
assert (package / "py.typed").is_file() and (package / "_core" / "__init__.pyi").is_file()

X, y = load_digits(return_X_y=True)
assert svmrs.SVC(C=10).fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.9
svmrs.write_svmlight("digits", X, y)
svmrs.show_config()
"""


def path_without_rust() -> list[str]:
    """The folders of PATH that hold neither cargo nor rustc."""
    return [
        folder
        for folder in os.get_exec_path()
        if not any(shutil.which(tool, path=folder) for tool in ("cargo", "rustc"))
    ]


def check(source: str, folder: Path) -> None:
    """Raises unless svmrs installs from `source` and works."""
    prefix = folder / "venv"
    venv.create(prefix, with_pip=True, symlinks=os.name == "posix")
    programs = Path(sysconfig.get_path("scripts", "venv", {"base": str(prefix)}))
    path = path_without_rust() if source.endswith(".whl") else os.get_exec_path()
    environment = {**os.environ, "PATH": os.pathsep.join([str(programs), *path])}
    environment.pop("PYTHONPATH", None)

    def run(program: str, *arguments: str) -> str:
        command = [str(programs / program), *arguments]
        return subprocess.check_output(command, cwd=folder, env=environment, text=True)

    run("python", "-m", "pip", "install", "--no-compile", source)
    print(run("python", "-c", FIT), end="")
    for form in ("svmrs {}", "svmrs-{}"):
        scale, train, predict = (
            form.format(name).split() for name in ("scale", "train", "predict")
        )
        model = f"{train[0]}.model"
        (folder / "scaled").write_text(run(*scale, "-l", "0", "digits"))
        run(*train, "-c", "100", "scaled", model)
        expect("Accuracy = 100% (1797/1797)", run(*predict, "scaled", model, "predictions"))
        expect("support vectors", run("svmrs", "inspect", model))


def expect(text: str, printed: str) -> None:
    if text not in printed:
        raise SystemExit(f"expected {text!r} in:\n{printed}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    source = parser.parse_args().source
    with tempfile.TemporaryDirectory() as folder:
        check(source if "://" in source else str(Path(source).resolve()), Path(folder))
    print(f"{source} installs and works")


if __name__ == "__main__":
    main()
