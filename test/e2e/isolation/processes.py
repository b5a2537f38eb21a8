"""swr's helpers, the children in which they decode, and their memory and files."""

import os
import re
import signal
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pytest

from harness import wait_until

measures_memory = pytest.mark.skipif(bool(os.environ.get("SWR_SANITIZE")),
                                     reason="a sanitizer's own memory hides swr's")


def helpers(db, activity="%"):
    return db.column("SELECT pid FROM pg_stat_activity WHERE backend_type = 'swr helper'"
                     " AND datname = current_database() AND query LIKE %s", activity)


def decoding(api):
    """The helpers that are decoding for a source."""
    return helpers(api.db, f'decoding a response of source "{api.name}"')


def writing(api):
    return helpers(api.db, f'writing keys of source "{api.name}"')


def _parents():
    """The parent of each process that has not ended."""
    parents = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/stat") as file:
            state, parent = file.read().rpartition(")")[2].split()[:2]
            if state != "Z":
                parents[int(name)] = int(parent)
    return parents


def alive(pid):
    return pid in _parents()


def descendants(pid):
    children = defaultdict(list)
    for child, parent in _parents().items():
        children[parent].append(child)
    found = list(children[pid])
    for child in found:
        found.extend(children[child])
    return found


def wait_decoder(api, other_than=None, in_worker=False):
    """Wait until a child process decodes for the source; return its parent's pid and its own."""
    def found():
        parents = filter(None, [api.db.worker_pid()]) if in_worker else decoding(api)
        return next(((parent, child) for parent in parents for child in descendants(parent)
                     if child != other_than), None)
    return wait_until(found, f"a process that decodes for {api.name}")


def wait_isolated(decoder):
    """Wait until it is the first that the kernel would kill. By then it ends with its parent."""
    score = Path(f"/proc/{decoder}/oom_score_adj")
    wait_until(lambda: int(score.read_text()) == 1000, "the highest score")


def freeze(pid):
    """Keep a decoder from finishing. It can still be killed."""
    wait_isolated(pid)
    os.kill(pid, signal.SIGSTOP)


def wait_gone(*pids):
    wait_until(lambda: not any(map(alive, pids)), f"the end of {pids}")


def temporary_files(db):
    return [Path(folder, name) for folder, _, names
            in os.walk(db.cluster.datadir / "base" / "pgsql_tmp") for name in names]


def wait_no_files(db):
    wait_until(lambda: temporary_files(db) == [], "the temporary files to be removed")


def _private_bytes(pid):
    with suppress(OSError):
        if found := re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) * 1024
    return 0


class Growth:
    """The most by which private memory grew during a block: the worker's, and the server's."""

    def __init__(self, db):
        self.worker = self.server = 0
        self._postmaster = db.cluster.pid
        self._worker_pid = wait_until(db.worker_pid, "a worker")
        self._before = self._measure()
        self._over = threading.Event()
        self._sampler = threading.Thread(target=self._sample)

    def _measure(self):
        return (_private_bytes(self._worker_pid),
                sum(map(_private_bytes, descendants(self._postmaster))))

    def _sample(self):
        while not self._over.wait(0.005):
            worker, server = self._measure()
            self.worker = max(self.worker, worker - self._before[0])
            self.server = max(self.server, server - self._before[1])

    def __enter__(self):
        self._sampler.start()
        return self

    def __exit__(self, *_error):
        self._over.set()
        self._sampler.join()
        print(f"growth in MB: worker {self.worker >> 20}, server {self.server >> 20}")
