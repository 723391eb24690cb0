"""Tests of hw/core/simt."""
