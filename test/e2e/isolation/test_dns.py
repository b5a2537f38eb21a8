"""One host's DNS trouble is its own, and is over when it ends. Only newer libcurls differ here."""

import os
from pathlib import Path

import pytest

from e2e.upstreams.checks import assert_failure
from harness import Source, wait_until

from .helpers import assert_unharmed


@pytest.fixture
def marker(server_tmp):
    return server_tmp / "marker"


@pytest.fixture
def at_host(private_db, origin, marker):
    """Creates sources by host name, on a server whose resolver is resolver_shim.c."""
    folder = os.environ.get("SWR_LIBCURL_DIR")
    db = private_db(shim="../upstreams/resolver_shim.c", SHIM_MARKER=str(marker))
    Source.create(db, origin, name="numeric").refresh("a")
    libraries = Path(f"/proc/{db.worker_pid()}/maps").read_text()
    assert "resolver_shim" in libraries and f"{folder or ''}/libcurl" in libraries
    if "libcares" in libraries:
        pytest.skip("this libcurl resolves with c-ares, which would bypass the shim")
    return lambda name, **options: Source.create(
        db, origin, f"http://{name}.test:{origin.port}/{{id}}", name, **options)


def test_many_look_ups_that_hang_starve_no_other_host(at_host, marker):
    hangs, works = at_host("hangs", concurrency=50), at_host("works")
    hangs.queue(*range(50))
    wait_until(lambda: marker.exists() and hangs.stats().in_flight == 50, "the look-ups")
    assert works.refresh("a").status == "fresh"
    assert hangs.stats().in_flight == 50
    assert_unharmed(works)


def test_a_passing_failure_is_not_remembered(at_host, marker):
    api = at_host("returns", breaker_failures=2)
    assert_failure(api.refresh("a"), "resolve")
    marker.touch()
    assert [api.refresh(id).status for id in "bc"] == ["fresh"] * 2
    assert api.stats().held is None
