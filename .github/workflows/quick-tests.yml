# .ci/run covers Linux. This runs the quick tests on the two systems that it cannot.
name: Quick tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  quick:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
        python: ["3.11", "3.x"]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - name: Keep links and line endings as they are committed
        run: |
          git config --global core.symlinks true
          git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      # Under CI a test fails for want of a program, and these machines lack tmux and the like.
      - name: Test on macOS
        if: runner.os == 'macOS'
        run: |
          python -m pip install --editable '.[dev]'
          env -u CI python -m pytest -m "not slow" --numprocesses auto
      - name: Test on Windows
        if: runner.os == 'Windows'
        run: |
          python -m pip install '.[dev]'
          env -u CI PYTHONUTF8=1 python -P -m pytest -c tests/windows.ini --numprocesses auto
