"""Who claims a read's demand, and that none is lost on its way."""

from contextlib import suppress

import pytest
from psycopg.errors import LockNotAvailable

from e2e.isolation.helpers import Trap
from e2e.isolation.processes import wait_gone
from harness import NEW, wait_until

from .stepping import Stepper, races

READ = "SELECT swr_read('s:a')"
READERS = {
    "autocommit": ([READ], True),
    "block": (["BEGIN", READ, "COMMIT"], False),
    "read-only": (["SET default_transaction_read_only = on", READ], False),
    "serializable": (["SET default_transaction_isolation = serializable", READ], False),
}


@pytest.mark.parametrize("statements, claims", READERS.values(), ids=READERS.keys())
def test_only_a_plain_autocommit_read_writes_its_claim(db, source, session, statements, claims):
    with Stepper(db, db.worker_pid()) as worker:
        assert worker.advance(lambda: False)
        for statement in statements:
            session.run(statement)
        assert claims or db.snapshot("s:a") is None
    db.wait_fresh("s:a")


def test_a_claim_that_is_undone_with_a_rejected_one_is_left_to_the_worker(db, source, session):
    db.run("ALTER TABLE swr.snapshots ADD CHECK (key <> 's:b' OR lease_until IS NULL)")
    session.run("SELECT swr_read('s:a') AS a, swr_read('s:b') AS b")
    db.wait_fresh("s:a")


def test_a_demand_outlasts_the_worker_that_was_handed_it(db, source, poster):
    trap = Trap(db).on("NEW.key = 's:a'")
    assert poster.read("s:a").refreshing
    processes = trap.wait(), db.worker_pid()
    db.terminate_worker()
    wait_gone(*processes)
    trap.release()
    db.wait_fresh("s:a")


def test_a_read_after_its_own_write_keeps_an_earlier_demand_until_it_commits(db, source, poster):
    source.put_stale("a")
    writer = db.connect(autocommit=False)
    with Stepper(db, db.worker_pid()) as worker:
        assert worker.advance(lambda: False)
        assert poster.read("s:a").refreshing
        source.put("a")
        writer.run("SELECT swr_invalidate('s:a')")
        assert writer.read("s:a").refreshing
    # By the second of these, the worker has found the committed row fresh.
    source.sync()
    source.sync()
    writer.commit()
    db.wait_fresh("s:a")


def test_a_claim_that_loses_the_race_to_insert_fails_no_key(db, source, poster):
    writer = db.connect()
    writer.run("SET lock_timeout = '20 ms'")
    for race in races(db, ["table_open", "CommitTransactionCommand"]):
        def put():
            with suppress(LockNotAvailable):
                writer.run("SELECT swr_put(%s, %s)", race.key, NEW)
        race.in_worker(lambda: poster.read(race.key), lambda: db.snapshot(race.key), put)
        wait_until(lambda: not db.peek(race.key).refreshing, "the demand to be settled")
        assert source.charged_keys() == [], race.step


@pytest.mark.parametrize("shim_environment", [{"SHIM_SLEEP_ON": "1"}], ids=["tickless"])
def test_a_worker_that_falls_asleep_during_a_read_is_woken(db, source, poster):
    def let_it_sleep():
        """A round with nothing to do sets no timer, which would end the sleep after it."""
        db.run("SELECT pg_cancel_backend(%s)", db.worker_pid())
        db.wait_for("SELECT wait_event_type = 'Extension' FROM pg_stat_activity"
                    " WHERE backend_type = 'swr worker'")

    poster.read("s:warm", "anonymous")
    for race in races(db, ["LWLockAcquire"]):
        race.in_session(poster, lambda: poster.read(race.key), let_it_sleep)
        db.wait_fresh(race.key)


def test_a_caller_that_loses_the_race_to_insert_queues_nothing(db, origin, source, session):
    origin.hold()
    db.run("SET lock_timeout = '20 ms'")
    for race in races(db, ["table_open"]):
        def refresh():
            with suppress(LockNotAvailable):
                theirs.append(db.refresh(race.key))
        theirs = []
        own = race.in_session(session, lambda: session.refresh(race.key), refresh)
        assert own + sum(theirs) == 1, race.step
