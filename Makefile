# The version in .python-version, for which every optional library has a build. Without it, the
# default, looked up outside this directory so that a version manager ignores that file.
PRINT_PATH := -c 'import sys; print(sys.executable)' 2>/dev/null
PYTHON ?= $(shell python$$(cat .python-version) $(PRINT_PATH) || (cd / && python3 $(PRINT_PATH)))
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.has-core
	$(BIN)/pcakit demo

test: .venv/.has-test
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

lint: .venv/.has-test .venv/.has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.has-bench
	$(BIN)/python -m benchmarks $(SUITE)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.has-core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
