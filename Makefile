PYTHON ?= python3
BIN := .venv/bin
# With no NVIDIA card, PyTorch's CPU build saves 5.5 GB. If it cannot be reached, pip takes the usual one.
SMALL_TORCH = command -v nvidia-smi >/dev/null || $(BIN)/pip show -q torch 2>/dev/null \
	|| { $(BIN)/pip install -q uv && UV_HTTP_RETRIES=0 $(BIN)/uv pip install --python $(BIN)/python --torch-backend cpu --no-deps torch; } \
	|| echo "PyTorch's CPU build cannot be reached, so the usual build is installed."

.PHONY: demo test lint install browser pgbouncer

demo: install
	$(BIN)/upstander up --demo

# In their own order, the slow acceptance tests come first and the quick unit tests last.
test: install browser pgbouncer
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

# A Chromium that is already here, else Debian's, else Playwright's own.
browser: install
	@[ -n "$$CHROMIUM" ] || command -v chromium >/dev/null \
	|| { [ "$$(id -u)" = 0 ] && grep -qx ID=debian /etc/os-release && apt-get update -qq && apt-get install -y -qq chromium; } \
	|| $(BIN)/playwright install chromium

# Without it, its tests are skipped.
pgbouncer:
	@command -v pgbouncer >/dev/null || [ -x /usr/sbin/pgbouncer ] \
	|| { [ "$$(id -u)" = 0 ] && grep -qx ID=debian /etc/os-release && apt-get update -qq && apt-get install -y -qq pgbouncer; } \
	|| true

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Upstander needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(if $(TORCH_INDEX),$(BIN)/pip install torch --index-url $(TORCH_INDEX),$(SMALL_TORCH))
	$(BIN)/pip install -e '.[dev,research]'
	touch $@
