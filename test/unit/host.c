/*
 * host.c
 *	  A list of hosts admits its names, whole labels before a suffix, and its ranges; nothing else.
 */
#include "postgres.h"

#include "property.h"
#include "rules/host.h"

static SwrHosts
listing(const char *first, const char *second)
{
	const char *entries[] = {first, second};
	SwrHosts hosts;

	CHECK(swr_host_parse_list(entries, second != NULL ? 2 : 1, &hosts) == NULL);
	return hosts;
}

static char *
label(void)
{
	return psprintf("%s%s%s", word("ab", 1, 1), word("ab-0", 0, 4), word("ab0", 1, 1));
}

static char *
in_any_case(const char *text)
{
	char *result = pstrdup(text);

	for (char *at = result; *at != '\0'; at++)
		*at = (char) (one_in(2) ? pg_ascii_toupper(*at) : *at);
	return result;
}

static void
check_names(void)
{
	char *domain = psprintf("%s.test", label());
	char *child = psprintf("%s.%s", label(), domain);
	SwrHosts exact = listing("127.0.0.1", in_any_case(domain));
	SwrHosts below = listing(psprintf("*.%s", in_any_case(domain)), "other.invalid");
	SwrHosts any = listing("*", NULL);
	const char *strangers[] = {psprintf("%s%s", label(), domain), psprintf(".%s", domain),
							   psprintf("%s.%s", child, label()), psprintf("%sx", child), "test"};
	const char *stranger = PICK(strangers);

	CHECK(swr_host_is_listed(&exact, in_any_case(domain)) && !swr_host_is_listed(&exact, child));
	CHECK(swr_host_is_listed(&below, in_any_case(child)) && !swr_host_is_listed(&below, domain));
	CHECK(swr_host_is_listed(&below, psprintf("%s.%s", label(), child)));
	CHECK(!swr_host_is_listed(&exact, stranger) && !swr_host_is_listed(&below, stranger));
	CHECK(any.has_any && !exact.has_any && !below.has_any && swr_host_is_listed(&any, child));
}

/* A name, even "*", never admits an address that is not public. */
static void
check_addresses(void)
{
	static const char *const names[] = {"*", "*.test", "localhost"};
	int third = (int) between(0, 3);
	char *address = psprintf("10.1.%d.%d", third, (int) between(0, 255));
	SwrHosts named = listing(PICK(names), NULL);
	SwrHosts ranged = listing("*.test", "10.1.2.0/23");
	SwrHosts loopback = listing("::1", NULL);

	CHECK(!swr_host_may_reach(&named, address) && !swr_host_may_reach(&named, "::1"));
	CHECK(swr_host_may_reach(&named, "11.0.0.1") && swr_host_may_reach(&ranged, "2600::1"));
	CHECK(!swr_host_may_reach(&named, "") && !swr_host_may_reach(&named, "localhost"));
	CHECK(swr_host_may_reach(&ranged, address) == (third >= 2));
	CHECK(swr_host_may_reach(&ranged, psprintf("::ffff:%s", address)) == (third >= 2));
	CHECK(swr_host_is_listed(&ranged, address) == (third >= 2));
	CHECK(!swr_host_is_listed(&ranged, "11.0.0.1"));
	CHECK(swr_host_is_listed(&loopback, "[::1]") && swr_host_may_reach(&loopback, "::1"));
	CHECK(!swr_host_may_reach(&loopback, "127.0.0.1"));
}

static const char *
any_entry(void)
{
	static const char *const entries[] = {
		"*",		"*.test",	 "*.a.test",   "a.test",	  "A.Test",	  "b.a.test",
		"ba.test",	"test",		 "10.0.0.0/8", "10.1.0.0/16", "10.1.2.3", "::ffff:10.1.2.3",
		"11.0.0.1", "8.0.0.0/6", "fd00::/8",   "::/0"};

	return PICK(entries);
}

/* A list that is included admits no name and no address that the other does not. */
static void
check_inclusion(void)
{
	static const char *const names[] = {"test",		"a.test",	"b.a.test", "c.b.a.test",
										"ba.test",	"other",	"10.1.2.3", "10.1.2.4",
										"10.2.0.0", "11.0.0.1", "fd00::1",	"::1"};
	SwrHosts all = listing(any_entry(), any_entry());
	SwrHosts some = listing(any_entry(), one_in(2) ? any_entry() : NULL);

	CHECK(swr_host_includes(&all, &all) && swr_host_includes(&all, &(SwrHosts){}));
	for (size_t i = 0; i < lengthof(names) && swr_host_includes(&all, &some); i++)
	{
		CHECK(swr_host_is_listed(&all, names[i]) || !swr_host_is_listed(&some, names[i]));
		CHECK(swr_host_may_reach(&all, names[i]) || !swr_host_may_reach(&some, names[i]));
	}
}

static void
check_narrower_entries(void)
{
	static const char *const pairs[][2] = {{"*", "*.test"},
										   {"*", "11.0.0.1"},
										   {"*.test", "*.a.test"},
										   {"*.test", "A.TEST"},
										   {"10.0.0.0/8", "10.0.0.0/9"},
										   {"10.0.0.0/8", "::ffff:10.1.2.3"},
										   {"fd00::/8", "fd00::1"}};
	const char *const *pair = PICK(pairs);
	SwrHosts wide = listing(pair[0], NULL);
	SwrHosts narrow = listing(pair[1], NULL);

	CHECK(swr_host_includes(&wide, &narrow) && !swr_host_includes(&narrow, &wide));
}

static void
check_labels(void)
{
	char *text = word(one_in(2) ? "aZ0-" : "aZ0-._:/@% \xc3", 0, one_in(2) ? 4 : 70);
	int len = (int) strlen(text);
	bool valid = len >= 1 && len <= 63 && strspn(text, "aZ0-") == len && *text != '-' &&
				 text[len - 1] != '-';

	CHECK(swr_host_is_label(swr_span_of(text)) == valid);
	CHECK(!swr_host_is_label((SwrSpan){"a\0b", 3}));
}

static void
check_authorities(void)
{
	static const char *const good[] = {"a.test", "a.test:8443", "127.0.0.1:1", "[::1]:80"};
	const char *text = PICK(good);
	int at = (int) between(0, (int64) strlen(text));

	CHECK(swr_host_is_authority(swr_span_of(text)) && !swr_host_is_authority(swr_span_of("")));
	CHECK(!swr_host_is_authority(
		swr_span_of(psprintf("%.*s%s%s", at, text, word("/?#@\\% \t\r\n\xc3", 1, 1), text + at))));
}

static void
check_refusals(void)
{
	static const char *const bad[] = {
		"",			 "*.",		"**",		"*test",	"a.*.test",		 "*.*.test",	".test",
		"a.test:80", "a..test", "a.test/8", "a b.test", "http://a.test", "10.0.0.0/33", "10.0.0"};
	const char *entries[] = {"*.test", PICK(bad), "10.0.0.0/8"};
	SwrHosts hosts;

	CHECK(swr_host_parse_list(entries, lengthof(entries), &hosts) == entries[1]);
}

void
one_round(void)
{
	check_names();
	check_addresses();
	check_inclusion();
	check_narrower_entries();
	check_labels();
	check_authorities();
	check_refusals();
}
