"""The saved plans with which swr writes to a table that has triggers."""

# With constraint_exclusion, the planner calls this function, which outdates the plan once.
OUTDATING = """
    CREATE FUNCTION outdate() RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        IF current_setting('test.outdates', true) = 'on' THEN
            SET test.outdates = off;
            GRANT SELECT ON swr.snapshots TO pg_monitor;
        END IF;
        RETURN true;
    END $$;
    CREATE FUNCTION folded() RETURNS boolean IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RETURN public.outdate(); END';
    ALTER TABLE swr.snapshots ADD CHECK (folded());
    CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE TRIGGER nothing AFTER UPDATE ON swr.snapshots FOR EACH ROW EXECUTE FUNCTION nothing()"""


def test_a_plan_that_is_outdated_as_it_is_made_leaves_none_that_scans_the_table(db, source):
    def scans():
        return session.value("SELECT seq_scan FROM pg_stat_xact_user_tables"
                             " WHERE relid = 'swr.snapshots'::regclass")

    db.run(OUTDATING)
    source.put("a")
    db.run("ANALYZE swr.snapshots")
    session = db.connect(autocommit=False)
    session.run("SET constraint_exclusion = on; SET test.outdates = on")
    session.run("SELECT swr_put('s:a', '1')")
    assert session.value("SHOW test.outdates") == "off"
    before = scans()
    session.run("SELECT swr_put('s:a', '2')")
    assert scans() == before
