"""Each part of the worker's turn stops when its time is up, and takes the sources in turn.

A slower machine only does less in a slice, which these tests allow.
"""

import gzip
import time

import pytest

from e2e.isolation.bodies import KB, MB, Stalled, padded
from e2e.isolation.libcurl import needs_pausing
from e2e.isolation.processes import temporary_files
from harness import NEW, Json, Raw, Response, stays, wait_until

from .stepping import Stepper

SLICE = 0.01


class Acknowledged(Raw):
    """Notes each request whose client has read all of the response, and so has hung up."""

    def __init__(self, response):
        super().__init__(response.data)
        self.read = []

    def send(self, peer, request):
        peer.socket.sendall(self.data)
        wait_until(peer.hung_up, "the client to hang up")
        self.read.append(request)
        return False


def use_up_the_slice():
    """For a worker that is stopped."""
    stopped_at = time.monotonic()
    wait_until(lambda: time.monotonic() > stopped_at + SLICE, "the slice to pass")


def deliver(gate, response):
    reply = Acknowledged(response)
    gate.release(reply)
    wait_until(lambda: len(reply.read) == len(gate.requests), "the responses to be read")


@pytest.mark.parametrize("values", [8 * KB, 42 * KB], ids=["part of a slice", "a whole slice"])
def test_a_body_is_decoded_before_another_sources_earlier_ones(db, origin, source, values):
    count = 90
    busy = source.add("busy", "/busy/{id}")
    many, last = origin.hold("/busy/*"), origin.hold("/busy/last")
    busy.queue(*range(count), "last")
    many.wait(count)
    last.wait()
    own = source.hold("a")

    # While DDL has a table, the worker takes responses in and decodes none.
    ddl = db.connect(autocommit=False)
    ddl.run("LOCK swr.pins")
    # Each of these is light enough for the worker, and all together take many slices.
    deliver(many, Response(b"[" + b"{}," * values, close=True))
    deliver(last, Response(status=429, headers={"Retry-After": 3600}, close=True))
    deliver(own, Json(NEW, close=True))
    with Stepper(db, db.worker_pid(), ["CommitTransactionCommand"]) as worker:
        assert worker.advance(lambda: False)
        ddl.commit()
        while db.snapshot("s:a").data is None:
            assert worker.advance(lambda: False)
        assert busy.stats().held is None
    busy.wait_held("throttled")


def test_a_key_is_written_before_another_sources_earlier_ones(db, origin, source, poster):
    count = 5
    source.add("busy", "/busy/{id}", concurrency=1)
    source.sync()
    origin.hold()
    with Stepper(db, db.worker_pid(), ["table_open"]) as worker:
        assert poster.read("busy:0").refreshing
        assert worker.advance(lambda: False)
        for key in [*(f"busy:{id}" for id in range(1, count)), "s:a"]:
            assert poster.read(key).refreshing
        while db.snapshot("s:a") is None:
            use_up_the_slice()
            assert worker.advance(lambda: False)
        assert db.value("SELECT count(*) FROM swr.snapshots WHERE key LIKE 'busy:%'") < count


def open_connections(db, origin, busy, count):
    gate = origin.hold("/busy/*", NEW)
    busy.queue(*range(count))
    gate.wait(count)
    gate.release()
    db.settle()


@pytest.mark.parametrize("slow_call", ["table_open", "curl_multi_socket_action"],
                         ids=["preparing", "starting"])
def test_a_request_is_sent_before_another_sources_earlier_ones(db, origin, source, slow_call):
    count = 20
    busy = source.add("busy", "/busy/{id}")
    open_connections(db, origin, busy, count + 1)
    origin.hold()
    with Stepper(db, db.worker_pid(), [slow_call]) as worker:
        db.refresh(*map(busy.key, range(count)), "s:a")
        while worker.advance(lambda: origin.count("/a")):
            use_up_the_slice()
        stays(lambda: origin.count("/busy/*") - (count + 1) < count, "some being unsent")


@needs_pausing
def test_one_call_of_libcurl_expands_one_of_a_sources_compressed_bodies(db, origin, source):
    count = 10
    reply = Stalled(b"")
    reply.data = Response(gzip.compress(bytes(15 * MB)), headers={"Content-Encoding": "gzip"}).data
    gate = origin.hold("/busy/*")
    source.add("busy", "/busy/{id}").queue(*range(count))
    gate.wait(count)
    with Stepper(db, db.worker_pid(), ["curl_multi_socket_action"]) as worker:
        gate.release(reply)
        assert worker.advance(lambda: False)
        # libcurl reads a new connection out of turn once its timer is due, as all are by then.
        due_at = time.monotonic() + 0.5
        wait_until(lambda: len(reply.sent) == count and time.monotonic() > due_at, "the timers")
        worker.advance(lambda: len(temporary_files(db)) == count)
        assert len(temporary_files(db)) <= 1


def test_a_small_response_is_stored_before_earlier_downloads_are_read(db, origin, source):
    count = 20
    busy = source.add("busy", "/busy/{id}")
    # Each fits in a socket's buffer, and takes about a slice to expand.
    large, small = Stalled(b""), Stalled(b"")
    large.data = Response(gzip.compress(bytes(15 * MB)), headers={"Content-Encoding": "gzip"}).data
    small.data = Json(NEW).data + b" "  # Only this byte too many is held back.

    # A new connection has a timer, on which libcurl reads it out of turn. So these are reused.
    open_connections(db, origin, busy, count + 1)

    many = origin.hold("/busy/*")
    busy.queue(*range(count))
    many.wait(count)
    own = source.hold("a")
    # A socket that leaves the worker's list gives its place to the last, which must be no shortcut.
    silent = origin.hold("/silent/*")
    source.add("silent", "/silent/{id}").queue(*range(count))
    silent.wait(count)
    with Stepper(db, db.worker_pid(), ["LWLockAcquire"]) as worker:
        assert worker.advance(lambda: False)
        many.release(large)
        own.release(small)
        wait_until(lambda: len(large.sent) == count and small.sent, "the responses to be sent")
        while db.snapshot("s:a").data is None:
            assert worker.advance(lambda: False)
        assert len(temporary_files(db)) < count


@needs_pausing
def test_a_large_download_takes_no_more_once_the_slice_is_over(db, origin, source):
    def lacks_its_last_byte():
        return [file.stat().st_size for file in temporary_files(db)] == [len(body) - 1]

    body = padded(200 * KB)
    reply = Stalled(body)
    origin.route("/a", reply)
    source.queue("a")
    wait_until(lacks_its_last_byte, "the download to stall")
    # It stops before it serves a socket, and before it resumes a download.
    with Stepper(db, db.worker_pid(), ["curl_multi_socket_action", "curl_easy_pause"]) as worker:
        reply.release()
        assert worker.advance(lambda: False)
        use_up_the_slice()
        worker.advance(lambda: not lacks_its_last_byte())
        assert lacks_its_last_byte()
    assert source.outcome("a").status == "fresh"
