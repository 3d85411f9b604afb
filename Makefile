PYTHON ?= python$(shell cat .python-version)
PYHEALTH_PYTHON ?= 3.12
BIN := .venv/bin
# Tests that need real records skip, with a reason, when this folder lacks them.
export HETEROMED_DATA ?= $(abspath ../shared/data)

.PHONY: install demo test soak test-installation lint bench

install: .venv/installed

demo: install
	$(BIN)/heteromed demo
	@echo "To have the heteromed command in this shell: . .venv/bin/activate"

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

soak: install
	$(BIN)/pytest -m soak

test-installation: install
	$(BIN)/pytest -m installation

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv-bench/installed .venv-pyhealth/installed
	.venv-bench/bin/python -m benchmarks $(STAGES)

.venv-bench/installed: .venv/installed
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-bench
	$(BIN)/uv pip install --quiet --python .venv-bench --compile-bytecode --constraint constraints.txt --editable ".[bench]"
	touch $@

.venv-pyhealth/installed: Makefile | .venv/installed
	$(BIN)/uv venv --quiet --allow-existing --python $(PYHEALTH_PYTHON) .venv-pyhealth
	$(BIN)/uv pip install --quiet --python .venv-pyhealth --compile-bytecode "pyhealth==2.1.*" "gensim==4.4.*"
	touch $@

# uv installs torch several times faster than pip does.
.venv/installed: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable ".[dev]"
	touch $@
