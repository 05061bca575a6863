PYTHON ?= python3
BIN := .venv/bin
OLDEST_TRITON := 3.6.0

# Python compiles the few modules that are used, which is far quicker than pip compiling them all.
INSTALL := $(BIN)/pip install --no-compile
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-oldest-triton lint

demo: .venv/installed
	@printf '\n== A correct program\n'
	$(BIN)/lanewise run examples/block_sum.hip
	@printf '\n== A bug found: the output is right, by luck, and the exit status is 1\n'
	$(BIN)/lanewise run examples/missing_barrier.hip; test $$? -eq 1
	@printf '\n== A slow line explained\n'
	$(BIN)/lanewise run --html demo.html examples/similarity.hip

test: .venv/installed-test
	$(BIN)/pytest -n auto --dist loadfile -q

# The long proofs, and repeats of other tests on more chips.
test-slow: .venv/installed-test
	$(BIN)/pytest -n auto --dist loadfile -q -m slow

# `make test` has the newest Triton. This one lies beside it, and comes first on the path.
test-oldest-triton: .venv/installed-test .venv/triton-$(OLDEST_TRITON)/installed
	PYTHONPATH=$(abspath .venv/triton-$(OLDEST_TRITON)) $(BIN)/pytest -n auto --dist loadfile -q -m 'triton and not slow'

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

.venv/triton-%/installed: | $(BIN)/pip
	$(INSTALL) --no-deps --upgrade --target $(@D) triton==$*
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/installed-test: pyproject.toml | $(BIN)/pip
	$(INSTALL) -e '.[test,lint]'
	touch $@
