"""Tests of hw/observe."""
