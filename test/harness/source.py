"""A source under test, with short ways to put its keys into a known state."""

import itertools
import re
from concurrent.futures import Future
from datetime import timedelta
from typing import Any, Callable, Optional, TypeVar

from .database import Database, Session
from .origin import Origin
from .replies import Gate
from .waiting import in_background

T = TypeVar("T")

OLD = {"v": "old"}
NEW = {"v": "new"}

# A wait that no test outlasts: a call that returns was not ended by its deadline.
FOREVER = "10 minutes"

# The rate, the timeout and the breaker stay out of the way unless a test asks for them.
_UNLIMITED = {"rate": 10000, "timeout": FOREVER, "breaker_failures": None}

_markers = itertools.count()


class Source:
    """A handle on a row of swr.sources. Where a method takes an id, the whole key will do."""

    def __init__(self, db: Database, origin: Origin, name: str = "s") -> None:
        self.db = db
        self.origin = origin
        self.name = name

    @classmethod
    def create(cls, db: Database, origin: Origin, url: str = "/{id}", name: str = "s",
               **options: Any) -> "Source":
        """Define a source. A URL that starts with a slash is on the origin."""
        db.add_source(name, origin.url + url if url.startswith("/") else url,
                      **(_UNLIMITED | options))
        return cls(db, origin, name)

    @classmethod
    def standard(cls, db: Database, origin: Origin) -> "Source":
        """Define `s`, and the source that sync() uses. A statement that hangs becomes an error."""
        db.limit_statements()
        source = cls(db, origin)
        source.add("marker", "/marker/{id}", channel=None)
        return source.add("s", "/{id}")

    def add(self, name: str, url: str, **options: Any) -> "Source":
        """Define a source beside this one, with a TTL of one hour and room for 100 requests."""
        defaults: dict[str, Any] = {"ttl": "1 hour", "concurrency": 100}
        return self.create(self.db, self.origin, url, name, **(defaults | options))

    def alter(self, **options: Any) -> None:
        self.db.alter_source(self.name, **options)

    def key(self, id: object) -> str:
        return f"{self.name}:{self._id(id)}"

    def _id(self, id: object) -> str:
        prefix = re.match(r"[\w.-]+:", str(id))
        assert not prefix or prefix[0] == f"{self.name}:", f"{id} is not a key of {self.name}"
        return str(id).removeprefix(f"{self.name}:")

    def read(self, id: object, **options: Any) -> Any:
        return self.db.read(self.key(id), **options)

    def peek(self, id: object) -> Any:
        return self.db.peek(self.key(id))

    def put(self, *ids: object, age: Any = "0") -> None:
        self.db.run("SELECT swr_put(key, %s, clock_timestamp() - %s::interval)"
                    " FROM unnest(%s::text[]) key", OLD, age, list(map(self.key, ids)))

    def put_stale(self, *ids: object) -> None:
        self.put(*ids, age=timedelta(hours=2))

    def expire(self, id: object) -> None:
        assert self.db.value("SELECT swr_invalidate(%s)", self.key(id))

    def age(self, id: object, interval: Any) -> None:
        """Move the key's times back, as if so much time had passed."""
        columns = ("fetched_at", "not_found_at", "invalidated_at", "next_attempt_at",
                   "last_manual_at", "written_at")
        changes = ", ".join(f"{column} = {column} - shift" for column in columns)
        self.db.run(f"UPDATE swr.snapshots SET {changes} FROM CAST(%s AS interval) shift"
                    " WHERE key = %s", interval, self.key(id))

    def queue(self, *ids: object) -> None:
        """Queue all of these in one transaction, whatever their age."""
        assert self.db.refresh(*map(self.key, ids)) == len(ids)

    def outcomes(self, *ids: object) -> list[Any]:
        """Wait until these have left the queue, and peek at them."""
        many = list(map(self.key, ids))
        self.db.wait_for("SELECT NOT EXISTS (SELECT FROM swr.refresh_queue"
                         " WHERE key = ANY (%s::text[]))", many)
        return self.db.rows("SELECT r.* FROM unnest(%s::text[]) WITH ORDINALITY AS k (key, n),"
                            " swr_peek(k.key) AS r ORDER BY n", many)

    def outcome(self, id: object) -> Any:
        return self.outcomes(id)[0]

    def refresh_all(self, *ids: object) -> list[Any]:
        self.queue(*ids)
        return self.outcomes(*ids)

    def refresh(self, id: object) -> Any:
        return self.refresh_all(id)[0]

    def attempt(self, id: object, reply: Any) -> Any:
        """Have one refresh answered with `reply`, and return what swr_peek then says."""
        self.origin.route("/" + self._id(id), reply)
        return self.refresh(id)

    def hold(self, id: object, reply: Any = NEW) -> Gate:
        """Read a key that is due, and return the gate at which its request has arrived."""
        gate = self.origin.hold("/" + self._id(id), reply)
        assert self.read(id).refreshing
        gate.wait()
        return gate

    def sync(self) -> None:
        """Send a request of another source through the worker, and wait until that sleeps."""
        assert self.db.read(f"marker:{next(_markers)}", wait=FOREVER).status == "fresh"
        # The sources take turns, so that request may have overtaken another source's claims.
        self.db.wait_for("SELECT NOT EXISTS (SELECT FROM pg_stat_activity"
                         " WHERE backend_type = 'swr worker' AND datname = current_database()"
                         " AND wait_event_type IS DISTINCT FROM 'Extension')")

    def requested(self) -> list[str]:
        """The ids that the origin was asked for, in order."""
        self.sync()
        return [request.path[1:] for request in self.origin.requests()
                if not request.path.startswith("/marker/")]

    def sent(self) -> list[str]:
        """The same, sorted, once the queue is empty."""
        self.sync()
        self.db.settle()
        return sorted(self.requested())

    def waiter(self, id: object, wait: Any = FOREVER,
               session: Optional[Session] = None) -> "Future[Any]":
        """Start a waiting read, and return its future once it waits."""
        reader = session or self.db.connect()
        return self.when_waiting(reader, lambda: reader.read(self.key(id), wait=wait))

    def when_waiting(self, session: Session, call: Callable[[], T],
                     event_type: str = "Extension") -> "Future[T]":
        pid = session.info.backend_pid
        future = in_background(call)
        self.db.wait_for("SELECT wait_event_type = %s FROM pg_stat_activity WHERE pid = %s",
                         event_type, pid)
        return future

    def stats(self) -> Any:
        return self.db.row("SELECT * FROM swr.stats WHERE source = %s", self.name)

    def charged_keys(self) -> list[str]:
        """The keys that have a failure against them."""
        return self.db.column("SELECT key FROM swr.snapshots WHERE failures > 0"
                              " AND starts_with(key, %s) ORDER BY key", self.key(""))

    def wait_held(self, reason: str) -> float:
        """Wait until the source is held for this reason; return the time.time() it ends at."""
        until = self.db.wait_for("SELECT held_until FROM swr.stats WHERE source = %s AND held = %s",
                                 self.name, reason)
        return float(until.timestamp())
