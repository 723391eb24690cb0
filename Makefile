# A thin front to the `warploom` command. Every target sets up what it needs.
#
#   make sim                 GEMM, attention and Life on the RTL, checked against NumPy
#   make sim-gemm            one of them: also sim-attention, sim-life, sim-matadd
#       CONFIG=tiny          a preset or a TOML file
#       WAVES=1              record build/<workload>.fst (WAVES=vcd for VCD)
#       WINDOW=100:900       ... only these cycles
#       BLOCKS=issue,tensor  ... only these blocks
#       ARGS="--size 9x7x3"  any other option
#   make waves               open the last recording in GTKWave
#   make verilog             write build/verilog
#   make fpga                place and route a GPU for an ECP5-85F, into build/fpga
#   make bench               measure, and compare with benchmarks/default.json
#   make signoff             the evidence of docs/verification.md, in build/signoff; it takes hours
#       ARGS="lockstep --quick"  ... a slice of one part
#   make test, make lint     the tests; ruff, pyright and import-linter
#   make lock                renew requirements.lock after a change to pyproject.toml

PYTHON ?= python3
CONFIG ?= default
BIN := .venv/bin
WARPLOOM := $(BIN)/python -m warploom
INSTALLED := .venv/installed
WORKLOADS := gemm attention life matadd

recording = $(if $(filter-out 0,$(WAVES)),--waves build/$(1).$(if $(filter vcd,$(WAVES)),vcd,fst)) \
	$(if $(WINDOW),--window "$(WINDOW)") $(if $(BLOCKS),--blocks "$(BLOCKS)")

.PHONY: sim $(WORKLOADS:%=sim-%) setup waves verilog fpga bench signoff test lint lock clean

sim: $(INSTALLED)
	@mkdir -p build
	@$(WARPLOOM) sim --config "$(CONFIG)" $(call recording,sim) $(ARGS)

$(WORKLOADS:%=sim-%): sim-%: $(INSTALLED)
	@mkdir -p build
	@$(WARPLOOM) sim $* --config "$(CONFIG)" $(call recording,$*) $(ARGS)

setup: $(INSTALLED)
	@$(WARPLOOM) doctor

waves: $(INSTALLED)
	@$(WARPLOOM) waves

verilog: $(INSTALLED)
	@$(WARPLOOM) verilog --config "$(CONFIG)" --out build/verilog

fpga: $(INSTALLED)
	@$(WARPLOOM) fpga $(if $(filter-out default,$(CONFIG)),--config "$(CONFIG)") --out build/fpga $(ARGS)

bench: $(INSTALLED)
	@mkdir -p build
	@$(WARPLOOM) bench --config "$(CONFIG)" --out build/bench.json \
		$(if $(filter default,$(CONFIG)),--compare benchmarks/default.json --any-toolchain) $(ARGS)

signoff: $(INSTALLED)
	@$(WARPLOOM) signoff $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest -q -n 2 --dist loadfile $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright
	$(BIN)/lint-imports

lock: $(INSTALLED)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group dev pyproject.toml --output-file requirements.lock

clean:
	rm -rf .venv build

# pip installs only uv, which installs the rest in seconds. Where uv cannot reach the index that pip
# is set up for, pip does it all.
$(INSTALLED): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "warploom needs Python 3.11 or later: try PYTHON=python3.12")'
	@echo "setting up .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock uv
	@$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
		--requirement requirements.lock --editable . \
		|| $(BIN)/python -m pip install --quiet --requirement requirements.lock --editable .
	@$(BIN)/python -m compileall -q hw refmodels tb warploom
	@touch $@
