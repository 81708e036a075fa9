# Every target sets up .venv first. ARGS adds overrides, as in: make run ARGS="seed=1"
SUPPORTED = import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))
PYTHON ?= $(shell for p in python3 python3.13 python3.12 python3.11; do $$p -c '$(SUPPORTED)' 2>/dev/null && echo $$p && break; done)
BIN = .venv/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run test check format bench gpu-check results

run: .venv/.core
	$(BIN)/blind-run stage=3 blink=combined scale=laptop $(ARGS)

test: .venv/.dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder $(ARGS)

check: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: .venv/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: .venv/.core
	$(BIN)/python benchmarks/training.py $(ARGS)
	$(BIN)/python benchmarks/commands.py

results: .venv/.core
	$(BIN)/python results/study.py $(ARGS)
	$(BIN)/python results/publish.py

gpu-check: .venv/.dev .venv/.cuda
	$(BIN)/blind-check device=cuda
	$(BIN)/pytest tests/test_cuda.py tests/test_graphs.py -k the_gpu
	$(BIN)/python benchmarks/training.py --device cuda
	$(BIN)/blind-run stage=1 device=cuda eval.conditions=calm root=multirun/gpu-check

$(BIN)/python:
	$(if $(PYTHON),,$(error BLIND needs Python 3.11, 3.12 or 3.13; name one with PYTHON=))
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.dev .venv/.cuda: .venv/.%: .venv/.core
	$(INSTALL) --editable '.[$*]'
	touch $@
