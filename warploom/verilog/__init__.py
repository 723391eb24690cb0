"""From Amaranth to Verilog, and on to an exported folder, to gates or to a bitstream.

The Verilog is written here, from Amaranth's netlist, since the form of the text decides how fast
Verilator runs it and how well it reads. A test compares it with Amaranth's simulator on random
logic. The emitter has no form for signed division or asynchronous resets.

Equal blocks share one module, and a port that is a struct lists the bits of its fields. A signal
or a field gets a wire of its name, unless nothing reads it; in the parent, the port
``request.valid`` of ``l2`` is ``l2_request_valid``. An expression with several readers is named
after its Python variable or function, or else ``t_N``.
"""

TOP = "top"
"""The name of the outermost module of what is simulated or synthesised."""
