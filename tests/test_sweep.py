"""Sweeps, on real Dask workers."""

import csv
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client, Event, LocalCluster

import warploom as wl
from warploom.arch.cache import cache_folder
from warploom.bench.measure import measure
from warploom.bench.suites import Point
from warploom.bench.sweep.plan import read_plan
from warploom.bench.sweep.runner import _client, _finished, _key, run_sweep
from warploom.sim.build import Builder

EXAMPLES = Path(__file__).parents[1] / "examples"


def rows(folder):
    with open(Path(folder) / "results.csv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def plan(folder, workloads, rest=""):
    (path := Path(folder) / "plan.toml").write_text(
        f'preset = "tiny"\nworkloads = {workloads}\n{rest}'
    )
    return path


def until(condition):
    while not (found := condition()):
        time.sleep(0.05)
    return found


def test_workers_share_a_build_and_failures_lose_nothing(warploom, monkeypatch, tmp_path):
    (own := tmp_path / "cache").mkdir()
    (own / "tools").symlink_to(cache_folder("tools"))
    for library in Builder().runtime():
        shutil.copytree(library, own / "builds" / library.name)
    monkeypatch.setenv("WARPLOOM_CACHE", str(own))  # Both workers need the same new simulator.
    Path("fails.cu").write_text("int main() { return 3; }")
    variants = '[variants."=cmd|$x^$"]\n[axes]\nlanes = [8, 5]\ndram.cl = [9]'
    plan(".", ["sum 3000", "add 2000", "fails.cu"], variants)
    installed = own / "tools/verilator/installed"
    since = installed.exists() and installed.stat().st_mtime_ns
    status, _, error = warploom("sweep plan.toml --workers 2")

    table = {(row["workload"], row["lanes"]): row for row in rows("plan-results")}
    assert status == 1
    assert not since or installed.stat().st_mtime_ns == since, "linked tools were installed again"
    assert [key for key, row in table.items() if row["status"] == "ok"] == [
        ("sum 3000", "8"),
        ("add 2000", "8"),
    ]
    assert "lanes must be a power of two" in table["sum 3000", "5"]["error"]
    assert (
        "failed: fails.cu on =cmd|$x^$, lanes=8, dram.cl=9: fails.cu exited with status 3" in error
    )
    assert table["sum 3000", "8"]["variant"] == "'=cmd|$x^$"
    assert len([build for build in own.glob("builds/chip-*") if build.is_dir()]) == 1
    assert sorted(file.name for file in Path("plan-results").glob("*.png")) == [
        "add_2000.png",
        "sum_3000.png",
    ]
    with wl.Device("rtl", read_plan(Path("plan.toml"))[0].config()) as gpu:
        assert int(table["sum 3000", "8"]["cycles"]) == measure(gpu, Point("sum", (3000,))).cycles


def test_an_interrupted_sweep_resumes(tmp_path):
    sizes = [1000, 2000, 40_000, 50_000]
    command = [
        sys.executable,
        "-m",
        "warploom",
        "sweep",
        plan(tmp_path, [f"sum {n}" for n in sizes]),
    ]
    command += ["--out", out := tmp_path / "out", "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        until(lambda: list(out.glob("points/*.json")) or first.poll() is not None)
        children = psutil.Process(first.pid).children(recursive=True)
        first.send_signal(signal.SIGINT)
        assert first.communicate()[1].endswith("warploom: interrupted\n")
    assert psutil.wait_procs(children, timeout=60)[1] == []
    kept = {file: file.stat().st_mtime_ns for file in out.glob("points/*.json")}
    assert 0 < len(kept) < len(sizes)
    assert "pending" in [row["status"] for row in rows(out)]

    subprocess.run(command, check=True, capture_output=True)
    assert [row["status"] for row in rows(out)] == ["ok"] * len(sizes)
    assert {file: file.stat().st_mtime_ns for file in kept} == kept


def test_a_cluster_that_loses_a_worker(tmp_path):
    points = read_plan(plan(tmp_path, ["sum 30000", "sum 40000", str(EXAMPLES / "saxpy.cu")]))
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **quiet) as cluster:
        with Client(cluster) as client:
            victim = psutil.Process(next(iter(client.run(os.getpid).values())))
        killer = threading.Thread(
            target=lambda: until(victim.children) and victim.kill(), daemon=True
        )
        killer.start()
        outcomes = run_sweep(points, tmp_path, scheduler=cluster.scheduler_address)
        assert not killer.is_alive()
    assert [outcome.status for outcome in outcomes] == ["ok"] * 3


def test_results_are_taken_in_the_order_in_which_they_end():
    with _client(None, 2) as client:
        gates = [Event(f"gate {n}", client) for n in range(2)]
        futures = [client.submit(gate.wait, pure=False) for gate in gates]
        ended = _finished(client, futures, print)
        for n in (1, 0):
            gates[n].set()
            assert next(ended) is futures[n]


def test_a_changed_header_makes_another_point(tmp_path):
    (tmp_path / "p.cu").write_text('#include "outer.h"')
    (tmp_path / "outer.h").write_text('#include "inner.h"\n#include "outer.h"')
    keys = set()
    for n in (1, 2, 1):
        (tmp_path / "inner.h").write_text(f"#define N {n}")
        keys.add(_key(*read_plan(plan(tmp_path, ["p.cu"]))))
    assert len(keys) == 2


def test_a_scheduler_that_does_not_answer(tmp_path, monkeypatch):
    monkeypatch.setattr("warploom.bench.sweep.runner._CONNECT_SECONDS", 1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(wl.InputError, match=f"no Dask scheduler answers at {address}"):
            run_sweep(read_plan(plan(tmp_path, ["sum 10"])), tmp_path, scheduler=address)


def test_the_worked_study_is_a_plan_of_possible_gpus():
    points = read_plan(EXAMPLES / "minilm_study.toml")
    assert len({point.config() for point in points}) == len(points) > 5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_as_windows_saves_it(tmp_path, encoding):
    text = 'workloads = "sum"\r\n[variants."größer"]\r\n'
    text += '[axes]\r\n"dram.cl" = [7, 9]\r\ncores = [1, 2]\r\n'
    (path := tmp_path / "plan.toml").write_bytes(text.encode(encoding))
    last = read_plan(path)[-1]
    assert (last.label, last.config().dram.cl) == ("größer, dram.cl=9, cores=2", 9)


@pytest.mark.parametrize(
    ("workloads", "rest", "message"),
    [
        ([], "", "workloads must be a list"),
        (["summ"], "", "no benchmark named 'summ'"),
        (["sum 4x4"], "", "for sum is N"),
        (["scaling"], "", "cannot be swept"),
        (["absent.cu"], "", "cannot read"),
        (["sum"], "cores = [1, 2]", "unknown key 'cores'"),
        (["sum"], "[axes]\ncoers = [1]", "unknown field 'coers'"),
        (["sum"], "[axes]\ncores = 2", "must be a list"),
        (["sum"], "[axes]\ncores = ['2']", "of type int"),
        (["sum"], "[axes]\ncores = [1]\n[variants.x]\ncores = 2", "both an axis and"),
        (["sum"], f"[axes]\ncores = {[*range(200)]}\nwarps = {[*range(200)]}", "40,000 points"),
        (["sum"], "[axes", "plan.toml: "),
    ],
)
def test_a_bad_plan_is_named(tmp_path, workloads, rest, message):
    with pytest.raises(wl.InputError, match=message):
        read_plan(plan(tmp_path, workloads, rest))
