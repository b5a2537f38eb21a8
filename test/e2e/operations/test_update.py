"""ALTER EXTENSION swr UPDATE from 1.0's schema, and a 1.0 dump, under the present library."""

import hashlib
import re
from contextlib import closing

import psycopg
import pytest

from harness import CHECKOUT, Json, stays

from . import catalog, release_1_0
from .release_1_0 import ROLE, installed_version, worker_problem

VERSION = re.search(r"default_version = '(.*)'", (CHECKOUT / "swr.control").read_text())[1]
UPDATE = "ALTER EXTENSION swr UPDATE"

QUEUE_A_KEY = """
    INSERT INTO swr.refresh_queue (key, source, priority, attempts, token, queued_at, due_at)
    VALUES ('defaults:queued', 'defaults', 3, 0, 1, now(), now())"""
USER_OBJECTS = f"""
    CREATE VIEW my_sources AS SELECT name, url, ttl, max_pages, backoff_base, channel
    FROM swr.sources;
    CREATE VIEW my_stats AS SELECT source, fetches, queued, calls_saved FROM swr.stats;
    CREATE VIEW my_ages AS SELECT source, age_up_to, bar FROM swr.age_histogram;
    CREATE VIEW my_health AS SELECT check_name, ok FROM swr_health();
    CREATE VIEW my_reads AS SELECT r.key, r.status FROM paths, swr_peek(paths.key) r;

    CREATE TABLE changes (key text);
    CREATE FUNCTION note_change() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN INSERT INTO public.changes VALUES (NEW.key); RETURN NULL; END $$;
    CREATE TRIGGER note_change AFTER INSERT OR UPDATE OF data ON swr.snapshots
    FOR EACH ROW EXECUTE FUNCTION note_change();
    CREATE INDEX by_path ON swr.snapshots ((data ->> 'path'));

    GRANT USAGE ON SCHEMA swr TO {ROLE};
    GRANT SELECT ON swr.stats, swr.pins, my_stats TO {ROLE};
    GRANT SELECT (name, ttl) ON swr.sources TO {ROLE};
    GRANT EXECUTE ON FUNCTION swr.counters(), swr_health(), swr_set_secret(text, text) TO {ROLE};
    GRANT EXECUTE ON FUNCTION swr_metrics() TO PUBLIC;
    REVOKE EXECUTE ON FUNCTION swr_forget(text) FROM PUBLIC;
    REVOKE SELECT ON swr.age_histogram FROM pg_monitor;
    """ + "".join(f"ALTER TABLE swr.{table} ADD mine text NOT NULL DEFAULT 'my {table}';"
                  for table in release_1_0.TABLES)


@pytest.fixture
def old(make_cluster, origin):
    """A full 1.0 database."""
    db = release_1_0.restore(make_cluster(), origin, "1.0")
    yield db
    db.close()


def test_the_install_script_of_1_0_is_as_released(installation):
    script = (installation.sharedir / "extension/swr--1.0.sql").read_bytes()
    assert hashlib.sha256(script).hexdigest() == (
        "1efd6e2ac564315f43327901c921073b6f0f289dc1471b25203fe22f8d623eb2")


@pytest.mark.parametrize("preparation, schema", [
    ("SELECT", "public"),
    ('CREATE SCHEMA "My Tools"', '"My Tools"'),
    ("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC, pg_signal_backend;"
     "ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO pg_signal_backend", "public"),
], ids=["plain", "another_schema", "default_privileges"])
def test_an_updated_database_has_the_catalog_of_a_new_one(make_db, preparation, schema):
    updated, new = make_db(extension=False), make_db(extension=False)
    updated.run(f"{preparation}; CREATE EXTENSION swr VERSION '1.0' SCHEMA {schema}")
    new.run(f"{preparation}; CREATE EXTENSION swr SCHEMA {schema}")
    assert catalog.describe(updated) != catalog.describe(new)

    updated.run(UPDATE)
    assert catalog.differences(catalog.describe(updated), catalog.describe(new)) == {}


@pytest.mark.parametrize("change", [
    "ALTER TABLE swr.sources ALTER ttl SET DEFAULT '1 hour'",
    "ALTER TABLE swr.pins ALTER every DROP NOT NULL",
    "ALTER TABLE swr.pins ALTER source SET (n_distinct = 1)",
    "ALTER TABLE swr.sources DROP CONSTRAINT burst_is_positive",
    "ALTER TABLE swr.sources ENABLE TRIGGER changed",
    "ALTER TABLE swr.snapshots RESET (fillfactor)",
    "DROP INDEX swr.pins_order",
    "ALTER FUNCTION swr_peek PARALLEL UNSAFE",
    "ALTER EXTENSION swr DROP VIEW swr.stats",
    "COMMENT ON COLUMN swr.result.age IS 'other'",
    "GRANT SELECT (name) ON swr.secrets TO PUBLIC",
    "GRANT EXECUTE ON FUNCTION swr_probe TO PUBLIC"])
def test_the_comparison_of_catalogs_notices(db, change):
    before = catalog.describe(db)
    db.run(change)
    assert catalog.differences(before, catalog.describe(db))


def test_rows_and_a_users_objects_survive_the_update(old, origin):
    old.run(QUEUE_A_KEY)
    old.run(USER_OBJECTS)
    columns = release_1_0.columns(old)
    before = release_1_0.rows(old, columns)
    assert all(before.values())

    with old.connect(autocommit=False) as session:
        session.run(UPDATE)
        # The worker may change rows as soon as this commits.
        assert release_1_0.rows(session, columns) == before
        assert session.rows("TABLE changes") == []
        session.commit()
    assert installed_version(old) == VERSION

    new = release_1_0.restore(old.cluster, origin)
    new.run(USER_OBJECTS)
    assert catalog.differences(catalog.describe(old), catalog.describe(new)) == {}

    app = old.connect(user=ROLE)
    release_1_0.assert_serves_the_dump(app)
    release_1_0.assert_refreshes(old, origin)
    old.settle()
    assert old.peek("defaults:queued").status == "fresh"
    assert "defaults:b" in old.column("TABLE changes")
    assert set(old.column("SELECT mine FROM swr.snapshots")) == {"my snapshots"}
    assert app.value("SELECT fetches FROM my_stats WHERE source = 'defaults'") == 2
    assert app.value("SELECT key FROM paths WHERE path = '/b'") == "defaults:b"
    assert all(old.rows(f"TABLE my_{view}") for view in ("sources", "ages", "health", "reads"))


def update_with_notices(db):
    """Update, and return each NOTICE's message and hint."""
    notices = []
    with db.connect() as session:
        session.add_notice_handler(
            lambda notice: notices.append((notice.message_primary, notice.message_hint)))
        session.run(UPDATE)
    return notices


def test_the_update_names_the_sources_that_keep_an_old_default(old, origin):
    old.add_source("chosen", origin.url + "/{id}", max_pages=3, backoff_base="1 minute",
                   backoff_max="1 hour", channel="mine")
    notices = update_with_notices(old)
    assert [re.search(r"default (\w+) = .*: (.*)", message).groups() for message, _ in notices] == [
        ("max_pages", "defaults, oauth, s"), ("backoff_base", "defaults, oauth"),
        ("backoff_max", "defaults, oauth"), ("channel", "defaults, oauth, s")]

    for _, hint in notices:
        old.run(re.search("UPDATE .*;", hint)[0])
    assert old.rows("SELECT name, max_pages, backoff_base::text, backoff_max::text,"
                    " regexp_replace(channel, '^swr_[0-9a-f]{32}$', 'random')"
                    " FROM swr.sources ORDER BY name") == [
        ("chosen", 3, "00:01:00", "01:00:00", "mine"), ("defaults", None, None, None, "random"),
        ("oauth", None, None, None, "random"), ("s", None, "100 years", "100 years", "random")]
    assert old.value("SELECT count(DISTINCT channel) FROM swr.sources") == 4
    assert old.peek("s:tagged").status == "stale"

    listener = old.listen("defaults")
    origin.route("/list", Json([1], headers={"Link": '<?page=2>; rel="next"'}))
    old.read("defaults:list")
    assert listener.next("defaults:list")["status"] == "error"
    assert "max_pages" in old.peek("defaults:list").error


def test_the_update_is_silent_if_no_source_keeps_one(make_db, origin):
    db = make_db(extension=False)
    db.run("CREATE EXTENSION swr VERSION '1.0'")
    db.add_source("chosen", origin.url + "/{id}", max_pages=3, backoff_base="1 minute",
                  backoff_max="1 hour", channel=None)
    assert update_with_notices(db) == []


def test_the_update_counts_the_keys_whose_ids_are_split_differently(make_db, origin):
    db = make_db(extension=False)
    db.run("CREATE EXTENSION swr VERSION '1.0'; ALTER TABLE swr.sources ADD literals text")
    for name, id_format in [("whole", "{a}"), ("dash", "{a}-{b}"), ("path", "v/{a}/{b}::{c}"),
                            ("clean", "{a}/{b}")]:
        db.add_source(name, origin.url + "/{a}", id_format=id_format, max_pages=3, paused=True,
                      backoff_base="1 minute", backoff_max="1 hour", channel=None)
    db.run("INSERT INTO swr.snapshots (key) SELECT unnest(%s::text[])",
           ["whole:a\\b-c", "clean:a-b/c:d", "dash:a-b", "dash:x-2024-01", "dash:a-b\\c",
            "path:v/a/b::c", "path:v/a/b::c::d", "path:v/a/fe80:::80"])
    db.run("INSERT INTO swr.pins (key, source, every, due_at)"
           " SELECT unnest(%s::text[]), 'dash', '1 day', now()", ["dash:a-b\\c", "dash:a-b-c"])
    (message, _), = update_with_notices(db)
    assert message.endswith(": dash (3), path (2)")


def test_a_source_that_keeps_the_public_channel_is_still_heard_there(old):
    listener = old.listen_on("swr")
    old.run(UPDATE)
    old.read("defaults:a")
    assert listener.next("defaults:a")["status"] == "fresh"


@pytest.mark.parametrize("table, column", [("sources", "charset"), ("snapshots", "retry_flags")])
def test_a_users_column_with_a_new_name_stops_the_update_until_renamed(make_db, table, column):
    db = make_db(extension=False)
    db.run(f"CREATE EXTENSION swr VERSION '1.0'; ALTER TABLE swr.{table} ADD {column} text")
    before = catalog.describe(db)
    with pytest.raises(psycopg.errors.DuplicateColumn, match=column):
        db.run(UPDATE)
    assert catalog.describe(db) == before

    db.run(f"ALTER TABLE swr.{table} RENAME {column} TO mine; {UPDATE}")
    assert installed_version(db) == VERSION


def test_the_update_resets_options_on_its_own_objects(make_db):
    db = make_db(extension=False)
    db.run("CREATE EXTENSION swr VERSION '1.0'; ALTER FUNCTION swr_health SET work_mem = '1MB';"
           "ALTER VIEW swr.stats SET (security_barrier);"
           "ALTER TABLE swr.sources ALTER channel SET DEFAULT 'app', ALTER max_pages SET DEFAULT 5")
    db.run(UPDATE)
    assert catalog.differences(catalog.describe(db), catalog.describe(make_db())) == {}


def test_a_dump_with_whole_rows_of_a_view_restores_by_way_of_1_0(old):
    old.run("CREATE TABLE history AS SELECT s FROM swr.stats s")
    script = old.cluster.run("pg_dump", dbname=old.name).stdout
    with closing(old.cluster.create_database(extension=False)) as copy:
        copy.run("CREATE EXTENSION swr VERSION '1.0'")
        old.cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", dbname=copy.name, input=script)
        copy.run(UPDATE)
        sources = "SELECT (s).source FROM history ORDER BY 1"
        assert copy.column(sources) == old.column(sources) != []


def test_a_dump_after_the_update_still_has_a_users_privileges(old):
    old.run(USER_OBJECTS)

    def privileges():
        script = old.cluster.run("pg_dump", "--schema-only", dbname=old.name).stdout
        return sorted(re.findall("^(?:GRANT|REVOKE) .*", script, re.M))
    before = [re.sub(r"\(.*\)", "", line) for line in privileges()]
    old.run(UPDATE)
    assert [re.sub(r"\(.*\)", "", line) for line in privileges()] == before


def test_before_the_update_reads_answer_and_ask_for_nothing(old, origin):
    old.run(QUEUE_A_KEY)
    app = old.connect(user=ROLE)
    app.run("SET statement_timeout = '20 s'")
    release_1_0.assert_serves_the_dump(app)
    stale, absent = app.read("s:outdated"), app.read("s:absent", wait="1 hour")
    assert (stale.status, stale.data, stale.refreshing) == ("stale", 1, False)
    assert (absent.data, absent.refreshing) == (None, False)

    assert UPDATE in worker_problem(old)
    assert "restart" not in worker_problem(old)
    assert old.value("SELECT stale FROM swr.stats WHERE source = 's'") >= 1
    assert "swr_reads_total" in old.value("SELECT swr_metrics()")
    stays(lambda: origin.count() == 0 and old.queued() == ["defaults:queued"], "the silence")


def test_before_the_update_puts_and_invalidations_work(old, origin):
    assert old.value("SELECT swr_put('s:new', '1')")
    assert old.value("SELECT swr_put('s:outdated', '2')")
    assert old.value("SELECT swr_invalidate('s:tagged')")
    assert old.value("SELECT swr_invalidate_prefix('s:man')") == 1
    assert old.value("SELECT swr_forget('s:final')")
    expected = {"s:new": ("fresh", 1), "s:outdated": ("fresh", 2), "s:tagged": ("stale", {"v": 1}),
                "s:manual": ("stale", {"path": "/manual", "n": 1}), "s:final": ("miss", None)}

    def answers():
        return {key: (old.peek(key).status, old.peek(key).data) for key in expected}
    assert answers() == expected
    assert origin.count() == 0
    old.run(UPDATE)
    assert answers() == expected


def test_before_the_update_a_probe_is_refused(old, origin):
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState) as refusal:
        old.run("SELECT swr_probe('s:a')")
    assert "swr_health()" in refusal.value.diag.message_hint
    assert origin.count() == 0


def test_queued_keys_and_pins_resume_at_the_first_call_after_the_update(old, origin):
    old.run(QUEUE_A_KEY)
    old.run("INSERT INTO swr.pins (key, source, every, due_at)"
            " VALUES ('defaults:due', 'defaults', '1 day', now())")
    app = old.connect(user=ROLE)
    assert not app.read("s:outdated").refreshing

    old.run(UPDATE)
    app.read("s:tagged")
    origin.wait(1, "/queued")
    origin.wait(1, "/due")
    assert app.fetch("s:outdated").status == "fresh"
    assert worker_problem(old) == ""


def test_an_update_that_is_rolled_back_changes_nothing(old, origin):
    before = catalog.describe(old)
    old.run(QUEUE_A_KEY)
    old.run(f"BEGIN; {UPDATE}; SELECT swr_peek('s:tagged'); ROLLBACK")

    assert catalog.describe(old) == before
    assert not old.read("s:outdated").refreshing
    assert UPDATE in worker_problem(old)
    stays(lambda: origin.count() == 0, "the silence")


def test_each_database_is_updated_by_itself(old, origin):
    other = release_1_0.restore(old.cluster, origin, "1.0")
    other.run(UPDATE)

    assert other.fetch("s:outdated").status == "fresh"
    assert not old.read("s:outdated").refreshing
    assert (worker_problem(other), UPDATE in worker_problem(old)) == ("", True)


def test_a_standby_serves_before_and_after_the_update(old, make_cluster):
    standby = make_cluster(primary=old.cluster)
    replica = standby.database(old.name)
    app = replica.connect(user=ROLE)
    release_1_0.assert_serves_the_dump(app)

    old.run(UPDATE)
    standby.wait_for_replay(old.cluster)
    release_1_0.assert_serves_the_dump(app)
    assert worker_problem(replica) == ""


def test_a_dump_of_1_0_restores_into_this_version(old, origin):
    restored = release_1_0.restore(old.cluster, origin)
    columns = release_1_0.columns(old)

    assert installed_version(restored) == VERSION
    assert release_1_0.rows(restored, columns) == release_1_0.rows(old, columns)
    assert (restored.worker_pid(), origin.count()) == (None, 0)
    release_1_0.assert_serves_the_dump(restored.connect(user=ROLE))
    release_1_0.assert_refreshes(restored, origin)
