"""With /dev/shm full, stored answers are served, and refreshes resume once there is room."""

import pytest

from harness import NEW, OLD, Response, wait_until

from .bodies import MB, padded
from .helpers import assert_unharmed, wait_check, worker_check


class SharedMemory:
    """/dev/shm, as a server that has shm_shim.c sees it."""

    def __init__(self, marker):
        self.marker = marker

    def fill(self):
        draft = self.marker.with_suffix(".new")
        draft.touch()
        draft.chmod(0o666)
        draft.rename(self.marker)

    def refusals(self):
        return self.marker.stat().st_size

    def free(self):
        self.marker.unlink()


@pytest.fixture
def shm(server_tmp):
    return SharedMemory(server_tmp / "full")


@pytest.fixture
def db(private_db, shm):
    return private_db({"dynamic_shared_memory_type": "posix"}, "shm_shim.c",
                      SHIM_FULL=str(shm.marker))


def assert_recovery(api):
    wait_until(lambda: api.read("later").status == "fresh", "a refresh")
    wait_check(api.db, True)
    assert_unharmed(api)


def test_full_before_the_first_read(make_source, origin, db, shm):
    api = make_source(ttl="1 hour")
    api.put("fresh")
    api.put_stale("stale")
    db.cluster.restart()
    db.run("SELECT count(*) FROM swr.sources, swr.snapshots")
    shm.fill()

    results = [api.read(id, wait="10 minutes") for id in ("fresh", "stale", "missing")]
    assert [(result.status, result.data, result.refreshing) for result in results[:2]] == [
        ("fresh", OLD, False), ("stale", OLD, False)]
    assert (results[2].data, results[2].refreshing) == (None, False)
    assert db.value("SELECT swr_get('s:fresh')") == api.peek("fresh").data == OLD
    assert db.column("SELECT data FROM swr_read_many('{s:fresh,s:stale}')") == [OLD, OLD]
    assert db.value("SELECT swr_put('s:put', %s)", NEW) and api.read("put").data == NEW
    api.expire("put")
    assert api.read("put").status == "stale"
    ok, detail = worker_check(db)
    assert not ok and "shared memory" in detail
    assert shm.refusals() and origin.count() == 0

    shm.free()
    assert_recovery(api)


def test_a_connection_recovers_though_its_sources_keep_changing(make_source, db, shm):
    api = make_source()
    db.cluster.restart()
    db.run("SELECT count(*) FROM swr.sources, swr.snapshots")
    shm.fill()
    assert not api.read("a").refreshing
    shm.free()

    def change_and_read():
        api.alter(ttl="1 hour")
        return api.read("a").status == "fresh"
    wait_until(change_and_read, "a refresh")


@pytest.mark.full
def test_full_when_reads_need_more(make_source, origin, db, shm):
    api = make_source(ttl="1 hour", concurrency=1)
    api.put("fresh")
    api.hold("held")
    reader = db.connect()
    reader.run("SET default_transaction_read_only = on")
    reader.run("SET swr.max_refreshes_per_statement = 100000")
    shm.fill()

    assert reader.value("SELECT count(*) FROM generate_series(1, 20000) n,"
                        " swr_read('s:' || repeat('x', 200) || n) WHERE data IS NULL") == 20000
    assert shm.refusals()
    assert reader.read("s:fresh").data == OLD

    shm.free()
    assert_recovery(make_source(name="other"))


def test_full_when_new_sources_need_more(make_source, origin, db, shm):
    api = make_source()
    api.refresh("a")
    shm.fill()
    db.run("INSERT INTO swr.sources (name, url) SELECT 'n' || n, %s"
           " FROM generate_series(1, 2000) n", origin.url + "/{id}")
    db.run("SELECT swr_put('n' || n || ':a', '1') FROM generate_series(1, 2000) n")
    assert db.value("SELECT sum(swr_get('n' || n || ':a')::int)"
                    " FROM generate_series(1, 2000) n") == 2000
    assert shm.refusals()
    assert api.read("a").status == "fresh"

    shm.free()
    assert_recovery(api)
    wait_until(lambda: db.read("n2000:b").status == "fresh", "a refresh of the last source")


def test_a_large_body_is_stored_all_the_same(make_source, db, shm):
    api = make_source()
    gate = api.hold("a", Response(padded(2 * MB, v=1)))
    shm.fill()
    gate.release()
    assert api.outcome("a").data["v"] == 1
    assert_unharmed(api)
