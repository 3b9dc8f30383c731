PYTHON ?= python3
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))

# A conda tool brings Postgres and Redis. Without one, pytest ends by listing what it left out.
# Under root, Postgres runs as `nobody`, who may be unable to enter the checkout.
CONDA_DIR := $(if $(filter 0,$(shell id -u)),/var/cache/patency-$(firstword $(shell pwd | cksum)),.conda)
TOOLS := $(if $(CONDA),$(CONDA_DIR),.venv)

.PHONY: demo test lint clean

# Optimise the paper's stent.
demo: .venv/.installed
	.venv/bin/patency run examples/stent.toml --fresh

test: $(TOOLS)/.installed-dev
	@$(TOOLS)/bin/python -m compileall -q api emulator migrations optimiser patency solver worker
	PATH="$(abspath $(TOOLS))/bin:$$PATH" OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
		pytest -n 3 --dist worksteal $(PYTEST_ARGS)

lint: $(TOOLS)/.installed-dev
	$(TOOLS)/bin/ruff check .
	$(TOOLS)/bin/ruff format --check .
	$(TOOLS)/bin/mypy
	$(TOOLS)/bin/lint-imports --no-logo

clean:
	rm -rf .venv $(CONDA_DIR) build dist *.egg-info

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Patency needs Python 3.11 or later: make PYTHON=/path/to/python3.11"; exit 1; }
	$(PYTHON) -m venv .venv

$(CONDA_DIR)/bin/pip: environment.yml
	rm -rf $(CONDA_DIR)
	$(CONDA) env create --yes --quiet --prefix "$(abspath $(CONDA_DIR))" --file environment.yml
	@touch $@

.venv/.installed: pyproject.toml .venv/bin/pip
	@echo "Installing Patency into .venv"
	.venv/bin/python -m pip install --quiet --editable .
	@touch $@

$(TOOLS)/.installed-dev: pyproject.toml $(TOOLS)/bin/pip
	$(TOOLS)/bin/python -m pip install --quiet --editable ".[dev]"
	@touch $@
