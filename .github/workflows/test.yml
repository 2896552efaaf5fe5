name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        resolution: [highest]
        include:
          # The lower bounds that pyproject.toml declares.
          - { os: ubuntu-latest, resolution: lowest-direct }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install ortmem and a browser
        run: |
          python -m pip install uv
          uv pip install --system --resolution ${{ matrix.resolution }} --editable ".[test]"
          ortmem setup
      - if: runner.os == 'Linux'
        run: ortmem setup --engine firefox --engine webkit
      - run: pytest -n 2 --dist worksteal

  action:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: ./
        with:
          command: run --ort 1.31.1 --steps 20
