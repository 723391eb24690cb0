"""The GPU on an FPGA: a folded core, block RAM in place of DRAM, and a serial line to the host."""
