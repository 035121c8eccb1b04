# clevercsv has no wheel for Python 3.15, so prefer the version in .python-version.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN = .venv/bin

.PHONY: run lint quick test

run: .venv/.run
	$(BIN)/knn-lab $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

quick: lint
	$(BIN)/pytest -q -n auto -m "not slow" --ignore tests/browser

test: lint
	$(BIN)/pytest -n 2 --dist loadfile

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.test: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
