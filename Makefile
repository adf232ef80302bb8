PYTHON ?= python3
BIN := .venv/bin
PHOTOS ?=

.PHONY: demo test lint test-server gpu reference vocabulary

demo: .venv/demo
	$(BIN)/python examples/demo.py $(if $(PHOTOS),"$$PHOTOS")

# Each worker has one core, and more threads would only spin.
test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests for a real Qdrant: a running one, or the nodes that they start from its program.
test-server: .venv/dev
	@test -n "$$HVDB_TEST_QDRANT_URL$$HVDB_TEST_QDRANT_BINARY" || { echo "Set HVDB_TEST_QDRANT_URL or HVDB_TEST_QDRANT_BINARY"; exit 2; }
	$(BIN)/pytest -m server

# Every test and benchmark that needs a GPU. The weights are seeded, so nothing is downloaded.
gpu: .venv/dev
	$(BIN)/python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "There is no GPU.")'
	$(BIN)/pytest tests/models/test_gpu.py
	$(BIN)/python benchmarks/gpu.py --work .venv/gpu-benchmark

reference: .venv/dev
	$(BIN)/python docs/make_reference.py > docs/commands.md
	$(BIN)/python docs/make_api.py > docs/api.md

# After a change to the aspects or the kinds. WORDNET is a folder with WordNet 3.0's data files.
WORDNET ?= /usr/share/wordnet
vocabulary: .venv/dev
	$(BIN)/pip install wordfreq
	$(BIN)/python tools/make_kinds.py $(WORDNET)
	$(BIN)/python tools/embed_vocabulary.py

.venv/demo .venv/dev: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile -e ".[$(@F)]"
	touch $@
