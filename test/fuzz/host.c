/*
 * host.c
 *	  Entries of "hosts" between commas, then a host.  What passes cannot leave its place in a URL,
 *	  and only a range admits an address that is not public.
 */
#include "postgres.h"

#include "fuzz.h"
#include "rules/host.h"

constexpr int MOST_ENTRIES = 8;

static bool
is_named_by(const char *entry, const char *host)
{
	const char *dot = *host != '\0' ? host + 1 : host;

	if (strncmp(entry, "*.", 2) != 0)
		return strcasecmp(entry, host) == 0;
	while ((dot = strchr(dot, '.')) != NULL)
		if (strcasecmp(++dot, entry + 2) == 0)
			return true;
	return false;
}

static void
check_list(const SwrHosts *hosts, const char *host)
{
	SwrAddress address;
	bool is_address = swr_address_parse(host, &address);
	bool in_range = is_address && swr_address_is_in(&address, hosts->ranges, hosts->nranges);
	bool named = hosts->has_any;

	for (int i = 0; i < hosts->nnames; i++)
		named |= is_named_by(hosts->names[i], host);
	REQUIRE(swr_host_is_listed(hosts, host) == (named || in_range));
	REQUIRE(swr_host_may_reach(hosts, host) ==
			(in_range || (is_address && swr_address_is_public(&address))));
}

void
try_input(char *line, char *rest)
{
	const char *entries[MOST_ENTRIES];
	int count = 0;
	SwrHosts hosts;

	if (swr_host_is_label(swr_span_of(rest)))
		REQUIRE(strpbrk(rest, ".:[]") == NULL && swr_host_is_authority(swr_span_of(rest)));
	if (swr_host_is_authority(swr_span_of(rest)))
		REQUIRE(*rest != '\0' && strpbrk(rest, "/?#@\\% \t\r\n") == NULL);

	while (line != NULL && count < MOST_ENTRIES)
		entries[count++] = strsep(&line, ",");
	if (swr_host_parse_list(entries, count, &hosts) == NULL)
		check_list(&hosts, rest);
}
