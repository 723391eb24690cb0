"""The views of a waveform say what the GPU really did."""

import re
from collections import defaultdict
from contextlib import closing
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from vcd.reader import TokenKind, tokenize

import warploom as wl
from warploom.sim.launch import CYCLE_PS
from warploom.sim.rtl import RtlPort
from warploom.sim.waves import Waves

TINY = wl.Config.load("tiny")
A = np.array([[1, -2, 3, 4], [5, 6, -7, 8], [9, 10, 11, -12]])
B = np.arange(-7, 9).reshape(4, 4) * 2 + 1


def read_cycles(path):
    """The time of each cycle, and the value of each signal of ``views`` in it."""
    scopes, names, now, times, rows = [], defaultdict(list), {}, [], []
    with path.open("rb") as file:
        for token in tokenize(file):
            if token.kind is TokenKind.SCOPE:
                scopes.append(token.data.ident)
            elif token.kind is TokenKind.UPSCOPE:
                scopes.pop()
            elif token.kind is TokenKind.VAR and "views" in scopes:
                names[token.data.id_code].append(f"{scopes[-1]}.{token.data.reference}")
            elif token.kind is TokenKind.CHANGE_TIME and token.data % CYCLE_PS == 0:
                times.append(token.data - CYCLE_PS // 2)
                rows.append(now.copy())
            elif token.kind.name in ("CHANGE_SCALAR", "CHANGE_VECTOR", "CHANGE_REAL"):
                code, value = token.data
                now |= dict.fromkeys(names[code], int(value) if isinstance(value, str) else value)
    return times[1:], {name: np.array([row[name] for row in rows[1:]], object) for name in now}


@pytest.fixture(scope="module", params=[np.float16, np.int8])
def run(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("waves") / "run.vcd"
    with closing(RtlPort(TINY, waves=Waves(path, blocks=("views",)))) as port:
        with wl.Device(port, TINY) as gpu, gpu.measure() as measured:
            wl.ops.matmul(*(gpu.asarray(x.astype(request.param)) for x in (A, B)))
    times, values = read_cycles(path)

    def shown(view, signal):
        """In each cycle, the text that the view's layout makes GTKWave show."""
        layout = path.with_suffix(f".{view}.gtkw").read_text()
        above = layout[: layout.index(f"+{{{signal}}}")]
        base = 16 if int(re.findall(r"^@(\w+)", above, re.M)[-1], 16) & 2 else 10
        with open(re.findall(r"^\^\d+ (.*)", above, re.M)[-1]) as file:
            lines = re.findall(r"(\w+) (?:\?\w+\?)?(.*)", file.read())
        names = {int(number, base): name for number, name in lines}
        return np.array([names.get(n, str(n)) for n in map(int, values[f"{view}.{signal}"])])

    return SimpleNamespace(
        path=path, times=times, values=values, shown=shown, counters=measured.counters
    )


def test_a_warp_looks_busy_only_when_it_issues(run):
    slot, chosen = (run.shown("scheduler", name) for name in ("issue_or_stall", "chosen_warp"))
    issues = slot == "issues"
    assert issues.sum() == run.counters["issued"]
    assert (slot == "stall_fetch").sum() == run.counters["stall_fetch"] > 0
    instructions = run.shown("scheduler", "instruction")
    assert ((instructions != ".") == issues).all()
    assert all(text[0].isalpha() for text in instructions[issues])
    assert any(0 < word >> 32 < 2**32 - 1 for word in run.values["scheduler.instruction"])  # Long.
    warps = np.array([run.shown("scheduler", f"warp{n}") for n in range(TINY.warps)])
    for n, states in enumerate(warps):
        assert ((states == "issues") == (chosen == str(n))).all()
    for cause in ("memory", "dependency", "fetch", "engine"):
        assert (warps == cause).any(axis=0)[slot == f"stall_{cause}"].all()
    assert {"ready", "fetch", "."} <= set(warps.flat)


def test_the_array_shows_a_diagonal_wave_of_the_right_numbers(run):
    first = np.flatnonzero(run.values["array.row_of_a_enters"])[0] + 1

    def seen(signal, delay):
        return run.values[f"array.{signal}"][first + delay - 1 :][: len(A) + 2].tolist()

    for n in range(4):
        assert seen(f"weight_0_{n}", n) == [0, *[B[0, n]] * len(A), 0]
        assert seen(f"activation_0_{n}", n) == [0, *A[:, 0], 0]
        assert seen(f"activation_{n}_0", 2 * n) == [0, *A[:, n], 0]
        assert seen(f"sum_3_{n}", 9 + n) == [0, *(A @ B)[:, n], 0]


def test_a_bank_is_read_only_while_it_shows_an_open_row(run):
    commands, banks = (run.shown("dram", f"column_{pin}") for pin in ("command", "bank"))
    assert {"READ", "WRITE"} <= set(commands)
    layout = run.path.with_suffix(".dram.gtkw").read_text()
    assert set(re.findall(r"\{bank(\d+)_row", layout)) == set(banks) - {"."}
    for bank in set(banks) - {"."}:
        states = run.shown("dram", f"bank{bank}_state")
        assert set(states[banks == bank]) == {"OPEN"}
        assert "." not in run.shown("dram", f"bank{bank}_row")[banks == bank]
        assert ("CLOSED", "OPENING") in pairwise(states)


def test_markers_stand_at_the_launch_the_first_product_and_the_end(run):
    layout = run.path.with_suffix(".gtkw").read_text()
    launch, product, end = map(int, re.search(r"^\*.*", layout, re.M)[0].split()[2:5])
    assert product == run.times[np.flatnonzero(run.values["array.row_of_a_enters"])[0]]
    assert launch < product < end
    assert end - launch == run.counters["cycles"] * CYCLE_PS
