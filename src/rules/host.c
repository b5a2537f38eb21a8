/*
 * host.c
 *	  What a host with placeholders may become.
 *
 * A host must pass twice: by its name before a request is made, and by its address as that is sent,
 * since whoever owns a name can point it anywhere.
 */
#include "postgres.h"

#include "rules/host.h"

#define LABEL "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-"
constexpr int MAX_LABEL_BYTES = 63;
constexpr int MAX_AUTHORITY_BYTES = 259;

static bool
consists_of(SwrSpan text, const char *characters)
{
	for (int i = 0; i < text.len; i++)
		if (text.bytes[i] == '\0' || strchr(characters, text.bytes[i]) == NULL)
			return false;
	return text.len > 0;
}

bool
swr_host_is_label(SwrSpan text)
{
	return consists_of(text, LABEL) && text.len <= MAX_LABEL_BYTES && text.bytes[0] != '-' &&
		   text.bytes[text.len - 1] != '-';
}

/* Whether text can be a name or an address, with a port, and cannot end the host in a URL. */
bool
swr_host_is_authority(SwrSpan text)
{
	return consists_of(text, LABEL "._:[]") && text.len <= MAX_AUTHORITY_BYTES;
}

/* Returns NULL, or the first entry that is malformed.  The names point into the entries. */
const char *
swr_host_parse_list(const char *const *entries, int count, SwrHosts *hosts)
{
	*hosts = (SwrHosts){.names = palloc(sizeof(char *) * count),
						.ranges = palloc(sizeof(SwrAddressRange) * count)};
	for (int i = 0; i < count; i++)
	{
		const char *entry = entries[i];
		const char *name = strncmp(entry, "*.", 2) == 0 ? entry + 2 : entry;

		if (strcmp(entry, "*") == 0)
			hosts->has_any = true;
		else if (swr_address_parse_range(entry, &hosts->ranges[hosts->nranges]))
			hosts->nranges++;
		else if (consists_of(swr_span_of(name), LABEL "._") && name[0] != '.' &&
				 strstr(name, "..") == NULL && !consists_of(swr_span_of(name), "0123456789."))
			hosts->names[hosts->nnames++] = entry;
		else
			return entry;
	}
	return NULL;
}

static bool
matches(const char *entry, const char *host)
{
	size_t suffix = strlen(entry) - 1;

	if (entry[0] != '*')
		return pg_strcasecmp(entry, host) == 0;
	return strlen(host) > suffix && pg_strcasecmp(host + strlen(host) - suffix, entry + 1) == 0;
}

/* "host" is as libcurl gives it, so an address is in its usual form. */
bool
swr_host_is_listed(const SwrHosts *hosts, const char *host)
{
	SwrAddress address;

	for (int i = 0; i < hosts->nnames; i++)
		if (matches(hosts->names[i], host))
			return true;
	return hosts->has_any || (swr_address_parse(host, &address) &&
							  swr_address_is_in(&address, hosts->ranges, hosts->nranges));
}

/* Whether "all" lists whatever "some" does. */
bool
swr_host_includes(const SwrHosts *all, const SwrHosts *some)
{
	bool includes = all->has_any || !some->has_any;

	/* A pattern matches another that is at least as narrow, as it would a name. */
	for (int i = 0; i < some->nnames; i++)
		includes &= swr_host_is_listed(all, some->names[i]);
	for (int i = 0; i < some->nranges; i++)
		includes &= swr_address_range_is_in(&some->ranges[i], all->ranges, all->nranges) ||
					(all->has_any && swr_address_range_is_one_public(&some->ranges[i]));
	return includes;
}

bool
swr_host_may_reach(const SwrHosts *hosts, const char *address)
{
	SwrAddress parsed;

	return swr_address_parse(address, &parsed) &&
		   (swr_address_is_public(&parsed) ||
			swr_address_is_in(&parsed, hosts->ranges, hosts->nranges));
}
