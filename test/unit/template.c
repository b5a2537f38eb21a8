/*
 * template.c
 *	  A template that was built from pieces parses into them, and knows which stand in a JSON
 *	  string.
 */
#include "postgres.h"

#include "property.h"
#include "rules/template.h"

constexpr int MOST_PIECES = 8;

typedef struct Sample
{
	const char *text;
	SwrPieceKind kind;
	uint32 parts;
	const char *secret; /* its name for the id "o/r" */
} Sample;

static const Sample samples[] = {
	{"{owner}", SWR_PIECE_PART, 1},
	{"{repo}", SWR_PIECE_PART, 2},
	{"{id}", SWR_PIECE_ID, 3},
	{"{ids}", SWR_PIECE_IDS, 0},
	{"{+repo}", SWR_PIECE_PART, 2},
	{"{page}", SWR_PIECE_PAGE, 0},
	{"{uuid}", SWR_PIECE_UUID, 0},
	{"{secret:token}", SWR_PIECE_SECRET, 0, "token"},
	{"{secret:user/{owner}}", SWR_PIECE_SECRET, 1, "user/o"},
	{"{base64:a/{id}/{repo}}", SWR_PIECE_BASE64, 3, "a/o/r/r"},
};

/* Some text without a placeholder, which may open or close a JSON string. */
static char *
append_literal(char *text, bool *in_string)
{
	static const char *const literals[] = {"",	 "x",	   "{",		  "}",
										   "{}", "{ id }", "{other}", "{secret}"};
	bool quote = one_in(3);

	*in_string ^= quote;
	return psprintf("%s%s%s", text, PICK(literals), quote ? "\"" : "");
}

static void
check_piece(const SwrPiece *piece, const Sample *sample, bool in_string, const SwrId *id)
{
	CHECK(piece->kind == sample->kind && swr_span_equal(piece->text, swr_span_of(sample->text)));
	CHECK(piece->quotes == in_string);
	CHECK(piece->kind != SWR_PIECE_PART || 1U << piece->part == sample->parts);
	CHECK(sample->secret == NULL ||
		  strcmp(swr_template_name(piece->name, id), sample->secret) == 0);
}

static void
check_refusals(const char *text, const SwrIdFormat *format)
{
	static const char *const bad[] = {"{secret:}",			"{secret:{id}}",
									  "{base64:{owner}/x}", "{secret:a/{other}}",
									  "{secret:a/{uuid}}",	"{secret:open"};
	SwrTemplate template;

	CHECK(swr_template_parse(psprintf("%s%s", text, PICK(bad)), format, 0, &template) != NULL);
}

static void
check_strays(const SwrIdFormat *format)
{
	static const char *const strays[] = {"{cursor}",	"{+other}",	  "{ id }",
										 "{repo-name}", "{Secret:x}", "{{id}}",
										 "${id}",		"{page}",	  "{token}"};
	static const char *const harmless[] = {"", "{id}", "{\"a\":{id}}", "{}", "{1,2}", "$top={id}"};
	const char *stray = PICK(strays);
	SwrTemplate template;

	CHECK(swr_template_parse(PICK(harmless), format, 0, &template) == NULL);
	CHECK(swr_template_stray(&template).len == 0);
	CHECK(swr_template_parse(psprintf("%s/%s", PICK(harmless), stray), format, 0, &template) ==
		  NULL);
	CHECK(swr_span_equal(swr_template_stray(&template), swr_span_of(stray)));
}

void
one_round(void)
{
	const Sample *chosen[MOST_PIECES];
	bool quoted[MOST_PIECES];
	int count = (int) between(0, MOST_PIECES);
	int found = 0;
	bool in_string = false;
	char *text = append_literal("", &in_string);
	uint32 parts = 0;
	SwrIdFormat format;
	SwrTemplate template;
	SwrId id;

	CHECK(swr_id_parse_format("{owner}/{repo}", &format) == NULL);
	CHECK(swr_id_split(&format, swr_span_of("o/r"), &id) == NULL);
	for (int i = 0; i < count; i++)
	{
		chosen[i] = &PICK(samples);
		quoted[i] = in_string;
		parts |= chosen[i]->parts;
		text = append_literal(psprintf("%s%s", text, chosen[i]->text), &in_string);
	}

	CHECK(swr_template_parse(text, &format, SWR_KIND(PAGE), &template) == NULL &&
		  template.parts == parts);
	for (int i = 0; i < template.npieces; i++)
		if (template.pieces[i].kind != SWR_PIECE_LITERAL)
		{
			CHECK(found < count);
			check_piece(&template.pieces[i], chosen[found], quoted[found], &id);
			found++;
		}
	CHECK(found == count);
	check_refusals(text, &format);
	check_strays(&format);
}
