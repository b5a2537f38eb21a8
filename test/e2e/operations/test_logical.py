"""Logical replication from a database with swr."""

import pytest

from e2e.manual.markdown import Page
from harness import Source, stays, wait_until

from .helpers import keys


@pytest.fixture
def publisher(private_db):
    return private_db({"wal_level": "logical"})


def subscribe(subscriber, publisher):
    subscriber.run(f"CREATE SUBSCRIPTION feed CONNECTION '{publisher.conninfo}' PUBLICATION feed")
    subscriber.wait_for("SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel",
                        timeout=120)


def payloads(db):
    return dict(db.rows("SELECT key, data FROM swr.snapshots WHERE data IS NOT NULL"))


def test_a_consumer_without_swr_gets_every_change_even_if_it_was_away(publisher, make_cluster,
                                                                      origin):
    Source.create(publisher, origin)
    publisher.fetch("s:early")
    consumer = make_cluster({"wal_retrieve_retry_interval": "100ms"}).create_database(
        extension=False)
    consumer.run("CREATE SCHEMA swr; CREATE TABLE swr.snapshots"
                 " (key text PRIMARY KEY, data jsonb, fetched_at timestamptz,"
                 " not_found_at timestamptz)")
    publisher.run(Page.load("docs/operations.md").section("Feeding other systems").blocks("sql")[0])
    subscribe(consumer, publisher)
    assert payloads(consumer) == {"s:early": {"path": "/early", "n": 1}}

    consumer.cluster.stop()
    publisher.refresh(*keys(20))
    publisher.settle()
    publisher.run("SELECT swr_put('s:1', '\"put\"'), swr_forget('s:early')")
    consumer.cluster.start()

    assert len(payloads(publisher)) == 20
    wait_until(lambda: payloads(consumer) == payloads(publisher), "the consumer to catch up")


def test_every_update_and_delete_works_under_a_publication_of_all_tables(publisher, origin):
    db = publisher
    db.run("CREATE PUBLICATION everything FOR ALL TABLES")
    db.insert("swr.budgets", name="plan", calls=100, period="1 day")
    Source.create(db, origin, budget="plan", retention="1 hour")
    assert db.fetch("s:a").status == "fresh"
    db.run("SELECT swr_put('s:old', '1', now() - interval '59 minutes 59 seconds')")
    db.run("SELECT swr_pin('s:a', '1 hour'), swr_unpin('s:a'), swr_forget('s:a')")
    db.wait_for("SELECT count(data) = 0 AND count(*) < 2 FROM swr.snapshots")

    tables = db.column("SELECT tablename FROM pg_publication_tables WHERE schemaname = 'swr'")
    assert "refresh_queue" in tables
    for table in tables:
        db.run(f"DELETE FROM swr.{table}")


def test_a_subscriber_with_swr_serves_replicated_snapshots(publisher, private_db, origin):
    Source.create(publisher, origin)
    publisher.fetch("s:early")
    subscriber = private_db({"wal_retrieve_retry_interval": "100ms"})
    publisher.run("CREATE PUBLICATION feed FOR TABLE swr.sources, swr.snapshots")
    subscribe(subscriber, publisher)
    assert subscriber.peek("s:early").status == "fresh"

    Source.create(publisher, origin, name="late")
    publisher.fetch("late:a")
    subscriber.wait_for("SELECT count(data) = 2 FROM swr.snapshots")
    assert subscriber.peek("late:a").data == {"path": "/a", "n": 1}

    publisher.run("DELETE FROM swr.sources")
    subscriber.wait_for("SELECT count(*) = 0 FROM swr.snapshots")
    assert origin.count() == 2


def test_a_subscriber_clears_nothing_until_its_subscription_is_dropped(publisher, private_db,
                                                                       origin):
    def put_expiring(key):
        subscriber.run("SELECT swr_put(%s, '1', clock_timestamp() - interval '3599 seconds')", key)

    Source.create(publisher, origin, retention="1 hour", timeout="30 s")
    subscriber = private_db({"wal_retrieve_retry_interval": "100ms"})
    publisher.run("CREATE PUBLICATION feed FOR TABLE swr.sources, swr.snapshots")
    subscribe(subscriber, publisher)
    gate = origin.hold()
    publisher.refresh("s:a")
    subscriber.wait_for("SELECT count(*) = 1 FROM swr.snapshots")

    # This payload prompts a sweep, which would also delete the row of s:a while it is empty.
    put_expiring("s:old")
    subscriber.wait_for("SELECT status = 'miss' FROM swr_peek('s:old')")
    stays(lambda: payloads(subscriber) == {"s:old": 1}, "the payload being kept", 1.5)
    gate.release()
    assert subscriber.wait_fresh("s:a").data == {"path": "/a", "n": 1}

    subscriber.run("DROP SUBSCRIPTION feed")
    put_expiring("s:own")
    wait_until(lambda: payloads(subscriber).keys() == {"s:a"}, "the sweep")
