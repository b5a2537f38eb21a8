"""Downloads that rest for the sake of others lose no bytes, and still time out."""

import gzip
import hashlib
import random

import pytest

from e2e.upstreams.checks import assert_failure
from harness import Raw, Response, Source, wait_until

from .bodies import MB
from .libcurl import needs_pausing


@pytest.fixture
def db(private_db):
    return private_db()


def until_closed(body, headers=b""):
    return Raw(b"HTTP/1.1 200 OK\r\n" + headers + b"Connection: close\r\n\r\n" + body)


def test_bodies_that_end_with_their_connection_are_whole(db, origin):
    """Nothing in such a body, or in its headers, would show that a part is missing."""
    api = Source.create(db, origin, format="text", concurrency=24)
    body = (random.Random(1).randbytes(1000).hex() * 2500).encode()
    plain, compressed = origin.hold("/plain*"), origin.hold("/gzip*")
    ids = [f"{kind}{number}" for kind in ("plain", "gzip") for number in range(12)]
    api.queue(*ids)
    origin.wait(len(ids))
    compressed.release(until_closed(gzip.compress(body), b"Content-Encoding: gzip\r\n"))
    plain.release(until_closed(body))
    db.settle()
    assert db.column("SELECT coalesce(md5(data #>> '{}'), error) FROM swr.snapshots") == \
        [hashlib.md5(body).hexdigest()] * len(ids)


@needs_pausing
def test_a_request_times_out_while_its_sources_compressed_bodies_keep_coming(db, origin):
    count = 2000
    api = Source.create(db, origin, timeout="1 s", max_bytes=8 * MB)
    origin.route("*", Response(gzip.compress(bytes(9 * MB)), headers={"Content-Encoding": "gzip"}))
    gate = origin.hold("/hangs")
    api.queue("hangs")
    gate.wait()
    api.queue(*range(count))
    wait_until(lambda: not api.peek("hangs").refreshing, "the timeout")
    assert origin.count() < count
    assert_failure(api.peek("hangs"), "timed out")
