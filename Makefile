PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TORCH := torch==2.13.0
EXAMPLE := src/rolecast/example
DEMO := build/demo

# Raw text for the benchmarks: a directory of text files, which may be gzipped.
TEXT ?= ../shared/data/text

# For `make base`: PropBank's spans and frame files, and a directory for checkpoints.
PROPBANK ?= ../shared/data/propbank-spans
WORK ?= build/base
BASES ?= english multilingual fast

.PHONY: base demo docs test test-quick lint bench bench-solver bench-scale

demo: $(VENV)/.base
	@mkdir -p $(DEMO)
	$(BIN)/rolecast train $(EXAMPLE)/seeds.txt --corpus $(EXAMPLE)/corpus.txt -o $(DEMO)/model
	$(BIN)/rolecast label $(DEMO)/model $(EXAMPLE)/corpus.txt --to events -o $(DEMO)/events.csv
	@head -n 8 $(DEMO)/events.csv
	$(BIN)/rolecast expand $(EXAMPLE)/seeds.txt $(EXAMPLE)/corpus.txt --method paper \
		--vectors en_core_web_md -o $(DEMO)/projected.jsonl
	$(BIN)/rolecast explain $(DEMO)/projected.jsonl corpus.txt:1.3

test: $(VENV)/.dev
	$(BIN)/rolecast download en_core_web_md
	$(BIN)/rolecast download en_core_web_lg
	$(BIN)/rolecast download propbank
	$(BIN)/rolecast download propbank:multilingual
	$(BIN)/pytest -q -n 2

test-quick: $(VENV)/.dev
	$(BIN)/pytest -q -m "not slow and not browser"

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

bench: $(VENV)/.dev
	$(BIN)/python benchmarks/commands.py $(TEXT)

bench-solver: $(VENV)/.dev
	$(BIN)/python benchmarks/solver.py

bench-scale: $(VENV)/.dev
	$(BIN)/python benchmarks/scale.py $(TEXT)

base: $(VENV)/.base
	for base in $(BASES); do $(BIN)/python -m rolecast.pretraining $$base $(PROPBANK) $(WORK) || exit; done

# On Linux, PyTorch's default build brings 5 GB of CUDA libraries. Without an NVIDIA GPU, uv
# installs the CPU build. If that fails, pip installs whichever build it finds.
$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	@command -v nvidia-smi >/dev/null \
		|| { $(BIN)/pip install -q uv && $(BIN)/uv pip install -q --python $(BIN)/python \
			--torch-backend cpu "$(TORCH)" 2>/dev/null; } \
		|| echo "uv could not install PyTorch's CPU build, so pip will choose the build."

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -e . "$(TORCH)"
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -e ".[dev,cluster,documents,review,plots]" "$(TORCH)"
	touch $@
