PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel bench clean

demo: .venv/installed
	$(BIN)/skyfix demo

# The second run has the JIT off, so that an index out of bounds in a kernel is an error.
# Kernels count on infinities and on words that wrap, which NumPy warns of.
test: .venv/installed-dev
	$(BIN)/pytest
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest -m interpreted -W ignore::RuntimeWarning

# mypy and import-linter cannot see through an editable install, so they get the installed layout.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lint && mkdir -p build/lint
	cp -Rp engine build/lint/skyfix && cp -Rp kernels models build/lint/skyfix
	cd build/lint && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p skyfix
	cd build/lint && ../../$(BIN)/lint-imports --config ../../pyproject.toml --no-cache

wheel: | $(BIN)/python
	rm -rf build/lib dist
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir dist .
	PYTHON=$(PYTHON) .ci/try-install "$(CURDIR)"/dist/*.whl

bench: .venv/installed-bench
	$(BIN)/pytest benchmarks -q --benchmark-quiet $(BENCH)

clean:
	rm -rf .venv build dist skyfix-demo *.egg-info

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@ .venv/installed
