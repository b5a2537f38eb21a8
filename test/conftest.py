"""Fixtures for every test. See README.md."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from harness import Authority, Cluster, Installation, Origin, Source, server_folder
from harness.system import DISCARDS_CACHES, clean_environment

ROOT = pytest.StashKey[str]()
LOGS = pytest.StashKey[list]()


def pytest_configure(config):
    for name in os.environ.keys() - clean_environment().keys():
        del os.environ[name]
    if hasattr(config, "workerinput"):
        config.stash[ROOT] = config.workerinput["swr_root"]
    else:
        root = config.stash[ROOT] = tempfile.mkdtemp(prefix="swr-")
        os.chmod(root, 0o755)
        config.add_cleanup(lambda: shutil.rmtree(root))


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["swr_root"] = node.config.stash[ROOT]


def pytest_runtest_setup(item):
    if DISCARDS_CACHES and item.get_closest_marker("paced"):
        pytest.skip("a server that discards its caches is too slow for this")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.failed:
        for cluster, since in item.stash.get(LOGS, []):
            if cluster.log_path.exists():
                report.sections.append(("server log", cluster.log(since)[-6000:]))


def watch_log(request, cluster):
    request.node.stash.setdefault(LOGS, []).append((cluster, cluster.log_position()))


@pytest.fixture(scope="session")
def installation(pytestconfig):
    return Installation(Path(pytestconfig.stash[ROOT])).populate()


@pytest.fixture(scope="session")
def session_cluster(installation):
    with Cluster(installation) as cluster:
        cluster.keep_template()
        yield cluster


@pytest.fixture
def cluster(request, session_cluster):
    """The server that this process's tests share. Do not stop or reconfigure it."""
    session_cluster.wait_ready()
    watch_log(request, session_cluster)
    yield session_cluster
    session_cluster.check_log()


@pytest.fixture
def make_db(cluster):
    with ExitStack() as cleanup:
        def make(*arguments, **options):
            database = cluster.create_database(*arguments, **options)
            cleanup.callback(database.drop)
            return database
        yield make


@pytest.fixture
def db(make_db):
    return make_db()


@pytest.fixture
def make_cluster(request, installation):
    with ExitStack() as cleanup:
        def make(settings=None, *, start=True, primary=None, installation=installation, **options):
            cluster = (primary.standby(settings, **options) if primary
                       else Cluster(installation, settings, **options))
            cleanup.callback(cluster.destroy)
            cleanup.callback(cluster.check_log)
            watch_log(request, cluster)
            return cluster.start() if start else cluster
        yield make


@pytest.fixture
def make_origin():
    origins = []

    def make(*arguments, **options):
        origins.append(Origin(*arguments, **options))
        return origins[-1]
    yield make
    for origin in origins:
        origin.close()
    errors = [error for origin in origins for error in origin.errors]
    assert not errors, f"an origin's handler raised:\n{errors[0]}"


@pytest.fixture
def origin(make_origin):
    return make_origin()


@pytest.fixture
def make_source(db, origin):
    return partial(Source.create, db, origin)


@pytest.fixture
def source(db, origin):
    return Source.standard(db, origin)


@pytest.fixture
def server_tmp(pytestconfig):
    """Like tmp_path, but the server's user owns it."""
    folder = server_folder(Path(pytestconfig.stash[ROOT]), "tmp-")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def authority(server_tmp):
    return Authority(server_tmp)
