"""A body takes memory in proportion to its size, and never more than swr.max_body_memory."""

import os
import re
import signal
from pathlib import Path

import psycopg
import pytest

from bench.processes import cpu_seconds
from e2e.upstreams.checks import assert_failure
from e2e.upstreams.endpoints import page_number
from harness import Json, Response, Source, run_as_server, wait_until

from .bodies import GREEDY, HOARDING, MB, disjoint_records, records
from .helpers import Bystander, decode_endlessly, wait_stored
from .processes import Growth, measures_memory, wait_isolated, wait_no_files

JUDGED = {"ok_when": '$.status == "ok"', "extract": "$.items"}
SETTING = "swr.max_body_memory"


def serve_records(origin, size, pages=1):
    """Returns how many records the pages hold together."""
    items = records(size / pages)
    replies = [Json({"status": "ok", "items": items},
                    headers={"Link": f'<?page={page + 1}>; rel="next"' if page < pages else None})
               for page in range(1, pages + 1)]
    origin.route("*", lambda request: replies[page_number(request) - 1])
    return len(items) * pages


def lengths(db):
    return db.column("SELECT jsonb_array_length(data) FROM swr.snapshots"
                     " WHERE key LIKE 's:%' ORDER BY key")


def test_the_setting(db):
    db.run("LOAD 'swr'")
    assert db.value(f"SHOW {SETTING}") == "1GB"
    db.run(f"SET {SETTING} = '1MB'")
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        db.run(f"SET {SETTING} = '1023kB'")
    db.run("SET ROLE pg_monitor")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.run(f"SET {SETTING} = '2GB'")


def test_a_body_past_the_limit_fails_its_key_and_nothing_else(db, make_source, origin, bystander):
    db.run(f"ALTER DATABASE {db.name} SET {SETTING} = '64MB'")
    api = make_source(breaker_failures=1, **HOARDING)
    assert_failure(api.attempt("a", GREEDY), SETTING)
    assert (origin.count(), api.stats().held) == (1, None)
    probed = db.row("SELECT * FROM swr_probe('s:a')")
    assert probed.verdict == "error" and SETTING in probed.error

    assert api.attempt("b", disjoint_records(200)).status == "fresh"
    bystander.check(large=True)
    wait_no_files(db)


@pytest.mark.full
def test_a_reload_changes_the_limit(private_db, origin):
    db = private_db({SETTING: "1MB"})
    items = records(4 * MB)
    api = Source.create(db, origin)
    assert_failure(api.attempt("a", Json(items)), SETTING)
    worker = db.worker_pid()
    db.cluster.configure({SETTING: "1GB"})
    db.cluster.reload()
    assert api.attempt("b", Json(items)).data == items
    assert db.worker_pid() == worker


def test_the_decoder_has_no_shared_memory(db, origin):
    _, helper, decoder = decode_endlessly(db, origin)

    def shared(pid):
        return re.findall(r"^\S+ rw.s .* (/.*)", Path(f"/proc/{pid}/maps").read_text(), re.M)
    wait_until(lambda: cpu_seconds(decoder) > 0.1, "the decoding to be under way")
    assert shared(helper) and shared(decoder) == []


def test_the_oom_killer_takes_the_decoder_first_and_only_its_key_fails(db, origin, bystander):
    api, _, decoder = decode_endlessly(db, origin)
    wait_isolated(decoder)
    os.kill(decoder, signal.SIGKILL)

    assert_failure(api.outcome("a"), "killed")
    assert origin.count() == 1
    bystander.check(large=True)
    wait_no_files(db)


@pytest.mark.full
@measures_memory
def test_a_server_under_a_memory_cap_refuses_the_body(private_db, origin, make_origin):
    db = private_db()
    run_as_server(["prlimit", f"--pid={db.cluster.pid}", f"--data={200 * MB}"])
    bystander = Bystander(db, make_origin())
    assert_failure(Source.create(db, origin, **HOARDING).attempt("a", GREEDY), "memory")
    assert origin.count() == 1
    bystander.check(large=True)


@pytest.mark.full
@measures_memory
@pytest.mark.parametrize("pages", [1, 8])
def test_16_mb_of_records_take_under_500_mb(db, make_source, origin, bystander, pages):
    count = serve_records(origin, 16 * MB, pages)
    api = make_source(max_pages=8, **JUDGED)
    bystander.check()
    with Growth(db) as growth:
        api.queue("a")
        wait_stored(api, 1)
    assert lengths(db) == [count]
    assert growth.server < 500 * MB


@pytest.mark.full
@measures_memory
def test_ten_of_them_at_once_stay_within_the_caps(db, make_source, origin, bystander):
    count = serve_records(origin, 16 * MB)
    api = make_source(**JUDGED)
    bystander.check()
    with Growth(db) as growth:
        api.queue(*range(10))
        origin.wait(10)
        bystander.check(large=True)
        wait_stored(api, 10)
    assert lengths(db) == [count] * 10
    assert growth.worker < 128 * MB and growth.server < (128 + 2 * 500) * MB
    wait_no_files(db)


@pytest.mark.full
@measures_memory
@pytest.mark.parametrize("reply, options", [
    (lambda: GREEDY, HOARDING), (lambda: Response(b"[" + b"{}," * (16 * MB // 3 - 2) + b"{}]"), {})
], ids=["a hoarding predicate", "16 MB of empty objects"])
def test_the_default_limit_holds(db, make_source, origin, bystander, reply, options):
    origin.route("*", reply())
    api = make_source(**options)
    bystander.check()
    with Growth(db) as growth:
        api.queue("a")
        db.settle("s:a", timeout=120)
    fetched, error = db.row("SELECT data IS NOT NULL, error FROM swr.snapshots WHERE key = 's:a'")
    assert fetched or SETTING in error
    assert growth.server < (1024 + 128) * MB
    bystander.check()
