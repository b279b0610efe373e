BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check install --quiet -c constraints.txt

# Many containers set this. Every server that the tests start would then compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run demo test lint bench FORCE

run: .venv/run.done
	$(BIN)/session-viewer $(ARGS)

demo: .venv/run.done
	$(BIN)/session-viewer demo $(ARGS)

test: .venv/dev.done
	sh scripts/get-browser $(BIN)/python
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

bench: .venv/dev.done
	sh scripts/get-browser $(BIN)/python
	$(BIN)/python -m benchmark.scale $(ARGS)
	$(BIN)/python -m benchmark.search $(ARGS)
	$(BIN)/python -m benchmark.growth
	$(BIN)/python -m benchmark.rules
	$(BIN)/python -m benchmark.hooks
	$(BIN)/python -m benchmark.pages
	$(BIN)/python -m benchmark.usage
	$(BIN)/python -m benchmark.stress
	$(BIN)/python -m benchmark.remote
	$(BIN)/python -m benchmark.team
	$(BIN)/python -m benchmark.opencode

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Checked on every run. The file changes only when .venv is made anew, and then the packages are installed again.
.venv/pyvenv.cfg: FORCE
	@sh scripts/make-venv

.venv/run.done: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(PIP) -e '.[postgres]'
	touch $@

.venv/dev.done: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(PIP) -e '.[dev]'
	touch $@ .venv/run.done
