# The vowpalwabbit wheel needs the version in .python-version, so that one is preferred.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= $(shell bash scripts/find_python.sh $(PYTHON_VERSION) || echo python3)
# Without cached bytecode, each of the tests' subprocesses would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE
SECONDS ?= 1800
VENV ?= .venv
BIN := $(VENV)/bin
VENV_PYTHON := $(abspath $(BIN))/python
PIP_INSTALL := $(BIN)/python -m pip install --quiet
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
CORE_SOURCES := $(shell find vwjson/core -name '*.pyx' -o -name '*.pxd' -o -name '*.h' -o -name '*.cpp')
BUILD_INPUTS := setup.py pyproject.toml $(CORE_SOURCES)
TEST_EXTRAS := bench,s3,azure,gcs,dask,torch

# Stamp files, which record what is installed in the environment.
OPTIMIZED_CORE := $(VENV)/.core
ANY_CORE := $(VENV)/.any-core
TEST_DEPENDENCIES := $(VENV)/.test-dependencies
LARGE_DEPENDENCIES := $(VENV)/.large-dependencies
BENCH_DEPENDENCIES := $(VENV)/.bench-dependencies
GROUP := $(VENV)/.group

.PHONY: demo install test test-unit core lint docs check-install check-minimum sanitize races fuzz \
	bench schema clean check-python

demo: $(OPTIMIZED_CORE)
	$(BIN)/python examples/demo.py

install: $(TEST_DEPENDENCIES) $(OPTIMIZED_CORE)

test: $(TEST_DEPENDENCIES) $(OPTIMIZED_CORE)
	$(PYTEST) $(PYTEST_FLAGS)

# Accepts the build of `make core`, if it is up to date.
test-unit: $(ANY_CORE) $(GROUP)-test-unit
	$(PYTEST) tests/unit $(PYTEST_FLAGS)

# An unoptimized build, for work on the core. The next `make test` or `make bench` replaces it.
core: $(GROUP)-build $(GROUP)-test-unit
	rm -f $(OPTIMIZED_CORE) $(ANY_CORE)
	CXXFLAGS="-O0 -g0" $(PIP_INSTALL) --no-build-isolation --editable .
	touch $(ANY_CORE)

# mypy checks the calls into the optional libraries, so they must be installed.
lint: $(TEST_DEPENDENCIES) $(OPTIMIZED_CORE) $(GROUP)-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" cython-lint $(filter %.pyx %.pxd,$(CORE_SOURCES))
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest vwjson.core._core --mypy-config-file pyproject.toml \
		--allowlist scripts/stubtest-allowlist.txt --ignore-unused-allowlist

# The site has the layout of the repository, so that the same links work in both.
docs: $(TEST_DEPENDENCIES) $(OPTIMIZED_CORE) $(GROUP)-docs
	$(BIN)/python scripts/make_api.py
	rm -rf build/manual && mkdir -p build/manual
	cp -R README.md CHANGELOG.md CONTRIBUTING.md LICENSE LICENSE.simdjson docs examples schemas build/manual
	$(BIN)/mkdocs build --quiet --strict

check-minimum: $(TEST_DEPENDENCIES) $(OPTIMIZED_CORE)
	$(BIN)/python scripts/check_minimum.py

check-install: $(GROUP)-release
	bash scripts/check_install.sh $(VENV_PYTHON)

sanitize: $(TEST_DEPENDENCIES) $(GROUP)-fuzz
	bash scripts/sanitized.sh memory $(VENV_PYTHON) -m pytest

races: $(TEST_DEPENDENCIES) $(GROUP)-build
	bash scripts/sanitized.sh threads $(VENV_PYTHON) -m pytest -s tests/integration/test_threads.py

fuzz: $(TEST_DEPENDENCIES) $(GROUP)-fuzz
	bash scripts/sanitized.sh memory $(VENV_PYTHON) -m tests.fuzz ../corpus \
		-max_total_time=$(SECONDS) -max_len=20000 -timeout=20 -rss_limit_mb=4096

bench: $(BENCH_DEPENDENCIES) $(OPTIMIZED_CORE)
	$(BIN)/python -m benchmarks

schema: $(ANY_CORE)
	$(BIN)/vwjson schema > schemas/ujson.schema.json

clean:
	rm -rf $(VENV) build dist *.egg-info vwjson/core/_core.*.so

# A prerequisite of every target that installs vowpalwabbit.
check-python: | $(BIN)/python
	@version=$$($(BIN)/python -c 'import sys; print("%d.%d" % sys.version_info[:2])'); \
	if [ "$$version" != $(PYTHON_VERSION) ]; then \
		echo "This target needs Python $(PYTHON_VERSION) for the vowpalwabbit wheel, but $(VENV) has $$version." >&2; \
		echo "Install python$(PYTHON_VERSION) (or pass PYTHON=/path/to/it), run 'make clean', and retry." >&2; \
		exit 1; \
	fi

$(BIN)/python:
	$(PYTHON) -m venv --upgrade-deps $(VENV)

$(OPTIMIZED_CORE): $(BUILD_INPUTS) | $(BIN)/python
	$(PIP_INSTALL) --editable .
	touch $@ $(ANY_CORE)

$(ANY_CORE): $(BUILD_INPUTS)
	$(MAKE) $(OPTIMIZED_CORE)
	touch $@

$(GROUP)-%: pyproject.toml | $(BIN)/python
	$(PIP_INSTALL) --group $*
	touch $@

# In the next two rules vwjson is already installed, so pip adds the extras without another build.
$(BENCH_DEPENDENCIES): pyproject.toml | check-python $(OPTIMIZED_CORE)
	$(PIP_INSTALL) "vwjson[bench]"
	touch $@

# These share no dependency with vwjson, so with `make -j2` they install while the core compiles.
# s3fs pins fsspec and botocore. It is installed first, because pip backtracks for many minutes if
# it resolves those pins together with the other packages.
# Azurite, Microsoft's Azure Storage emulator, is installed if Node.js is available.
$(LARGE_DEPENDENCIES): pyproject.toml | check-python
	$(PIP_INSTALL) s3fs "moto[s3]"
	$(PIP_INSTALL) --no-compile torch
	! command -v npm >/dev/null || npm install --silent --no-save --prefix $(VENV) azurite@3
	touch $@

$(TEST_DEPENDENCIES): $(LARGE_DEPENDENCIES) | $(OPTIMIZED_CORE)
	$(PIP_INSTALL) "vwjson[$(TEST_EXTRAS)]" --group test
	touch $@
