/*
 * id.c
 *	  An id that was built from parts splits into those parts, and a stray separator is refused.
 */
#include "postgres.h"

#include "property.h"
#include "rules/id.h"

#define SEPARATORS "/:-@"

static char *
escaped(const char *part)
{
	char *result = "";

	for (; *part != '\0'; part++)
		result =
			psprintf("%s%s%c", result, strchr(SEPARATORS "\\", *part) != NULL ? "\\" : "", *part);
	return result;
}

static void
check_round_trip(void)
{
	int nparts = (int) between(1, one_in(10) ? SWR_MAX_PARTS : 3);
	char *parts[SWR_MAX_PARTS];
	char *text = word(SEPARATORS, 0, 2);
	char *whole = text;
	bool valid = true;
	SwrIdFormat format;
	SwrId id;

	for (int i = 0; i < nparts; i++)
	{
		char *after = word(SEPARATORS, i == nparts - 1 ? 0 : 1, 2);

		parts[i] = word("ab{}%.\\" SEPARATORS, one_in(20) ? 0 : 1, 6);
		valid &= parts[i][0] != '\0' && strcmp(parts[i], ".") != 0 && strcmp(parts[i], "..") != 0;
		text = psprintf("%s{p%d}%s", text, i, after);
		whole = psprintf("%s%s%s", whole, nparts > 1 ? escaped(parts[i]) : parts[i], after);
	}

	CHECK(swr_id_parse_format(text, &format) == NULL && format.nparts == nparts);
	CHECK((swr_id_split(&format, swr_span_of(whole), &id) == NULL) == valid);
	for (int i = 0; valid && i < nparts; i++)
		CHECK(swr_span_equal(id.parts[i], swr_span_of(parts[i])));

	CHECK(swr_id_parse_format(psprintf("%s/{p0}", text), &format) != NULL);
	CHECK(swr_id_parse_format(psprintf("%s{a}{b}", text), &format) != NULL);
	CHECK(swr_id_parse_format(psprintf("%s%s", text, word("{}", 1, 2)), &format) != NULL);
}

/* Only the part with a plus takes further separators, wherever it stands. */
static void
check_free_part(void)
{
	int place = (int) between(0, 2);
	char *path = psprintf("%s/%s", word("ab", 1, 3), word("ab/", 1, 5));
	SwrSpan whole = swr_span_of(psprintf("%s/%s/%s", place == 0 ? path : "x",
										 place == 1 ? path : "y", place == 2 ? path : "z"));
	SwrIdFormat format;
	SwrId id;

	CHECK(swr_id_parse_format("{a}/{b}/{c}", &format) == NULL);
	CHECK(swr_id_split(&format, whole, &id) != NULL);
	CHECK(swr_id_split(&format, swr_span_of("x/y/z\\"), &id) != NULL);
	CHECK(swr_id_parse_format(psprintf("{%sa}/{%sb}/{%sc}", place == 0 ? "+" : "",
									   place == 1 ? "+" : "", place == 2 ? "+" : ""),
							  &format) == NULL);
	CHECK(swr_id_split(&format, whole, &id) == NULL);
	CHECK(swr_span_equal(id.parts[place], swr_span_of(path)));

	CHECK(!swr_id_has_dot_segment(swr_span_of(psprintf("%s/..a/.b", path))));
	CHECK(swr_id_has_dot_segment(
		swr_span_of(psprintf("%s/%s%s", path, word(".", 1, 2), one_in(2) ? "/a" : ""))));
	CHECK(swr_id_parse_format("{+a}/{+b}", &format) != NULL);
}

/*
 * Parts are joined into an id that splits into them, whatever they hold and whichever are absent.
 */
static void
check_join(void)
{
	int nparts = (int) between(1, 4);
	int nrequired = (int) between(1, nparts);
	int free_part = nrequired == nparts && one_in(3) ? (int) between(0, nparts - 1) : -1;
	bool plain = one_in(5);
	SwrSpan parts[SWR_MAX_PARTS];
	char *text = word(SEPARATORS, 0, 2);
	char *whole;
	SwrIdFormat format;
	SwrId id;

	for (int i = 0; i < nparts; i++)
	{
		bool absent = i >= nrequired && one_in(2);

		parts[i] = swr_span_of(absent ? "" : word(plain ? "ab%?" : "a{?\\" SEPARATORS, 1, 5));
		text = psprintf("%s{%sp%d%s}%s", text, i == free_part ? "+" : "", i,
						i >= nrequired ? "?" : "", word(SEPARATORS, i == nparts - 1 ? 0 : 1, 2));
	}
	if (swr_id_parse_format(text, &format) != NULL)
	{
		CHECK(nrequired < nparts - 1);
		return;
	}
	CHECK(format.nrequired == nrequired);
	whole = swr_id_join(&format, parts);
	CHECK(!plain || strchr(whole, '\\') == NULL);
	CHECK(swr_id_split(&format, swr_span_of(whole), &id) == NULL);
	for (int i = 0; i < nparts; i++)
		CHECK(swr_span_equal(id.parts[i], parts[i]));
}

/* There is one way to leave parts out, so that one request has one key. */
static void
check_optional_parts(void)
{
	static const char *const ids[] = {"", "x/", "x//", "x/y/", "/y", "//z", "x/y/z/w", "x/./z"};
	static const char *const formats[] = {"{a?}/{b}", "{a}/{b?}/{c}", "{+a}/{b?}", "{a}/{b??}",
										  "{a}/{?}"};
	SwrIdFormat format;
	SwrId id;

	CHECK(swr_id_parse_format("{a}/{b?}/{c?}", &format) == NULL);
	CHECK(swr_id_split(&format, swr_span_of(PICK(ids)), &id) != NULL);
	CHECK(swr_id_parse_format(PICK(formats), &format) != NULL);
}

static void
check_without(void)
{
	/* By the bits of the parts that are left out. */
	static const char *const rests[] = {"x/y/z", "y/z", "x/z", "z", "x/y", "y", "x", "x/y/z"};
	uint32 parts = (uint32) between(0, 7);
	SwrIdFormat format;
	SwrId id;

	CHECK(swr_id_parse_format("{a}/{b}/{c}", &format) == NULL);
	CHECK(swr_id_split(&format, swr_span_of("x/y/z"), &id) == NULL);
	CHECK(swr_span_equal(swr_id_without(&format, &id, parts), swr_span_of(rests[parts])));
}

void
one_round(void)
{
	check_round_trip();
	check_free_part();
	check_join();
	check_optional_parts();
	check_without();
}
