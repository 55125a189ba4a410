PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint example benchmarks

demo: .venv/installed
	$(BIN)/taskbound demo

# Tests start hundreds of processes, and where Python may not cache bytecode each would compile the source again.
test: .venv/installed-dev
	$(BIN)/python -m compileall -q taskbound engine store
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile $(if $(ALL),,-m "not long")

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/sqlfluff lint queries

example: .venv/installed
	folder=$$(mktemp -d) && $(BIN)/taskbound demo --suite hpc --out $$folder \
		&& cp $$folder/report.json reports/simulated.json && cp $$folder/report.html reports/simulated.html

benchmarks: .venv/installed
	$(BIN)/python benchmarks/release.py results/.benchmarks
	$(BIN)/python benchmarks/speed.py results/.benchmarks
	$(BIN)/python benchmarks/reasoning.py results/.benchmarks
	$(BIN)/python benchmarks/shell.py results/.benchmarks
	$(BIN)/python benchmarks/contracts.py results/.benchmarks
	$(BIN)/python benchmarks/bundles.py results/.benchmarks
	$(BIN)/python benchmarks/traces.py results/.benchmarks
	$(BIN)/python benchmarks/correcting.py
	$(BIN)/python benchmarks/gating.py
	$(BIN)/python benchmarks/searching.py
	$(BIN)/python benchmarks/fitting.py results/.benchmarks
	$(BIN)/python benchmarks/clustering.py
	$(BIN)/python benchmarks/clustering.py 100 --fitted

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "TaskBound needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --progress-bar off -c constraints.txt -e .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --progress-bar off -c constraints.txt -e '.[dev]'
	@touch $@ .venv/installed
