/*
 * address.h
 *	  IP addresses and ranges, and which of them are public.
 */
#ifndef SWR_ADDRESS_H
#define SWR_ADDRESS_H

constexpr int SWR_ADDRESS_BYTES = 16;

/* An IPv4 address is kept as IPv6 maps it. */
typedef struct SwrAddress
{
	uint8 bytes[SWR_ADDRESS_BYTES];
} SwrAddress;

typedef struct SwrAddressRange
{
	SwrAddress start;
	int bits;
} SwrAddressRange;

/* These two return false for text that is no such thing.  A bare address is its own range. */
extern bool swr_address_parse(const char *text, SwrAddress *address);
extern bool swr_address_parse_range(const char *text, SwrAddressRange *range);

extern bool swr_address_is_in(const SwrAddress *address, const SwrAddressRange *ranges, int count);
extern bool swr_address_is_public(const SwrAddress *address);
extern bool swr_address_range_is_in(const SwrAddressRange *range, const SwrAddressRange *ranges,
									int count);
extern bool swr_address_range_is_one_public(const SwrAddressRange *range);

#endif
