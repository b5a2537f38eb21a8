"""From CREATE EXTENSION in a running database to fresh data."""

import os
import subprocess
import sys
from datetime import timedelta

import pytest

from harness import CHECKOUT


def test_miss_notification_fresh_without_a_restart(make_db, origin):
    db = make_db(extension=False)
    assert db.value("SHOW shared_preload_libraries") == ""
    db.run("CREATE EXTENSION swr")
    origin.route("/repos/curl/curl", {"stargazers_count": 7})
    db.add_source("github", origin.url + "/repos/{owner}/{repo}", id_format="{owner}/{repo}",
                  ttl="1 hour", headers={"Accept": "application/vnd.github+json"})
    listener = db.listen()

    first = db.read("github:curl/curl")
    assert (first.status, first.data, first.refreshing) == ("miss", None, True)
    assert listener.next() == {"key": "github:curl/curl", "status": "fresh", "changed": True}

    second = db.read("github:curl/curl")
    assert (second.status, second.refreshing, second.error) == ("fresh", False, None)
    assert db.value("SELECT swr_get('github:curl/curl') ->> 'stargazers_count'") == "7"
    [request] = origin.requests()
    assert request.headers["accept"] == "application/vnd.github+json"
    assert db.queued() == []


def test_the_lease_and_queue_row_are_committed_when_a_read_returns(db, origin):
    origin.hold()
    db.add_source("s", origin.url + "/{id}")
    observer = db.connect()
    db.read("s:a")
    assert observer.queued() == ["s:a"]
    assert observer.value("SELECT lease_until - now() BETWEEN '4 minutes' AND '5 minutes'"
                          " FROM swr.snapshots")


@pytest.mark.parametrize("audience, hours, status, refreshing", [
    ("owner", 23, "fresh", False), ("owner", 25, "stale", True),
    ("visitor", 71, "fresh", False), ("visitor", 73, "stale", True),
    ("anonymous", 71, "fresh", False), ("anonymous", 73, "stale", False),
])
def test_each_audience_has_its_ttl(db, origin, audience, hours, status, refreshing):
    db.add_source("s", origin.url + "/{id}")
    db.run("SELECT swr_put('s:a', '1', now() - %s)", timedelta(hours=hours))
    result = db.read("s:a", audience)
    assert (result.status, result.data, result.refreshing) == (status, 1, refreshing)
    db.settle()
    assert origin.count() == refreshing


def test_the_manual_cooldown_reports_the_time_left(db, origin):
    db.add_source("s", origin.url + "/{id}")
    assert db.manual("s:a")[:2] == (True, "queued")
    db.settle()
    ends = db.snapshot("s:a").last_manual_at + timedelta(hours=24)

    before = db.value("SELECT clock_timestamp()")
    refusal = db.manual("s:a")
    after = db.value("SELECT clock_timestamp()")
    assert (refusal.queued, refusal.reason) == (False, "cooldown")
    assert ends - after <= refusal.retry_after <= ends - before
    assert origin.count() == 1


@pytest.mark.paced
def test_the_demo_shows_each_state(installation):
    environment = {"PYTHONPATH": CHECKOUT / "test", "SWR_STAGE": installation.root}
    done = subprocess.run([sys.executable, CHECKOUT / "scripts/demo.py"], text=True,
                          capture_output=True, env=os.environ | environment)
    assert done.returncode == 0, done.stderr
    rest = done.stdout
    for text in (" miss ", '"status": "fresh"', '{"celsius": 11}', " stale ", '"status": "fresh"',
                 '{"celsius": 12}', '"status": "error"', ' stale  | {"celsius": 12}', "503",
                 "those reads: 0.", " queued ", " cooldown | 23:59:"):
        _, found, rest = rest.partition(text)
        assert found, f"{text!r} is missing or out of order in:\n{done.stdout}"
