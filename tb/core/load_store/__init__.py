"""Tests of hw/core/load_store."""
