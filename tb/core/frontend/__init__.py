"""Tests of hw/core/frontend."""
