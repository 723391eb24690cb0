"""Area and timing on standard cells, before placement and routing.

liberty > library      the user's Liberty files, as tables of delay
mapping                Yosys and ABC turn each distinct module into gates, once
rams, module_timing    the delay of each gate and memory in such a module
paths                  all instances in one graph, so that paths cross modules
flow                   those steps in turn, with more effort where paths are too long
report                 area and longest path by block
"""
