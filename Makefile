PYTHON ?= python3

.PHONY: demo test lint clean

# Optimise the paper's stent.
demo: .venv/.installed
	.venv/bin/patency run examples/stent.toml --fresh

test: .venv/.installed-dev
	.venv/bin/pytest -n 2 $(PYTEST_ARGS)

lint: .venv/.installed-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

clean:
	rm -rf .venv build dist *.egg-info

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Patency needs Python 3.11 or later: make PYTHON=/path/to/python3.11"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | .venv/bin/pip
	@echo "Installing Patency into .venv"
	.venv/bin/pip install --quiet --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable ".[dev]"
	@touch $@ .venv/.installed
