PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test test-system test-spark lint bench

demo: $(VENV)/.all
	$(BIN)/gateway demo

test: $(VENV)/.dev
	$(BIN)/python -m gateway.service.system.kernels
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# As root, with mmdebstrap and qemu-system-x86. It takes many minutes, so CI leaves it out.
test-system: $(VENV)/.dev
	$(BIN)/python -m tests.system

# It needs Java 17 or later, so CI leaves it out.
test-spark: $(VENV)/.dev $(VENV)/.spark
	$(BIN)/pytest tests/spark/check_fleet.py

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(TOPICS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# One marker for each extra that is installed.
$(VENV)/.all $(VENV)/.dev $(VENV)/.bench $(VENV)/.spark: $(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
