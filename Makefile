PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install browser

demo: install
	$(BIN)/upstander up --demo

test: install browser
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

# A Chromium that is already here, else Debian's, else Playwright's own.
browser: install
	@[ -n "$$CHROMIUM" ] || command -v chromium >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && grep -qx ID=debian /etc/os-release && apt-get update -qq && apt-get install -y -qq chromium; } \
	|| $(BIN)/playwright install chromium

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Upstander needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(if $(TORCH_INDEX),$(BIN)/pip install torch --index-url $(TORCH_INDEX))
	$(BIN)/pip install -e '.[dev,research]'
	touch $@
