/*
 * pause.c
 *	  The pause that an upstream asks for, in any of the ways that APIs spell it.
 *
 * A response may describe several rate limits. Each has a count of remaining calls and a time of
 * reset, which are paired by what is left of their headers' names, such as "requests" in
 * x-ratelimit-reset-requests, and by their places in a list.
 *
 * A point in time is taken against the response's Date, so that the two clocks need not agree.
 */
#include "postgres.h"

#include <math.h>

#include "rules/pause.h"

#define SPACE " \t"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"
constexpr int MAX_LIMITS = 32;

/* Unix time passed this in 2001, and no upstream asks for a pause of 31 years. */
constexpr double LEAST_UNIX_TIME = 1e9;
constexpr double UNIX_EPOCH = (double) (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY;
constexpr double LONGEST_PAUSE = 1e4 * USECS_PER_DAY;

typedef struct Limit
{
	const char *group;
	int64 remaining; /* -1 if it is not known */
	int64 reset;
	const char *remaining_from; /* the names of the headers that gave the two */
	const char *reset_from;
} Limit;

typedef struct Reading
{
	const SwrFields *fields;
	SwrDateParser parse_date;
	TimestampTz now;
	int nlimits;
	Limit limits[MAX_LIMITS];
} Reading;

static char *
lowered(const char *text)
{
	char *copy = pstrdup(text);

	for (char *c = copy; *c != '\0'; c++)
		*c = (char) pg_ascii_tolower(*c);
	return copy;
}

/* Cuts the next element off a comma-separated list; NULL after the last. */
static char *
next_element(char **list)
{
	char *element = *list;
	bool quoted = false;
	char *at = element;

	if (element == NULL)
		return NULL;
	for (; *at != '\0' && (quoted || *at != ','); at++)
		quoted ^= *at == '"';
	*list = *at == ',' ? at + 1 : NULL;
	*at = '\0';
	return element + strspn(element, SPACE);
}

static int64
bounded(double duration)
{
	return (int64) ceil(Min(Max(duration, 0), LONGEST_PAUSE));
}

static int64
time_until(const Reading *reading, double at)
{
	const char *date = swr_fields_find(reading->fields, "Date");
	TimestampTz upstream_now = date != NULL ? reading->parse_date(date) : SWR_NO_TIME;

	return bounded(at - (double) (upstream_now != SWR_NO_TIME ? upstream_now : reading->now));
}

/*
 * Reads digits with an optional fraction, and advances "*at" past them.  Negative if there are
 * none.
 */
static double
read_number(const char **at)
{
	const char *start = *at;
	double number = 0;
	double scale = 1;

	for (; **at >= '0' && **at <= '9'; (*at)++)
		number = Min(number * 10 + (**at - '0'), 1e20);
	if (*at == start)
		return -1;
	if (**at == '.')
		for ((*at)++; **at >= '0' && **at <= '9'; (*at)++)
			number += (**at - '0') * (scale /= 10);
	return number;
}

/* The microseconds in a unit such as "m", "min" or "minutes"; 0 if it is none. */
static double
unit_of(SwrSpan word)
{
	static const struct
	{
		const char *name;
		double microseconds;
	} units[] = {{"seconds", 1e6}, {"secs", 1e6},		  {"minutes", 6e7}, {"mins", 6e7},
				 {"hours", 36e8},  {"hrs", 36e8},		  {"dt", 864e8},	{"days", 864e8},
				 {"ms", 1e3},	   {"milliseconds", 1e3}, {"us", 1},		{"ns", 1e-3}};

	for (size_t i = 0; i < lengthof(units) && word.len > 0; i++)
		if (strncmp(units[i].name, word.bytes, word.len) == 0)
			return units[i].microseconds;
	return 0;
}

static bool
ends_element(const char *at)
{
	return *at == '\0' || *at == ';';
}

/* A duration with units, in lower case: "6m0s", "1.5 seconds" or ISO 8601's "pt30s". */
static int64
parse_duration(const char *at)
{
	double total = 0;

	at += strspn(at, "pt");
	do
	{
		double number = read_number(&at);
		SwrSpan word;

		at += strspn(at, SPACE);
		word = (SwrSpan){at, (int) strspn(at, LETTERS)};
		if (number < 0 || unit_of(word) == 0)
			return SWR_NO_PAUSE;
		total += number * unit_of(word);
		at += word.len + strspn(at + word.len, SPACE);
	} while (!ends_element(at));
	return bounded(total);
}

/* A number of "unit" from now, a Unix time in seconds or a finer unit, a duration or a date. */
static int64
parse_time(const Reading *reading, const char *text, double unit)
{
	const char *at = text;
	double number = read_number(&at);
	int64 duration;
	TimestampTz date;

	if (number >= 0 && ends_element(at + strspn(at, SPACE)))
	{
		if (number < LEAST_UNIX_TIME)
			return bounded(number * unit);
		while (number >= LEAST_UNIX_TIME * 1000)
			number /= 1000;
		return time_until(reading, UNIX_EPOCH + number * USECS_PER_SEC);
	}
	duration = parse_duration(text);
	date = duration == SWR_NO_PAUSE ? reading->parse_date(text) : SWR_NO_TIME;
	return date != SWR_NO_TIME ? time_until(reading, (double) date) : duration;
}

/* Like next_element, but an HTTP date keeps the comma after its day of the week. */
static char *
next_time(char **list)
{
	char *element = next_element(list);

	if (element != NULL && *list != NULL && element[0] != '\0' &&
		element[strspn(element, LETTERS)] == '\0')
		return psprintf("%s, %s", element, next_element(list));
	return element;
}

/* Removes the first occurrence of a word from a name, and returns whether there was one. */
static bool
cut(char *name, const char *word)
{
	char *found = strstr(name, word);

	if (found != NULL)
		memmove(found, found + strlen(word), strlen(found + strlen(word)) + 1);
	return found != NULL;
}

static double
cut_unit(char *name)
{
	char *suffix = strrchr(name, '-');

	if (suffix == NULL ||
		(strcmp(suffix, "-ms") != 0 && strncmp(suffix, "-milli", strlen("-milli")) != 0))
		return USECS_PER_SEC;
	*suffix = '\0';
	return 1000;
}

/* The first limit of the group that this header has not given a value yet; NULL if too many. */
static Limit *
find_limit(Reading *reading, const char *group, const char *header, bool for_reset)
{
	for (Limit *limit = reading->limits; limit < reading->limits + reading->nlimits; limit++)
	{
		const char *from = for_reset ? limit->reset_from : limit->remaining_from;

		if (strcmp(limit->group, group) == 0 && (from == NULL || pg_strcasecmp(from, header) != 0))
			return limit;
	}
	if (reading->nlimits == MAX_LIMITS)
		return NULL;
	reading->limits[reading->nlimits] =
		(Limit){.group = group, .remaining = -1, .reset = SWR_NO_PAUSE};
	return &reading->limits[reading->nlimits++];
}

/* A header such as X-RateLimit-Remaining or x-ratelimit-reset-requests.  Its name is cut down. */
static void
read_limit_header(Reading *reading, const SwrField *field, char *name)
{
	static const char *const noise[] = {"x-", "rate", "limit"};
	double unit = cut_unit(name);
	bool is_reset = cut(name, "reset");
	/* A time from now is more exact than a date beside it. */
	bool is_preferred = cut(name, "after");
	char *list = lowered(field->value);
	const char *element;
	Limit *limit;

	/* A count of uploads or of concurrent requests says nothing of the next request. */
	if (!is_reset && (!cut(name, "remaining") || strstr(name, "rate") == NULL ||
					  strstr(name, "concurren") != NULL))
		return;
	for (size_t i = 0; i < lengthof(noise); i++)
		cut(name, noise[i]);
	while (cut(name, "-"))
		continue;
	while ((element = next_time(&list)) != NULL &&
		   (limit = find_limit(reading, name, field->name, is_reset)) != NULL)
	{
		if (is_reset && (limit->reset == SWR_NO_PAUSE || is_preferred))
			limit->reset = parse_time(reading, element, unit);
		else if (!is_reset && limit->remaining != 0)
			limit->remaining = swr_fields_number(element);
		*(is_reset ? &limit->reset_from : &limit->remaining_from) = field->name;
	}
}

/* The IETF field: a list of "name";r=0;t=30 or, in earlier drafts, remaining=0, reset=30. */
static void
read_ietf_field(Reading *reading, const SwrField *field)
{
	char *list = lowered(field->value);
	const char *element;

	while ((element = next_element(&list)) != NULL)
	{
		/* The limit's name is passed over, and may be quoted. */
		const char *quote = element[0] == '"' ? strchr(element + 1, '"') : NULL;
		const char *parameters = quote != NULL					? quote
								 : strchr(element, ';') != NULL ? element
																: psprintf(";%s", element);
		SwrSpan remaining;
		SwrSpan reset;
		Limit *limit;

		remaining = swr_fields_parameter(parameters, "r");
		reset = swr_fields_parameter(parameters, "t");
		remaining = remaining.len > 0 ? remaining : swr_fields_parameter(parameters, "remaining");
		reset = reset.len > 0 ? reset : swr_fields_parameter(parameters, "reset");
		limit = remaining.len + reset.len > 0
					? find_limit(reading, " ", field->name, remaining.len == 0)
					: NULL;
		if (limit != NULL && remaining.len > 0)
		{
			limit->remaining = swr_fields_number(pnstrdup(remaining.bytes, remaining.len));
			limit->remaining_from = field->name;
		}
		if (limit != NULL && reset.len > 0)
		{
			limit->reset = parse_time(reading, pnstrdup(reset.bytes, reset.len), USECS_PER_SEC);
			limit->reset_from = field->name;
		}
	}
}

/* Of several values, the longest counts. */
static void
read_retry_after(const Reading *reading, const SwrField *field, char *name, SwrPause *pause)
{
	double unit = cut_unit(name);
	char *list = lowered(field->value);
	const char *element;

	for (int i = 0; i < MAX_LIMITS && (element = next_time(&list)) != NULL; i++)
	{
		int64 duration = parse_time(reading, element, unit);

		pause->retry_after = Max(pause->retry_after, duration);
	}
	/* A negative wait alone asks for no pause, and names no time for one either. */
	pause->has_retry_after |= field->value[0] != '-' || pause->retry_after != SWR_NO_PAUSE;
}

/* The period that a limit's name gives away, as in X-RateLimit-Remaining-Minute. */
static int64
period_of(const char *group)
{
	if (strstr(group, "second") != NULL)
		return USECS_PER_SEC;
	if (strstr(group, "minute") != NULL)
		return USECS_PER_MINUTE;
	if (strstr(group, "hour") != NULL)
		return USECS_PER_HOUR;
	return strstr(group, "day") != NULL || strstr(group, "daily") != NULL ? USECS_PER_DAY
																		  : SWR_NO_PAUSE;
}

/*
 * The upstream can be called again once all of the exhausted limits are renewed.  If none of them
 * says when, the earliest reset of a limit without a count stands in, and failing that the period
 * in a name.  The reset of a limit with calls remaining never does, since it is not the one that
 * was hit.
 */
static void
combine_limits(const Reading *reading, SwrPause *pause)
{
	int64 uncounted = SWR_NO_PAUSE;
	int64 named = SWR_NO_PAUSE;

	for (const Limit *limit = reading->limits; limit < reading->limits + reading->nlimits; limit++)
	{
		int64 period = period_of(limit->group);

		pause->exhausted |= limit->remaining == 0;
		if (limit->remaining == 0)
		{
			pause->reset = Max(pause->reset, limit->reset);
			named = Max(named, period);
		}
		else if (limit->remaining < 0 && limit->reset != SWR_NO_PAUSE)
			uncounted = uncounted == SWR_NO_PAUSE ? limit->reset : Min(uncounted, limit->reset);
	}
	if (pause->reset == SWR_NO_PAUSE)
		pause->reset = uncounted != SWR_NO_PAUSE ? uncounted : named;
}

SwrPause
swr_pause_read(const SwrFields *fields, SwrDateParser parse_date, TimestampTz now)
{
	SwrPause pause = {.retry_after = SWR_NO_PAUSE, .reset = SWR_NO_PAUSE};
	Reading reading;

	reading.fields = fields;
	reading.parse_date = parse_date;
	reading.now = now;
	reading.nlimits = 0;
	for (const SwrField *field = fields->items; field < fields->items + fields->count; field++)
	{
		if (strcasestr(field->name, "retry-after") != NULL)
			read_retry_after(&reading, field, lowered(field->name), &pause);
		else if (pg_strcasecmp(field->name, "RateLimit") == 0)
			read_ietf_field(&reading, field);
		else if (strcasestr(field->name, "limit") != NULL)
			read_limit_header(&reading, field, lowered(field->name));
	}
	combine_limits(&reading, &pause);
	return pause;
}

/* Returns how far off a Unix time or a date is; 0 or SWR_NO_PAUSE if it is past or neither. */
int64
swr_pause_until(const char *time, SwrDateParser parse_date, TimestampTz now)
{
	static const SwrFields none = {};
	Reading reading = {.fields = &none, .parse_date = parse_date, .now = now};

	return parse_time(&reading, lowered(time), USECS_PER_SEC);
}
