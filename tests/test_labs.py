"""Every lab fails as handed out and passes with its solution, and a student's work is judged."""

import gc
import re
import textwrap
import warnings
from pathlib import Path

import pytest

from warploom.tb.labs.catalogue import LABS, KernelLab
from warploom.tb.plan import PLAN

FOLDER = Path(__file__).parents[1] / "labs"

# Unlike ours, it takes its turns downward.
ARBITER = """
last = Signal(range(self.count))
for asks in (self.requests, Cat(self.requests[n] & (n < last) for n in range(self.count))):
    for n in range(self.count):
        with m.If(asks[n]):
            m.d.comb += self.index.eq(n)
m.d.comb += self.valid.eq(self.requests.any())
m.d.comb += self.grant.eq(self.valid << self.index)
with m.If(self.served & self.valid):
    m.d.sync += last.eq(self.index)
"""


@pytest.fixture
def hand_in(warploom):
    """Runs a lab with one piece of its file, a regular expression, replaced."""

    def run(name, piece, text):
        file = Path("labs", name, LABS[name].file)
        file.parent.mkdir(parents=True)
        changed, count = re.subn(piece, text, (FOLDER.parent / file).read_text("utf-8"))
        assert count == 1
        file.write_text(changed, "utf-8")
        return warploom(f"lab {name}")[:2]

    yield run
    with warnings.catch_warnings(action="ignore"):  # Or a later test hears of half-built designs.
        gc.collect()


def arbiter(design):
    return "02-arbiter", r" +# Your design.*", textwrap.indent(design, " " * 8)


@pytest.mark.parametrize("name", LABS)
def test_a_lab_fails_as_handed_out(warploom, name):
    status, out, _ = warploom(f"lab {name} --labs '{FOLDER}'")
    cause = "the kernel is right, but too slow" if isinstance(LABS[name], KernelLab) else "nothing"
    assert status == 1
    assert f"FAIL  {cause}" in out


def solved(name):
    """A block test of the plan still runs by itself too, so that its coverage is reported."""
    lab = LABS[name]
    if isinstance(lab, KernelLab) or f"tb/{lab.test}" in PLAN:
        return name
    return pytest.param(name, marks=pytest.mark.runs(f"tb/{lab.test}::{Path(lab.test).stem}"))


@pytest.mark.parametrize("name", [solved(name) for name in LABS])
def test_a_lab_passes_with_its_solution(warploom, name):
    status, out, _ = warploom(f"lab {name} --solution")
    assert status == 0, out
    assert re.match(r"PASS .*\d cycles", out.splitlines()[-1])


def test_the_pages_agree_with_the_catalogue():
    assert sorted(path.parent.name for path in FOLDER.glob("*/README.md")) == list(LABS)
    index = (FOLDER / "README.md").read_text("utf-8")
    for name, lab in LABS.items():
        page = (FOLDER / name / "README.md").read_text("utf-8")
        assert f"({name}/README.md) | {lab.title} |" in index
        assert f"make lab LAB={name}" in page
        assert not isinstance(lab, KernelLab) or f"**{lab.to_beat:,} cycles**" in page


def test_another_correct_design_passes_and_runs_in_the_gpu(hand_in):
    status, out = hand_in(*arbiter(ARBITER))
    assert status == 0, out
    yours, ours = re.findall(r"([\d,]+) cycles with", out)
    assert yours != ours


def test_a_wrong_design_is_told_what_was_expected_and_when(hand_in, monkeypatch):
    remembered = []  # The user's own last recording stays the one that `make waves` opens.
    monkeypatch.setattr("warploom.tb.labs.block_test.remember", remembered.append)
    status, out = hand_in(*arbiter(ARBITER.replace("self.served & self.valid", "self.valid")))
    assert status == 1
    assert re.search(r"in cycle \d+ after the reset, .* expected \d to come first", out)
    assert "`make waves` opens build/labs/02-arbiter/waves.vcd" in out
    (waves,) = remembered
    assert waves.stat().st_size > 0
    assert "stand_in.last" in waves.with_suffix(".gtkw").read_text("utf-8")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("last = ", "last = = ", r"arbiter.py:\d+: SyntaxError"),
        (
            "served & self",
            "served and self",
            r"arbiter.py:\d+: TypeError: .*\n +with m.If.*\nUse `with",
        ),
        ("last = ", "return; last = ", "must end with `return m`"),
        ("last = ", "m.d.comb += self.served.eq(1); last = ", "only read your block's inputs"),
        ("last = ", "self.served = 1 & self.served; last = ", "and not with `=`"),
        ("m.d.sync", "m.d.comb", "combinational loop through .*last"),
        ("self.valid <<", "self.served <<", "grant depends on served within the same cycle"),
        ("self.valid << self.index", "1", "nothing in .* drives grant,"),
    ],
)
def test_a_slip_is_explained_before_any_simulation(hand_in, right, wrong, message):
    status, out = hand_in(*arbiter(ARBITER.replace(right, wrong)))
    assert status == 1
    assert re.search(message, out), out


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("row < rows && ", "", r"transpose.cu:\d+: out of bounds"),
        ("n < TILE", "n < WARPS", r"is wrong in .* Element \[0, 8\] is nan, but expected"),
    ],
)
def test_a_wrong_kernel_fails_however_fast(hand_in, right, wrong, message):
    status, out = hand_in("12-coalescing", right, wrong)
    assert status == 1
    assert re.search(message, out), out


def test_an_unknown_lab_lists_the_known(warploom):
    status, out, error = warploom("lab 1")
    assert (status, "01-fifo" in out) == (1, True)
    assert "there is no lab '1'" in error
