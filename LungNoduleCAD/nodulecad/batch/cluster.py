"""The workers of a Dask scheduler."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress

from nodulecad.batch.pool import WorkerLost
from nodulecad.errors import InputError

_CONNECT_S = 10
_POLL_S = 0.5


class ClusterPool:
    """Ties each task to one worker. Left to itself, Dask would let a scan that crashes take four workers with it."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("A scheduler needs Dask. Install it with: pip install 'dask[distributed]'") from None
        try:
            self._client = Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Give the address that `dask scheduler` prints."
            ) from None
        self._address, self._asked = address, -_POLL_S
        self._workers: dict[str, int] = {}

    def workers(self) -> dict[str, int]:
        if time.monotonic() - self._asked > _POLL_S:
            try:
                self._workers = self._client.nthreads()
            except (OSError, AttributeError, RuntimeError):  # the client drops its scheduler when the line goes dead
                raise self._scheduler_lost() from None
            self._asked = time.monotonic()
        return self._workers

    def call[T](self, worker: str, task: Callable[[int], T]) -> T:
        from distributed import KilledWorker

        if self._client.status != "running":
            raise self._scheduler_lost()
        future = self._client.submit(task, self._workers.get(worker, 1), workers=[worker], pure=False)
        try:
            while worker in self._workers:
                with suppress(TimeoutError):
                    if error := future.exception(_POLL_S):
                        raise error
                    return future.result(_POLL_S)
        except (KilledWorker, CancelledError):
            if self._client.status != "running":
                raise self._scheduler_lost() from None
        finally:
            future.release()
        self._asked = -_POLL_S
        raise WorkerLost

    def close(self) -> None:
        self._workers = {}
        self._client.close()

    def _scheduler_lost(self) -> InputError:
        return InputError(f"The Dask scheduler at {self._address} has gone. Start it, and run the same command again.")
