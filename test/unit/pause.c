/*
 * pause.c
 *	  A pause is the same in each of its spellings, whatever the two clocks say.
 */
#include "postgres.h"

#include "property.h"
#include "rules/pause.h"

constexpr int64 UNIX_PRESENT = 1746684800;

/* Stands in for the parsers of dates: "Day, at 5" is five seconds after PRESENT. */
static TimestampTz
parse_date(const char *text)
{
	return pg_strncasecmp(text, "day, at ", 8) == 0
			   ? PRESENT + SWR_SECONDS(strtol(text + 8, NULL, 10))
			   : SWR_NO_TIME;
}

/* The upstream's clock is at PRESENT, and ours is not. */
static SwrPause
pause_of(const char *lines)
{
	SwrFields fields = swr_fields_split(psprintf("Date: Day, at 0\n%s\n", lines));

	return swr_pause_read(&fields, parse_date, PRESENT + SWR_SECONDS(between(-9000, 9000)));
}

static char *
spell(long long seconds)
{
	char *spellings[] = {psprintf("%lld", seconds),
						 psprintf("%lld.000", seconds),
						 psprintf("%lld", UNIX_PRESENT + seconds),
						 psprintf("%lld000", UNIX_PRESENT + seconds),
						 psprintf("Day, at %lld", seconds),
						 psprintf("%lldm%llds", seconds / 60, seconds % 60),
						 psprintf("%lld000ms", seconds),
						 psprintf("%lld seconds", seconds),
						 psprintf("PT%lldS", seconds)};

	return PICK(spellings);
}

static void
check_exhausted(long long seconds)
{
	char *time = spell(seconds);
	char *heads[] = {
		psprintf("X-RateLimit-Remaining: 0\nX-RateLimit-Reset: %s", time),
		psprintf("x-rate-limit-reset: %s\nratelimit-remaining: 0.0", time),
		psprintf("X-RateLimit-Remaining: 0, 0\nX-RateLimit-Reset: 0, %s", time),
		psprintf("X-RateLimit-Remaining: 0, 7\nX-RateLimit-Reset: %s, 999999", time),
		psprintf(
			"RateLimit-Remaining: 7\nRateLimit-Remaining: 0\nRateLimit-Reset: 999999\nRateLimit-Reset: %s",
			time),
		psprintf(
			"x-ratelimit-remaining-tokens: 9\nx-ratelimit-reset-tokens: 9999h\nx-ratelimit-remaining-requests: 0\nx-ratelimit-reset-requests: %s",
			time),
		psprintf("acme-ratelimit-requests-remaining: 0\nacme-ratelimit-requests-reset: %s", time),
		psprintf("X-RateLimit-Remaining: 0\nX-RateLimit-Reset: 999999\nX-RateLimit-Reset-After: %s",
				 time),
		psprintf("Retry-After: 0\nX-RateLimit-Remaining: 0\nX-RateLimit-Reset-Ms: %lld000",
				 seconds),
		psprintf("RateLimit: \"day;r=0\";r=5;t=999999, \"a,b\";r=0;t=%lld", seconds),
		psprintf("RateLimit: api; t=%lld; r=0", seconds),
		psprintf("RateLimit: limit=100, remaining=0, reset=%lld", seconds)};
	SwrPause pause = pause_of(PICK(heads));

	CHECK(pause.exhausted && swr_pause_duration(&pause) == SWR_SECONDS(seconds));
}

void
one_round(void)
{
	long long seconds = between(1, 100000);
	SwrPause pause = pause_of(
		psprintf("Retry-After: %s\nRateLimit-Remaining: 3\nRateLimit-Reset: 1", spell(seconds)));

	CHECK(!pause.exhausted && swr_pause_duration(&pause) == SWR_SECONDS(seconds));
	pause = pause_of(psprintf("X-RateLimit-Remaining: 3\nX-RateLimit-Reset: %s", spell(seconds)));
	CHECK(!pause.exhausted && swr_pause_duration(&pause) == SWR_NO_PAUSE);
	pause = pause_of("Retry-After: soon\nX-RateLimit-Limit: 0");
	CHECK(pause.has_retry_after && !pause.exhausted && swr_pause_duration(&pause) == SWR_NO_PAUSE);
	pause = pause_of("Retry-After: -1, 30");
	CHECK(pause.has_retry_after && swr_pause_duration(&pause) == SWR_SECONDS(30));
	pause = pause_of("X-RateLimit-Remaining-Second: 0\nX-RateLimit-Remaining-Day: 5");
	CHECK(pause.exhausted && swr_pause_duration(&pause) == USECS_PER_SEC);
	check_exhausted(seconds);
}
