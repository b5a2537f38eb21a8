"""However many readers and keys there are, the origin sees no more than it was promised."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from harness import Json, stays

# How much longer one request may take than another to get from the limiter to the origin.
JITTER = 0.25


def test_64_connections_reading_an_expired_key_cause_one_request(db, origin):
    gate = origin.hold(reply={"v": "new"})
    db.add_source("s", origin.url + "/{id}", ttl="1 hour", timeout="10 minutes", rate=1000)
    db.run("SELECT swr_put('s:a', %s, now() - interval '2 hours')", {"v": "old"})
    sessions = [db.connect() for _ in range(64)]
    start, halfway = Barrier(64, timeout=120), Barrier(64, gate.release, timeout=120)

    def reader(number):
        start.wait()
        for turn in range(len(range(number, 10_000, 64))):
            if turn == 75:
                halfway.wait()
            result = sessions[number].read("s:a")
            yield result.status, result.data["v"]

    with ThreadPoolExecutor(64) as pool:
        seen = sum(pool.map(list, map(reader, range(64))), [])
    db.settle()

    assert len(seen) == 10_000
    assert set(seen) <= {("stale", "old"), ("fresh", "new")}
    assert db.read("s:a").data == {"v": "new"}
    assert origin.count() == 1


def read_keys(db, source, count):
    db.run("SELECT count(swr_get(%s || ':' || n)) FROM generate_series(1, %s) n", source, count)


@pytest.mark.paced
def test_200_keys_arrive_at_the_rate_while_another_origin_hangs(db, origin, make_origin):
    hanging = make_origin()
    gate = hanging.hold()
    db.add_source("hanging", hanging.url + "/{id}", rate=1000, timeout="10 minutes")
    read_keys(db, "hanging", 50)
    gate.wait(10)

    origin.route("*", Json({}, delay=0.03))
    db.add_source("s", origin.url + "/{id}", rate=50, concurrency=4)
    read_keys(db, "s", 200)
    db.wait_for("SELECT count(data) = 200 FROM swr.snapshots")

    times = [request.time for request in origin.requests()]
    assert len(times) == 200
    for first in range(200):
        for last in range(first, 200):
            assert last - first + 1 <= 50 * (times[last] - times[first] + JITTER) + 5
    # The quickest stretch, because a busy machine may stall any other.
    assert min(late - early for early, late in zip(times, times[50:])) < 1.25
    assert origin.max_open <= 4
    assert (hanging.open, hanging.count()) == (10, 10)


def test_concurrency_is_reached_and_never_passed(db, origin):
    gate = origin.hold()
    db.add_source("s", origin.url + "/{id}", rate=10_000, concurrency=4, timeout="10 minutes")
    read_keys(db, "s", 200)
    gate.wait(4)
    stays(lambda: origin.count() == 4, "four requests")
    gate.release()
    origin.wait(200)
    db.settle()
    assert (origin.count(), origin.max_open) == (200, 4)
