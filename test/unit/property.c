/*
 * property.c
 *	  The main program of a property test, and its sources of random values.
 */
#include "postgres.h"

#include "common/pg_prng.h"

#include "property.h"

constexpr int ROUNDS = 20000;

static pg_prng_state random_state;
static int round_number;

void
fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: false in round %d: %s\n", file, line, round_number, condition);
	exit(1);
}

/* "least" is not negative. */
int64
between(int64 least, int64 most)
{
	return (int64) pg_prng_uint64_range(&random_state, least, most);
}

double
fraction(void)
{
	return pg_prng_double(&random_state);
}

bool
one_in(int n)
{
	return between(1, n) == 1;
}

/* Every order of magnitude is as likely as any other, and the two extremes are likelier. */
int64
any_duration(void)
{
	if (one_in(8))
		return one_in(2) ? 0 : SWR_NEVER;
	return between(0, SWR_NEVER >> between(0, 62));
}

char *
word(const char *alphabet, int shortest, int longest)
{
	int64 len = between(shortest, longest);
	char *result = palloc0(len + 1);

	for (int i = 0; i < len; i++)
		result[i] = alphabet[between(0, (int64) strlen(alphabet) - 1)];
	return result;
}

int
main(int argc, char **argv)
{
	CHECK(argc == 2);
	pg_prng_seed(&random_state, strtoul(argv[1], NULL, 10));
	for (round_number = 0; round_number < ROUNDS; round_number++)
		one_round();
	return 0;
}
