"""Instruction selection: each PTX statement becomes instructions of the machine on 32-bit values.

A rule writes the obvious, general sequence. The back end then removes what was not needed.
"""
