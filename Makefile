PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo lint test doc bench check-install test-lowest

.venv: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable ".[dev]"
	touch .venv

demo: .venv
	$(BIN)/python examples/demo.py

lint: .venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses 2

doc: .venv
	$(INSTALL) --editable ".[doc]"
	$(BIN)/sphinx-build -W --keep-going -b html doc doc/_build/html

# The peers pin old versions of our dependencies, so they go in without their own.
bench: .venv
	$(INSTALL) --no-deps --upgrade --target build/peers --requirement benchmarks/peers.txt
	PYTHONPATH=build/peers OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=1 \
		$(BIN)/python -m benchmarks $(PARTS)

check-install: .venv
	bash tools/check_install.sh

# Old libraries warn of what their newer dependencies have since deprecated.
test-lowest: .venv
	$(INSTALL) uv
	$(BIN)/uv venv --clear --python $(BIN)/python .venv-lowest
	$(BIN)/uv pip install --python .venv-lowest --resolution lowest-direct --editable ".[test]"
	OMP_NUM_THREADS=1 .venv-lowest/bin/pytest --quiet --numprocesses 2 -W ignore::DeprecationWarning
