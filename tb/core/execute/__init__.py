"""Tests of hw/core/execute."""
