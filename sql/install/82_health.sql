CREATE OR REPLACE FUNCTION swr.worker(OUT pid int, OUT no_slot boolean, OUT preloaded boolean, OUT error text)
AS 'MODULE_PATHNAME', 'swr_worker' LANGUAGE c;
COMMENT ON FUNCTION swr.worker() IS 'Internal: the state of this database''s worker, which it starts if there is work';

CREATE OR REPLACE FUNCTION swr.progress(OUT kind text, OUT source text, OUT activity text, OUT seconds float8)
RETURNS SETOF record AS 'MODULE_PATHNAME', 'swr_progress' LANGUAGE c;
COMMENT ON FUNCTION swr.progress() IS
    'Internal: how long the worker''s round and each helper''s task have lasted, and each source''s recent effort';

CREATE OR REPLACE FUNCTION @extschema@.swr_health(OUT check_name text, OUT ok boolean, OUT detail text)
RETURNS SETOF record
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off ROWS 10 AS $$
WITH worker AS (
    SELECT * FROM swr.worker()
), counters AS (
    SELECT * FROM swr.counters()
), progress AS (
    SELECT kind, activity, seconds, round(seconds::numeric, 1) AS shown, CASE activity
        WHEN 'decoding' THEN format('decoding responses of source "%s"', source)
        WHEN 'writing' THEN format('writing keys of source "%s"', source) END AS work,
        CASE activity
        WHEN 'decoding' THEN 'simplify its jsonpaths, or ask for less'
        WHEN 'writing' THEN coalesce((
            SELECT 'check ' || string_agg(format('trigger "%s" on %s', t.tgname, t.tgrelid::regclass), ', ' ORDER BY t.tgname)
            FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid
            WHERE t.tgrelid IN ('swr.snapshots'::regclass, 'swr.refresh_queue'::regclass, 'swr.pins'::regclass)
              AND NOT t.tgisinternal AND t.tgenabled <> 'D' AND p.pronamespace <> 'swr'::regnamespace
        ), (
            SELECT 'check the triggers and indexes of mirror ' || string_agg(m.target::text, ', ' ORDER BY m.target::text)
            FROM ONLY swr.mirrors m WHERE m.source = g.source
        ), 'check the constraints and indexes on swr.snapshots') END AS remedy
    FROM swr.progress() g
), checks (place, name, all_well) AS (VALUES
    (1, 'worker', (SELECT coalesce('running as process ' || pid, 'starts when there is work') FROM worker) || coalesce((
        SELECT format(', and lately busiest with %s (%s s)', work, shown) FROM progress
        WHERE kind = 'effort' AND seconds >= 0.1 ORDER BY seconds DESC LIMIT 1), '')),
    (2, 'preload', 'loaded at server start, or nothing needs that'),
    (3, 'standby', 'not a standby, or refreshes are forwarded'),
    (4, 'configuration', 'every shared secret, budget and OAuth2 client that a source names exists'),
    (5, 'holds', 'no source is held'),
    (6, 'upstreams', 'no source is failing'),
    (7, 'queue', 'no queue is full, and no refresh has outlasted its lease')
), problems (name, detail) AS (
    SELECT 'worker', format('no background worker slot is free, so nothing is refreshed: raise '
                            'max_worker_processes (now %s) and restart', current_setting('max_worker_processes'))
    FROM worker WHERE no_slot
    UNION ALL
    SELECT CASE WHEN pg_is_in_recovery() THEN 'standby' ELSE 'worker' END, error
    FROM worker WHERE error IS NOT NULL
    UNION ALL
    SELECT 'worker', format('the worker has made no progress for %s s', shown) || coalesce(
        ', while ' || work || ': ' || remedy || '; with a higher max_worker_processes, a helper would do that',
        ': see its wait event in pg_stat_activity, or terminate it')
    FROM progress WHERE kind = 'round' AND seconds > 2 AND NOT pg_is_in_recovery()
    UNION ALL
    SELECT 'worker', format('a helper has spent %s s on one task, %s: %s', shown, work, remedy)
    FROM progress WHERE kind = 'task' AND seconds > 3
    UNION ALL
    SELECT 'worker', format('%s has lately spent %s s in triggers, constraints or indexes: %s', work, shown, remedy)
    FROM progress WHERE kind = 'effort' AND activity = 'writing' AND seconds > 1
    UNION ALL
    SELECT 'preload', 'pins or retention are in use, and after a restart they stand still until the first call: '
                      'add swr to shared_preload_libraries'
    FROM worker
    WHERE NOT preloaded AND (EXISTS (SELECT FROM ONLY swr.pins) OR EXISTS (SELECT FROM ONLY swr.sources WHERE retention IS NOT NULL))
    UNION ALL
    SELECT 'standby', 'reads on this standby start no refresh: set swr.primary_conninfo'
    WHERE pg_is_in_recovery() AND current_setting('swr.primary_conninfo') = ''
    UNION ALL
    SELECT 'configuration', format('source "%s": %s', source, missing) FROM counters WHERE missing IS NOT NULL
    UNION ALL
    SELECT 'configuration', format('mirror %s has refused to delete rows that are past retention: remove the cause, '
                                   'and call swr_mirror again', target)
    FROM ONLY swr.mirrors WHERE refused_at IS NOT NULL
    UNION ALL
    SELECT 'configuration', format('mirror %s has no column "%s", so its source can store nothing: call swr_mirror '
                                   'with the new mapping', target, name)
    FROM ONLY swr.mirrors, jsonb_object_keys(CASE jsonb_typeof(columns) WHEN 'object' THEN columns END) name
    WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = target AND attname = name::name)
    UNION ALL
    SELECT 'holds', format('source "%s" ', source) || CASE held
        WHEN 'paused' THEN 'is paused: set paused = false in swr.sources'
        WHEN 'throttled' THEN format('is throttled by its upstream until %s: wait, or lower its rate', held_until)
        WHEN 'breaker' THEN format('has an open breaker until %s after "%s": find the cause with swr_probe(key)',
                                   held_until, last_error)
        ELSE format('has spent its budget%s: wait, or raise calls in swr.budgets', ' until ' || held_until) END
    FROM counters WHERE held IS NOT NULL AND (held = 'budget' AND missing LIKE 'budget %') IS NOT TRUE
    UNION ALL
    SELECT 'holds', format('source "%s" has %s %s', source, v.accounts, v.what)
    FROM counters, LATERAL (VALUES
        (throttled_accounts, 'throttled accounts: wait, or lower its account_rate'),
        (breaker_accounts, 'accounts with an open breaker: see the errors in swr.snapshots, and try such a key with swr_probe')
    ) v (accounts, what)
    WHERE v.accounts > 0
    UNION ALL
    SELECT 'upstreams', format('the last refresh of source "%s" failed with "%s": find the cause with swr_probe(key)',
                               source, last_error)
    FROM counters WHERE failing
    UNION ALL
    SELECT 'upstreams', format('source "%s" has had only not-found answers, which a wrong url or token also gives: '
                               'check one with swr_probe(key)', source)
    FROM counters c
    WHERE absent > 0 AND found = 0 AND NOT EXISTS (
        SELECT FROM ONLY swr.snapshots s
        WHERE s.key >= c.source || ':' AND s.key < c.source || ';' AND s.data IS NOT NULL AND s.not_found_at IS NULL)
    UNION ALL
    SELECT 'queue', CASE WHEN count(*) >= s.max_queued
        THEN format('the queue of source "%s" is full: raise its rate, concurrency or max_queued', s.name)
        ELSE format('a refresh of source "%s" has been queued for longer than its lease: raise its rate or '
                    'concurrency, or end the transaction that has its row locked', s.name) END
    FROM ONLY swr.sources s JOIN ONLY swr.refresh_queue q ON q.source = s.name
    GROUP BY s.name, s.max_queued, s.lease
    HAVING count(*) >= s.max_queued OR clock_timestamp() - min(q.queued_at) > s.lease
)
SELECT c.name, p.detail IS NULL, coalesce(p.detail, c.all_well)
FROM checks c LEFT JOIN problems p USING (name)
ORDER BY c.place, p.detail
$$;
COMMENT ON FUNCTION @extschema@.swr_health() IS 'Names the cause and the remedy when refreshes are not happening';

CREATE OR REPLACE FUNCTION @extschema@.swr_probe(
    key text,
    OUT verdict text, OUT error text, OUT request text, OUT status int, OUT headers text, OUT body text,
    OUT data jsonb, OUT more_pages boolean, OUT next_page text)
AS 'MODULE_PATHNAME' LANGUAGE c STRICT;
COMMENT ON FUNCTION @extschema@.swr_probe(text) IS
    'Sends one real request, stores nothing, and shows the exchange with its secrets redacted';

