/*
 * address.c
 *	  IP addresses and ranges, and which of them are public.
 *
 * The ranges are those that IANA's registries of special-purpose addresses do not call globally
 * reachable, and multicast. Nothing here allocates or raises an error, because libcurl's callbacks
 * use it.
 */
#include "postgres.h"

#include <arpa/inet.h>

#include "rules/address.h"

constexpr int IPV4_AT = 12;
constexpr int IPV4_BITS = 32;
constexpr int ADDRESS_BITS = 128;

#define IPV4(a, b, c, bits) {{{[10] = 0xff, 0xff, a, b, c, 0}}, ADDRESS_BITS - IPV4_BITS + (bits)}

static const SwrAddressRange all_ipv4 = IPV4(0, 0, 0, 0);
static const SwrAddressRange nat64 = {{{0x00, 0x64, 0xff, 0x9b}}, 96};
static const SwrAddressRange global_ipv6 = {{{0x20}}, 3};

static const SwrAddressRange special[] = {IPV4(0, 0, 0, 8),		 IPV4(10, 0, 0, 8),
										  IPV4(100, 64, 0, 10),	 IPV4(127, 0, 0, 8),
										  IPV4(169, 254, 0, 16), IPV4(172, 16, 0, 12),
										  IPV4(192, 0, 0, 24),	 IPV4(192, 0, 2, 24),
										  IPV4(192, 88, 99, 24), IPV4(192, 168, 0, 16),
										  IPV4(198, 18, 0, 15),	 IPV4(198, 51, 100, 24),
										  IPV4(203, 0, 113, 24), IPV4(224, 0, 0, 3),
										  {{{0x20, 0x01}}, 23},	 {{{0x20, 0x01, 0x0d, 0xb8}}, 32},
										  {{{0x20, 0x02}}, 16},	 {{{0x3f, 0xff}}, 20}};

/*
 * An IPv6 address may be in brackets, as in a URL.  A NAT64 one counts as IPv4, if "bits" cover its
 * prefix.
 */
static bool
parse(const char *text, int bits, SwrAddress *address)
{
	char bare[INET6_ADDRSTRLEN];
	size_t len = strlen(text);
	bool bracketed = len > 2 && text[0] == '[' && text[len - 1] == ']';

	*address = all_ipv4.start;
	if (inet_pton(AF_INET, text, address->bytes + IPV4_AT) == 1)
		return true;
	if (len >= sizeof(bare))
		return false;
	strlcpy(bare, bracketed ? text + 1 : text, bracketed ? len - 1 : len + 1);
	if (inet_pton(AF_INET6, bare, address->bytes) != 1)
		return false;
	if (bits >= nat64.bits && swr_address_is_in(address, &nat64, 1))
		memcpy(address->bytes, all_ipv4.start.bytes, IPV4_AT);
	return true;
}

bool
swr_address_parse(const char *text, SwrAddress *address)
{
	return parse(text, ADDRESS_BITS, address);
}

bool
swr_address_parse_range(const char *text, SwrAddressRange *range)
{
	char address[INET6_ADDRSTRLEN];
	size_t len = strcspn(text, "/");
	const char *digits = text + len + (text[len] == '/' ? 1 : 0);
	int most = memchr(text, ':', len) != NULL ? ADDRESS_BITS : IPV4_BITS;
	long bits = text[len] == '/' ? strtol(digits, NULL, 10) : most;

	if (len >= sizeof(address) || digits[strspn(digits, "0123456789")] != '\0' ||
		(text[len] == '/' && digits[0] == '\0') || bits > most)
		return false;
	strlcpy(address, text, len + 1);
	range->bits = ADDRESS_BITS - most + (int) bits;
	return parse(address, range->bits, &range->start);
}

bool
swr_address_is_in(const SwrAddress *address, const SwrAddressRange *ranges, int count)
{
	for (const SwrAddressRange *range = ranges; range < ranges + count; range++)
	{
		int whole = range->bits / BITS_PER_BYTE;
		int rest = range->bits % BITS_PER_BYTE;

		if (memcmp(address->bytes, range->start.bytes, whole) == 0 &&
			(rest == 0 ||
			 (address->bytes[whole] ^ range->start.bytes[whole]) >> (BITS_PER_BYTE - rest) == 0))
			return true;
	}
	return false;
}

bool
swr_address_is_public(const SwrAddress *address)
{
	return (swr_address_is_in(address, &all_ipv4, 1) ||
			swr_address_is_in(address, &global_ipv6, 1)) &&
		   !swr_address_is_in(address, special, lengthof(special));
}

/* Whether all of a range lies within one of these. */
bool
swr_address_range_is_in(const SwrAddressRange *range, const SwrAddressRange *ranges, int count)
{
	for (int i = 0; i < count; i++)
		if (ranges[i].bits <= range->bits && swr_address_is_in(&range->start, &ranges[i], 1))
			return true;
	return false;
}

bool
swr_address_range_is_one_public(const SwrAddressRange *range)
{
	return range->bits == ADDRESS_BITS && swr_address_is_public(&range->start);
}
