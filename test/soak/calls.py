"""Checks of the origin's log: every request had a cause, and kept to the limits."""

import bisect
from collections import Counter, defaultdict

from e2e.operations.measures import excess_over_rate

from sources import (BACKOFF, BREAKER_PAUSE, BUDGET_CALLS, BUDGET_PERIOD, PINNED, SOURCES,
                     source_of, total_budget)

_ANSWERS = ("good", "knotty", "absent")
_REDELIVERED = ("pending", "throttle")
_FOLLOWED = ("moved", "reset", "page")      # the next request is part of the same attempt
_ROUNDING = 1e-5
_TRANSIT = 2.0                      # allowed between taking a key and its request's arrival


class History:
    """The requests for one key, beside the reads and writes of it."""

    def __init__(self, ledger, key, until):
        self.ledger = ledger
        self.key = key
        self.source = source_of(key)
        self.calls = sorted((call for call in ledger.calls[key] if call.arrived < until),
                            key=lambda call: call.arrived)
        self._writes = ledger.writes[key] + ledger.writes[self.source.name]
        self._asks = sorted(ledger.asks[key] + ledger.writes[key], key=lambda span: span.start)
        self._starts = [span.start for span in self._asks]

    def check(self):
        if self.calls:
            self._check_asked(self.calls[0], 0)
        for index, (call, following) in enumerate(zip(self.calls, self.calls[1:])):
            if call.kind in _ANSWERS:
                self._check_expired(index, following)
            elif call.kind in _REDELIVERED:
                self._check_attempts(index, following)
            elif call.kind not in _FOLLOWED and not self._may_be_dropped(index, following):
                self._check_backoff(call, following)

    def _written(self, start, end):
        return any(write.overlaps(start, end) for write in self._writes)

    def _last_write(self, before):
        return max((write for write in self._writes if write.start < before),
                   key=lambda write: write.end, default=None)

    def _may_be_dropped(self, index, following):
        """Whether a write may have fenced this call's answer, or a fault lost it."""
        start = self.calls[index].arrived - _TRANSIT
        claimed = min(start, self.calls[index - 1].arrived) if index else 0
        return (self._written(claimed, following.arrived)
                or self.ledger.disturbed(start, following.arrived))

    def _served_date(self, index):
        """The fetched_at with which readers were given this call's answer, if any was."""
        call = self.calls[index]
        before = next((other.arrived for other in reversed(self.calls[:index])
                       if (other.kind, other.serial) == (call.kind, call.serial)), 0)
        return max((date for date in self.ledger.dates[self.key, call.serial]
                    if before + _ROUNDING < date <= call.arrived + _ROUNDING), default=None)

    def _check_expired(self, index, following):
        call = self.calls[index]
        date = self._served_date(index)
        if date is None:
            # No reader saw this answer expired. It may also have come too late for the timeout.
            excused = self._may_be_dropped(index, following)
            earliest = call.arrived + min(self.source.ttl, self.source.timeout / 2)
        else:
            excused = (self._written(date, following.arrived)
                       or self.ledger.disturbed(date, following.arrived, ("restart",)))
            earliest = date + self.source.ttl - _ROUNDING
        if not excused:
            self.ledger.check("one_call", following.arrived >= earliest,
                              lambda: f"{following} came before {call}, dated {date}, had expired;"
                                      f" the write before was {self._last_write(call.arrived)}")
            self._check_asked(following, call.answered)

    def _check_backoff(self, call, following):
        # A breaker that opened while the call was on its way may end the backoff after its pause.
        earliest = min(call.answered + BACKOFF / 2, call.arrived + BREAKER_PAUSE)
        self.ledger.check("no_spend", following.arrived >= earliest,
                          lambda: f"{following} came within the backoff of {call}")
        self._check_asked(following, earliest)

    def _check_attempts(self, index, following):
        """After three attempts, only a read may cause another."""
        attempts = self.calls[max(0, index - 2):index + 1]
        if (len(attempts) == 3 and all(call.kind in _REDELIVERED for call in attempts)
                and not self._may_be_dropped(index - 2, following)):
            self._check_asked(following, attempts[0].answered)

    def _check_asked(self, call, since):
        if self.key not in PINNED:
            begun = bisect.bisect_right(self._starts, call.arrived)
            asked = any(self._asks[index].end >= since for index in reversed(range(begun)))
            self.ledger.check("no_spend", asked, lambda: f"no read since {since} explains {call}")


def check_causes(ledger, until):
    for key in list(ledger.calls):
        History(ledger, key, until).check()


def check_rates(ledger, requests):
    """Limits govern starts and the log has arrivals, so up to `concurrency` may be in transit."""
    restarts = [span.end for span in ledger.faults if span.kind == "restart"]
    runs = defaultdict(list)
    for request in requests:
        if not ledger.disturbed(request.time, request.time, ("restart",)):
            runs[request.path[1:], bisect.bisect(restarts, request.time)].append(request.time)
    for (name, _), arrivals in runs.items():
        source = SOURCES[name]
        excess = excess_over_rate(arrivals, source.rate)
        ledger.check("limits", excess <= source.burst + source.concurrency + 0.01,
                     lambda: f"{name} went {excess:.1f} requests over its rate")


def check_budgets(ledger, requests, duration):
    source = SOURCES["metered"]
    arrivals = [request.time for request in requests if request.path[1:] == source.name]
    ledger.check("limits", len(arrivals) <= total_budget(duration),
                 lambda: f"{len(arrivals)} requests on a budget of {total_budget(duration)}")
    for period, count in Counter(arrival // BUDGET_PERIOD for arrival in arrivals).items():
        ledger.check("limits", count <= BUDGET_CALLS + source.concurrency,
                     lambda: f"{count} requests in the period from {period * BUDGET_PERIOD}")


def check_usage(ledger, db, origins):
    """Once all is quiet, swr.usage has each request but those of a crash's last second."""
    arrivals = [request.time for origin in origins for request in origin.requests()]
    at_risk = sum(any(crash.start - 1 <= arrival <= crash.end for crash in ledger.crashes)
                  for arrival in arrivals)
    # The worker stores its counts as it stops.
    db.cluster.restart("fast")
    counted = db.value("SELECT sum(calls) FROM swr.usage")
    ledger.counts.update({"received": len(arrivals), "counted": counted, "at risk": at_risk})
    assert len(arrivals) - at_risk <= counted <= len(arrivals), \
        f"{counted} calls counted of {len(arrivals)}, {at_risk} of them just before a crash"
