PYTHON ?= python3
BIN := .venv/bin
# Byte-compiling every dependency would double the set-up time. Python caches what it imports.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt

.PHONY: run test test-all lint docs

run: .venv/.installed
	$(BIN)/python -m arena run $(ARGS)

test: .venv/.installed-test
	$(BIN)/python -m pytest --ignore tests/integration -m "not slow" --numprocesses=2 $(ARGS)

test-all: .venv/.installed-test
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed-docs
	$(BIN)/python docs/site/build.py

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Arena needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	@echo "Installing Arena into .venv. This takes a minute or so, once."
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	@touch $@

.venv/.installed-%: .venv/.installed
	$(INSTALL) --editable '.[$*]'
	@touch $@
