\echo Use "ALTER EXTENSION swr UPDATE" to load this file. \quit

SET LOCAL search_path = pg_catalog, pg_temp;

-- This changes 1.0's tables and their triggers. The last files of the install script follow it, and
-- set the privileges of all but these members.
SELECT set_config('swr_script.earlier_members', string_agg(objid::text, ','), true)
FROM pg_depend
WHERE refclassid = 'pg_extension'::regclass AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'swr');

-- A process that has loaded 1.0's library cannot work with the new tables. Such a process has left
-- its shared memory, or is this one, which then lacks the new function.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_shmem_allocations WHERE name = 'swr') THEN
        RAISE undefined_function;
    END IF;
    SET LOCAL check_function_bodies = on;
    CREATE FUNCTION swr.finish_update() RETURNS void AS 'MODULE_PATHNAME', 'swr_finish_update' LANGUAGE c;
    SET LOCAL check_function_bodies = off;
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'swr cannot be updated while the server runs the library of version 1.0',
        HINT = 'Restart the server, and then run ALTER EXTENSION swr UPDATE again.';
END $$;
SELECT swr.finish_update();
DROP FUNCTION swr.finish_update();

-- In 1.0, an id of several parts could hold backslashes and further separators. Such a key is fresh
-- for now, so nothing else would show that it needs attention. No table is locked against reads yet.
SET LOCAL client_min_messages = notice;
DO $$
DECLARE
    counts text;
BEGIN
    -- A mark is a backslash, a separator, or one that overlaps itself as "--" does in "---".
    WITH marks AS MATERIALIZED (
        SELECT DISTINCT name, mark, length(literal) - length(replace(literal, mark, '')) AS allowed_length
        FROM (SELECT name, regexp_split_to_array(id_format, '[{][^{}]*[}]') AS literals FROM ONLY swr.sources) AS s,
             array_to_string(literals, chr(1)) AS literal,
             unnest(literals[2:cardinality(literals) - 1] || chr(92)) AS separator,
             generate_series(0, length(separator) - 1) AS shift,
             concat(left(separator, shift), separator) AS mark
        WHERE cardinality(literals) > 2 AND starts_with(mark, separator)
    ), changed AS (
        SELECT name, count(DISTINCT key) AS keys
        FROM (SELECT key, substr(key, strpos(key, ':') + 1) AS id
              FROM (SELECT key FROM ONLY swr.snapshots UNION ALL SELECT key FROM ONLY swr.pins) AS k) AS stored
        JOIN marks ON name = split_part(key, ':', 1) AND length(id) - length(replace(id, mark, '')) > allowed_length
        GROUP BY name
    )
    SELECT string_agg(format('%s (%s)', name, keys), ', ' ORDER BY name) INTO counts FROM changed;
    IF counts IS NOT NULL THEN
        RAISE NOTICE USING
            MESSAGE = 'these sources have keys whose ids hold a backslash or more separators than id_format: ' || counts,
            DETAIL = 'A backslash now escapes the next character, and a further separator makes an id invalid.',
            HINT = 'Double each backslash, and put one before each further separator, or write its part as {+name} in id_format.'
                || ' Call swr_unpin and swr_forget for the keys that you replace.';
    END IF;
END $$;
SET LOCAL client_min_messages = warning;

CREATE OR REPLACE FUNCTION swr.version_source() RETURNS trigger
AS 'MODULE_PATHNAME', 'swr_version_source' LANGUAGE c;

CREATE OR REPLACE FUNCTION swr.touch() RETURNS trigger
AS 'MODULE_PATHNAME', 'swr_touch' LANGUAGE c;

CREATE OR REPLACE FUNCTION swr.clear_sources() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    TRUNCATE ONLY swr.snapshots, ONLY swr.refresh_queue, ONLY swr.pins, ONLY swr.grants, ONLY swr.throttles;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER touch BEFORE UPDATE ON swr.secrets FOR EACH ROW EXECUTE FUNCTION swr.touch();
CREATE OR REPLACE TRIGGER touch BEFORE UPDATE ON swr.oauth2_clients FOR EACH ROW EXECUTE FUNCTION swr.touch();

ALTER TABLE swr.sources
    ALTER backoff_base DROP NOT NULL, ALTER backoff_base DROP DEFAULT,
    ALTER backoff_max DROP NOT NULL, ALTER backoff_max DROP DEFAULT,
    ALTER max_pages DROP NOT NULL, ALTER max_pages DROP DEFAULT,
    ALTER channel SET DEFAULT 'swr_' || replace(gen_random_uuid()::text, '-', ''),
    ADD charset text,
    ADD first_page text,
    ADD account text,
    ADD account_rate float8
        CONSTRAINT account_rate_is_positive_and_finite CHECK (account_rate > 0 AND account_rate < 'Infinity'),
    ADD hosts text[],
    ADD batch_item text,
    ADD written_by oid,
    ADD CONSTRAINT hosts_cannot_have_a_proxy CHECK (hosts IS NULL OR proxy IS NULL),
    DROP CONSTRAINT next_page_needs_max_pages,
    ADD CONSTRAINT next_page_needs_max_pages CHECK (next_page IS NULL OR (max_pages > 1) IS TRUE),
    ADD CONSTRAINT first_page_needs_next_page CHECK (first_page IS NULL OR next_page IS NOT NULL);

ALTER TABLE swr.oauth2_clients
    ALTER client_id DROP NOT NULL,
    ADD params jsonb,
    ADD headers jsonb,
    ADD body text,
    ADD token_path jsonpath,
    ADD jwt_key text,
    ADD jwt_claims jsonb,
    ADD written_by oid,
    DROP CONSTRAINT client_secret_or_refresh_token_is_set,
    ADD CONSTRAINT client_has_a_credential
        CHECK (num_nonnulls(client_secret, refresh_token, jwt_key, params, headers, body) > 0),
    ADD CONSTRAINT client_id_is_set CHECK (num_nonnulls(client_id, body, jwt_key) > 0),
    ADD CONSTRAINT body_cannot_have_params CHECK (body IS NULL OR params IS NULL),
    ADD CONSTRAINT jwt_claims_needs_jwt_key CHECK (jwt_claims IS NULL OR jwt_key IS NOT NULL);

-- Two functions gain columns. Creating them anew would lose the privileges that users have granted on them.
UPDATE pg_proc p
SET proallargtypes = proallargtypes || added.types::oid[], proargnames = proargnames || added.names,
    proargmodes = proargmodes || array_fill('o'::"char", ARRAY[cardinality(added.names)])
FROM pg_depend d, (VALUES
    ('swr_probe', '{next_page}'::text[], '{text}'::regtype[]),
    ('counters', '{throttled_accounts, breaker_accounts, capped_statements}', '{int4, int4, int8}')
) AS added (name, names, types)
WHERE p.proname = added.name AND d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e'
  AND d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'swr');

ALTER TABLE swr.snapshots ADD validator_stamp bigint, ADD not_founds int, ADD retry_flags int, ADD body_hash bigint;
ALTER TABLE swr.refresh_queue ADD reason text;

COMMENT ON COLUMN swr.sources.backoff_base IS 'Longest delay after a key''s first failure, which doubles with each further one; NULL for the TTL, within a second and 15 minutes';
COMMENT ON COLUMN swr.sources.backoff_max IS 'Longest delay after any failure; NULL for the TTL, within backoff_base and 24 hours';
COMMENT ON COLUMN swr.sources.channel IS 'Channel on which outcomes are announced, by default a random one; NULL for none';
COMMENT ON COLUMN swr.sources.not_found_ttl IS 'How long a not-found answer lasts; NULL for a minute, then an hour, then the audience''s TTL';
COMMENT ON COLUMN swr.sources.max_pages IS 'Most pages that are joined into one array; 1 keeps the first alone, and NULL refuses a response that has more';
COMMENT ON COLUMN swr.sources.next_page IS 'Path to the next page''s URL, or to the next value of {page}; NULL to follow the Link header';
COMMENT ON COLUMN swr.result.retry_at IS 'When the key''s backoff or not-found answer and the source''s hold end, where known';
COMMENT ON COLUMN swr.sources.charset IS 'Charset of the responses, whatever they declare';
COMMENT ON COLUMN swr.sources.first_page IS 'Value of {page} in the first request; NULL to leave it out';
COMMENT ON COLUMN swr.sources.account IS 'Template of the id parts that name an account; NULL for those that choose a secret or the host, and empty for none';
COMMENT ON COLUMN swr.sources.account_rate IS 'Requests a second for each account, within rate';
COMMENT ON COLUMN swr.sources.hosts IS 'What a host with placeholders may become, and the private ranges that it may lie in';
COMMENT ON COLUMN swr.sources.batch_item IS 'Template of each element of {ids} in a JSON body';
COMMENT ON COLUMN swr.oauth2_clients.params IS 'Object of further form fields and their templates; a null removes a standard one';
COMMENT ON COLUMN swr.oauth2_clients.headers IS 'Object of header names and value templates for the token request';
COMMENT ON COLUMN swr.oauth2_clients.body IS 'Template in place of the standard form: JSON, unless Content-Type says otherwise';
COMMENT ON COLUMN swr.oauth2_clients.token_path IS 'Where the response has the token; NULL for $.access_token';
COMMENT ON COLUMN swr.oauth2_clients.jwt_key IS 'Name of the secret that holds the RSA or P-256 key, in PEM, that signs {jwt}';
COMMENT ON COLUMN swr.oauth2_clients.jwt_claims IS 'Object of the claims of {jwt}, with templates in its strings';
COMMENT ON COLUMN swr.oauth2_clients.token_url IS 'Template of the token endpoint''s URL';
COMMENT ON COLUMN swr.oauth2_clients.client_id IS 'Template of the client identifier';
COMMENT ON COLUMN swr.oauth2_clients.scope IS 'Template of the scope to ask for';
COMMENT ON COLUMN swr.sources.audiences IS 'Object of audience names, each with a TTL or an object of its own ages; null means ttl, and never starts a refresh';
COMMENT ON COLUMN swr.sources.written_by IS 'Kept by swr: the delegate who last wrote the row, if one did';
COMMENT ON COLUMN swr.oauth2_clients.written_by IS 'Kept by swr: the delegate who last wrote the row, if one did';
COMMENT ON COLUMN swr.refresh_queue.reason IS 'The audience that read the key, or manual, refresh or pin';
COMMENT ON COLUMN swr.snapshots.validator_stamp IS 'Identifies the URL and the secrets that the validators were given for';
COMMENT ON COLUMN swr.snapshots.body_hash IS 'Identifies the response that the payload was made from, so that the same one is not parsed again';
COMMENT ON COLUMN swr.snapshots.not_founds IS 'Not-found answers in a row';
COMMENT ON COLUMN swr.snapshots.retry_flags IS 'Whether the last failure was a passing one, and which of its backoffs a breaker has cut short';

-- Rows stay as they are, so the sources that were given one of 1.0's defaults keep it.
SET LOCAL client_min_messages = notice;
DO $$
DECLARE
    kept record;
    names text;
BEGIN
    FOR kept IN SELECT * FROM (VALUES
        ('max_pages', '1', 'which stores the first page of a longer list as if it were all',
         ' That expires their payloads.'),
        ('backoff_base', '''15 minutes''', 'whatever their TTL', ''),
        ('backoff_max', '''24 hours''', 'whatever their TTL', ''),
        ('channel', '''swr''', 'on which any role can listen', ' Move listeners to swr_listen first.')
    ) AS defaults (option, value, effect, caution)
    LOOP
        EXECUTE format('SELECT string_agg(name, '', '' ORDER BY name) FROM ONLY swr.sources WHERE %s = %s',
                       kept.option, kept.value) INTO names;
        CONTINUE WHEN names IS NULL;
        RAISE NOTICE USING
            MESSAGE = format('these sources keep 1.0''s default %s = %s, %s: %s',
                             kept.option, kept.value, kept.effect, names),
            HINT = format('To adopt the new default, run: UPDATE swr.sources SET %1$s = DEFAULT WHERE %1$s = %2$s;%3$s',
                          kept.option, kept.value, kept.caution);
    END LOOP;
END $$;
SET LOCAL client_min_messages = warning;

