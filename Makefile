# Every target makes the virtual environment that it needs. PYTHON must be 3.11 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(abspath .tools/bin):$(PATH)
# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo demo-prefect test test-slow lint dev pins clean

demo: $(VENV)/.installed  ## Build the shipped demo recipe offline, and verify it
	$(BIN)/veritok build demo
	$(BIN)/veritok verify demo

demo-prefect: $(VENV)/.installed  ## The same build as a flow on a local Prefect server, to watch in its UI
	bash deploy/demo-prefect.sh

test: dev  ## The quick tests
	$(BIN)/pytest -q -n 3 -m "not slow"

test-slow: dev  ## The tests that take long, or need a cluster, the model hub, a browser or large files
	$(BIN)/pytest -q -n 3 --dist loadfile --no-loadscope-reorder -m slow

lint: dev  ## Style and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

dev: $(VENV)/.installed-dev

pins: dev  ## Write requirements.txt anew from pyproject.toml
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml -o requirements.txt

clean:
	rm -rf $(VENV) .tools .prefect build dist *.egg-info

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml requirements.txt | $(BIN)/pip
	@echo "Installing into $(VENV), which takes a minute or two the first time."
	$(BIN)/pip install --quiet --constraint requirements.txt --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml requirements.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint requirements.txt --editable ".[dev]"
	@touch $@ $(VENV)/.installed
