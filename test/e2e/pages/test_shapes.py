"""Which keys each shape of query asks for."""

import pytest

from harness import FOREVER

from .helpers import EVERY, ROWS, payload

PAGE = "ORDER BY rank LIMIT 3 OFFSET 5"
ON_PAGE = [15, 14, 13]
PAGE_ROWS = [(id, payload(id)) for id in ON_PAGE]

# Each of these gives the id and the payload of every row.
LISTS = [
    "SELECT id, swr_get(key) FROM t",
    "SELECT id, (swr_read(key)).data FROM t",
    "SELECT id, (SELECT data FROM swr_read(t.key)) FROM t",
    "SELECT id, data FROM t, swr_read(t.key) r",
    "SELECT id, g FROM t, swr_get(t.key) g",
    "SELECT id, to_json(r) -> 'data' FROM t CROSS JOIN swr_read('s:' || t.id, wait => '0') r",
    "SELECT id, data FROM t JOIN LATERAL (SELECT * FROM swr_read(t.key)) r ON true",
    "SELECT id, to_json(r) -> 'data' FROM t LEFT JOIN swr_read(t.key) r ON true",
    "SELECT id, data FROM t LEFT JOIN LATERAL"
    " (SELECT coalesce(data, '0') AS data FROM swr_read(t.key)) r ON true",
    "SELECT id, data FROM v",
    "SELECT id, data FROM lv",
    "SELECT id, data FROM v, (SELECT count(*) FROM v) total",
    "SELECT id, (SELECT jsonb_object_agg(key, value) FROM jsonb_each(data)) FROM v",
    "SELECT id, data FROM (SELECT * FROM v WHERE kind >= 0) x",
    "SELECT id, data FROM v JOIN (SELECT id FROM parts) p USING (id)",
    "SELECT t.id, data FROM t LEFT JOIN (SELECT id, data FROM v) x ON x.id = t.id",
    "SELECT id, data FROM v WHERE EXISTS (SELECT FROM t WHERE t.id = v.rank)",
    "SELECT id, data FROM parts, swr_read(parts.key) r",
    "SELECT id, swr_get(key) FROM parts",
    "SELECT id, data FROM (SELECT * FROM part0 UNION ALL SELECT * FROM part1) u, swr_read(u.key)",
    "SELECT id, swr_get(key) FROM t GROUP BY id",
    "SELECT DISTINCT ON (rank) id, data FROM v",
    "WITH x AS NOT MATERIALIZED (SELECT * FROM t) SELECT id, data FROM x, swr_read(x.key)",
    "SELECT id, data FROM listed()",
    "SELECT id, data FROM barrier",
    "SELECT id, data FROM (SELECT * FROM barrier ORDER BY kind) x",
    "SELECT id, data FROM (SELECT * FROM v ORDER BY id LIMIT 100) x",
    "SELECT id, data FROM (SELECT *, count(*) OVER () FROM v) x",
    "SELECT id, g FROM (SELECT *, swr_get(key) g FROM t) x",
    "SELECT id, (r).data FROM (SELECT id, swr_read(key) r FROM t) x JOIN parts USING (id)",
]


@pytest.fixture(scope="module", autouse=True)
def functions(shared_shop):
    shared_shop.db.run(f"""
        CREATE FUNCTION listed() RETURNS SETOF v STABLE LANGUAGE sql AS 'SELECT * FROM v';
        CREATE FUNCTION in_sql(n int) RETURNS TABLE (id int, data jsonb) LANGUAGE sql
            AS 'SELECT id, data FROM v ORDER BY rank LIMIT n OFFSET 5';
        CREATE FUNCTION in_plpgsql() RETURNS TABLE (a int, b jsonb) LANGUAGE plpgsql
            AS 'BEGIN RETURN QUERY SELECT id, data FROM v {PAGE}; END';
        CREATE FUNCTION in_loop() RETURNS TABLE (a int, b jsonb) LANGUAGE plpgsql AS
            'BEGIN FOR a, b IN SELECT id, data FROM v {PAGE} LOOP RETURN NEXT; END LOOP; END'""")


@pytest.mark.parametrize("query", [f"{each} {PAGE}" for each in LISTS] + [
    "SELECT id, data FROM v ORDER BY id DESC OFFSET 5 FETCH FIRST 3 ROWS ONLY",
    "SELECT id, data FROM v ORDER BY rank LIMIT (SELECT 3) OFFSET (SELECT 5)",
    f"SELECT id, data FROM v {PAGE} FOR UPDATE",
    f"SELECT id, data FROM lv {PAGE} FOR SHARE",
    f"SELECT id, swr_get(key) FROM parts {PAGE} FOR UPDATE SKIP LOCKED",
    f"WITH page AS (SELECT id, data FROM v {PAGE}) SELECT * FROM page",
    f"SELECT * FROM (SELECT id, data FROM v {PAGE}) page",
    "SELECT page.* FROM generate_series(5, 7) n,"
    " LATERAL (SELECT id, data FROM v ORDER BY rank LIMIT 1 OFFSET n) page",
    "SELECT page.* FROM generate_series(6, 8) n,"
    " LATERAL (SELECT id, data FROM v WHERE rank >= n ORDER BY rank LIMIT 1 FOR UPDATE) page",
    "(SELECT id, data FROM v ORDER BY rank LIMIT 1 OFFSET 5) UNION ALL"
    " (SELECT id, swr_get(key) FROM t ORDER BY rank LIMIT 2 OFFSET 6)",
    "SELECT * FROM in_sql(3)",
    "SELECT * FROM in_plpgsql()",
    "SELECT * FROM in_loop()",
])
def test_a_page_asks_for_its_own_rows(shop, query):
    with shop.db.connect() as first:
        assert first.rows(query) == PAGE_ROWS
    assert shop.asked() == set(ON_PAGE)
    assert shop.db.rows("EXPLAIN (VERBOSE) " + query)


@pytest.mark.parametrize("query, ids", [
    (f"SELECT id FROM v {PAGE}", ON_PAGE),
    (f"SELECT id, (swr_read(key)).* FROM t {PAGE}", ON_PAGE),
    (f"SELECT id, v FROM v {PAGE}", ON_PAGE),
    ("SELECT id, data FROM v ORDER BY id OFFSET 18", [19, 20]),
    ("SELECT id, data FROM v LIMIT 2 OFFSET 4", [5, 6]),
    ("SELECT id, data FROM v ORDER BY id LIMIT 0", []),
    ("SELECT id, data FROM v WHERE false LIMIT 3", []),
    ("SELECT id, data FROM v ORDER BY kind OFFSET 5 FETCH FIRST 1 ROW WITH TIES",
     [1, 5, 9, 13, 17]),
    ("SELECT id, data FROM (SELECT * FROM t ORDER BY kind) x, swr_read(x.key) ORDER BY kind"
     " FETCH FIRST 1 ROW WITH TIES", [4, 8, 12, 16, 20]),
    ("SELECT id, data, generate_series(1, 2) FROM v ORDER BY id LIMIT 2 OFFSET 3", [2, 3]),
])
def test_other_pages(shop, query, ids):
    assert sorted(shop.db.column(query)) == sorted(ids)
    assert shop.asked() == set(ids)


@pytest.mark.parametrize("query, values, ids", [
    ("SELECT CASE WHEN id <> 14 THEN swr_get(key) END FROM t", [15, None, 13], {15, 13}),
    ("SELECT CASE WHEN id <> 14 THEN data END FROM v", [15, None, 13], {15, 14, 13}),
    ("SELECT data FROM t LEFT JOIN swr_read(t.key) ON id <> 14", [15, None, 13], {15, 13}),
    ("SELECT data FROM t LEFT JOIN (SELECT id, data FROM t, swr_read(coalesce(key, 's:1'))) x"
     " ON x.id = t.id AND t.id <> 14", [15, None, 13], {15, 13}),
    ("SELECT data FROM t, swr_read(nullif(key, 's:14'))", [15, None, 13], {15, 13}),
    ("SELECT coalesce(g -> 'no', g) FROM (SELECT *, swr_get(key) g FROM t) x", ON_PAGE, {*ON_PAGE}),
    ("SELECT b.data FROM barrier a, swr_read(a.data ->> 'next') b", [115, 114, 113],
     {15, 14, 13, 115, 114, 113}),
    ("SELECT b.data FROM v, swr_read(v.data ->> 'next') b", [115, 114, 113],
     {15, 14, 13, 115, 114, 113}),
])
def test_reads_that_depend_on_something(shop, query, values, ids):
    before = shop.reads()
    assert shop.db.column(f"{query} {PAGE}") == [value and payload(value) for value in values]
    assert shop.reads() - before == len(ids)
    assert shop.asked() == ids


@pytest.mark.parametrize("query", [
    f"SELECT id FROM v WHERE data IS NOT NULL {PAGE}",
    f"SELECT id FROM t WHERE swr_get(key) IS NOT NULL {PAGE}",
    "SELECT id FROM v ORDER BY data -> 'id' LIMIT 3",
    "SELECT swr_get(key) FROM t ORDER BY 1 LIMIT 3",
    "SELECT t.id FROM v JOIN t ON to_jsonb(t.id) = v.data -> 'id' ORDER BY t.rank + 1 LIMIT 3",
    "SELECT data, count(*) FROM v GROUP BY data LIMIT 3",
    "SELECT DISTINCT data FROM v ORDER BY 1 LIMIT 3",
    "SELECT DISTINCT ON (data) id FROM v LIMIT 3",
    f"SELECT id FROM (SELECT *, swr_get(key) g FROM t) x WHERE g IS NOT NULL {PAGE}",
    "SELECT id FROM barrier ORDER BY data LIMIT 3",
    f"SELECT count(data) OVER () FROM v {PAGE}",
    "SELECT count(data) FROM v",
    "SELECT count(*) FROM v WHERE data IS NOT NULL",
    "SELECT count(g) FROM (SELECT swr_get(key) g FROM t) x",
    "SELECT count(*) FROM (SELECT swr_get(key) g FROM t) x WHERE g IS NOT NULL",
    "SELECT count(*) FROM (SELECT swr_get(key) FROM t UNION SELECT NULL) x",
    f"SELECT id FROM t, swr_read_many(ARRAY[key]) {PAGE}",
    "SELECT count(*) FROM swr_read_many(ARRAY(SELECT key FROM t))",
    "SELECT id FROM v",
    "SELECT max(rank) FROM v",
    "WITH x AS (SELECT data FROM v) SELECT count(data) FROM x",
    "WITH x AS (SELECT id FROM v) SELECT id, (SELECT count(*) FROM x) FROM x",
    # The reads of these are in a query of their own, which the page is cut from.
    f"SELECT data FROM t LEFT JOIN (SELECT id, data FROM barrier) b USING (id) {PAGE}",
    f"WITH x AS (SELECT * FROM v) SELECT id, data FROM x {PAGE}",
    f"SELECT id, rank, data FROM v UNION ALL SELECT 0, 0, NULL {PAGE}",
])
def test_some_queries_ask_for_every_row(shop, query):
    shop.db.run(query)
    assert shop.asked() == EVERY


@pytest.mark.parametrize("query", [
    "SELECT count(*) FROM v",
    "SELECT count(*) FROM lv",
    "SELECT count(*), max(rank) FROM v",
    "SELECT count(*) FROM barrier",
    "SELECT count(id) FROM v WHERE kind >= 0",
    "SELECT count(*) FROM v GROUP BY id > 0",
    "SELECT count(*) FROM t, swr_read('s:1')",
    "SELECT count(*) FROM v, swr_get(v.data ->> 'next')",
    "SELECT count(*) FROM (SELECT id, key, status, age, data FROM v) anon",
    "SELECT count(*) FROM (SELECT id, key, status, age, data FROM lv ORDER BY rank) anon",
    "SELECT count(*) FROM (SELECT * FROM v LIMIT 100) anon",
    "SELECT count(*) FROM (SELECT id, swr_get(key) FROM t) anon",
    "SELECT count(*) FROM (SELECT id, (swr_read(key)).* FROM t) anon",
    "SELECT count(*) FROM (SELECT * FROM v WHERE id < 5 UNION ALL SELECT * FROM v WHERE id > 4) u",
    "SELECT (SELECT count(*) FROM v)",
    "WITH x AS (SELECT id FROM v) SELECT count(*) FROM x",
    "WITH a AS (SELECT 1), x AS (SELECT 1 FROM v) SELECT (SELECT count(*) FROM x) FROM a",
])
def test_a_count_asks_for_nothing(shop, query):
    with shop.db.connect() as first:
        assert first.value(query) == ROWS
    assert shop.asked() == set()


def test_a_page_and_its_total_can_come_from_with_queries(shop):
    """PostgREST asks for them in this way."""
    row = shop.db.row(f"WITH page AS (SELECT id, data FROM v {PAGE}), every AS (SELECT 1 FROM v)"
                      " SELECT (SELECT count(*) FROM every) AS total, jsonb_agg(data) FROM page")
    assert row == (ROWS, [payload(id) for id in ON_PAGE])
    assert shop.asked() == set(ON_PAGE)


def test_windows_see_every_row(shop):
    rows = shop.db.rows(f"SELECT count(*) OVER () AS n, data, lag(id) OVER (ORDER BY id) || ' '"
                        f" || (data ->> 'id') AS pair FROM v {PAGE}")
    assert rows == [(ROWS, payload(id), f"{id - 1} {id}") for id in ON_PAGE]
    assert shop.asked() == set(ON_PAGE)


@pytest.mark.parametrize("page, ids", [(PAGE, ON_PAGE), ("LIMIT 3 OFFSET 5", [6, 7, 8])])
def test_other_volatile_columns_are_computed_as_before(shop, page, ids):
    with shop.db.connect() as session:
        session.run("CREATE TEMPORARY SEQUENCE n")
        rows = session.rows(f"SELECT nextval('n') a, nextval('n') b, data FROM v {page}")
    assert rows == [(n, n + 1, payload(id)) for n, id in zip([11, 13, 15], ids)]
    assert shop.asked() == set(ids)


@pytest.mark.parametrize("mode", ["force_custom_plan", "force_generic_plan"])
@pytest.mark.parametrize("query", ["SELECT id, data FROM v", "SELECT id, swr_get(key) FROM t"])
def test_prepared_statements(shop, mode, query):
    with shop.db.connect() as session:
        session.run(f"SET plan_cache_mode = {mode}")
        session.run(f"PREPARE page (int, int) AS {query} ORDER BY rank LIMIT $1 OFFSET $2")
        for arguments, ids in [("3, 5", ON_PAGE), ("1, 0", [20]), ("NULL, 18", [2, 1])]:
            assert session.rows(f"EXECUTE page ({arguments})") == [(i, payload(i)) for i in ids]
            assert shop.asked() == set(ids)


@pytest.mark.parametrize("statement", [
    "INSERT INTO kept SELECT id, data FROM v",
    "DROP TABLE kept; CREATE TEMPORARY TABLE kept AS SELECT id, data FROM v",
    "EXPLAIN (ANALYZE, VERBOSE) INSERT INTO kept SELECT id, swr_get(key) FROM t",
])
def test_a_page_can_be_stored(shop, statement):
    with shop.db.connect() as session:
        session.run("CREATE TEMPORARY TABLE kept (id int, data jsonb)")
        session.run(f"{statement} {PAGE}")
        assert session.rows("TABLE kept") == PAGE_ROWS
    assert shop.asked() == set(ON_PAGE)


@pytest.mark.parametrize("options", ["SCROLL CURSOR", "SCROLL CURSOR WITH HOLD"])
@pytest.mark.parametrize("query", ["SELECT id, data FROM v", "SELECT id, swr_get(key) FROM t"])
def test_cursors(shop, options, query):
    with shop.db.connect() as session:
        session.run(f"BEGIN; DECLARE c {options} FOR {query} {PAGE}")
        assert session.rows("FETCH 2 c") == PAGE_ROWS[:2]
        if "HOLD" in options:
            session.run("COMMIT")
        assert session.rows("FETCH ALL c") == PAGE_ROWS[2:]
        assert session.rows("FETCH BACKWARD ALL c") == PAGE_ROWS[::-1]
        assert session.rows("FETCH ABSOLUTE 2 c") == PAGE_ROWS[1:2]
    assert shop.asked() == set(ON_PAGE)


def test_a_scrollable_cursor_reads_a_row_in_from_once(shop):
    with shop.db.connect() as session:
        session.run(f"BEGIN; DECLARE c SCROLL CURSOR FOR SELECT id, age FROM v {PAGE}")
        assert session.rows("FETCH ALL c") == session.rows("FETCH BACKWARD ALL c")[::-1]


def test_a_cursor_can_update_its_current_row(shop):
    with shop.db.connect() as session:
        session.run(f"BEGIN; DECLARE c CURSOR FOR SELECT id, data FROM v {PAGE} FOR UPDATE")
        assert session.rows("FETCH c") == PAGE_ROWS[:1]
        assert session.column("UPDATE t SET kind = kind WHERE CURRENT OF c RETURNING id") == [15]
        session.run("ROLLBACK")
    assert shop.asked() == {15}


def test_a_locked_row_is_read_as_its_writer_left_it(shop):
    shop.db.run("CREATE TABLE changing AS TABLE t")
    with shop.db.connect() as writer, shop.db.connect() as reader:
        writer.run("BEGIN; UPDATE changing SET key = 's:101' WHERE id = 1")
        page = shop.source.when_waiting(reader, lambda: reader.column(
            "SELECT data FROM changing c, swr_read(c.key) ORDER BY id LIMIT 2 FOR UPDATE"), "Lock")
        writer.run("COMMIT")
        assert page.result() == [payload(101), payload(2)]
    assert shop.asked() == {101, 2}


def test_row_level_security(shop):
    role = f"reader_{shop.db.name}"
    with shop.db.connect() as session:
        session.run(f"""CREATE ROLE {role}; SELECT swr_grant('s', '{role}');
            CREATE TABLE guarded AS TABLE t; GRANT SELECT ON guarded TO {role};
            ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
            CREATE POLICY odd ON guarded USING (id % 2 = 1); SET ROLE {role}""")
        rows = session.column(f"SELECT data FROM guarded g, swr_read(g.key) {PAGE}")
        assert rows == [payload(9), payload(7), payload(5)]
    assert shop.asked() == {9, 7, 5}


def test_parallel_settings(shop):
    with shop.db.connect() as session:
        session.run("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;"
                    " SET min_parallel_table_scan_size = 0")
        session.run("SELECT set_config(name, 'on', false) FROM pg_settings"
                    " WHERE name IN ('force_parallel_mode', 'debug_parallel_query')")
        assert session.rows(f"SELECT id, data FROM parts p, swr_read(p.key) {PAGE}") == PAGE_ROWS
    assert shop.asked() == set(ON_PAGE)


def test_a_row_is_read_once_and_is_refreshing(shop):
    before = shop.reads()
    rows = shop.db.rows(f"SELECT status, refreshing, data FROM t, swr_read(t.key) {PAGE}")
    assert rows == [("stale", True, payload(id)) for id in ON_PAGE]
    assert shop.reads() - before == len(ON_PAGE)


def test_a_page_waits_for_its_own_rows(shop):
    rows = shop.db.rows("SELECT status, data FROM t, swr_read('s:' || id + 200, wait => %s)"
                        f" {PAGE}", FOREVER)
    assert rows == [("fresh", payload(id + 200)) for id in ON_PAGE]
    assert shop.asked() == {id + 200 for id in ON_PAGE}


def test_a_query_without_a_read_is_planned_as_before(shop):
    query = f"EXPLAIN (VERBOSE) SELECT id, random(), peek_get(key) FROM peek_v {PAGE} FOR UPDATE"
    with shop.db.connect() as session:
        before = session.rows(query)
        session.run(f"EXPLAIN SELECT * FROM v {PAGE}")
        assert session.rows(query) == before
