"""Many ids in a call, with an outcome for each key."""

import pytest

from harness import FOREVER, Json, Response

from .endpoints import BATCH, ids_in, items
from .checks import assert_failure


@pytest.fixture
def batched(make_source, origin):
    origin.route("*", items)
    return lambda url="/?ids={ids}", **options: make_source(url, **(BATCH | options))


def test_1000_keys_cost_ten_calls(batched, origin):
    results = batched().refresh_all(*range(1000))
    assert [result.data["id"] for result in results] == list(map(str, range(1000)))
    assert [len(ids_in(request)) for request in origin.requests()] == [100] * 10


@pytest.mark.paced
def test_1000_reads_in_a_statement_cost_about_ten_calls(batched, origin, db):
    batched()
    statuses = db.column("SELECT status FROM swr_read_many("
                         "ARRAY(SELECT 's:' || generate_series(1, 1000)), wait => %s)", FOREVER)
    assert statuses == ["fresh"] * 1000
    assert origin.count() <= 15


def test_a_lone_key_is_not_held_back(batched, origin):
    assert batched().read("a", wait="30 s").data["id"] == "a"
    assert origin.requests()[0].target == "/?ids=a"


def test_an_id_cannot_pose_as_two(batched, origin):
    api = batched()
    assert_failure(api.read("a,b"))
    ids = ["a%2Cb", "c&ids=d", "ö #"]
    assert [result.data["id"] for result in api.refresh_all(*ids)] == ids
    assert [sorted(ids_in(request)) for request in origin.requests()] == [ids]


def test_ids_in_a_body_are_a_json_array(batched, origin):
    origin.route("*", lambda request: {"items": [{"id": id} for id in request.json()["ids"]]})
    ids = ["a,b", 'c","d', "1"]
    results = batched("/", method="POST", body='{"ids": {ids}}').refresh_all(*ids)
    assert [result.data["id"] for result in results] == ids
    assert origin.count() == 1


def test_items_are_matched_by_id_as_text(batched, origin, db):
    origin.route("*", {"items": [{"id": "unasked"}, {"id": 12345678901234567890}, {"id": 1}]})
    one, long, padded, omitted = batched().refresh_all(1, 12345678901234567890, "01", 2)
    assert (one.data, long.data) == ({"id": 1}, {"id": 12345678901234567890})
    assert_failure(padded, "spell")
    assert_failure(omitted, "spell")
    assert db.snapshot("s:unasked") is None


def test_predicates_and_extract_see_one_item(batched, origin, db):
    origin.route("*", {"ok": True, "items": [
        {"id": "open", "v": 1}, {"id": "done", "v": 2, "done": True}, {"id": "gone", "gone": True},
        {"id": "empty"}]})
    api = batched(extract="$.v", not_found_when="$.gone == true", final_when="$.done == true",
                  ok_when="$.ok == true", audiences={"hasty": "1 ms"})
    listener = db.listen()
    results = api.refresh_all("open", "done", "gone", "empty")
    expected = [("fresh", 1), ("fresh", 2), ("not_found", None), ("error", None)]
    assert [(result.status, result.data) for result in results] == expected
    assert [listener.next(r.key)["status"] for r in results] == [status for status, _ in expected]
    assert api.charged_keys() == ["s:empty"]
    db.wait_for("SELECT status = 'stale' FROM swr_peek('s:open', 'hasty')")
    assert db.peek("s:done", "hasty").status == "fresh"


def test_a_bad_answer_fails_every_key_and_costs_none_its_payload(batched, origin):
    answers = {"quota": {"error": "quota"}, "no-items": {"items": []}, "404": 404, "410": 410,
               "500": 500, "204": 204, "html": Response("<html>"),
               "no-id": {"items": [{"id": "no-id-1"}, {"name": "no-id-2"}]},
               "null-id": {"items": [{"id": None}]}}
    api = batched()
    for name, answer in answers.items():
        origin.route("*", items, answer)
        ids = (f"{name}-1", f"{name}-2")
        for before, after in zip(api.refresh_all(*ids), api.refresh_all(*ids)):
            assert (after.data, after.fetched_at) == (before.data, before.fetched_at), name
            assert after.data and after.error and after.retry_at, name


def test_ok_when_can_vouch_for_an_answer_with_no_items(batched, origin):
    origin.route("*", {"ok": True}, {"ok": False, "items": [{"id": "c"}]})
    api = batched(ok_when="$.ok == true")
    assert [result.status for result in api.refresh_all("a", "b")] == ["not_found"] * 2
    assert_failure(api.refresh("c"), "ok_when")


@pytest.mark.paced
def test_a_throttled_batch_stays_queued(batched, origin):
    origin.route("*", Json({"error": "quota"}, headers={"Retry-After": 1}), items)
    api = batched(throttled_when='$.error == "quota"')
    assert {result.status for result in api.refresh_all(*range(20))} == {"fresh"}
    assert origin.count() == 2


def test_each_key_is_fenced_on_its_own(batched, origin, db):
    gate = origin.hold(reply=items)
    api = batched()
    api.queue("put", "invalidated", "forgotten", "plain")
    gate.wait()
    db.run("""SELECT swr_put('s:put', '"mine"'), swr_invalidate('s:invalidated'),
                     swr_forget('s:forgotten')""")
    gate.release()
    assert api.outcome("plain").status == "fresh"
    assert api.peek("put").data == "mine"
    assert api.peek("invalidated").status == api.peek("forgotten").status == "miss"


def test_changed_is_per_key(batched, origin, db):
    origin.route("*", *({"items": [{"id": "same"}, {"id": "new", "n": n}]} for n in (1, 2)))
    api = batched()
    api.refresh_all("same", "new")
    listener = db.listen()
    api.refresh_all("same", "new")
    assert [listener.next(key)["changed"] for key in ("s:same", "s:new")] == [False, True]


def test_a_batch_agrees_on_the_parts_outside_ids(batched, origin):
    api = batched("/{region}?ids={ids}", id_format="{region}/{item}")
    api.refresh_all("eu/1", "us/1", "eu/2", "us/2")
    assert sorted((request.path, len(ids_in(request))) for request in origin.requests()) == [
        ("/eu", 2), ("/us", 2)]


def test_an_item_that_is_an_array_stays_whole_when_it_comes_alone(batched, origin):
    origin.route("*", lambda request: [[id, 1.5, 2.5] for id in ids_in(request)])
    api = batched(batch_items="$[*]", batch_id="$[0]")
    assert api.refresh("a").data == api.refresh_all("a", "b")[0].data == ["a", 1.5, 2.5]


def test_long_ids_are_split_to_keep_the_url_acceptable(batched, origin):
    ids = [f"{'ö' * 30}{number}" for number in range(100)]
    assert [result.data["id"] for result in batched().refresh_all(*ids)] == ids
    assert max(len(request.target) for request in origin.requests()) < 8000
