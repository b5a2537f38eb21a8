"""A payload is fresh only under the definition that requested and judged it."""

import pytest

from e2e.reads.helpers import served
from e2e.upstreams.endpoints import BATCH
from harness import Json

from .helpers import DAY, cases, conditions

ITEM = {"id": "a", "alias": "a", "done": True}
BODY = ITEM | {"items": [ITEM], "others": [ITEM]}
BATCHED = BATCH | {"url": "/?ids={ids}"}
PAGED = {"max_pages": 2, "extract": "$.items"}
BY_CURSOR = PAGED | {"url": "/{id}?after={page}", "next_page": "$.next"}

EXPIRING = {
    "id_format": ({}, {"id_format": "{name}"}),
    "method": ({}, {"method": "POST"}),
    "header-added": ({}, {"headers": {"Accept-Language": "fi"}}),
    "header-removed": ({"headers": {"Accept-Language": "fi"}}, {"headers": None}),
    "body": ({"method": "POST", "body": "{}"}, {"body": "[]"}),
    "format": ({"final_when": None}, {"format": "text"}),
    "charset": ({}, {"charset": "latin1"}),
    "final_statuses": ({}, {"final_statuses": [404, 410]}),
    "throttled_when": ({}, {"throttled_when": "exists($.quota)"}),
    "not_found_when": ({}, {"not_found_when": "exists($.gone)"}),
    "ok_when": ({}, {"ok_when": "exists($.id)"}),
    "final_when": ({}, {"final_when": "$.done == false"}),
    "final_when-removed": ({}, {"final_when": None}),
    "extract": ({}, {"extract": "$.id"}),
    "batch_items": (BATCHED, {"batch_items": "$.others[*]"}),
    "batch_id": (BATCHED, {"batch_id": "$.alias"}),
    "next_page": (PAGED, {"next_page": "$.next"}),
    "first_page": (BY_CURSOR, {"first_page": "0"}),
    "max_pages-to-null": ({"max_pages": 1}, {"max_pages": None}),
    "max_pages-from-null": ({"extract": "$.items"}, {"max_pages": 2}),
    "max_pages-to-1": (PAGED, {"max_pages": 1}),
}

HARMLESS = {
    "id_pattern": {"id_pattern": "[a-z]+"},
    "timeout": {"timeout": "1 minute"},
    "max_bytes": {"max_bytes": 100_000},
    "redirect_hosts": {"redirect_hosts": ["cdn.example.com"]},
    "pace": {"rate": 500, "burst": 5, "concurrency": 2, "max_queued": 10},
    "accounts": {"account": "{id}", "account_rate": 500, "hosts": ["127.0.0.1"]},
    "backoff": {"backoff_base": "1 hour", "backoff_max": "2 hours", "breaker_failures": 3},
    "ages": {"ttl": "2 hours", "stale_for": "1 day", "not_found_ttl": "1 minute"},
    "channel": {"channel": "swr"},
    "same-values": {"method": "GET", "headers": {"A": "1"}},
}


def tagged(request):
    return 304 if conditions(request) else Json(BODY, headers={"ETag": '"1"'})


@cases("before, change", EXPIRING)
def test_a_change_expires_even_final_payloads(make_source, origin, db, before, change):
    origin.route("*", tagged)
    api = make_source(**({"final_when": "$.done == true"} | before))
    stored = api.refresh("a")
    assert stored.status == "fresh"
    api.alter(**change)
    assert served(api.peek("a")) == ("stale", stored.data)
    result = db.fetch(api.key("a"))
    assert (result.status, result.error) == ("fresh", None)
    assert [conditions(request) for request in origin.requests()] == [{}, {}]


def test_another_account_expires_what_a_batch_asked_for_by_other_ids(make_source, origin):
    origin.route("*", lambda request: [{"id": request.query["ids"]}])
    api = make_source("/?ids={ids}", id_format="{user}/{n}", account="{user}", batch_size=2,
                      batch_items="$[*]", batch_id="$.id")
    assert api.refresh("ann/1").data == {"id": "1"}
    api.alter(account="")
    assert api.peek("ann/1").status == "stale"
    assert api.refresh("ann/1").data == {"id": "ann/1"}


@cases("change", HARMLESS)
def test_a_change_of_limits_keeps_payloads_and_validators(make_source, origin, change):
    origin.route("*", tagged)
    api = make_source(headers={"A": "1"})
    api.refresh("a")
    api.alter(**change)
    assert api.peek("a").status == "fresh"
    assert api.refresh("a").data == BODY
    assert conditions(origin.requests()[1]) == {"if-none-match": '"1"'}


def test_files_the_proxy_and_room_for_pages_expire_nothing(make_source, origin, authority):
    origin.route("*", tagged)
    api = make_source(**PAGED)
    api.refresh("a")
    file = str(authority.ca_file)
    for change in ({"max_pages": 9}, {"ca_file": file}, {"client_cert": file, "client_key": file},
                   {"proxy": origin.url}):
        api.alter(**change)
        assert api.peek("a").status == "fresh", change


@pytest.mark.parametrize("invalidate", [False, True])
def test_another_language_is_fetched_though_the_etag_is_the_same(make_source, origin, db,
                                                                 invalidate):
    origin.route("*", lambda request: 304 if conditions(request)
                 else Json([request.headers["accept-language"]], headers={"ETag": '"1"'}))
    api = make_source(headers={"Accept-Language": "en"})
    assert api.refresh("a").data == ["en"]
    api.alter(headers={"Accept-Language": "fi"})
    if invalidate:
        api.expire("a")
    assert served(db.fetch(api.key("a"))) == ("fresh", ["fi"])


def test_a_corrected_final_when_thaws_the_record_for_good(make_source, origin, db):
    origin.route("*", tagged)
    api = make_source(final_when="$.done == true", ttl="1 hour")
    api.refresh("a")
    api.age("a", DAY)
    assert api.peek("a").status == "fresh"
    api.alter(final_when="$.delivered == true")
    assert api.refresh("a").status == "fresh"
    assert not db.snapshot(api.key("a")).final


def test_a_corrected_final_statuses_ends_the_answers_that_it_made_final(make_source, origin, db):
    origin.route("*", 404, BODY)
    api = make_source(final_statuses=[404])
    assert api.refresh("a").status == "not_found"
    api.alter(final_statuses=[410])
    assert db.fetch(api.key("a")).data == BODY


@pytest.mark.parametrize("statement", [
    "UPDATE swr.sources SET oauth2 = 'other' WHERE oauth2 = 'client'",
    "UPDATE swr.oauth2_clients SET scope = 'more' WHERE name = 'client'",
    "DELETE FROM swr.oauth2_clients WHERE name = 'client'"], ids=["swap", "update", "delete"])
def test_a_change_of_oauth2_client_expires_its_sources_alone(make_source, origin, tokens, db,
                                                             statement):
    origin.route("/a", tagged)
    api, other = (make_source(oauth2=tokens.register(db, name)) for name in ("client", "other"))
    assert api.refresh("a").status == other.refresh("a").status == "fresh"
    db.run(statement)
    assert (api.peek("a").status, other.peek("a").status) == ("stale", "fresh")
    if statement.startswith("DELETE"):
        tokens.register(db)
    assert db.fetch(api.key("a")).status == "fresh"
    assert [conditions(request) for request in origin.requests("/a")] == [{}] * 3


def test_a_change_that_rolls_back_expires_nothing(make_source, db):
    api = make_source()
    api.refresh("a")
    session = db.connect(autocommit=False)
    session.alter_source(api.name, headers={"A": "1"})
    assert session.peek(api.key("a")).status == "stale"
    session.rollback()
    assert session.peek(api.key("a")).status == api.peek("a").status == "fresh"
