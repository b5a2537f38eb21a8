"""These tests are many and small, so those of one file share a database."""

import itertools

import pytest

from e2e.upstreams.token_server import TokenServer
from harness import Source

_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def shared_db(session_cluster):
    session_cluster.wait_ready()
    database = session_cluster.create_database()
    database.limit_statements()
    database.close()
    yield database
    database.drop()


@pytest.fixture
def db(cluster, shared_db):
    """Each test finds it without sources, clients or secrets."""
    yield shared_db
    shared_db.close()
    shared_db.run("DELETE FROM swr.sources; DELETE FROM swr.oauth2_clients;"
                  " DELETE FROM swr.secrets")


@pytest.fixture
def make_source(db, origin):
    """Each source has a new name, so that it inherits nothing from an earlier test."""
    def make(url="/{id}", **options):
        return Source.create(db, origin, url, f"s{next(_numbers)}", **options)
    return make


@pytest.fixture
def tokens(origin):
    return TokenServer(origin)
