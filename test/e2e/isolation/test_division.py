"""Which work the worker leaves to helpers, and how much of it any process takes at a time."""

import re
from pathlib import Path

import pytest

from e2e.upstreams.endpoints import page_number
from harness import Response, stays, wait_until

from .bodies import COMPARING, ENDLESS, KB, padded
from .helpers import Trap, add_sleeping_trigger, decode_endlessly, read_without_writing, stored
from .processes import descendants, freeze, helpers

# A helper that is idle may leave before it is seen, and a server may lack a slot for a moment.
TRIES = range(3)


def two_light_pages(request):
    """Their list is light to write, too."""
    if page_number(request) == 1:
        return Response(b"[%s]" % padded(100 * KB), headers={"Link": '<?page=2>; rel="next"'})
    return Response(b"[]".ljust(100 * KB))


HEAVY = {
    "a large body": (Response(b"{}".ljust(129 * KB)), {}),
    "pages that are large together": (two_light_pages, {"max_pages": 2}),
    "a comparison of all descendants": ({"a": 1}, {"ok_when": "$.** == $.**"}),
}


@pytest.mark.parametrize("reply, options", HEAVY.values(), ids=HEAVY.keys())
def test_a_helper_decodes(make_source, db, reply, options):
    api = make_source(**options)

    def is_helped(id):
        assert api.attempt(id, reply).status == "fresh"
        return helpers(db)
    assert any(map(is_helped, TRIES))


def test_a_helper_writes_a_large_payload(make_source, db):
    db.run("""
        CREATE TABLE public.writers (backend_type text);
        CREATE FUNCTION public.sign() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            INSERT INTO public.writers
            SELECT backend_type FROM pg_stat_get_activity(pg_backend_pid());
            RETURN NULL;
        END $$;
        CREATE TRIGGER signing AFTER UPDATE ON swr.snapshots FOR EACH ROW
        WHEN (NEW.data IS NOT NULL) EXECUTE FUNCTION public.sign()""")
    api = make_source()

    def is_helped(id):
        assert api.attempt(id, Response(padded(129 * KB))).status == "fresh"
        return "swr helper" in db.column("SELECT * FROM public.writers")
    assert any(map(is_helped, TRIES))


def test_a_write_that_has_overrun_stays_with_the_helpers(make_source, origin, db):
    """The quick writes behind it soon end its source's being slow on average."""
    origin.hold()
    slow = make_source(name="slow", concurrency=1)
    trap = Trap(db).on("NEW.key = 'slow:1'")
    read_without_writing(slow, 60)
    trap.wait()
    # The worker's run and the helper's. As the first write, it is never undone with another.
    assert trap.runs() <= 2
    trap.release()


def test_a_transaction_takes_no_more_writes_once_its_time_is_up(make_source, origin, db):
    origin.hold()
    slow = make_source(name="slow", concurrency=1)
    add_sleeping_trigger(db, 0.02)
    read_without_writing(slow, 10)
    db.wait_for("SELECT count(*) = 10 FROM swr.snapshots")
    # The worker has time to begin one of these, and a helper three.
    assert max(db.column("SELECT count(*) FROM swr.snapshots GROUP BY xmin::text")) <= 3


def test_a_round_dequeues_only_a_few_large_batches(make_source, origin, db):
    gate = origin.hold()
    make_source(method="POST", url="/", body="[{ids}]", batch_size=1000, batch_items="$[*]",
                batch_id="$.id", concurrency=6).queue(*range(6000))
    gate.wait(6)
    assert max(db.column("SELECT count(*) FROM swr.refresh_queue GROUP BY xmin::text")) <= 4000


def test_a_transaction_that_fails_at_commit_is_split(make_source, origin, db):
    db.run("""
        CREATE TABLE public.owners (name text PRIMARY KEY);
        ALTER TABLE swr.snapshots ADD owner text GENERATED ALWAYS AS (data ->> 'owner') STORED
            REFERENCES public.owners DEFERRABLE INITIALLY DEFERRED""")
    ids = range(20)
    origin.route("*", [{"id": id, "owner": "unknown" if id == 13 else None} for id in ids])
    api = make_source("/?ids={ids}", batch_size=len(ids), batch_items="$[*]", batch_id="$.id")
    api.refresh_all(*ids)
    assert api.charged_keys() == [api.key(13)]
    assert stored(api) == len(ids) - 1


def test_the_last_helper_is_for_a_source_that_has_none(make_source, origin, db, bystander):
    def decoders():
        return [child for helper in helpers(db) for child in descendants(helper)]

    origin.route("*", ENDLESS)
    for name in "ab":
        make_source(name=name, **COMPARING).queue(1, 2)
    wait_until(lambda: len(decoders()) >= 3, "three decoders")
    for decoder in decoders():
        freeze(decoder)
    stays(lambda: len(decoders()) <= 3, "three decoders")
    bystander.check(large=True)


def test_the_kernel_limits_a_decoders_time(db, origin):
    _, _, decoder = decode_endlessly(db, origin)
    limits = Path(f"/proc/{decoder}/limits")
    wait_until(lambda: re.search(r"Max cpu time +10 ", limits.read_text()), "a limit of 10 s")
