PYTHON ?= python3
PORT ?= 9092
BIN := .venv/bin
# The sources as a wheel lays them out, for the checkers that read imports without running them.
INSTALLED := .cache/installed
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: help demo test lint kafka bench peers dashboards

help:
	@echo "make demo   watch a simulated plant; needs only Python 3.11+"
	@echo "make test   run every test, on a real broker where one is needed"
	@echo "make lint   linter, formatter check, type checker, import rules"
	@echo "make kafka  run a throwaway broker on 127.0.0.1:$(PORT); PORT= moves it"
	@echo "make bench  run the benchmarks; make peers only installs what they compare with"
	@echo "make dashboards  write Grafana's JSON anew, after a change in deploy/grafana"

demo: .venv/installed
	@$(BIN)/oddwatch demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	@rm -rf $(INSTALLED)/oddwatch && mkdir -p $(INSTALLED)/oddwatch
	@ln -s "$(CURDIR)"/oddwatch/* "$(CURDIR)"/consumers "$(CURDIR)"/operators $(INSTALLED)/oddwatch
	cd $(INSTALLED) && ../../$(BIN)/mypy --config-file ../../pyproject.toml
	cd $(INSTALLED) && ../../$(BIN)/lint-imports --no-logo ../../pyproject.toml

kafka: .venv/installed-dev
	@$(BIN)/python -m tests.broker --port $(PORT)

bench: .venv/installed-dev peers
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.library
	if [ -n "$$ODDWATCH_DATA" ]; then $(BIN)/python -m benchmarks.detection; fi
	$(BIN)/python -m benchmarks.recovery
	$(BIN)/python -m benchmarks.snapshots --steps 400
	$(BIN)/python -m benchmarks.formats
	$(BIN)/python -m benchmarks.lrkde
	$(BIN)/python -m benchmarks.scraping
	$(BIN)/python -m benchmarks.report
	$(BIN)/python -m benchmarks.tracds

peers: .cache/peers/installed

dashboards: .venv/installed-dev
	$(BIN)/python -m deploy.grafana

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("oddwatch needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12")'
	@$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	@echo "Installing oddwatch into .venv ..." >&2
	@$(INSTALL) . >&2
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	@echo "Installing oddwatch and its development tools into .venv ..." >&2
	@$(INSTALL) '.[dev]' >&2
	@touch $@ .venv/installed

.cache/peers/installed: benchmarks/speed/peers/requirements.txt benchmarks/speed/peers/pom.xml
	@echo "Installing the peers into .cache/peers ..." >&2
	@$(PYTHON) -m venv .cache/peers
	@.cache/peers/bin/python -m pip install --quiet --disable-pip-version-check -r $< >&2
	@mvn -B -q -f $(word 2,$^) dependency:copy-dependencies -DincludeScope=runtime \
		-DoutputDirectory="$(CURDIR)/.cache/peers/jars" >&2
	@touch $@
