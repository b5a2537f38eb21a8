"""Requests wait a moment for their source's first TLS connection, which they may then share."""

import socket
import time
from contextlib import ExitStack

from harness import Source
from harness.waiting import PATIENCE


def test_a_handshake_that_hangs_holds_up_the_other_requests_only_briefly(db, origin):
    with ExitStack() as stack:
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        server.settimeout(PATIENCE)
        api = Source.create(db, origin, f"https://127.0.0.1:{server.getsockname()[1]}/{{id}}",
                            timeout="1 hour")
        Source.create(db, origin, name="starts_the_worker").refresh("a")
        queued_at = time.monotonic()
        api.queue(*range(4))
        delays = []
        for _ in range(4):
            stack.enter_context(server.accept()[0])
            delays.append(time.monotonic() - queued_at)
    assert delays[1] >= 0.05
