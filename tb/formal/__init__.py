"""Formal proofs of the real blocks, each with covers and with planted bugs that it must find."""
