"""Sources whose bodies, jsonpaths, triggers or downloads cost a great deal."""

import itertools
import json
from typing import Any

from harness import Database

from . import payloads
from .rig import UNLIMITED, Rig
from .timing import enqueue, until_drained

MB = 1_000_000
MEMORY_LIMIT, TIME_LIMIT = "swr.max_body_memory", "10 seconds"

QUADRATIC = {"not_found_when": "$.items[*] == $.deleted[*]"}
GREEDY = {"ok_when": "!exists($.items[*] ? (@.id == $.errors[*].id))"}
SUMMARY = {"extract": "$.summary"}

_BODIES = {
    "records": payloads.document,
    "prose": payloads.prose,
    "blank": lambda size: '{"summary": 1' + " " * size + "}",
    "empty": lambda size: "[" + ",".join(["{}"] * (size // 3)) + "]",
    "tangle": lambda size: json.dumps({"items": list(range(size // 14)),
                                       "deleted": list(range(size // 14, size // 7))}),
    "bomb": lambda size: json.dumps({"items": [{"id": n} for n in range(size // 28)],
                                     "errors": [{"id": -n} for n in range(1, size // 28)]}),
}
_GZIP_LEVELS = {"prose": 1, "blank": 9}


class Troubles:
    """Each trouble is a new source with new keys, so that nothing is known of it beforehand."""

    def __init__(self, rig: Rig, db: Database) -> None:
        self.db = db
        self.upstream = rig.bulk_upstream
        self._names = (f"trouble{number}" for number in itertools.count())

    def body(self, kind: str, size: int) -> str:
        """Publish a body of about this size, and return its name."""
        name = f"{kind}{size}"
        if not self.upstream.has(name):
            self.upstream.publish(name, _BODIES[kind](size), _GZIP_LEVELS.get(kind, 0))
        return name

    def source(self, path: str, http2: bool = False, **options: Any) -> str:
        name = next(self._names)
        if http2:
            options["ca_file"] = self.upstream.authority.ca_file
        url = self.upstream.http2_url if http2 else self.upstream.url
        self.db.add_source(name, f"{url}/{path}/{{id}}", **(UNLIMITED | options))
        return name

    def refresh(self, source: str, count: int) -> None:
        enqueue(self.db, source, count)
        until_drained(self.db, source=source)

    def outcome(self, source: str, count: int, limit: str = "") -> str:
        """What became of the keys. Only the limit that is named may have failed any."""
        rows = self.db.rows("SELECT data IS NOT NULL AS stored, error FROM swr.snapshots"
                            " WHERE starts_with(key, %s)", f"{source}:")
        stored = sum(row.stored for row in rows)
        refused = sum(bool(limit) and limit in (row.error or "") for row in rows)
        assert stored + refused == count, (
            f"{stored} of {count} keys were stored: {set(row.error for row in rows)}")
        return f"{refused:,} refused" if refused else f"{stored:,} stored"
