"""What the worker keeps of a fetch is little more than its payloads, and those have a cap."""

import pytest

from e2e.upstreams.checks import assert_failure
from e2e.upstreams.endpoints import padding_headers, page_number
from harness import Json, Response, stays, wait_until

from .bodies import KB, MB, padded
from .helpers import wait_stored
from .processes import Growth, measures_memory

LARGE_HEAD = padding_headers()
BATCHED = {"url": "/batch", "method": "POST", "body": "{ids}", "batch_items": "$[*]",
           "batch_id": "$.id"}


def lock(db, condition="true"):
    locker = db.connect()
    locker.run(f"BEGIN; SELECT FROM swr.snapshots WHERE {condition} FOR UPDATE")
    return locker


def items(request):
    return [{"id": id} for id in request.json()]


@measures_memory
def test_a_list_does_not_keep_its_pages_headers(make_source, origin, db, bystander):
    def page(request):
        number = page_number(request)
        link = f'<?page={number + 1}>; rel="next"' if number < 150 else None
        return Json([number], headers=LARGE_HEAD | {"Link": link})

    origin.route("/list", page)
    api = make_source(max_pages=150)
    with Growth(db) as growth:
        assert api.refresh("list").data == list(range(1, 151))
    assert growth.worker < 15 * MB


@measures_memory
def test_a_batch_does_not_keep_its_halves_headers(make_source, origin, db, bystander):
    origin.route("/batch", lambda request: Json(
        items(request), 200 if len(request.json()) == 1 else 400, LARGE_HEAD))
    api = make_source(batch_size=80, **BATCHED)
    with Growth(db) as growth:
        api.queue(*range(80))
        wait_stored(api, 80)
    assert origin.count("/batch") > 150 and growth.worker < 15 * MB


@measures_memory
def test_an_outcome_that_waits_does_not_keep_its_headers(make_source, origin, db, bystander):
    gate = origin.hold("/item*")
    api = make_source("/item/{id}", concurrency=4)
    api.queue(*range(200))
    locker = lock(db)
    with Growth(db) as growth:
        gate.release(Json({}, headers=LARGE_HEAD | {"ETag": '"1"'}))
        origin.wait(200, "/item*")
    locker.run("COMMIT")
    wait_stored(api, 200)
    assert growth.worker < 15 * MB
    assert db.value("""SELECT count(*) FROM swr.snapshots WHERE etag = '"1"'""") == 200


def test_a_source_sends_no_more_while_32_mb_of_outcomes_wait(make_source, origin, db):
    gate = origin.hold()
    api = make_source(concurrency=4)
    api.queue(*range(400))
    locker = lock(db)
    gate.release(Response(padded(100 * KB)))
    origin.wait(250)
    wait_until(lambda: api.stats().in_flight == 0, "the requests to end")
    stays(lambda: origin.count() < 340, "fewer requests than keys")
    locker.run("COMMIT")
    wait_stored(api, 400)


@pytest.mark.full
@pytest.mark.parametrize("options", [{}, {"batch_item": '"{id}"'}], ids=["ids", "batch_item"])
def test_a_locked_row_in_each_of_two_large_batches_holds_up_no_other_key(make_source, origin, db,
                                                                         options):
    gate = origin.hold("/batch")
    api = make_source(batch_size=10_000, **BATCHED, **options)
    api.queue(*range(20_000))
    gate.wait(2)
    lock(db, "key IN ('s:1', 's:19999')")
    gate.release(items)
    wait_stored(api, 19_998)
    assert api.refresh("other").data == {"id": "other"}


@pytest.mark.full
def test_a_batch_whose_payloads_stay_in_a_file_is_whole(make_source, origin, db):
    origin.route("/batch", lambda request: [{"id": id, "text": id * (1000 // len(id))}
                                            for id in request.json()])
    api = make_source(batch_size=5000, **BATCHED)
    api.queue(*range(5000))
    wait_stored(api, 5000)
    assert db.value("SELECT bool_and(data = jsonb_build_object("
                    "'id', id, 'text', repeat(id, 1000 / length(id))))"
                    " FROM swr.snapshots, substr(key, 3) AS id")


def test_a_cursor_may_have_256_kb(make_source, origin):
    def page(request):
        cursor = request.json()["after"]
        return ({"items": [len(cursor)]} if cursor
                else {"items": [], "next": "c" * int(request.path[1:])})

    origin.route("*", page)
    api = make_source(method="POST", body='{"after": {page}}', max_pages=2, next_page="$.next",
                      extract="$.items")
    assert api.refresh(256 * 1024).data == [256 * 1024]
    assert_failure(api.refresh(256 * 1024 + 1), "256 kB")
