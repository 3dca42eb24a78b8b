PYTHON ?= python3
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

# Python compiles the few modules that get used; compiling them all doubles the install time.
.venv/.base: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable .
	touch $@

.venv/.dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable ".[dev]"
	touch $@ .venv/.base
