"""The changes of "Change the GPU" apply to a copy of the sources, and its commands then work."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from warploom.bench.measure import measure
from warploom.bench.sweep.plan import read_plan

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "change-the-gpu.md").read_text("utf-8")
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.S)
COMMANDS = [text.removeprefix("$ ").splitlines() for kind, text in BLOCKS if kind == "console"]


def apply_diff(path, lines):
    old, new = ("".join(line[1:] + "\n" for line in lines if line[0] in s) for s in (" -", " +"))
    text = path.read_text("utf-8")
    assert text.count(old) == 1, f"{path} does not have this just once:\n{old}"
    path.write_text(text.replace(old, new), "utf-8")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The sources, with every diff and new file of the page."""
    root = tmp_path_factory.mktemp("clone")
    for folder in ["hw", "refmodels", "tb", "warploom"]:
        shutil.copytree(ROOT / folder, root / folder, symlinks=True)
    shutil.copy(ROOT / "pyproject.toml", root)
    for kind, text in BLOCKS:
        first, *rest = text.splitlines()
        if kind == "diff":
            apply_diff(root / first.removeprefix("--- "), rest)
        elif kind != "console":
            (root / first.removeprefix("# ")).write_text(text, "utf-8")
    return root


def run(clone, line, *shown):
    program, *arguments = shlex.split(line)
    command = [sys.executable, *([] if program == "python" else ["-m", program]), *arguments]
    env = os.environ | {"PYTHONPATH": str(clone)}
    done = subprocess.run(command, cwd=clone, env=env, capture_output=True, text=True)
    printed = done.stdout + done.stderr
    assert done.returncode == 0, printed
    assert [part for part in shown if part not in printed] == [], printed


def test_the_sweep_tells_the_new_policy_from_the_old(clone, device_named):
    # Each policy would cost a build, so the old one is measured on the unchanged GPU.
    plan = clone / "policies.toml"
    plan.write_text(plan.read_text().replace('"round_robin", "greedy_then_oldest", ', ""))
    run(clone, *COMMANDS[0])
    with (clone / "policies-results" / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["status"] for row in rows] == ["ok", "ok"]

    plan.write_text(plan.read_text().replace("greedy_in_turn", "round_robin"))
    for row, point in zip(rows, read_plan(plan), strict=True):
        with device_named("rtl-tiny") as gpu:
            before = measure(gpu, point.workload)
        assert int(row["thread_instructions"]) == before.counters["thread_instructions"]
        assert int(row["cycles"]) != before.cycles


@pytest.mark.parametrize("command", COMMANDS[1:], ids=lambda command: command[0])
def test_a_command_prints_what_the_page_shows(clone, command):
    run(clone, *command)
