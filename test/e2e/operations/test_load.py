"""Many keys, for a long time."""

import itertools

import psycopg
import pytest

from harness import CutOff, Json, Reset, Response, Source, wait_until
from harness.waiting import PATIENCE

from .helpers import keys, stored, wait_for_lull
from .measures import descriptors, excess_over_rate, private_kb

SLOW = 8 * PATIENCE     # seconds allowed for thousands of requests on a loaded machine
QUEUE_WORK = """
    SELECT n_tup_del AS done, heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read AS pages
    FROM pg_stat_user_tables JOIN pg_statio_user_tables USING (relid)
    WHERE relid = 'swr.refresh_queue'::regclass"""


def assert_rate_held(origin, rate, burst, concurrency):
    """Up to `concurrency` requests may have started before a window and arrive within it."""
    assert origin.max_open <= concurrency
    arrivals = [request.time for request in origin.requests()]
    assert excess_over_rate(arrivals, rate) <= burst + concurrency + 0.01


@pytest.mark.full
def test_limits_hold_for_5000_keys_at_once_with_256_descriptors(private_db, origin):
    db = private_db(open_files=256)
    Source.create(db, origin, rate=1000, burst=50, concurrency=40)
    origin.route("*", Json({}, delay=0.02, close=True))

    assert db.refresh(*keys(5000)) == 5000
    db.settle(timeout=SLOW)
    assert (stored(db), origin.count()) == (5000, 5000)
    assert_rate_held(origin, 1000, 50, 40)


def test_a_concurrency_above_the_descriptor_limit_fails_no_key(private_db, origin):
    db = private_db(open_files=256)
    Source.create(db, origin, concurrency=1000, burst=1000)
    origin.route("*", Json({}, delay=0.3))

    db.refresh(*keys(500))
    db.settle(timeout=SLOW)
    assert db.column("SELECT DISTINCT error FROM swr.snapshots") == [None]
    assert (stored(db), origin.count()) == (500, 500)


def test_autovacuum_sees_the_workers_writes(private_db, origin):
    db = private_db({"autovacuum_naptime": 1})
    Source.create(db, origin)
    db.refresh(*keys(2000))
    db.settle(timeout=SLOW)

    db.wait_for("""SELECT bool_and(CASE relname
                       WHEN 'snapshots' THEN n_tup_upd >= 2000 AND autoanalyze_count > 0
                       ELSE n_tup_del >= 2000 AND autovacuum_count > 0 END)
                   FROM pg_stat_user_tables WHERE relname IN ('snapshots', 'refresh_queue')""")


def test_an_idle_worker_writes_no_wal(private_db, origin):
    db = private_db({"autovacuum": "off", "wal_level": "minimal", "max_wal_senders": 0})
    Source.create(db, origin, retention="1 day")
    db.run("SELECT swr_pin('s:pinned', '1 day')")
    db.refresh(*keys(2000))
    db.wait_for("SELECT count(data) = 2001 FROM swr.snapshots", timeout=SLOW)
    db.run("VACUUM")        # or the next scan would prune, which is logged

    def wal():
        return db.value("SELECT pg_current_wal_insert_lsn()::text")
    wait_for_lull(wal, "WAL to stop growing", 3)
    assert db.worker_pid()


@pytest.mark.full
def test_the_rate_holds_while_an_old_snapshot_keeps_dead_rows(private_db, origin):
    """Work is counted in pages touched, which load on the machine does not change."""
    db = private_db({"autovacuum": "off"})
    Source.create(db, origin, rate=2000, burst=20)
    db.connect().run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM swr.snapshots")

    def pages_touched_by(name, count):
        before = db.row(QUEUE_WORK)
        db.refresh(*keys(count, f"s:{name}"))
        origin.wait(before.done + count, timeout=SLOW)
        wait_until(lambda: db.row(QUEUE_WORK).done == before.done + count, "the statistics")
        return db.row(QUEUE_WORK).pages - before.pages
    first = pages_touched_by("first", 1000)
    pages_touched_by("middle", 8000)
    last = pages_touched_by("last", 1000)

    assert stored(db) == 10000
    assert last <= 3 * first
    assert_rate_held(origin, 2000, 20, 10)


@pytest.mark.full
def test_100000_made_up_keys_are_capped_and_cleared(db, origin):
    Source.create(db, origin, max_queued=500, not_found_ttl="1 second", concurrency=20)
    gate = origin.hold(reply=404)
    for page in range(100):
        statuses = db.column("SELECT DISTINCT status FROM swr_read_many(%s)",
                             keys(1000, f"s:{page}-"))
        assert statuses == ["miss"]
        assert db.value("SELECT count(*) FROM swr.refresh_queue") <= 500
    assert not db.read("s:one-more").refreshing
    assert db.value("SELECT count(*) FROM swr.snapshots") == 500

    gate.release()
    db.wait_for("SELECT count(*) = 0 FROM swr.snapshots", timeout=120)
    assert origin.count() == 500


@pytest.mark.full
def test_memory_and_descriptors_level_off_over_20000_mixed_outcomes(db, origin):
    outcomes = itertools.cycle([
        Json({"text": "x" * 3000}, headers={"ETag": '"1"'}), 500, 404, Response("<html>"),
        CutOff(), Json([], close=True), 304, Reset(), Json("y" * 20000), Response("1e999999"),
        Response(status=302, headers={"Location": "/elsewhere"})])
    origin.route("*", lambda request: next(outcomes))
    Source.create(db, origin, breaker_failures=None, max_bytes=10000, backoff_base="0")

    def usage_after(rounds):
        for _ in range(rounds):
            assert db.refresh(*keys(1000)) == 1000
            db.settle(timeout=SLOW)
        worker = db.worker_pid()
        return worker, private_kb(worker), descriptors(worker)
    worker, memory, files = usage_after(5)
    same_worker, later_memory, later_files = usage_after(15)

    assert same_worker == worker
    assert later_files <= files + 10        # the source's idle connections
    if not db.cluster.installation.sanitized:       # a sanitizer holds freed memory back
        assert later_memory <= memory + 1024


def test_a_result_is_stored_when_the_notification_queue_is_full(private_db, origin, installation):
    if installation.major < 17:
        pytest.skip("max_notify_queue_pages is new in PostgreSQL 17; before, the queue holds 8 GB")
    db = private_db({"max_notify_queue_pages": 64})
    Source.create(db, origin)
    laggard = db.listen()
    laggard.session.run("BEGIN")
    for size in (7000, 1):
        with pytest.raises(psycopg.errors.ProgramLimitExceeded):
            for _ in range(10000):
                db.run("SELECT pg_notify('other', repeat('x', %s))", size)

    db.refresh(*keys(20))
    db.settle()
    assert (stored(db), origin.count()) == (20, 20)

    laggard.session.run("COMMIT")
    # This call also frees the pages that have been read.
    db.wait_for("SELECT pg_notification_queue_usage() < 0.5")
    later = (f"s:later-{number}" for number in itertools.count())
    wait_until(lambda: db.fetch(next(later)) and any(
        note["key"].startswith("s:later") for note in laggard.drain()), "notifications to resume")
