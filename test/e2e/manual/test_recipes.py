"""docs/recipes.md: its SQL, and its two listeners."""

import subprocess
import sys

import pytest

from harness import wait_until

from .markdown import Page
from .programs import running

RECIPES = Page.load("docs/recipes.md")
SWEEP = RECIPES.section("A slow sweep with pg_cron")


def migrate(db, origin):
    origin.route("/artists/*", {"followers": 9000})
    return Page(RECIPES.text.partition("## Joins")[0]).run(db, origin)


def test_moving_from_a_cron_job_costs_no_call(db, origin):
    [[imported]], [artist] = migrate(db, origin)
    assert imported == 2
    assert (artist.data, artist.age.seconds // 3600) == ({"followers": 120}, 5)
    assert (db.queued(), origin.count()) == ([], 0)


def test_a_join_refreshes_only_the_page(db, origin):
    migrate(db, origin)
    db.run("INSERT INTO artists SELECT n, 'Unread' FROM generate_series(4, 100) n")
    page, many, ranking = RECIPES.section("Joins").run(db, origin)
    assert [(row.name, row.status) for row in page] == [("First", "fresh"), ("Second", "stale")]
    assert {row.name for row in ranking} == {"Second", "Third"}
    assert many == [("artist:1", {"followers": 120}), ("artist:3", {"followers": 9000})]
    db.settle()
    assert sorted(request.path for request in origin.requests()) == ["/artists/2", "/artists/3"]


def test_webhooks(db, origin):
    migrate(db, origin)
    RECIPES.section("Webhooks").run(db, origin)
    db.settle()
    assert [db.peek(f"artist:{number}").data for number in (1, 2, 3)] == [
        {"followers": 121}, None, {"followers": 9000}]
    assert origin.count() == 1


def test_the_sweep_takes_old_and_absent_records_once(db, origin):
    migrate(db, origin)
    db.run(SWEEP.blocks("sql")[0])
    db.run("INSERT INTO artists (id, name) VALUES (4, 'Old'), (5, 'Unknown'), (6, 'Gone')")
    db.run("SELECT swr_put('artist:4', '{}', now() - interval '31 days')")
    origin.route("/artists/5", 404)
    origin.route("/artists/6", 410)
    assert db.value("SELECT sweep_artists()") == 4
    db.settle()
    assert sorted(request.path[-1] for request in origin.requests()) == list("3456")
    assert db.value("SELECT sweep_artists()") == 0


@pytest.mark.full
def test_pg_cron_runs_the_sweep(installation, make_cluster, origin):
    if not (installation.sharedir / "extension/pg_cron.control").exists():
        pytest.skip(f"pg_cron is not installed for PostgreSQL {installation.major}")
    cluster = make_cluster({"shared_preload_libraries": "pg_cron",
                            "cron.use_background_workers": "on"})
    db = cluster.database("postgres")
    db.run("CREATE EXTENSION swr")
    migrate(db, origin)
    [[job]], = SWEEP.run(db, origin)
    db.run("SELECT cron.alter_job(%s, schedule => '* * * * *')", job)
    wait_until(lambda: db.peek("artist:3").data == {"followers": 9000}, "the next minute", 150)
    db.close()


def test_a_driver_can_listen_on_the_channel_itself(db, origin):
    migrate(db, origin)
    [[channel]], = RECIPES.section("Listening").run(db, origin)
    listener = db.listen_on(channel)
    db.read("artist:3")
    assert listener.next() == {"key": "artist:3", "status": "fresh", "changed": True}


def check_listener(command, db, origin):
    db.add_source("artist", origin.url + "/{id}")
    with running(command, db) as next_line:
        assert next_line() == "reload everything"
        db.read("artist:a")
        assert next_line() == "reload artist:a"
        db.cluster.restart()
        assert next_line() == "reload everything"
        db.read("artist:b")
        assert next_line() == "reload artist:b"


def test_the_psycopg_listener_reconnects(own_db, origin):
    [program] = RECIPES.blocks("python")
    check_listener([sys.executable, "-c", program], own_db, origin)


@pytest.mark.full
def test_the_node_postgres_listener_reconnects(own_db, origin, tmp_path):
    subprocess.run(["npm", "install", "--prefix", tmp_path, "--ignore-scripts", "--no-audit",
                    "--no-fund", "pg@^8.23.1"], check=True)
    [program] = RECIPES.blocks("js")
    (tmp_path / "listen.mjs").write_text(program)
    check_listener(["node", tmp_path / "listen.mjs"], own_db, origin)
