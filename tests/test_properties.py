"""Hypothesis on shapes and strides, and on the parsers of users' files.

The sign-off tries twenty times as many examples, from its own seed.
"""

import contextlib
import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import warploom as wl
from warploom.bench.record import Record
from warploom.bench.workloads import attention, gemm, life
from warploom.compiler import Binary
from warploom.files.arrays import read_array
from warploom.files.patterns import parse_pattern, read_pattern
from warploom.tb.lib.tally import IN_FULL, tally
from warploom.tools.captures import file as captures

GOLDEN = Path(__file__).parent / "golden"


def examples(count):
    return settings(
        max_examples=count * (20 if IN_FULL else 1),
        derandomize=not IN_FULL,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


@st.composite
def strided(draw, array):
    """The same values, with gaps, backwards, in column order or in the other byte order."""
    steps = [draw(st.sampled_from([1, 1, 2, 3, -1, -2])) for _ in array.shape]
    shape = [side * abs(step) for side, step in zip(array.shape, steps, strict=True)]
    dtype = array.dtype.newbyteorder(draw(st.sampled_from("<>")))
    room = np.ones(shape, dtype, draw(st.sampled_from("CF")))
    view = room[(*(slice(None, None, step) for step in steps), ...)]
    view[...] = array
    return view


@st.composite
def matrices(draw, shape, dtype):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    is_float = np.dtype(dtype).kind == "f"
    values = rng.standard_normal(shape) if is_float else rng.integers(-128, 128, shape)
    return draw(strided(values.astype(dtype) % 2 if dtype is np.uint8 else values.astype(dtype)))


@st.composite
def workloads(draw):
    m, n, k = (draw(st.integers(1, 40)) for _ in range(3))
    kind = draw(st.sampled_from([np.float16, np.int8, attention, life]))
    if kind is life:
        return life(draw(matrices((m + 2, 2 * n + 1), np.uint8)), k % 4)
    if kind is attention:
        shape = (*draw(hnp.array_shapes(min_dims=0, max_dims=2, max_side=2)), m, n)
        return attention(*(draw(matrices(shape, np.float16)) for _ in "qkv"), draw(st.booleans()))
    a, b = draw(matrices((m, k), kind)), draw(matrices((k, n), kind))
    return gemm(a, b.astype(a.dtype, copy=False))


@examples(10)
@given(workloads())
def test_workloads_of_any_shape_and_strides_on_the_rtl(device_named, workload):
    with device_named("rtl-tiny") as gpu:
        outcome = workload.run(gpu)
    assert outcome.passed, outcome.size
    tally("shapes", 1)


ARRAYS = hnp.arrays(
    st.sampled_from([np.bool_, np.int8, np.uint16, np.int64, np.float16, np.float64]),
    hnp.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4),
)


@examples(40)
@given(ARRAYS.flatmap(strided))
def test_any_array_survives_a_file_and_the_device(emu, tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    for back in (read_array(tmp_path / "a.npy"), emu.asarray(array).get()):
        assert (back.shape, back.dtype) == (array.shape, array.dtype.newbyteorder("="))
        assert back.tobytes() == array.astype(back.dtype).tobytes()
    tally("shapes", 1)


@examples(40)
@given(
    hnp.arrays(np.bool_, hnp.array_shapes(min_dims=2, max_dims=2, max_side=14)), st.integers(1, 70)
)
def test_any_board_is_read_back_from_rle(board, width):
    rows = ["".join("bo"[int(cell)] for cell in row).rstrip("b") for row in board]
    body = re.sub(r"(.)\1+", lambda run: f"{len(run[0])}{run[1]}", "$".join(rows)) + "!"
    lines = [body[start : start + width] for start in range(0, len(body), width)]
    text = "\n".join([f"x = {board.shape[1]}, y = {board.shape[0]}", *lines])
    np.testing.assert_array_equal(parse_pattern(text).cells, board)
    tally("files", 1)


def saved(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def load_binary(path):
    binary = Binary(path.read_bytes())
    assert binary.size < 2**32


def load_manifest(path):
    with zipfile.ZipFile(GOLDEN / "run.wlcap") as old, zipfile.ZipFile(f"{path}.zip", "w") as new:
        for name in old.namelist():
            new.writestr(name, path.read_bytes() if name == "capture.json" else old.read(name))
    captures.load(Path(f"{path}.zip"))


def manifest():
    with zipfile.ZipFile(GOLDEN / "run.wlcap") as archive:
        return json.dumps(json.loads(archive.read("capture.json")) | {"steps": []}).encode()


PARSERS = {
    "npy": (read_array, saved(np.ones((3, 2), np.float16))),
    "board": (read_pattern, saved(np.ones((3, 3), np.uint8))),
    "rle": (read_pattern, b"#N a\nx = 3, y = 3, rule = B3/S23:T9,9\nbob$2bo$3o!"),
    "cells": (read_pattern, b"!Name: a\n.O.\n\nOOO\n"),
    "config": (wl.Config.load, b'preset = "tiny"\ncores = 2\nnumerics = "v100"\n[dram]\ncl = 9\n'),
    "record": (Record.load, (GOLDEN / "bench.json").read_bytes()),
    "binary": (load_binary, (GOLDEN / "kernel.elf").read_bytes()),
    "capture": (captures.load, (GOLDEN / "run.wlcap").read_bytes()),
    "manifest": (load_manifest, manifest()),
}
PIECES = st.binary(max_size=4) | st.sampled_from(
    [b"9" * 30, b"-1", b"[]", b"{}", b"null", b'""', b"1e999"]
)
EDITS = st.tuples(st.integers(-300, 300) | st.integers(0, 30_000), st.integers(0, 4), PIECES)


@pytest.mark.parametrize("kind", PARSERS)
@examples(30)
@given(edits=st.lists(EDITS, min_size=1, max_size=3), in_place=st.booleans())
def test_a_damaged_file_is_read_or_refused(tmp_path, kind, edits, in_place):
    parse, raw = PARSERS[kind]
    for place, length, piece in edits:
        start = place % len(raw) if raw else 0
        raw = raw[:start] + piece + raw[start + (len(piece) if in_place else length) :]
    (tmp_path / "file").write_bytes(raw)
    with contextlib.suppress(wl.InputError, wl.ConfigError):
        parse(tmp_path / "file")
    tally("files", 1)
