"""Time a fit on two one-thread workers beside a local fit, and project it to more machines.

    python benches/cluster.py DATA_FOLDER

It fits covtype at three sizes. Each quantity grows as a power of the rows, and those powers are
carried to 10 million rows.
"""

import argparse
import time
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import svmrs
import svmrs.distributed
from distributed import Client, LocalCluster
from svmrs.distributed._shards import Shards
from workloads import WORKLOADS

SIZES = [25_000, 50_000, 100_000]
WORKERS = 2
# The projected cluster. The coordinator's line carries every shard's messages, one after another.
ROWS, CORES, BYTES_PER_SECOND, SECONDS_PER_MESSAGE = 10_000_000, 32, 1.25e9, 5e-4


@dataclass
class Traffic:
    """What passed between the coordinator and the shards."""

    rounds: int = 0
    bytes: int = 0
    waiting: float = 0.0
    seconds: float = 0.0


def fit_on_cluster(model: svmrs.SVC, X: object, y: object, client: Client) -> Traffic:
    traffic, sent_at = Traffic(), 0.0

    class Counted(Shards):
        def send(self, requests: list[bytes]) -> None:
            nonlocal sent_at
            sent_at = time.perf_counter()
            traffic.rounds += 1
            traffic.bytes += sum(map(len, requests))
            super().send(requests)

        def receive(self, wait: float) -> list[bytes] | None:
            if replies := super().receive(wait):
                traffic.waiting += time.perf_counter() - sent_at
                traffic.bytes += sum(map(len, replies))
            return replies

    start = time.perf_counter()
    with patch("svmrs.distributed._fit.Shards", Counted):
        svmrs.distributed.fit(model, X, y, client=client)
    traffic.seconds = time.perf_counter() - start
    return traffic


def project(runs: list[Traffic], local_seconds: list[float]) -> None:
    def carried(values: list[float]) -> float:
        power = np.polyfit(np.log(SIZES), np.log(values), 1)[0]
        return float(values[-1] * (ROWS / SIZES[-1]) ** power)

    last, rounds = runs[-1], carried([run.rounds for run in runs])
    core_seconds = carried([WORKERS * seconds for seconds in local_seconds])
    coordinator = rounds * (last.seconds - last.waiting) / last.rounds
    message = last.bytes / last.rounds / WORKERS / BYTES_PER_SECOND + SECONDS_PER_MESSAGE
    print(
        f"\nProjection: {rounds:.0f} rounds, {core_seconds / 3600:.0f} core-hours on the shards\n"
    )
    print("| machines | shards, min | network, min | coordinator, min | whole, min |")
    print("|--:|--:|--:|--:|--:|")
    for machines in (8, 64):
        parts = [core_seconds / machines / CORES, rounds * machines * message, coordinator]
        print(f"| {machines} |", " | ".join(f"{s / 60:.0f}" for s in [*parts, sum(parts)]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the data sets; see workloads.py")
    folder, runs, local_seconds = parser.parse_args().folder, [], []
    print("| rows | local, s | cluster, s | ratio | rounds | MB sent | coordinator, s |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    with (
        LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster, direct_to_workers=True) as client,
    ):
        for rows in SIZES:
            workload = replace(WORKLOADS["covtype-100k"], rows=rows)
            X, y, *_ = workload.load(folder)
            model, start = svmrs.SVC(**workload.params, n_jobs=WORKERS), time.perf_counter()
            model.fit(X, y)
            local_seconds.append(local := time.perf_counter() - start)
            runs.append(run := fit_on_cluster(model, X, y, client))
            print(
                f"| {rows:,} | {local:.1f} | {run.seconds:.1f} | {run.seconds / local:.2f} "
                f"| {run.rounds} | {run.bytes / 1e6:.0f} | {run.seconds - run.waiting:.1f} |",
                flush=True,
            )
    project(runs, local_seconds)


if __name__ == "__main__":
    main()
