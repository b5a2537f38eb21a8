"""Fixtures for the tests in which one source makes trouble and another must not notice."""

import os
import subprocess
from pathlib import Path

import pytest

from e2e.upstreams.token_server import TokenServer

from .helpers import Bystander


@pytest.fixture
def bystander(db, make_origin):
    return Bystander(db, make_origin())


@pytest.fixture
def tokens(make_origin):
    """An API behind OAuth2 at `tokens.origin`, apart from the origin that makes trouble."""
    origin = make_origin()
    server = TokenServer(origin)
    server.origin = origin
    return server


@pytest.fixture
def private_db(make_cluster, tmp_path_factory, installation):
    """Makes a database on a server of its own, into which a C file may be preloaded."""
    databases = []

    def build(shim):
        library = installation.root / f"{tmp_path_factory.getbasetemp().name}-{Path(shim).stem}.so"
        if not library.exists():
            subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).parent / shim,
                            "-ldl"], check=True)
            library.chmod(0o755)
        return {"LD_PRELOAD": str(library)}

    def make(settings=None, shim=None, open_files=None, **environment):
        if folder := os.environ.get("SWR_LIBCURL_DIR"):
            environment["LD_LIBRARY_PATH"] = folder
        cluster = make_cluster(settings, open_files=open_files,
                               env=(build(shim) if shim else {}) | environment)
        databases.append(cluster.create_database())
        return databases[-1]
    yield make
    for database in databases:
        database.close()
