"""The back end: from machine instructions on virtual registers to words, one pass a file.

``passes.py`` lists them in their order.
"""
