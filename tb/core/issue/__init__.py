"""Tests of hw/core/issue."""
