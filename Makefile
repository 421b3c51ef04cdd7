PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-all lint bench

demo: $(VENV)/.demo
	$(BIN)/python examples/quickstart.py

test: $(VENV)/.test
	$(BIN)/pytest -m "not slow"

# Also needs PostgreSQL's server programs and Chromium.
test-slow: $(VENV)/.dev
	$(BIN)/pytest -m slow

test-all: lint test test-slow

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks run --suite tables --samplers guided,tpe,cmaes,random --seeds 3
	$(BIN)/python -m benchmarks run --suite sklearn --tasks tuning --samplers guided,tpe,random \
		--seeds 2

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra of pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@
