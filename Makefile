PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-lowest lint docs bench gpu-check

demo: .venv/installed
	$(BIN)/dbn run mnist10k --labels 100,300 --layers 500 --pretrain-layers all,0 --repeats 5

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# With every dependency at the lowest version that setup.cfg allows. torch stays the small CPU build.
test-lowest: .venv-lowest/installed
	.venv-lowest/bin/pytest --numprocesses 2 --dist loadfile

.venv-lowest/installed: setup.cfg constraints-dev.txt
	$(PYTHON) -m venv --clear .venv-lowest
	sed -nE '/torch/d; s/^ +([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' setup.cfg > .venv-lowest/lowest.txt
	.venv-lowest/bin/pip install --quiet -c .venv-lowest/lowest.txt -c constraints-dev.txt --editable '.[dev]'
	touch $@

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/installed-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs

bench: .venv/installed-dev
	$(BIN)/pip install --quiet --constraint constraints-dev.txt jax 'numpy<2.5'
	$(BIN)/python -m benchmarks.speed.performance

# A Python that has torch for CUDA is used as it is, with no network. Otherwise it gets an
# environment of its own, since the development one may hold torch's CPU build.
gpu-check:
	@if $(PYTHON) -c 'import numba_cuda, pytest, torch; assert torch.version.cuda' 2>/dev/null; \
	then $(PYTHON) -m benchmarks.gpu.check $(ARGS); \
	else $(MAKE) .venv-cuda/installed && .venv-cuda/bin/python -m benchmarks.gpu.check $(ARGS); fi

.venv-cuda/installed: setup.cfg
	$(PYTHON) -m venv .venv-cuda
	.venv-cuda/bin/pip install --quiet --editable '.[cuda]' pytest
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: setup.cfg | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: setup.cfg constraints-dev.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints-dev.txt --editable '.[dev]'
	touch $@ .venv/installed
