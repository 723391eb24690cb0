"""Outside programs, such as Verilator and Yosys: finding and running them, keeping their work."""
