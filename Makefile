PYTHON ?= python3
BIN := .venv/bin
# Tests that need real records skip, with a reason, when this folder lacks them.
export HETEROMED_DATA ?= $(abspath ../shared/data)

.PHONY: install demo test lint

install: .venv/installed

demo: install
	$(BIN)/heteromed demo
	@echo "To have the heteromed command in this shell: . .venv/bin/activate"

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# uv installs torch several times faster than pip does.
.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable ".[dev]"
	touch $@
