# Every target does the set-up that it needs: virtual environment, dependencies, browser.

PYTHON ?= python3
BIN := .venv/bin
DEMO_LOG := reports/demo-setup.log
PYTEST := $(BIN)/pytest

# The tests start Python over a hundred times, and each start would compile ortmem and pytest's plugins again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast test-slow bench bench-accuracy corpus releases lint format setup engines git-lfs

demo:
	@mkdir -p reports
	@echo "Setting up, which takes a few minutes the first time. The installers write to $(DEMO_LOG)."
	@$(MAKE) setup >$(DEMO_LOG) 2>&1 || { tail -20 $(DEMO_LOG); exit 1; }
	@echo "Building and measuring examples/search, a Vite application with a leak."
	@cd examples/search && ../../$(BIN)/ortmem check --exit-zero --out ../../reports/demo-$$(date +%Y-%m-%d-%H%M%S)

test: setup engines git-lfs lint
	$(PYTEST) -n 4 --dist worksteal $(ARGS)

test-fast: .venv/installed
	$(PYTEST) -n 2 --dist worksteal tests/unit -m "not slow and not starts_programs" --hypothesis-profile quick $(ARGS)

test-slow: setup engines git-lfs
	$(PYTEST) -m "slow or replayed" --live --timeout 3600 $(ARGS)

bench: setup
	$(BIN)/python -m bench $(ARGS)

bench-accuracy: setup
	$(BIN)/python -m bench --accuracy $(ARGS)

corpus: setup
	$(BIN)/python -m bench.corpus $(ARGS)

releases: setup
	$(BIN)/python -m bench.releases reports/releases-results

lint: .venv/installed node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	npx biome ci --error-on-warnings
	npx tsc
	npx tsc -p packages/playwright
	@if command -v actionlint; then actionlint; else echo "actionlint is not installed: workflows not checked"; fi

format: .venv/installed node_modules/installed
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	npx biome check --write

setup: .venv/installed
	$(BIN)/ortmem setup

engines: .venv/installed
	$(BIN)/ortmem setup --engine firefox --engine webkit --window

# The tests of builds check out a repository that uses it.
git-lfs:
	@command -v git-lfs >/dev/null || { sudo=$$([ $$(id -u) = 0 ] || echo sudo); \
		$$sudo apt-get update -qq && $$sudo apt-get install -y -qq --no-install-recommends git-lfs; }

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

node_modules/installed: package-lock.json
	npm ci --no-audit --no-fund
	touch $@
