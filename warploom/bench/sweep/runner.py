"""Hands the points of a sweep to Dask, and keeps each result the moment that it arrives."""

import json
import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from warploom.arch.counters import COUNTERS
from warploom.arch.errors import ConfigError, Error, InputError, how_to_install
from warploom.arch.hashing import digest
from warploom.bench.sweep.plan import Point
from warploom.bench.sweep.results import Outcome, write_csv
from warploom.bench.sweep.worker import code_hash, run_point
from warploom.external.toolchain import Progress, quiet
from warploom.files.documents import read_document
from warploom.files.saving import replacing_text

FORMAT, VERSION = "warploom sweep point", 1
_CONNECT_SECONDS = 10
_POLL_SECONDS, _PATIENCE_SECONDS = 0.2, 10
_NO_SELF_WATCHING = {  # It would take a tenth of a core from the simulators.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


def _key(point: Point) -> str:
    return digest(point.workload, sorted(point.fields.items()), code_hash())


def _kept(file: Path) -> Outcome | None:
    """What an earlier run has measured. A damaged file is measured again."""
    with suppress(InputError, ValidationError):
        kept = TypeAdapter(Outcome).validate_python(read_document(file, FORMAT, VERSION))
        if kept.status == "ok" and all(counter.name in kept.counters for counter in COUNTERS):
            return kept
    return None


@contextmanager
def _client(scheduler: str | None, workers: int) -> Iterator[Any]:
    try:
        import dask.config
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError(f"sweeps need Dask: {how_to_install('sweep')}") from None

    with dask.config.set(_NO_SELF_WATCHING), ExitStack() as stack:
        where = scheduler or stack.enter_context(
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,  # pyright: ignore[reportArgumentType]
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                memory_limit=None,
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = Client(where, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
        with client:
            yield client


def _finished(client: Any, futures: list[Any], progress: Progress) -> Iterator[Any]:  # noqa: ANN401
    """Each as soon as it has ended. When the scheduler is lost, all have."""
    pending, since = list(futures), time.monotonic()
    while pending:
        time.sleep(_POLL_SECONDS)
        yield from (done := [future for future in pending if future.done()])
        pending = [future for future in pending if future not in done]
        if pending and time.monotonic() > since + _PATIENCE_SECONDS:
            since = time.monotonic()
            with suppress(OSError, RuntimeError):
                if client.status == "running" and not client.nthreads():
                    progress("waiting for a worker to join the scheduler")


def _outcome(future: Any) -> Outcome:  # noqa: ANN401
    from concurrent.futures import CancelledError

    from distributed import KilledWorker

    try:
        return Outcome(**future.result())
    except KilledWorker:
        return Outcome(error="each worker that tried it was lost")
    except CancelledError:
        return Outcome(error="the scheduler was lost")
    except Exception as error:
        kind = "" if isinstance(error, Error) else f"{type(error).__name__}: "
        return Outcome(error=kind + str(error).partition("\n")[0])


def run_sweep(
    points: Sequence[Point],
    folder: Path,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = quiet,
) -> list[Outcome]:
    """Measure what ``folder`` does not hold yet. Its ``results.csv`` is current at every moment."""
    (store := folder / "points").mkdir(parents=True, exist_ok=True)
    keys, outcomes, todo = [_key(point) for point in points], {}, {}
    for key, point in zip(keys, points, strict=True):
        try:
            point.config()
            outcomes[key] = _kept(store / f"{key}.json") or Outcome()
        except ConfigError as error:
            outcomes[key] = Outcome(error=str(error))
        if outcomes[key] == Outcome():
            todo[key] = point

    def report() -> list[Outcome]:
        write_csv(points, in_order := [outcomes[key] for key in keys], folder / "results.csv")
        progress(f"{sum(x.cycles is not None for x in in_order)} of {len(keys)} points measured")
        return in_order

    if todo:
        report()
        with _client(scheduler, workers or min(os.cpu_count() or 1, len(todo))) as client:
            futures = {
                client.submit(run_point, x, code_hash(), pure=False): k for k, x in todo.items()
            }
            for future in _finished(client, list(futures), progress):
                outcomes[key := futures[future]] = outcome = _outcome(future)
                if outcome.cycles is not None:
                    about = {"workload": todo[key].workload.key, "config": todo[key].fields}
                    with replacing_text(store / f"{key}.json") as file:
                        json.dump(
                            {"format": FORMAT, "version": VERSION, **about, **vars(outcome)}, file
                        )
                future.release()
                report()
    return report()
