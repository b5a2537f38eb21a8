/*
 * redact.c
 *	  Finding secrets in text that an upstream or libcurl wrote.
 *
 * A secret may come back as it is or in any form in which swr can send it, and in another case, as
 * host names and percent-escapes do.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/value.h"

#include "fetch/redact.h"
#include "fetch/render.h"

#define ALPHANUMERIC "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
constexpr int TELLING_RUN = 8;

static List *
add_forms(List *forms, const char *value)
{
	for (SwrSyntax syntax = SWR_SYNTAX_URL; syntax <= SWR_SYNTAX_XML; syntax++)
	{
		StringInfoData form;

		initStringInfo(&form);
		swr_render_escaped(&form, swr_span_of(value), syntax);
		forms = list_append_unique(forms, makeString(form.data));
	}
	/* However its other characters are respelt, the long runs of letters and digits stay. */
	for (const char *run = value; *run != '\0';)
	{
		size_t len = strspn(run, ALPHANUMERIC);

		if (len >= TELLING_RUN)
			forms = list_append_unique(forms, makeString(pnstrdup(run, len)));
		run += Max(len, 1);
	}
	return forms;
}

static void
mark(const char *text, const char *form, bool *hidden)
{
	size_t len = strlen(form);

	CHECK_FOR_INTERRUPTS();
	for (size_t at = 0; text[at] != '\0' && len > 0; at++)
		if (pg_strncasecmp(text + at, form, len) == 0)
			memset(hidden + at, true, len);
}

/* "text" and the secrets are UTF-8. */
char *
swr_redact(const char *text, const List *secrets)
{
	bool *hidden = palloc0(strlen(text) + 1);
	List *forms = NIL;
	StringInfoData result;
	const ListCell *cell;

	foreach(cell, secrets)
		forms =
			add_forms(add_forms(forms, lfirst(cell)), swr_render_base64(swr_span_of(lfirst(cell))));
	foreach(cell, forms)
		mark(text, strVal(lfirst(cell)), hidden);

	initStringInfo(&result);
	for (size_t at = 0; text[at] != '\0'; at++)
		if (!hidden[at])
			appendStringInfoChar(&result, text[at]);
		else if (at == 0 || !hidden[at - 1])
			appendStringInfoString(&result, "[redacted]");
	return result.data;
}

/* For bytes of unknown encoding: anything but printable ASCII and line feeds becomes "?". */
char *
swr_redact_to_ascii(const char *text, const List *secrets)
{
	char *result = swr_redact(text, secrets);

	for (char *c = result; *c != '\0'; c++)
		if ((*c < ' ' || *c > '~') && *c != '\n')
			*c = '?';
	return result;
}
