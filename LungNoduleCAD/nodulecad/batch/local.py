"""Workers on this machine.

Not `multiprocessing`'s pools: one crash breaks a whole pool, and their children run the caller's script again.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import BinaryIO, NoReturn

from nodulecad.batch.pool import WorkerLost

BYTES_A_WORKER = 2e9  # the peak for a scan of 700 slices
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


class LocalPool:
    """Starts a worker's process when it is first needed, and again after a crash."""

    def __init__(self, workers: int | None = None) -> None:
        import psutil

        cores = _cores()
        self._count = workers or max(1, min(cores, int(psutil.virtual_memory().available / BYTES_A_WORKER)))
        self._threads = max(1, cores // self._count)
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._starting, self._closed = threading.Lock(), False

    def workers(self) -> dict[str, int]:
        return {str(number): self._threads for number in range(self._count)}

    def call[T](self, worker: str, task: Callable[[int], T]) -> T:
        request = pickle.dumps((task, self._threads))
        process = self._process(worker)
        assert process.stdin and process.stdout
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            result, error = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            _end(process)
            raise WorkerLost from None
        if error:
            raise error
        return result

    def close(self) -> None:
        with self._starting:
            self._closed = True
        for process in self._processes.values():
            _end(process)

    def _process(self, worker: str) -> subprocess.Popen[bytes]:
        with self._starting:
            if self._closed:
                raise WorkerLost
            if worker not in self._processes or self._processes[worker].poll() is not None:
                self._processes[worker] = subprocess.Popen(
                    [sys.executable, "-P", "-c", _START, *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | {"OMP_NUM_THREADS": str(self._threads)},
                    creationflags=_NO_WINDOW,
                )
            return self._processes[worker]


def _cores() -> int:
    """On a shared machine, threads beyond one's share wait on each other, and cost several times the work."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(allowed) or cores) if allowed.isdecimal() else cores


def _end(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin and process.stdout
    with suppress(OSError):
        process.stdin.close()  # ends the real Python where `sys.executable` is only a launcher, as Slicer's is
    process.kill()
    process.wait()
    process.stdout.close()


def serve() -> NoReturn:
    """A worker's life. It ends as soon as its input closes, so that a killed batch leaves no process behind."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is the batch's to handle
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # so that no library prints into a reply
    inbox: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    while True:
        try:
            task, threads = pickle.loads(inbox.get())
            reply: tuple[object, Exception | None] = task(threads), None
        except Exception as error:
            reply = None, error
        replies.write(pickle.dumps(reply))
        replies.flush()


def _listen(requests: BinaryIO, inbox: SimpleQueue[bytes]) -> NoReturn:
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)
