"""The line from the core's coordinator to the shards, which replaces those that are lost.

Nothing here waits for long, so that the core can look for Ctrl-C in between.
"""

import asyncio
import concurrent.futures
import time
from collections import Counter
from collections.abc import Awaitable
from contextlib import suppress
from itertools import accumulate, pairwise

from distributed import Actor, Client, Future
from distributed.client import FutureCancelledError
from distributed.scheduler import KilledWorker

from svmrs import _core
from svmrs._data.sources import SpreadSamples
from svmrs.distributed._source import Source
from svmrs.distributed._worker import ShardActor

# Seconds to wait for a lost worker's replacement before another takes on its rows.
_WAIT_FOR_SPARE = 10.0
# Seconds to wait for a cluster that has no workers.
_WAIT_FOR_ANY = 600.0
# Seconds between looks at which workers are alive, while waiting.
_ROLL_CALL = 0.5
_BUILDING_POLL = 0.002
# A shard that is lost this often, with few replies in between, is itself the likely cause.
_MOST_LOSSES = 4
_REPLIES_TO_FORGIVE = 20


class _Berth:
    """One run of rows, and wherever it is now."""

    def __init__(self, rows: range) -> None:
        self.rows = rows
        self.worker: str | None = None
        self.future: Future[Actor] | None = None
        self.actor: Actor | None = None
        self.request = b""
        self.call: concurrent.futures.Future[bytes] | None = None
        self.reply: bytes | None = None
        self.lost_at = time.monotonic()
        self.losses = self.replies = 0

    def vacate(self) -> None:
        if self.future is not None:
            self.future.cancel()
        self.worker = self.future = self.actor = self.call = None

    def lose(self) -> None:
        self.vacate()
        self.losses = 1 + self.losses * (self.replies < _REPLIES_TO_FORGIVE)
        self.lost_at, self.replies = time.monotonic(), 0
        if self.losses >= _MOST_LOSSES:
            raise RuntimeError(
                f"the worker with rows {self.rows.start} to {self.rows.stop} was lost "
                f"{self.losses} times in a row; if it runs out of memory, add workers or lower "
                "cache_size; otherwise see the workers' logs"
            )

    def accept(self, reply: bytes) -> None:
        self.reply, self.call = reply, None
        self.replies += 1


class Shards(SpreadSamples):
    """One shard on each worker, with rows in proportion to its threads."""

    def __init__(self, client: Client, source: Source) -> None:
        self._client, self._source = client, source
        client.wait_for_workers(1, timeout=_WAIT_FOR_ANY)
        self._workers: dict[str, int] = {}
        self._roll_call_at = -_ROLL_CALL
        threads = list(accumulate(self._roll_call().values(), initial=0))
        bounds = [source.rows * part // threads[-1] for part in threads]
        runs = {
            worker: range(start, stop)
            for worker, (start, stop) in zip(self._workers, pairwise(bounds), strict=True)
            if start < stop
        }
        self._berths = [_Berth(rows) for rows in runs.values()]
        self._first_homes = dict(zip(self._berths, runs, strict=True))
        self.header, self.rows, self.checkpoint = source.header, list(map(len, runs.values())), None

    def send(self, requests: list[bytes]) -> None:
        for berth, request in zip(self._berths, requests, strict=True):
            berth.request, berth.reply = request, None
            self._advance(berth)

    def receive(self, wait: float) -> list[bytes] | None:
        deadline = time.monotonic() + wait
        for berth in self._berths:
            if berth.reply is None:
                self._advance(berth, max(deadline - time.monotonic(), 1e-3))
        replies = [berth.reply for berth in self._berths if berth.reply is not None]
        if len(replies) < len(self._berths):
            return None
        self._source.close()
        return replies

    def close(self) -> None:
        """Stops the shards' work, and frees their memory."""
        for berth in self._berths:
            # A shard that cannot be reached has nothing left to free.
            with suppress(OSError, RuntimeError):
                if berth.actor is not None:
                    self._start(berth.actor.close()).result(timeout=_ROLL_CALL)
            berth.vacate()

    def _advance(self, berth: _Berth, wait: float = 0.0) -> None:
        """Takes the next steps towards a reply: a worker, an actor on it, a call, its result."""
        try:
            if berth.future is None:
                self._build(berth)
            if berth.future is None or (berth.actor is None and not berth.future.done()):
                time.sleep(min(wait, _BUILDING_POLL))
                raise TimeoutError
            # An actor finds its client in the context, and the core calls from threads of its own.
            with self._client.as_current():
                if berth.actor is None:
                    berth.actor = berth.future.result()
                if berth.future.status != "finished":
                    return berth.lose()
                berth.call = berth.call or self._start(berth.actor.answer(berth.request))
            if wait:
                berth.accept(berth.call.result(timeout=wait))
        except TimeoutError:
            if berth.worker and berth.worker not in self._roll_call():
                berth.lose()
        except FutureCancelledError, KilledWorker:
            berth.lose()
        except OSError:
            # Before there is an actor, it is the graph's own error, such as a missing file.
            if berth.actor is None and berth.future is not None:
                raise
            berth.lose()

    def _start[T](self, call: Awaitable[T]) -> concurrent.futures.Future[T]:
        """An actor's call as a future that can be waited on briefly, many times over."""

        async def outcome() -> T:
            return await call

        return asyncio.run_coroutine_threadsafe(outcome(), self._client.loop.asyncio_loop)

    def _roll_call(self) -> dict[str, int]:
        """Each live worker's threads."""
        if time.monotonic() >= self._roll_call_at + _ROLL_CALL:
            self._workers, self._roll_call_at = self._client.nthreads(), time.monotonic()
        return self._workers

    def _build(self, berth: _Berth) -> None:
        worker = self._first_homes.pop(berth, None) or self._replacement(berth)
        if worker not in self._workers:
            return
        berth.worker = worker
        arguments = self._source.place(berth.rows, worker), self._workers[worker], _core.__version__
        options: dict[str, object] = {"workers": [worker], "actor": True, "pure": False}
        berth.future = self._client.submit(ShardActor, *arguments, **options)

    def _replacement(self, berth: _Berth) -> str | None:
        """An idle worker; or, once none has come, the least busy."""
        waited, workers = time.monotonic() - berth.lost_at, self._roll_call()
        if not workers and waited > _WAIT_FOR_ANY:
            raise RuntimeError("the cluster has no workers left; start some, and fit again")
        load = Counter(other.worker for other in self._berths)
        best = min(workers, key=load.__getitem__, default=None)
        # A roll call from just after the loss may still list the worker that died.
        is_current = self._roll_call_at > berth.lost_at + _ROLL_CALL
        return best if is_current and (not load[best] or waited > _WAIT_FOR_SPARE) else None
