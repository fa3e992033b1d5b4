PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
PEERS := .venv/peers/mlserver/.installed .venv/peers/mlflow/.installed .venv/peers/vllm/.installed
# Without a GPU, PyTorch's own CPU build is gigabytes smaller than PyPI's. If it cannot be had, PyPI's is used.
TORCH_INDEX ?= $(if $(shell command -v nvidia-smi),,https://download.pytorch.org/whl/cpu)
CPU_BUILD = $(if $(TORCH_INDEX),$(INSTALL) --no-deps --retries 0 --index-url $(TORCH_INDEX) $(1) 2>/dev/null || true)
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 3 --dist loadfile --no-loadscope-reorder --durations=5
# Those that need no extra, and no other maker's server.
BASE_TESTS := $(addprefix tests/dawn/test_,$(addsuffix .py,bridge database envelopes evidence growth images limits marking merkle messages remote seams)) \
	$(addprefix tests/victim_api/test_,$(addsuffix .py,batches copying operation pacing replicas true_claims upkeep witness)) \
	tests/chat/test_chat_rules.py tests/dawn_cli tests/formats tests/ledger tests/tint/test_count.py

.PHONY: demo test test-studies test-oldest containers quick lint bench studies setup peers tools

demo: .venv/.demo
	$(BIN)/dawn demo --out out/demo

test: setup peers tools
	$(BIN)/python -m compileall -q $(wildcard attacks dawn* experiments judge ledger victim_api)  # servers start sooner
	$(PYTEST) -m "not study and not containers"

test-studies: setup
	$(PYTEST) -m "study $(if $(NO_PRESETS),and not presets)"

containers: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -q tests/containers

# The base install at the lowest versions that pyproject.toml allows, on Debian's own Python.
test-oldest:
	/usr/bin/python3 -m venv .venv/oldest
	sed -n '/^dependencies/,/^]/s/^ *"\([^>[]*\).*>=\([0-9.]*\).*/\1==\2/p' pyproject.toml > .venv/oldest/lowest.txt
	.venv/oldest/bin/pip install --quiet --constraint .venv/oldest/lowest.txt . hypothesis pytest pytest-timeout
	OMP_NUM_THREADS=1 .venv/oldest/bin/pytest -q $(BASE_TESTS) -k "not (released_command or every_public_name)"

quick: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 -m "not slow and not containers" --ignore tests/end_to_end --ignore tests/kinds/test_folders.py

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

# llama-cpp-python; and PostgreSQL and Chromium, unless the machine has them.
tools: setup
	$(BIN)/python -m tests.tools

.venv/.demo: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(call CPU_BUILD,torch)
	$(INSTALL) --editable '.[demo]'
	touch $@

# Made first, since two environments that are made at once would both try to.
.venv/peers:
	mkdir -p $@

.venv/.installed: pyproject.toml constraints.txt | .venv/peers
	$(PYTHON) -m venv .venv
	$(call CPU_BUILD,torch torchvision)
	$(INSTALL) --editable '.[lab,huggingface,tables,parquet,cluster,dev]'
	touch $@ .venv/.demo

# Other people's servers, for the tests. Their requirements clash, so each has its own environment.
.venv/peers/%/.installed: tests/peers/%.txt | .venv/peers
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

.venv/peers/vllm/.installed: tests/peers/vllm.txt | .venv/peers
	$(PYTHON) -m pip install --quiet --no-deps --upgrade --target $(@D) --requirement $<
	touch $@
