# Every target sets up what it needs in .venv. It takes only Python and Rust.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: build demo test lint format

build: .venv/ready
	VIRTUAL_ENV=$(CURDIR)/.venv $(BIN)/maturin develop --release --quiet

demo: build
	$(BIN)/python examples/demo.py

test: build
	cargo test --release --package svmrs
	$(BIN)/pytest

lint: build
	cargo fmt --all --check
	PYO3_PYTHON=$(CURDIR)/$(BIN)/python cargo clippy --workspace --all-targets -- --deny warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

format: .venv/ready
	cargo fmt --all
	$(BIN)/ruff check --fix --quiet --exit-zero
	$(BIN)/ruff format

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=25.1"
	$(BIN)/pip install --quiet --group dev
	touch $@
