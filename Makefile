PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-postgresql setup lint

run: .venv/installed
	@exec $(BIN)/python manage.py serve

# One test at a time keeps both workers in the same folder, so that timed browser tests never run beside training.
test: setup
	$(BIN)/pytest --numprocesses 2 --maxschedchunk 1

test-postgresql: setup
	FECHNER_TEST_POSTGRESQL=1 $(BIN)/pytest --numprocesses 2

setup: .venv/installed-dev

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Fechner needs Python 3.11 or newer. Name one: make run PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch .venv/installed $@
