PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),.venv/Scripts,.venv/bin)

.PHONY: run test test-install lint bench

run: .venv/.product
	$(BIN)/streamlit run app.py

# Two files at a time, each on one thread: the tests' arrays are too small to gain from more.
# They keep their order, since the browser's few long tests would otherwise end up last and alone.
test: .venv/.tools
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

# Installs into new environments, so this one needs the package index.
test-install: .venv/.tools
	$(BIN)/pytest -m install

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.tools
	$(BIN)/python -m benchmarks $(ONLY)

.venv/.product: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -r requirements.txt -e .
	touch $@

.venv/.tools: .venv/.product requirements-dev.txt
	$(BIN)/python -m pip install -c requirements.txt -r requirements-dev.txt
	touch $@
