# Builds and tries a wheel for each platform, and the source distribution. A tag such as v0.1.0
# also publishes them, which needs this workflow to be a trusted publisher of the project on PyPI.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    name: Wheel for ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
          - { runner: windows-11-arm, target: aarch64-pc-windows-msvc }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --locked --out dist
      - name: Install the wheel, and run the main job
        run: |
          python -m pip install dist/*.whl
          python -I tests/package/main_job.py
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.target }}
          path: dist
          if-no-files-found: error

  source:
    name: Source distribution
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test -f "dist/tokenry-${GITHUB_REF_NAME#v}.tar.gz"
      - name: Install it, and run the main job
        run: |
          python -m pip install dist/*.tar.gz
          python -I tests/package/main_job.py
      - uses: actions/upload-artifact@v4
        with:
          name: dist-source
          path: dist
          if-no-files-found: error

  publish:
    name: Publish to PyPI
    if: github.ref_type == 'tag'
    needs: [wheel, source]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
