# cocotb's own Makefile, on Verilog that warploom exports. Copy this folder and change it.
#
#   make                   test the array and then the whole GPU, under Verilator
#       SIM=icarus         under Icarus Verilog
#       TOP=array          only one of them: array or chip
#       CONFIG=my.toml     a preset or a TOML file
#   make clean             also removes the exported Verilog

SIM ?= verilator
CONFIG ?= tiny
export CONFIG

ifndef TOP

sim:
	$(MAKE) TOP=array
	$(MAKE) TOP=chip

else

# warploom installs both simulators. Leave out these lines to use your own.
TOOLS := $(shell warploom doctor --path)
export PATH := $(TOOLS):$(PATH)
VERILATOR_BIN_DIR := $(TOOLS)
ICARUS_BIN_DIR := $(TOOLS)

BUILD := build/$(notdir $(CONFIG))/$(TOP)

TOPLEVEL_LANG = verilog
COCOTB_TOPLEVEL = warploom_$(TOP)
COCOTB_TEST_MODULES = test_$(TOP)
COCOTB_RESULTS_FILE = results_$(TOP).xml
SIM_BUILD = $(BUILD)/$(SIM)
VERILOG_SOURCES = $(BUILD)/verilog/warploom_$(TOP).v
# The simulator finds each of the other modules in a file of its name.
COMPILE_ARGS += -y $(BUILD)/verilog
# These tests are short, so Verilator's C++ is not worth optimising, or splitting.
BUILD_ARGS += -j2 -s OPT_FAST=-O0 OPT_GLOBAL=-O0 VM_PARALLEL_BUILDS=0

include $(shell cocotb-config --makefiles)/Makefile.sim

# HARDWARE may list files whose change calls for a new export.
$(BUILD)/verilog/warploom_$(TOP).v: $(wildcard $(CONFIG)) $(HARDWARE)
	warploom verilog --config $(CONFIG) --top $(TOP) --checks --out $(@D)

endif

clean::
	rm -rf build results_*.xml
