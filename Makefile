# Every target sets up what it needs in .venv. It takes only Python and Rust.
PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
MATURIN := VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin
CHECK_INSTALL := $(BIN)/python scripts/check_install.py

.PHONY: build demo test lint format docs wheel sdist crate
.PHONY: check-install check-wheel check-sdist check-git

build: .venv/ready
	PIP_QUIET=1 $(MATURIN) develop --release --quiet

demo: build
	$(BIN)/python examples/demo.py

# The bindings have no Rust tests. Naming them selects the same features of the dependencies as in
# `build`, so those are not compiled again. The core has its debug assertions on.
test: build
	cargo test --release --package svmrs --package svmrs-python \
	  --config profile.release.package.svmrs.debug-assertions=true
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: build
	cargo fmt --all --check
	PYO3_PYTHON=$(CURDIR)/$(BIN)/python cargo clippy --workspace --all-targets -- --deny warnings
	cargo fmt --check --manifest-path rust/fuzz/Cargo.toml
	cargo clippy --manifest-path rust/fuzz/Cargo.toml --target-dir target -- --deny warnings
	RUSTDOCFLAGS="--deny warnings" cargo doc --no-deps --package svmrs
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/python scripts/check_stubs.py

format: .venv/ready
	cargo fmt --all
	$(BIN)/ruff check --fix --quiet --exit-zero
	$(BIN)/ruff format

docs: build
	rm -rf docs/api/generated docs/api/html
	$(BIN)/sphinx-build --quiet --fail-on-warning docs/api docs/api/html

wheel: .venv/ready
	rm -f dist/*.whl
	$(MATURIN) build --release --locked --interpreter $(CURDIR)/$(BIN)/python --out dist

sdist: .venv/ready
	rm -f dist/*.tar.gz
	$(MATURIN) sdist --out dist

# The manifest names no home page or repository, which is all that --no-metadata excuses.
crate:
	CARGO_PROFILE_DEV_OPT_LEVEL=0 cargo package --package svmrs --locked --no-metadata

check-install: check-wheel check-sdist check-git

check-wheel: wheel
	$(CHECK_INSTALL) dist/*.whl

check-sdist: sdist
	$(CHECK_INSTALL) dist/*.tar.gz

# This installs the last commit, not the working tree.
check-git: .venv/ready
	$(CHECK_INSTALL) git+file://$(CURDIR)

.venv/ready: pyproject.toml .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --group dev
	touch $@
