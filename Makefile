PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
# With a worker on each core, more threads would only wait for each other.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal --quiet

.PHONY: demo play train docs test test-fast setup

demo: .venv/.runtime
	$(BIN)/python -m rapport evaluate overcooked
	$(BIN)/python -m rapport render overcooked

play: .venv/.play
	$(BIN)/python -m rapport play $(ARGS)

train: .venv/.runtime
	$(BIN)/python train.py --env-name Overcooked $(ARGS)

docs: .venv/.docs
	$(BIN)/mkdocs build
	@echo "Open site/index.html. To search the manual, run $(BIN)/mkdocs serve."

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(PYTEST)

test-fast: setup
	$(PYTEST) -m "not slow"

setup: .venv/.tests

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Rapport needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.play: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[play]'
	@touch $@ .venv/.runtime

.venv/.docs: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[docs]'
	@touch $@ .venv/.runtime

.venv/.tests: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test]'
	@# An oracle. Its requirements, such as the old gym, are not needed to step it.
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --no-deps overcooked-ai
	@touch $@ .venv/.runtime .venv/.play .venv/.docs
