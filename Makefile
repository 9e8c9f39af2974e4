PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/device
	$(BIN)/papscreen demo

test: .venv/everything
	$(BIN)/pytest -n auto

lint: .venv/everything
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/device: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable .
	touch $@

.venv/everything: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[lab,test,dev]'
	touch $@
