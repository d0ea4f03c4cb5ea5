PYTHON ?= python3
BIN := $(if $(filter Windows_NT,$(OS)),.venv/Scripts,.venv/bin)
# Two tests at a time, each on one thread: their arrays are too small to gain from more.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2

.PHONY: run test test-slow test-install lint bench

run: .venv/.product
	$(BIN)/streamlit run app.py

test: .venv/.tools
	$(PYTEST) --dist loadfile

# Simulations, real worker processes and Chromium: these few take as long as all the others.
test-slow: .venv/.tools
	$(PYTEST) -m 'slow and not install'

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
