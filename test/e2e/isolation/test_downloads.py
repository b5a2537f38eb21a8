"""Bodies in transit take little memory, hold up no other download, and leave no file."""

import gzip

import pytest

from e2e.upstreams.checks import assert_failure
from e2e.upstreams.test_nginx import Nginx
from harness import Endless, Response, Source, wait_until

from .bodies import KB, MB, Stalled
from .helpers import Bystander, stored, wait_stored
from .processes import Growth, measures_memory, temporary_files, wait_no_files

CAP = 128 * MB


def spaced(size):
    """A tiny value in a large body, which costs nothing but its transit."""
    return b'{"v": 1}'.ljust(size)


def stall(api, count, size):
    """Have so many downloads each lack only their last byte."""
    reply = Stalled(spaced(size))
    api.origin.route("*", reply)
    api.queue(*range(count))
    wait_until(lambda: len(reply.sent) == count, "the downloads to be taken in")
    return reply


def test_ten_slow_downloads_hold_up_no_other(make_source, db, bystander):
    api = make_source(extract="$.v")
    reply = stall(api, 10, 9 * MB)
    wait_until(lambda: len(temporary_files(db)) == 10, "a file for each download")
    bystander.check(large=True)
    bystander.check()
    assert stored(api) == 0

    reply.release()
    assert [result.data for result in api.outcomes(*range(10))] == [1] * 10
    wait_no_files(db)


def test_only_the_servers_user_can_read_a_download(make_source, db):
    stall(make_source(), 1, MB)
    (file,) = wait_until(lambda: temporary_files(db), "a file")
    assert file.stat().st_mode & 0o077 == 0


ENDINGS = {
    "the connection is lost": lambda api: api.origin.drop_connections(),
    "the source is deleted": lambda api: api.db.run("DELETE FROM swr.sources"),
    "the extension is dropped": lambda api: api.db.run("DROP EXTENSION swr"),
    "the worker is terminated": lambda api: api.db.terminate_worker(),
}


@pytest.mark.parametrize("end", ENDINGS.values(), ids=ENDINGS.keys())
def test_no_file_is_left_when(make_source, origin, db, end):
    api = make_source()
    reply = stall(api, 2, MB)
    wait_until(lambda: len(temporary_files(db)) == 2, "the files")
    origin.route("*", 500)
    end(api)
    reply.release()
    wait_no_files(db)


def test_a_disk_that_is_slow_to_remove_a_body_holds_up_nothing(private_db, origin, make_origin,
                                                               server_tmp):
    hanging = server_tmp / "hanging"
    db = private_db(shim="unlink_shim.c", SHIM_HANGING=str(hanging))
    bystander = Bystander(db, make_origin())
    api = Source.create(db, origin, extract="$.v")
    origin.route("*", Response(spaced(2 * MB)))

    # In all there are more files than can be removed at once, so each removal must make room again.
    for ids in (range(first, first + 3) for first in range(0, 24, 3)):
        hanging.touch()
        try:
            api.queue(*ids)
            assert [result.data for result in api.outcomes(*ids)] == [1] * len(ids)
            bystander.check(large=True)
            assert len(temporary_files(db)) >= len(ids)
        finally:
            hanging.unlink()
        wait_no_files(db)


def test_a_download_that_stalls_times_out(make_source, db):
    result = make_source(timeout="300 ms").attempt("a", Stalled(spaced(MB)))
    assert_failure(result, "the request timed out after")
    wait_no_files(db)


def test_a_download_that_trickles_times_out(make_source):
    result = make_source(timeout="300 ms").attempt("a", Endless(b" ", pause=0.001))
    assert_failure(result, "the request timed out after")


def test_a_compressed_body_is_refused_at_max_bytes(make_source, db, bystander):
    reply = Response(gzip.compress(spaced(20 * MB), 1), headers={"Content-Encoding": "gzip"})
    assert_failure(make_source().attempt("a", reply), "max_bytes")
    bystander.check()
    wait_no_files(db)


@pytest.mark.full
@measures_memory
def test_many_small_bodies_in_transit_stay_within_the_cap(private_db, origin, make_origin):
    db = private_db({"swr.max_in_flight": 1000, "max_files_per_process": 4000}, open_files=4096)
    bystander = Bystander(db, make_origin())
    api = Source.create(db, origin, extract="$.v", concurrency=700)
    bystander.check()
    with Growth(db) as growth:
        reply = stall(api, 700, 120 * KB)
        wait_until(lambda: temporary_files(db), "a body that no longer fits in memory")
        bystander.check()
        reply.release()
        wait_stored(api, 700)
    assert growth.worker < CAP
    wait_no_files(db)


def fetch_at_once(api, count, bystander):
    """All are stored within the default timeout, and the worker keeps to the cap."""
    api.alter(extract="$.v", concurrency=count, timeout="10 s", breaker_failures=1)
    bystander.check()
    with Growth(api.db) as growth:
        api.queue(*range(count))
        wait_until(lambda: temporary_files(api.db), "the downloads to begin")
        bystander.check(large=True)
        wait_stored(api, count)
    assert api.stats().fetches == count
    assert growth.worker < CAP
    wait_no_files(api.db)


@pytest.mark.full
@measures_memory
def test_40_bodies_of_15_mb(make_source, origin, bystander):
    origin.route("*", Response(spaced(15 * MB)))
    fetch_at_once(make_source(), 40, bystander)


@pytest.mark.full
@measures_memory
def test_60_compressed_bodies(make_source, origin, bystander):
    origin.route("*", Response(gzip.compress(spaced(15 * MB)),
                               headers={"Content-Encoding": "gzip"}))
    fetch_at_once(make_source(), 60, bystander)


@pytest.mark.full
@measures_memory
def test_60_bodies_over_http2(make_source, server_tmp, authority, bystander):
    nginx = Nginx(server_tmp, authority)
    try:
        wait_until(nginx.ready, "nginx")
        nginx.write("record", spaced(10 * MB).decode())
        fetch_at_once(make_source(nginx.url + "/any/{id}", ca_file=authority.ca_file,
                                  headers={"Accept-Encoding": "identity"}), 60, bystander)
        assert {(line["protocol"], line["coding"]) for line in nginx.log(60)} == {("HTTP/2.0", "")}
    finally:
        nginx.process.terminate()
        nginx.process.wait()
