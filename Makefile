PYTHON ?= python3
BIN := .venv/bin
PEERS := .venv/peers/mlserver/.installed .venv/peers/mlflow/.installed

.PHONY: demo test lint bench studies setup peers

demo: setup
	$(BIN)/dawn demo --out out/demo

test: setup peers
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder --durations=5

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m ledger.artifact --check

bench: setup peers
	$(BIN)/python -m benchmarks

studies: setup
	$(BIN)/python -m benchmarks.studies $(or $(DATA),$(error give DATA=FOLDER: see docs/studies.md))

setup: .venv/.installed
peers: $(PEERS)

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[lab,cluster,dev]'
	touch $@

# Other people's servers, for the tests. Their requirements clash, so each has its own environment.
.venv/peers/%/.installed: tests/peers/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@
