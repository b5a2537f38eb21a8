"""A failed refresh or a lost worker costs no data and no key."""

import os
import signal
from datetime import timedelta

from harness import stays, wait_until

KEYS = [f"s:{number}" for number in range(30)]


def fail_a_refresh(db, origin, **options):
    """Return the key's row afterwards, and two times between which the refresh failed."""
    origin.route("/a", 500, {"v": 2})
    db.add_source("s", origin.url + "/{id}", ttl="1 hour", **options)
    db.run("SELECT swr_put('s:a', %s, now() - interval '2 hours')", {"v": 1})
    before = db.value("SELECT clock_timestamp()")
    db.fetch("s:a")
    return db.snapshot("s:a"), before, db.value("SELECT clock_timestamp()")


def test_after_a_500_the_old_payload_is_served_and_the_key_backs_off(db, origin):
    row, before, after = fail_a_refresh(db, origin)
    cap = timedelta(minutes=15)
    assert before + cap / 2 <= row.next_attempt_at <= after + cap
    assert (row.failures, row.lease_until) == (1, None)

    for _ in range(20):
        result = db.read("s:a")
        assert (result.status, result.data, result.refreshing) == ("stale", {"v": 1}, False)
        assert result.retry_at == row.next_attempt_at
        assert result.age > timedelta(hours=2)
        assert "500" in result.error
    stays(lambda: origin.count() == 1, "one request")


def test_only_a_read_after_the_backoff_tries_again(db, origin):
    row, _, _ = fail_a_refresh(db, origin, backoff_base="1 second")
    db.wait_for("SELECT clock_timestamp() > %s", row.next_attempt_at)
    stays(lambda: origin.count() == 1, "one request", seconds=1.5)

    result = db.fetch("s:a")
    assert (result.status, result.data, result.error) == ("fresh", {"v": 2}, None)
    assert (origin.count(), db.snapshot("s:a").failures) == (2, 0)


def test_backoffs_spread_over_the_jitter_window(db, origin):
    origin.route("*", 500)
    db.add_source("s", origin.url + "/{id}", rate=10_000, breaker_failures=None)
    db.run("SELECT swr_put('s:' || n, '1', now() - interval '4 days')"
           " FROM generate_series(1, 200) n")
    db.run("SELECT swr_get('s:' || n) FROM generate_series(1, 200) n")
    origin.wait(200)
    db.settle()
    minutes = db.column("SELECT extract(epoch FROM next_attempt_at - written_at) / 60"
                        " FROM swr.snapshots")
    assert len(minutes) == 200
    assert 7.4 < min(minutes) < 9 and 13.5 < max(minutes) <= 15


def start_fetches(db, origin):
    """Leave ten keys in mid-fetch and twenty queued behind them."""
    gate = origin.hold()
    db.add_source("s", origin.url + "/{id}", rate=1000, timeout="10 minutes")
    db.run("SELECT swr_read_many(%s)", KEYS)
    gate.wait(10)
    origin.route("*", {"v": 1})


def assert_all_stored(db):
    db.settle()
    assert db.rows("SELECT data, failures FROM swr.snapshots") == [({"v": 1}, 0)] * len(KEYS)


def test_terminating_the_worker_in_mid_fetch_loses_no_key(db, origin):
    start_fetches(db, origin)
    db.terminate_worker()
    assert_all_stored(db)
    assert origin.count() == len(KEYS) + 10


def test_sigkill_of_the_worker_in_mid_fetch_loses_no_key(make_cluster, origin):
    cluster = make_cluster(preload=True)
    db = cluster.create_database()
    start_fetches(db, origin)

    cluster.crash_expected = True
    since = cluster.log_position()
    os.kill(db.worker_pid(), signal.SIGKILL)
    wait_until(lambda: "ready to accept connections" in cluster.log(since), "crash recovery")
    db.close()
    assert_all_stored(db)
