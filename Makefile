PYTHON ?= python3
BIN := .venv/bin
# Debian's Python comes with neither pip nor ensurepip, so pip is run from its own wheel.
PIP := $(wildcard tools/vendor/pip-*.whl)

.PHONY: run test test-extras test-postgresql test-install test-tools test-import lint conformance faults inspection bench

run: .venv/installed
	@exec $(BIN)/gridweb up $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist worksteal $(ARGS)

# The tests that use a database, on PostgreSQL and Redis, and those of failover. It needs Debian's packages of both.
test-postgresql:
	GRIDWEB_TEST_DATABASE=postgresql $(MAKE) test

# LDAP and OIDC against real servers, and the API against generated requests. See .ci/run for the Debian packages.
test-extras: .venv/installed-extras
	$(BIN)/pytest tests/extras $(ARGS)

# From a wheel and from a git URL, outside the checkout. It needs the package index.
test-install: .venv/installed-dev
	$(BIN)/pytest tests/tools/installing.py $(ARGS)

# Real workflow tools on a four-host lab. It needs root, and the package index the first time.
test-tools: .venv/installed-dev
	$(BIN)/pytest tests/tools/workflow_tools.py $(ARGS)

# Imports a real Grid Engine in the lab, and compares the two. It needs root.
test-import: .venv/installed-dev
	$(BIN)/pytest tests/grid_engine $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	scratch=$$(mktemp -d) && trap 'rm -r $$scratch' EXIT && GRIDWEB_DATA=$$scratch $(BIN)/mypy
	$(BIN)/lint-imports

# These need root: they build a four-host cluster in namespaces.
conformance:
	tests/conformance/run -j 2 $$(sed 's|.*|tests/conformance/cases/&.sh|' tests/conformance/delivered)

faults:
	tests/faults/run gridweb $(ARGS)
	tests/faults/run gridweb-scaled $(ARGS)

inspection: .venv/installed-dev
	$(BIN)/pytest --no-skips tests/inspection/across_hosts.py

bench: .venv/installed
	benchmarks/bench sge slurm hyperqueue xargs gridweb $(ARGS)
	benchmarks/scale sge gridweb --rounds 3
	benchmarks/parallel sge gridweb

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Gridweb needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv --without-pip .venv
	$(BIN)/python $(PIP)/pip install --quiet --no-index $(PIP)

.venv/installed: requirements.txt pyproject.toml | $(BIN)/pip
	@echo 'Installing Gridweb and its libraries into .venv'
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

.venv/installed-dev: requirements-dev.txt requirements-scaled.txt .venv/installed
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	@touch $@

.venv/installed-extras: requirements-extras.txt .venv/installed-dev
	$(BIN)/pip install --quiet --requirement requirements-extras.txt
	@touch $@
