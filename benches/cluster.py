"""Time fits on local Dask workers beside a local fit, and project them to more machines.

    python benches/cluster.py DATA_FOLDER

It fits covtype at three sizes on two workers, and the smallest on more workers. Each quantity grows
as a power of the rows, and those powers are carried to 10 million rows.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import svmrs
import svmrs.distributed
from distributed import Client, LocalCluster
from svmrs.distributed._shards import Shards
from workloads import WORKLOADS, Workload

SIZES = [25_000, 50_000, 100_000]
WORKERS = [2, 8, 32]
# The projected cluster. The coordinator's line carries every shard's messages, one after another.
ROWS, CORES, BYTES_PER_SECOND = 10_000_000, 32, 1.25e9


@dataclass
class Run:
    """What passed between the coordinator and the shards, and the coordinator's time."""

    rounds: int = 0
    bytes: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0


@contextmanager
def local_workers(count: int) -> Iterator[Client]:
    """A client of so many processes, with one thread each, that have already made a fit."""
    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "memory_limit": 0}
    with (
        LocalCluster(n_workers=count, **options) as cluster,
        Client(cluster, direct_to_workers=True, set_as_default=False) as client,
    ):
        svmrs.distributed.fit(svmrs.SVC(), np.eye(count), np.arange(count) % 2, client=client)
        yield client


def fit_on_cluster(workload: Workload, folder: Path, client: Client) -> Run:
    run, data = Run(), workload.load(folder)

    class Counted(Shards):
        def send(self, requests: list[bytes]) -> None:
            run.rounds += 1
            run.bytes += sum(map(len, requests))
            super().send(requests)

        def receive(self, wait: float) -> list[bytes] | None:
            if replies := super().receive(wait):
                run.bytes += sum(map(len, replies))
            return replies

    start, cpu_start = time.perf_counter(), time.process_time()
    with patch("svmrs.distributed._fit.Shards", Counted):
        svmrs.distributed.fit(svmrs.SVC(**workload.params), data.X, data.y, client=client)
    run.seconds, run.cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    return run


def beside_local(name: str, workload: Workload, folder: Path, client: Client) -> tuple[float, Run]:
    data = workload.load(folder)
    model, start = svmrs.SVC(**workload.params, n_jobs=WORKERS[0]), time.perf_counter()
    model.fit(data.X, data.y)
    local, run = time.perf_counter() - start, fit_on_cluster(workload, folder, client)
    print(
        f"| {name} | {len(data.y):,} | {local:.1f} | {run.seconds:.1f} | {run.seconds / local:.2f} "
        f"| {run.rounds} | {run.bytes / 1e6:.0f} | {run.cpu_seconds:.1f} |",
        flush=True,
    )
    return local, run


def project(by_size: list[tuple[float, Run]], by_workers: list[Run]) -> None:
    def growth(values: list[float]) -> float:
        """From the smallest size to the projected one."""
        power = np.polyfit(np.log(SIZES), np.log(values), 1)[0]
        return float(values[-1] / values[0] * (ROWS / SIZES[-1]) ** power)

    def at(machines: int, values: list[float]) -> float:
        return float(np.polyval(np.polyfit(WORKERS, values, 1), machines))

    local_seconds = [seconds for seconds, _ in by_size]
    core_seconds = WORKERS[0] * local_seconds[0] * growth(local_seconds)
    more_rounds = growth([run.rounds for _, run in by_size])
    print("| machines | shards, min | network, min | coordinator, min | whole, min |")
    print("|--:|--:|--:|--:|--:|")
    for machines in (8, 64):
        network = at(machines, [run.bytes for run in by_workers]) / BYTES_PER_SECOND
        coordinator = at(machines, [run.cpu_seconds for run in by_workers])
        parts = [core_seconds / machines / CORES, more_rounds * network, more_rounds * coordinator]
        print(f"| {machines} |", " | ".join(f"{s / 60:.1f}" for s in [*parts, sum(parts)]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data sets; see workloads.py")
    folder, by_workers = parser.parse_args().folder, []
    sizes = [replace(WORKLOADS["covtype-100k"], rows=rows) for rows in SIZES]
    print("| data | rows | local, s | cluster, s | ratio | rounds | MB sent | coordinator, CPU s |")
    print("|---" + "|--:" * 7 + "|")
    with local_workers(WORKERS[0]) as client:
        by_size = [beside_local("covtype", workload, folder, client) for workload in sizes]
        beside_local("letter", WORKLOADS["letter"], folder, client)
    print("\n| workers | rounds | MB sent | coordinator, CPU ms in each round |\n|--:|--:|--:|--:|")
    for count in WORKERS:
        with local_workers(count) as client:
            by_workers.append(run := fit_on_cluster(sizes[0], folder, client))
        each = 1e3 * run.cpu_seconds / run.rounds
        print(f"| {count} | {run.rounds} | {run.bytes / 1e6:.0f} | {each:.0f} |", flush=True)
    print()
    project(by_size, by_workers)


if __name__ == "__main__":
    main()
