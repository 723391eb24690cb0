"""Configurations from presets, code and TOML."""

from dataclasses import replace

import pytest

from warploom import Config, ConfigError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_changes_a_preset(tmp_path, encoding):
    (path := tmp_path / "mine.toml").write_bytes(
        'preset = "tiny"\r\ncores = 3\r\n[dram]\r\ncl = 9\r\n'.encode(encoding)
    )
    tiny = Config.load("tiny")
    assert Config.load(path) == replace(tiny, cores=3, dram=replace(tiny.dram, cl=9))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cores = 0", "cores must be from 1"),
        ("cores = true", "cores must be of type int"),
        ("warps = 4", "blocks must be .* to 4 with warps = 4"),
        ("lanes = 8", "divide_lanes must be .* with lanes = 8"),
        ("registers = 256", "registers must be .* to 128 with warps = 32"),
        ("stack_bytes = 65536\ncores = 16", "dram_bytes must be .*cores = 16.*stack_bytes = 65536"),
        ("dram_channels = 3", "dram_channels must be"),
        ("l2_ways = 32", "l2_ways must be"),
        ('numerics = "b200"', "numerics must be one of"),
        ('numerics = "h100"\narray_depth = 8', "array_depth must be"),
        ("coars = 2", "unknown field 'coars'"),
        ("[dram]\nrefi = 100", "dram.refi must be"),
        ("dram = 3", "dram must be of type"),
        ("preset = [1]", "preset must be one of"),
        ("cores = ", "cannot be read"),
    ],
)
def test_a_refusal_names_the_field(tmp_path, text, cause):
    (path := tmp_path / "bad.toml").write_text(text)
    with pytest.raises(ConfigError, match=cause):
        Config.load(path)
