"""Something commits, or the server is lost, at each step of the worker."""

from contextlib import closing, suppress

import pytest
from psycopg.errors import LockNotAvailable

from harness import Source, in_background, wait_until

from .stepping import Stepper, races


def test_a_posted_key_is_refreshing_at_every_step_until_it_is_fresh(db, source, poster):
    source.put_stale("a")
    steps = 0
    with Stepper(db, db.worker_pid()) as worker:
        assert poster.read("s:a").refreshing
        while worker.advance(lambda: db.peek("s:a").status == "fresh"):
            result = db.read("s:a", "anonymous")
            assert result.refreshing or result.status == "fresh", steps
            steps += 1
    assert steps > 0


def test_a_write_between_a_read_and_its_claim_cancels_the_refresh(db, source, poster):
    source.put_stale("a", "b", "c")
    with Stepper(db, db.worker_pid()) as worker:
        assert worker.advance(lambda: False)
        for key in ("s:a", "s:b", "s:c"):
            assert poster.read(key).refreshing
        db.run("SELECT swr_forget('s:a'), swr_invalidate('s:b')")
    assert source.sent() == ["c"]


def test_a_read_after_that_write_renews_the_refresh(db, origin, source, poster):
    writer = db.connect()
    writer.run("SET lock_timeout = '20 ms'")
    for race in races(db):
        def invalidate_and_read():
            with suppress(LockNotAvailable):
                writer.run("SELECT swr_invalidate(%s)", race.key)
            result = poster.read(race.key)
            assert result.refreshing or result.status == "fresh"
        source.sync()
        source.put_stale(race.key)
        race.in_worker(lambda: poster.read(race.key), lambda: origin.count(race.path),
                       invalidate_and_read)
        db.wait_fresh(race.key)


def test_a_claim_that_meets_an_open_insert_holds_up_nothing_and_is_retried(db, source, poster):
    writer = db.connect(autocommit=False)
    for race in races(db):
        def begin_a_put():
            writer.run("SET LOCAL lock_timeout = '20 ms'")
            with suppress(LockNotAvailable):
                writer.run("SELECT swr_put(%s, '1')", race.key)
        race.in_worker(lambda: poster.read(race.key), lambda: db.snapshot(race.key), begin_a_put)
        source.sync()
        writer.rollback()
        db.wait_fresh(race.key)
    assert source.stats().failures == 0


@pytest.mark.parametrize("cause", ["pin", "rejected_claim"])
def test_no_row_of_the_workers_outlives_its_source(db, source, poster, cause):
    def start():
        if cause == "pin":
            db.run("SELECT swr_pin(%s, '1 hour')", race.key)
        else:
            poster.read(race.key)

    def delete():
        deletions.append(in_background(
            lambda: deleter.run("DELETE FROM swr.sources WHERE name = 's'")))
        wait_until(lambda: deletions[-1].done() or db.value("SELECT pg_blocking_pids(%s)", pid),
                   "the deletion to end or wait")

    if cause == "rejected_claim":
        db.run("ALTER TABLE swr.snapshots ADD CHECK (key NOT LIKE 's:%' OR lease_until IS NULL)")
    deleter, deletions = db.connect(), []
    pid = deleter.info.backend_pid
    for race in races(db, ["table_open", "CommitTransactionCommand"]):
        source.sync()
        race.in_worker(start, lambda: db.snapshot(race.key), delete)
        assert deletions[-1].result(30).rowcount == 1
        source.sync()
        assert db.snapshot(race.key) is None, race.step
        source.add("s", "/{id}")


@pytest.mark.parametrize("shim_environment", [{"SHIM_SLEEP_ON": "1"}], ids=["tickless"])
@pytest.mark.parametrize("work", ["posted", "queued"])
def test_work_that_arrives_as_the_worker_falls_asleep_wakes_it(db, source, poster, work):
    """The worker's regular tick would make up for lost news, half a second late."""
    def is_asleep():
        return db.value("SELECT wait_event_type = 'Extension' FROM pg_stat_activity"
                        " WHERE backend_type = 'swr worker'")

    def rouse():
        """A round with nothing to do sets no timer, which would end the sleep after it."""
        db.run("SELECT pg_cancel_backend(%s)", db.worker_pid())
        wait_until(lambda: not is_asleep(), "the worker to wake")

    give = poster.read if work == "posted" else db.refresh
    for race in races(db, ["LWLockAcquire"]):
        wait_until(is_asleep, "the worker to sleep")
        race.in_worker(rouse, is_asleep, lambda: give(race.key))
        db.wait_fresh(race.key)


def wait_stored(db, key):
    """Calls no function of swr's, since that would start another worker."""
    db.wait_for("SELECT data IS NOT NULL FROM swr.snapshots WHERE key = %s", key)


def test_a_key_that_is_queued_as_the_worker_leaves_is_fetched(db, origin):
    Source.create(db, origin)
    # A worker that has written nothing flushes only as it leaves, which it does without sources.
    with Stepper(db, wait_until(db.worker_pid, "a worker"), ["XLogFlush"]) as worker:
        db.run("DELETE FROM swr.sources")
        assert worker.advance(lambda: False)
        Source.create(db, origin).queue("a")
    wait_stored(db, "s:a")


def test_a_key_that_is_read_as_the_worker_gives_up_its_slot_is_fetched(db, origin):
    def want_the_slot():
        other.read("s:b")
        return False

    db.cluster.configure({"max_worker_processes": 1, "max_logical_replication_workers": 0})
    db.cluster.restart()
    Source.create(db, origin)
    pid = wait_until(db.worker_pid, "a worker")
    with Stepper(db, pid, ["XLogFlush"]) as worker, closing(db.cluster.create_database()) as other:
        Source.create(other, origin)
        assert worker.advance(want_the_slot)
        db.run("SET default_transaction_read_only = on")
        assert db.read("s:a").refreshing
    wait_stored(db, "s:a")


def test_a_worker_with_little_to_write_flushes_it_itself(db, origin):
    """A standby gets only what has been flushed, and a read there may be waiting for it."""
    source = Source.create(db, origin)
    source.refresh("first")
    with Stepper(db, db.worker_pid(), ["XLogFlush"]) as worker:
        source.queue("a")
        assert worker.advance(lambda: False)


def test_a_request_that_has_been_sent_stays_charged_after_a_crash(db, origin):
    def is_unsent():
        """Gives a request that is on its way the time to arrive."""
        with suppress(AssertionError):
            origin.wait(2, timeout=0.3)
        return origin.count() < 2

    db.insert("swr.budgets", name="plan", calls=100, period="100 years")
    source = Source.create(db, origin, budget="plan")
    source.refresh("opens-the-connection")
    origin.hold()
    with Stepper(db, db.worker_pid(), ["XLogFlush"]) as worker:
        source.queue("a")
        assert worker.advance(lambda: False)
        while is_unsent():
            worker.advance(lambda: origin.count() == 2)
        db.cluster.restart("immediate")
    assert db.value("SELECT used FROM swr.budget_usage") == 2
