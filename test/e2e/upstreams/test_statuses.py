"""What each status and each broken exchange does to a key."""

import socket

import pytest

from harness import CutOff, Endless, Json, Raw, Reset, Response

from .checks import assert_failure, assert_quiet
from .endpoints import padding_headers

FAILURES = {
    "500": 500, "502": Json({"v": 2}, 502), "503": 503, "400": 400, "401": 401, "403": 403,
    "300": 300, "301-to-nowhere": 301, "reset": Reset(), "cut-off": CutOff(),
    "cut-off-after-a-document": CutOff(b'{"v": 2}'),
    "cut-off-chunks": Raw(b'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n'),
    "html": Response("<html>Sign in</html>", headers={"Content-Type": "text/html"}),
    "no-body": Response(), "blank": Response(" \n"), "two-documents": Response("{} {}"),
    "not-http": Raw(b'{"v": 2}\r\n\r\n'),
}


def test_a_failure_changes_neither_the_payload_nor_its_date(make_source, origin):
    api = make_source()
    for name, reply in FAILURES.items():
        origin.route(f"/{name}", Json({"v": 1}, close=True), reply)
    good = api.refresh_all(*FAILURES)
    for before, name in zip(good, FAILURES):
        api.expire(name)
        after = api.refresh(name)
        assert (after.status, after.data) == ("stale", {"v": 1}), name
        assert after.fetched_at == before.fetched_at, name
        assert after.error and after.retry_at, name
    assert len(api.charged_keys()) == api.stats().failures == len(FAILURES)


def test_a_failure_names_its_status_and_is_not_retried(make_source, origin):
    origin.route("*", 400)
    api = make_source()
    assert_failure(api.refresh("a"), "400")
    assert not api.read("a").refreshing
    assert_quiet(origin, 1)


def test_a_refused_connection_is_a_failure(make_source):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        api = make_source("http://127.0.0.1:%d/{id}" % not_listening.getsockname()[1])
        assert_failure(api.refresh("a"), "connect")


def test_the_timeout_covers_silence_and_a_trickle(make_source, origin):
    origin.hold("/silent")
    origin.route("/trickle", Endless(b" ", pause=0.02))
    for result in make_source(timeout="0.3 s").refresh_all("silent", "trickle"):
        assert_failure(result, "time")


def test_any_other_2xx_is_stored(make_source, origin):
    origin.route("*", lambda request: Json({"v": 1}, int(request.path[1:])))
    assert [result.data for result in make_source().refresh_all(200, 201, 203)] == [{"v": 1}] * 3


def test_204_stores_json_null(make_source, origin, db):
    origin.route("*", {"v": 1}, 204)
    api = make_source()
    api.refresh("a")
    assert api.refresh("a").status == "fresh"
    assert db.value("SELECT swr_get('s:a')::text") == "null"


def test_202_is_asked_again_with_nobody_reading(make_source, origin):
    origin.route("/a", Json({"not": "ready"}, 202), {"v": 1})
    gate = origin.hold("/b")
    origin.route("/b", {"v": 1}, 202, gate)
    api = make_source()
    before = api.refresh("b")
    api.queue("a", "b")
    gate.wait()
    during = api.peek("b")
    assert (during.data, during.fetched_at) == ({"v": 1}, before.fetched_at)
    assert during.refreshing and during.error is None
    assert api.outcome("a").data == {"v": 1}
    first, second = origin.requests("/a")
    assert second.time - first.time >= 1


def test_a_third_202_is_the_keys_failure(make_source, origin):
    origin.route("*", 202)
    assert_failure(make_source().refresh("a"), "202")
    assert_quiet(origin, 3)


def test_404_hides_the_payload_and_410_erases_it(make_source, origin, db):
    origin.route("/404", {"v": 1}, 404)
    origin.route("/410", {"v": 1}, 410)
    api = make_source()
    api.refresh_all(404, 410)
    for result in api.refresh_all(404, 410):
        assert (result.status, result.data, result.error) == ("not_found", None, None)
    assert (db.snapshot("s:404").data, db.snapshot("s:410").data) == ({"v": 1}, None)


def test_odd_response_headers_do_no_harm(make_source, origin):
    fields = {
        "empty": b"ETag:\r\nLast-Modified:\r\nContent-Type:\r\nLink:\r\nRetry-After:\r\n",
        "control": b'ETag: "\x01\x7f"\r\nLast-Modified: \x1b\r\nX-\x02: \x03\r\n',
        "not-utf8": b'ETag: "\xff\xfe"\r\nLast-Modified: \xe9\r\n',
        "huge-etag": b'ETag: "' + b"x" * 65536 + b'"\r\n',
        "folded": b"X-Long: a\r\n b\r\n",
        "many": b"X-Again: 1\r\n" * 2000,
    }
    for name, lines in fields.items():
        head = b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\nConnection: close\r\n" + lines
        origin.route(f"/{name}", Raw(head + b'\r\n{"v": 1}'), {"v": 2})
    api = make_source()
    assert [result.data for result in api.refresh_all(*fields)] == [{"v": 1}] * len(fields)
    assert [result.data for result in api.refresh_all(*fields)] == [{"v": 2}] * len(fields)
    for name in ("empty", "control", "huge-etag"):
        assert "if-none-match" not in origin.requests(f"/{name}")[1].headers, name


def test_headers_without_end_are_a_failure(make_source, origin):
    origin.route("/a", Raw(b"HTTP/1.1 200 OK\r\n" + b"X-Again: 1\r\n" * 200_000 + b"\r\n{}"))
    assert_failure(make_source(max_bytes=100_000).refresh("a"))


@pytest.mark.parametrize("lines, size", [(4000, 1), (30, 10_000)], ids=["lines", "bytes"])
def test_headers_past_a_limit_are_a_failure(make_source, lines, size):
    padding = padding_headers(lines, size)
    assert_failure(make_source().attempt("a", Json({}, headers=padding)), "256 kB or 4,000 lines")


def test_large_headers_are_read_to_their_end(make_source, origin):
    origin.route("*", Json({"v": 1}, headers=padding_headers() | {"ETag": '"last"'}))
    api = make_source()
    assert api.refresh("a").data == api.refresh("a").data == {"v": 1}
    assert origin.requests()[1].headers["if-none-match"] == '"last"'


def test_headers_of_an_interim_response_are_not_the_answers(make_source, origin):
    hints = b'HTTP/1.1 103 Early Hints\r\nETag: "hint"\r\nX-RateLimit-Remaining: 0\r\n\r\n'
    origin.route("*", Raw(hints + Json({"v": 1}).data, close=False))
    api = make_source()
    assert api.refresh("a").data == api.refresh("a").data == {"v": 1}
    assert "if-none-match" not in origin.requests()[1].headers
