"""From Amaranth to Verilog, and on to an exported folder, to gates or to a bitstream."""

TOP = "top"
"""The name of the outermost module of what is simulated or synthesised."""
