"""A source with only a name, a URL and a TTL comes through an API's everyday faults."""

import time

import pytest

from e2e.reads.helpers import HOUR, MINUTE, SECOND, keys, read_many, served
from harness import NEW, OLD, Reset, Source, stays, wait_until

from .helpers import DAY, cases, lifetime


@pytest.fixture
def plain(db, origin):
    """Unlike make_source, this sets no other option."""
    name = f"plain{origin.port}"
    db.add_source(name, origin.url + "/{id}", ttl=HOUR)
    return Source(db, origin, name)


class Visitors:
    """They read twelve keys that have a stale payload, and twelve that have none."""

    def __init__(self, api):
        self.api = api
        self.keys = keys(24, api.name)
        api.put_stale(*self.keys[::2])

    def read(self):
        """Read them all, and check that no payload has been lost."""
        results = read_many(self.api.db, self.keys)
        assert all(result.data in (OLD, NEW) for result in results[::2]), results
        return results

    def all_fresh(self):
        return {result.status for result in self.read()} == {"fresh"}


@cases("fault", {"503": 503, "reset": Reset()})
@pytest.mark.paced
def test_every_key_recovers_with_the_breaker(plain, origin, fault):
    """The pace and the pause are shortened only so that the test need not wait for them."""
    plain.alter(rate=1000, breaker_pause="200 ms")
    visitors = Visitors(plain)
    origin.route("*", fault)
    wait_until(lambda: visitors.read() and len(plain.charged_keys()) >= 10, "the breaker to open")
    origin.route("*", NEW)
    wait_until(visitors.all_fresh, "every key to be fresh")
    assert plain.charged_keys() == []


@pytest.mark.full
def test_a_five_second_outage_in_real_time(plain, origin):
    visitors = Visitors(plain)
    origin.route("*", 503)
    stays(visitors.read, "the reads", seconds=5)
    origin.route("*", NEW)
    recovery = time.monotonic()
    assert len(plain.charged_keys()) >= 10
    wait_until(visitors.all_fresh, "every key to be fresh", 70 - (time.monotonic() - recovery))


def test_a_stray_404_is_checked_again_after_a_minute(plain, origin, db):
    key = plain.key("a")
    origin.route("*", OLD, 404, NEW)
    db.fetch(key)
    plain.age("a", HOUR)
    assert lifetime(db.fetch(key)) == MINUTE
    assert db.snapshot(key).data == OLD
    plain.age("a", MINUTE)
    assert served(db.fetch(key)) == ("fresh", NEW)
    assert origin.count() == 3


@pytest.mark.parametrize("ttl", [10 * MINUTE, HOUR, 3 * DAY], ids=str)
def test_a_key_that_stays_missing_costs_two_calls_more_than_one_a_ttl(plain, origin, db, ttl):
    plain.alter(ttl=ttl)
    origin.route("*", 404)
    elapsed = 0 * SECOND
    while elapsed < 3 * ttl:
        lasts = lifetime(db.fetch(plain.key("a")))
        plain.age("a", lasts - 30 * SECOND)
        assert not plain.read("a").refreshing
        plain.age("a", 30 * SECOND)
        elapsed += lasts
    assert 3 < origin.count() <= 3 + 2
