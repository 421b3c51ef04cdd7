PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-oldest test-all lint bench

demo: $(VENV)/.demo
	$(BIN)/python examples/quickstart.py

test: $(VENV)/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest -m "not slow" --numprocesses auto --maxprocesses 4 --dist loadfile

# Also needs PostgreSQL's server programs and Chromium.
test-slow: $(VENV)/.dev
	$(BIN)/pytest -m slow

# The oldest Optuna that is supported, on the tests that lean most on Optuna's own behaviour.
test-oldest: $(VENV)/oldest/.installed
	$(VENV)/oldest/bin/pytest -m "not slow" tests/test_diagnostics.py tests/reporting \
		tests/samplers/test_arguments.py tests/samplers/test_optuna_features.py

test-all: lint test test-slow test-oldest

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

$(VENV)/oldest/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --editable ".[demo]" optuna==4.5.0 \
		hypothesis psutil pytest
	touch $@

# One stamp for each extra of pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[$*]"
	touch $@
