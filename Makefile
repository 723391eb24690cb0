# A thin front to the `warploom` command. Every target sets up what it needs.
#
#   make setup               install all but PyTorch now, and check the tools
#   make sim                 GEMM, attention and Life on the RTL, checked against NumPy
#   make sim-gemm            one of them: also sim-attention, sim-life, sim-matadd
#       CONFIG=tiny          a preset or a TOML file
#       WAVES=1              record build/<workload>.fst (WAVES=vcd for VCD)
#       WINDOW=100:900       ... only these cycles
#       BLOCKS=issue,tensor  ... only these blocks
#       ARGS="--size 9x7x3"  any other option
#   make sim-cocotb          examples/cocotb: cocotb's own Makefile, on the exported Verilog of tiny
#       SIM=icarus           not Verilator
#   make sim-soc             examples/soc: firmware launches a GEMM in a LiteX SoC, with tiny
#   make waves               open the last recording in GTKWave
#       VIEW=array           ... in a view: scheduler, array or dram
#   make lab LAB=01-fifo     check your work on one of labs/; without LAB, list them
#       SOLUTION=1           ... with the GPU's own block or kernel in place of yours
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
# A stamp for each set of packages: what `make sim` needs, that and an extra, everything in the lock
# file, and that with PyTorch.
BASE := .venv/installed-base
EXTRA := .venv/installed-extra
EVERYTHING := .venv/installed
TORCH := .venv/installed-torch
WORKLOADS := gemm attention life matadd

recording = $(if $(filter-out 0,$(WAVES)),--waves build/$(1).$(if $(filter vcd,$(WAVES)),vcd,fst)) \
	$(if $(WINDOW),--window "$(WINDOW)") $(if $(BLOCKS),--blocks "$(BLOCKS)")

.PHONY: sim $(WORKLOADS:%=sim-%) sim-cocotb sim-soc setup waves lab verilog fpga bench signoff test lint lock clean

sim: $(BASE)
	@mkdir -p build
	@$(WARPLOOM) sim --config "$(CONFIG)" $(call recording,sim) $(ARGS)

$(WORKLOADS:%=sim-%): sim-%: $(BASE)
	@mkdir -p build
	@$(WARPLOOM) sim $* --config "$(CONFIG)" $(call recording,$*) $(ARGS)

sim-cocotb: $(BASE)
	@PATH="$(CURDIR)/$(BIN):$$PATH" $(MAKE) --no-print-directory -C examples/cocotb \
		HARDWARE="$(addprefix ../../,$(shell find hw warploom/arch warploom/verilog -name '*.py'))" \
		$(if $(wildcard $(CONFIG)),CONFIG="$(abspath $(CONFIG))")

sim-soc: $(EXTRA)-soc
	@$(BIN)/python examples/soc/soc.py $(if $(filter-out file,$(origin CONFIG)),--config "$(CONFIG)")

setup: $(EVERYTHING)
	@$(WARPLOOM) doctor

waves: $(BASE)
	@$(WARPLOOM) waves $(if $(VIEW),--view "$(VIEW)")

lab: $(BASE)
	@$(WARPLOOM) lab $(if $(LAB),"$(LAB)") $(if $(filter-out 0,$(SOLUTION)),--solution)

verilog: $(BASE)
	@$(WARPLOOM) verilog --config "$(CONFIG)" --out build/verilog

fpga: $(EXTRA)-silicon
	@$(WARPLOOM) fpga $(if $(filter-out default,$(CONFIG)),--config "$(CONFIG)") --out build/fpga $(ARGS)

bench: $(EXTRA)-models $(EXTRA)-plots $(EXTRA)-triton
	@mkdir -p build
	@$(WARPLOOM) bench --config "$(CONFIG)" --out build/bench.json \
		$(if $(filter default,$(CONFIG)),--compare benchmarks/default.json --any-toolchain) $(ARGS)

signoff: $(TORCH)
	@$(WARPLOOM) signoff $(ARGS)

# In their own order the files end with short ones, so neither core waits long for the other.
test: $(TORCH)
	$(BIN)/python -m pytest -q -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(TORCH)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright
	$(BIN)/lint-imports

lock: $(BASE)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--group dev pyproject.toml --output-file requirements.lock

clean:
	rm -rf .venv build results.xml examples/cocotb/build

# pip installs only uv, which installs the rest in seconds, in the versions of the lock file. Where
# uv cannot reach the index that pip is set up for, pip does it all.
pip_install = $(BIN)/python -m pip install --quiet --disable-pip-version-check \
	--constraint requirements.lock $(1)
install = $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python \
	--constraint requirements.lock $(1) || $(call pip_install,$(1))

$(BASE): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "warploom needs Python 3.11 or later: try PYTHON=python3.12")'
	@echo "setting up .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(call pip_install,uv)
	@$(call install,--editable .)
	@$(BIN)/python -m compileall -q -j 0 hw refmodels tb warploom
	@touch $@

$(EXTRA)-%: $(BASE)
	@echo "adding the extra '$*' to .venv"
	@$(call install,--editable ".[$*]")
	@touch $@

$(EVERYTHING): $(BASE)
	@echo "adding all extras and the tools for tests to .venv"
	@$(call install,--requirement requirements.lock)
	@touch $@

# Only pip finds a CPU build of PyTorch that it has been pointed to. A CUDA build brings a Triton of
# its own, so the lock file is applied again afterwards.
$(TORCH): $(EVERYTHING)
	@echo "adding PyTorch to .venv"
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check torch==2.13.0
	@$(call install,--requirement requirements.lock)
	@touch $@
