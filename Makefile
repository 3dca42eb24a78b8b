PYTHON ?= python3
# The release that the tests use. Its CPU build is enough, and several GB smaller.
TORCH ?= torch==2.13.0
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.base
	$(BIN)/fvpipe report --dataset demo --work work/demo

test: .venv/.dev
	$(BIN)/pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# make bench IMAGES=path/to/photographs
bench: .venv/.dev
	$(BIN)/python -m bench peers --images "$(IMAGES)"

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.base: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet "$(TORCH)"
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/.base
