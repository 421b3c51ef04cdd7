PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint bench

demo: .venv/.demo
	$(BIN)/python examples/quickstart.py

test: .venv/.test
	$(BIN)/pytest -m "not slow"

# Also needs PostgreSQL's server programs and Chromium.
test-all: lint
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: .venv/.bench
	$(BIN)/python -m benchmarks run --suite tables --samplers guided,tpe,cmaes,random --seeds 3

$(BIN)/python:
	$(PYTHON) -m venv .venv

# One stamp for each extra of pyproject.toml.
.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@
