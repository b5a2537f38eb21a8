"""Connections with short forms of the queries that most tests make."""

import json
import select
import time
from typing import TYPE_CHECKING, Any, Optional

import psycopg
from psycopg import sql
from psycopg.rows import namedtuple_row
from psycopg.types.json import Jsonb

from .waiting import PATIENCE, wait_until

if TYPE_CHECKING:
    from .cluster import Cluster


class Queries:
    """Parameters are positional (%s), a dict is sent as jsonb, and rows are named tuples."""

    def _connection(self) -> "psycopg.Connection[Any]":
        raise NotImplementedError

    def run(self, query: Any, *params: Any) -> "psycopg.Cursor[Any]":
        adapted = [Jsonb(param) if isinstance(param, dict) else param for param in params]
        return self._connection().execute(query, adapted or None)

    def rows(self, query: Any, *params: Any) -> list[Any]:
        return self.run(query, *params).fetchall()

    def row(self, query: Any, *params: Any) -> Any:
        """The first row, or None."""
        return self.run(query, *params).fetchone()

    def column(self, query: Any, *params: Any) -> list[Any]:
        return [row[0] for row in self.rows(query, *params)]

    def value(self, query: Any, *params: Any) -> Any:
        row = self.row(query, *params)
        return None if row is None else row[0]

    def wait_for(self, query: Any, *params: Any, timeout: float = PATIENCE) -> Any:
        """Repeat a query until its value is true, and return that."""
        def probe() -> Any:
            return self.value(query, *params)
        return wait_until(probe, f"{query} {params}", timeout)

    def insert(self, table: str, **columns: Any) -> None:
        self.run(sql.SQL("INSERT INTO {} ({}) VALUES ({})").format(
            sql.Identifier(*table.split(".")), sql.SQL(", ").join(map(sql.Identifier, columns)),
            sql.SQL(", ").join([sql.Placeholder()] * len(columns))), *columns.values())

    def add_source(self, name: str, url: str, **options: Any) -> None:
        self.insert("swr.sources", name=name, url=url, **options)

    def alter_source(self, name: str, **options: Any) -> None:
        changes = [sql.SQL("{} = %s").format(sql.Identifier(option)) for option in options]
        self.run(sql.SQL("UPDATE swr.sources SET {} WHERE name = %s").format(
            sql.SQL(", ").join(changes)), *options.values(), name)

    def read(self, key: Optional[str], audience: str = "visitor", wait: Any = None) -> Any:
        return self.row("SELECT * FROM swr_read(%s, %s, %s::interval)", key, audience, wait)

    def peek(self, key: Optional[str], audience: str = "visitor") -> Any:
        return self.row("SELECT * FROM swr_peek(%s, %s)", key, audience)

    def manual(self, key: str) -> Any:
        return self.row("SELECT * FROM swr_manual(%s)", key)

    def refresh(self, *keys: str) -> int:
        """Call swr_refresh, which says how many of the keys it queued."""
        return int(self.value("SELECT swr_refresh(%s::text[])", list(keys)))

    def snapshot(self, key: str) -> Any:
        return self.row("SELECT * FROM swr.snapshots WHERE key = %s", key)

    def queued(self) -> list[str]:
        return self.column("SELECT key FROM swr.refresh_queue ORDER BY key")

    def settle(self, key: Optional[str] = None, timeout: float = PATIENCE) -> None:
        """Wait until the key, or every key, has left swr.refresh_queue."""
        self.wait_for("SELECT NOT EXISTS (SELECT FROM swr.refresh_queue"
                      " WHERE key = coalesce(%s, key))", key, timeout=timeout)

    def fetch(self, key: str, audience: str = "visitor") -> Any:
        """Read a key, wait until any refresh of it is over, and return what swr_peek says."""
        self.read(key, audience)

        def outcome() -> Any:
            # The first statement's snapshot may be older than the claim, or than the outcome.
            if self.peek(key, audience).refreshing:
                return None
            result = self.peek(key, audience)
            return None if result.refreshing else result
        return wait_until(outcome, f"the refresh of {key}")

    def wait_fresh(self, key: str) -> Any:
        """Wait for the key's refresh without asking for one."""
        self.wait_for("SELECT status = 'fresh' FROM swr_peek(%s)", key)
        return self.peek(key)

    def worker_pid(self) -> Optional[int]:
        pid: Optional[int] = self.value(
            "SELECT pid FROM pg_stat_activity"
            " WHERE backend_type = 'swr worker' AND datname = current_database()")
        return pid

    def terminate_worker(self) -> int:
        """Send the worker SIGTERM, wait until it is gone, and return the pid it had."""
        pid = wait_until(self.worker_pid, "a worker")
        self.run("SELECT pg_terminate_backend(%s)", pid)
        wait_until(lambda: self.worker_pid() != pid, "the worker to exit")
        return pid


class Session(psycopg.Connection[Any], Queries):
    """A psycopg connection, in autocommit unless told otherwise."""

    @classmethod
    def open(cls, conninfo: str, **options: Any) -> "Session":
        defaults: dict[str, Any] = {
            "autocommit": True, "row_factory": namedtuple_row, "client_encoding": "UTF8"}
        session = cls.connect(conninfo, **(defaults | options))
        assert isinstance(session, Session)
        return session

    def __enter__(self) -> "Session":
        return self

    def _connection(self) -> "Session":
        return self


class Listener:
    """The notifications that a session receives, decoded."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._pending: list[Any] = []
        session.add_notify_handler(lambda note: self._pending.append(json.loads(note.payload)))

    def follow(self, *sources: str) -> "Listener":
        """Subscribe to these sources, or to all that exist now and have a channel."""
        names = sources or self.session.column(
            "SELECT name FROM swr.sources WHERE channel IS NOT NULL")
        assert names, "there is no source to listen to"
        for name in names:
            self.session.run("SELECT swr_listen(%s)", name)
        return self

    def next(self, key: Optional[str] = None, timeout: float = PATIENCE) -> Any:
        """Take the oldest notification, or the oldest about a key, waiting if there is none."""
        deadline = time.monotonic() + timeout
        connection = self.session.pgconn
        while True:
            for index, note in enumerate(self._pending):
                if key is None or note["key"] == key:
                    return self._pending.pop(index)
            left = deadline - time.monotonic()
            assert left > 0, f"no notification about {key or 'any key'} in {timeout:g} s"
            select.select([connection.socket], [], [], left)
            connection.consume_input()
            while raw := connection.notifies():
                self._pending.append(json.loads(raw.extra))

    def drain(self) -> list[Any]:
        """Take every notification delivered so far."""
        self.session.execute("SELECT")
        taken, self._pending = self._pending, []
        return taken


class Database(Queries):
    """A database. Its own queries run as a superuser, on a connection reopened if closed."""

    def __init__(self, cluster: "Cluster", name: str) -> None:
        self.cluster = cluster
        self.name = name
        self.conninfo = cluster.conninfo(name)
        self._sessions: list[Session] = []
        self._own: Optional[Session] = None
        self._server_pid = 0

    def _connection(self) -> Session:
        if self._own is None or self._own.closed or self._server_pid != self.cluster.pid:
            self._own = self.connect()
            self._server_pid = self.cluster.pid
        return self._own

    def connect(self, **options: Any) -> Session:
        """Another connection, closed with the database. Options are psycopg's: user=..."""
        session = self.cluster.connect(self.name, **options)
        self._sessions.append(session)
        return session

    def limit_statements(self) -> None:
        """Make an error of a statement that hangs, on its own connection and on new ones."""
        setting = f"SET statement_timeout = '{PATIENCE:g} s'"
        self.run(f'ALTER DATABASE "{self.name}" {setting}')
        self.run(setting)

    def listen(self, *sources: str) -> Listener:
        """Listen to these sources, or to all that exist now, on a new connection."""
        return Listener(self.connect()).follow(*sources)

    def listen_on(self, channel: str, **options: Any) -> Listener:
        """Run a plain LISTEN on a new connection. Options are those of connect()."""
        listener = Listener(self.connect(**options))
        listener.session.run(sql.SQL("LISTEN {}").format(sql.Identifier(channel)))
        return listener

    def close(self) -> None:
        while self._sessions:
            self._sessions.pop().close()

    def drop(self) -> None:
        self.close()
        with self.cluster.connect() as session:
            session.execute(sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(
                sql.Identifier(self.name)))
