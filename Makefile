PYTHON ?= python3
PORT ?= 9092
BIN := .venv/bin
# The sources as a wheel lays them out, for the checkers that read imports without running them.
INSTALLED := .cache/installed
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable
# Between them, these use every dependency.
QUICK_TESTS := tests/consumers/records tests/consumers/formats/test_decoder.py \
	tests/consumers/formats/test_registry.py tests/consumers/formats/test_fuzz.py \
	tests/consumers/detect/test_recovery.py tests/oddwatch/test_commands.py \
	tests/oddwatch/files/test_reader.py \
	tests/consumers/test_worker.py::test_history_gives_the_events_of_replay_and_bad_records_dead_letters

.PHONY: train help demo test test-lowest lint kafka bench peers dashboards

help:
	@echo "make demo   watch a simulated plant; needs only Python 3.11+"
	@echo "make test   run every test, on a real broker where one is needed"
	@echo "make test-lowest  run a quick set on the oldest dependencies that we claim"
	@echo "make lint   linter, formatter check, type checker, import rules"
	@echo "make kafka  run a throwaway broker on 127.0.0.1:$(PORT); PORT= moves it"
	@echo "make bench  run the benchmarks; make peers only installs what they compare with"
	@echo "make train  fit the detector's weights again; needs ODDWATCH_DATA"
	@echo "make dashboards  write Grafana's JSON anew, after a change in deploy/grafana"

demo: .venv/installed
	@$(BIN)/oddwatch demo $(ARGS)

test: .venv/installed-dev
	$(BIN)/python -m pytest $(ARGS)

test-lowest: .cache/lowest/installed
	NUMBA_CACHE_DIR=.cache/lowest/kernels .cache/lowest/bin/python -m pytest $(QUICK_TESTS) $(ARGS)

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
	$(BIN)/python -m benchmarks.width
	if [ -n "$$ODDWATCH_DATA" ]; then $(BIN)/python -m benchmarks.detection; fi
	$(BIN)/python -m benchmarks.recovery
	$(BIN)/python -m benchmarks.snapshots
	$(BIN)/python -m benchmarks.formats
	$(BIN)/python -m benchmarks.lrkde
	$(BIN)/python -m benchmarks.scraping
	$(BIN)/python -m benchmarks.report
	$(BIN)/python -m benchmarks.tracds

peers: .cache/peers/installed

train: .venv/installed-dev
	$(BIN)/python -m training $(ARGS)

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

.cache/lowest/installed: pyproject.toml
	@echo "Installing the oldest dependencies into .cache/lowest ..." >&2
	@$(PYTHON) -m venv --clear .cache/lowest
	@$(PYTHON) tests/lowest.py > .cache/lowest/constraints.txt
	@.cache/lowest/bin/python -m pip install --quiet --disable-pip-version-check \
		--constraint .cache/lowest/constraints.txt --editable '.[protobuf]' \
		hypothesis pandas psutil pytest testcontainers trustme >&2
	@touch $@

.cache/peers/installed: benchmarks/speed/peers/requirements.txt benchmarks/speed/peers/pom.xml
	@echo "Installing the peers into .cache/peers ..." >&2
	@$(PYTHON) -m venv .cache/peers
	@.cache/peers/bin/python -m pip install --quiet --disable-pip-version-check -r $< >&2
	@mvn -B -q -f $(word 2,$^) dependency:copy-dependencies -DincludeScope=runtime \
		-DoutputDirectory="$(CURDIR)/.cache/peers/jars" >&2
	@touch $@
