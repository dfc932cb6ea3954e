name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: .ci/run
      - run: cargo bench -- --test
      - run: make check-sdist check-git
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
          if-no-files-found: error

  oldest-rust:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: Select the manifest's rust-version
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal
          rustup override set "$version"
      - run: cargo check --workspace --all-targets --locked
      - run: make crate

  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # This comes first, since the manylinux container leaves a target folder that root owns.
      - run: cargo test --release --locked --package svmrs
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2014"
      - run: python scripts/check_install.py dist/*.whl
      - run: python -m pip install "pip>=25.1"
      - run: python -m pip install --group test dist/*.whl
      - run: python -m pytest --numprocesses auto --pyargs svmrs ./tests
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl
          if-no-files-found: error

  versions:
    needs: wheel
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", pins: --group oldest }
          - { python: "3.15", pins: "" }
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v4
        with:
          name: wheel-ubuntu-24.04
          path: dist
      - run: python -m pip install "pip>=25.1"
      - run: python -m pip install --group test ${{ matrix.pins }} dist/*.whl
      - run: python -m pytest --numprocesses auto --pyargs svmrs ./tests
