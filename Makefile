PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint wheel-test benchmark

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/rxlucid demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-test: install
	.ci/wheel

# For example: make benchmark ARGS='--only startup,check'
benchmark: install
	@$(BIN)/python -m benchmarks $(ARGS)
