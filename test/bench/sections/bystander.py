"""A healthy source's waiting reads, while another source makes trouble."""

import itertools
import math
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, Callable, Iterator

from harness import Database, in_background

from .. import payloads
from ..open_loop import OpenLoop, Read
from ..report import Report, duration, verdict
from ..rig import Rig, store
from ..timing import until_drained
from ..troubles import GREEDY, MB, MEMORY_LIMIT, QUADRATIC, SUMMARY, TIME_LIMIT, Troubles

MARGIN = 0.25
# By the healthy source's name: the size of its answers, and its reads in a second.
_HEALTHY = {"small": ("260 B", 100), "wide": ("600 kB", 20)}


@dataclass
class Case:
    title: str
    count: int = 0
    route: str = "record"
    body: tuple[str, int] = ("", 0)
    options: dict[str, Any] = field(default_factory=dict)
    trigger: float = 0      # the seconds that it takes for each row
    limit: str = ""         # the one that may refuse its bodies
    healthy: str = "small"


def _cases(rig: Rig) -> list[Case]:
    misses, light, instant, large = rig.choose((1000, 200, 40, 20), (200, 64, 10, 10))
    return [
        Case("None"),
        Case(f"A 10 ms trigger, and {misses:,} misses in one statement", misses, trigger=0.01),
        Case("A 2 s trigger", 1, trigger=2),
        Case("A quadratic jsonpath on 1 MB", 1, "bulk", ("tangle", MB), QUADRATIC,
             limit=TIME_LIMIT),
        Case("A jsonpath that takes gigabytes", 1, "bulk", ("bomb", 172_000), GREEDY,
             limit=MEMORY_LIMIT),
        Case(f"{light} bodies of 120 kB of `{{}}`", light, "bulk", ("empty", 120_000)),
        Case("16 MB of records", 2, "bulk", ("records", 16 * MB)),
        Case("16 MB of `{}`", 1, "bulk", ("empty", 16 * MB), limit=MEMORY_LIMIT),
        Case(f"{instant} instant bodies of 15 MB", instant, "bulk", ("records", 15 * MB), SUMMARY),
        Case(f"{large} compressed bodies of 15 MB", large, "gzip", ("prose", 15 * MB), SUMMARY),
        Case(f"{large} bodies of 15 MB, in 15 kB", large, "gzip", ("blank", 15 * MB), SUMMARY),
        Case(f"{large} bodies of 15 MB over HTTP/2", large, "bulk", ("prose", 15 * MB),
             SUMMARY | {"http2": True}),
        Case("None", healthy="wide"),
        Case("Ten slow downloads of 9 MB", 10, "slow", ("records", 9 * MB), SUMMARY,
             healthy="wide"),
    ]


@contextmanager
def _trigger(db: Database, source: str, seconds: float) -> Iterator[None]:
    db.run("CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql"
           f" AS 'BEGIN PERFORM pg_sleep({seconds}); RETURN NULL; END';"
           " CREATE TRIGGER dawdle AFTER INSERT OR UPDATE ON swr.snapshots FOR EACH ROW"
           f" WHEN (starts_with(NEW.key, '{source}:')) EXECUTE FUNCTION dawdle()")
    yield
    db.run("DROP FUNCTION dawdle CASCADE")


class Experiment:
    def __init__(self, rig: Rig, db: Database) -> None:
        self.db = db
        self.troubles = Troubles(rig, db)
        self.least_seconds = rig.choose(2, 1)
        self._ids = itertools.count(2)
        rig.upstream.publish("wide", payloads.document(600_000))
        rig.add_source(db, "small", wait="30 s")
        rig.add_source(db, "wide", "file/wide", wait="30 s")
        store(db, "small", 1)
        rig.start_worker(db)
        self.loop = OpenLoop(db, 32, "small:1")

    def run(self, case: Case) -> tuple[list[Read], str]:
        """The reads that were due during the trouble, and what became of the trouble's keys."""
        if not case.count:
            return self._watch(case, lambda due: due < self.least_seconds), ""
        path = f"{case.route}/{self.troubles.body(*case.body)}" if case.body[0] else case.route
        reads: list[Read] = []
        while len(reads) < self.least_seconds * _HEALTHY[case.healthy][1]:
            source = self.troubles.source(path, **case.options)
            with ExitStack() as stack:
                if case.trigger:
                    stack.enter_context(_trigger(self.db, source, case.trigger))
                reads += self._watch_trouble(case, source)
            outcome = self.troubles.outcome(source, case.count, case.limit)
        return reads, outcome

    def _watch_trouble(self, case: Case, source: str) -> list[Read]:
        started = []

        def miss() -> None:
            self.db.run("SELECT count(swr_get(%s || ':' || i)) FROM generate_series(1, %s::int) i",
                        source, case.count)
            self.db.wait_for("SELECT count(*) = %s FROM swr.snapshots WHERE starts_with(key, %s)",
                             case.count, f"{source}:", timeout=60)
            until_drained(self.db, source=source)

        def goes_on(_due: float) -> bool:
            if not started:
                started.append(in_background(miss))
            return not started[0].done()
        reads = self._watch(case, goes_on)
        started[0].result()
        return reads

    def _watch(self, case: Case, goes_on: Callable[[float], bool]) -> list[Read]:
        reads: list[Read] = []

        def timetable() -> Iterator[Read]:
            # Reads that fell due while every connection was waiting are still sent, and count.
            ended = math.inf
            while (due := len(reads) / _HEALTHY[case.healthy][1]) < ended:
                if ended == math.inf and not goes_on(due):
                    ended = self.loop.now()
                reads.append(Read(f"{case.healthy}:{next(self._ids)}", due))
                yield reads[-1]
        self.loop.play(timetable())
        return reads


def measure(rig: Rig, report: Report) -> None:
    """a healthy source's waiting reads, during each kind of trouble in another"""
    with ExitStack() as stack:
        experiment = Experiment(rig, rig.own_database(stack, {}))
        usual = {}
        for case in _cases(rig):
            reads, outcome = experiment.run(case)
            times = sorted(read.answered - read.due for read in reads)
            p99 = times[math.ceil(0.99 * len(times)) - 1]
            row = {"Trouble": case.title, "Its keys": outcome,
                   "Healthy answer": _HEALTHY[case.healthy][0], "Reads": f"{len(reads):,}",
                   "p99": duration(p99), "Slowest": duration(times[-1])}
            answered = all(read.has_data for read in reads)
            if case.count:
                limit = usual[case.healthy] + MARGIN
                row |= verdict(f"≤ {duration(limit)}; no errors", p99 <= limit and answered)
            else:
                assert answered, "reads failed without any trouble"
                usual[case.healthy] = p99
            report.add("bystander", row)
