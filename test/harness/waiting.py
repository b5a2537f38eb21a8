"""Waiting for conditions, so that no test depends on how fast the machine is."""

import time
from concurrent.futures import Future
from threading import Thread
from typing import Callable, Optional, TypeVar

from .system import DISCARDS_CACHES

T = TypeVar("T")

PATIENCE = 300.0 if DISCARDS_CACHES else 30.0


def wait_until(probe: Callable[[], Optional[T]], what: str = "a condition",
               timeout: float = PATIENCE) -> T:
    """Return the first true value of probe(), or fail."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}; last saw {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


def stays(probe: Callable[[], object], what: str = "a condition", seconds: float = 0.3) -> None:
    """Fail unless probe() is true throughout: the way to show that nothing happens."""
    deadline = time.monotonic() + seconds
    while probe():
        if time.monotonic() > deadline:
            return
        time.sleep(0.02)
    raise AssertionError(f"{what} stopped being true")


def in_background(call: Callable[[], T]) -> "Future[T]":
    """Unlike an executor's, this thread does not keep a failed test from ending."""
    future: "Future[T]" = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)
    Thread(target=run, daemon=True).start()
    return future
