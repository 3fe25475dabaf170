"""Hands tasks to workers, one each at a time, so that a crash can be laid at one task's door."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Protocol

TRIES = 2
_TICK_S = 0.5
_MOST_WORKERS = 4096


class WorkerLost(Exception):
    """A worker's process ended in the middle of a task."""


class Pool(Protocol):
    def workers(self) -> Mapping[str, int]:
        """The workers there are now, each with its number of threads."""

    def call[T](self, worker: str, task: Callable[[int], T]) -> T:
        """Runs the task there, with the worker's number of threads as its argument. May raise WorkerLost."""

    def close(self) -> None:
        """Ends the calls under way."""


def run_tasks[K, T](
    pool: Pool, tasks: Mapping[K, Callable[[int], T]], tick: Callable[[int], None]
) -> Iterator[tuple[K, T | None]]:
    """Each task's key and result as it ends; None if it lost its worker every time. `tick` gets the worker count."""
    waiting, losses = deque(tasks), Counter[K]()
    running: dict[Future[T], tuple[str, K]] = {}
    threads = ThreadPoolExecutor(_MOST_WORKERS)
    try:
        while waiting or running:
            workers = pool.workers()
            for worker in sorted(workers.keys() - {worker for worker, _ in running.values()})[: len(waiting)]:
                key = waiting.popleft()
                running[threads.submit(pool.call, worker, tasks[key])] = worker, key
            tick(len(workers))
            for future in wait(running or [Future[T]()], _TICK_S, FIRST_COMPLETED).done:
                _, key = running.pop(future)
                try:
                    result = future.result()
                except WorkerLost:
                    losses[key] += 1
                    if losses[key] < TRIES:
                        waiting.append(key)  # last, in case it takes a worker with it that nothing restarts
                        continue
                    result = None
                yield key, result
    finally:
        threads.shutdown(wait=False)
