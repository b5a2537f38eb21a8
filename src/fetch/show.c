/*
 * show.c
 *	  A body and a payload as swr_probe() shows them, without their secrets.
 *
 * This takes as long as decoding does, so it is done together with that.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "decode/json.h"
#include "fetch/redact.h"
#include "fetch/show.h"

constexpr int EXCERPT_BYTES = 8192;
/* A secret that straddles the end of the excerpt must still be found, in its longest form. */
constexpr int SEARCHED_BYTES = EXCERPT_BYTES + 6 * 65536;

static char *
print(Jsonb *json)
{
	return JsonbToCString(NULL, &json->root, (int) VARSIZE(json));
}

/* JSON is shown as jsonb prints it, since an escape could hide a secret from the search. */
char *
swr_show_body(SwrBody raw, const List *secrets)
{
	Jsonb *json = swr_body_json_or_null(&raw);
	char *shown = swr_redact_to_ascii(
		pnstrdup(json != NULL ? print(json) : raw.bytes, SEARCHED_BYTES), secrets);

	return strlen(shown) > EXCERPT_BYTES ? psprintf("%.*s...", EXCERPT_BYTES, shown) : shown;
}

/* A payload that echoes a secret is shown as a string, as redaction may have broken its syntax. */
static SwrBlob
show_payload(const SwrBlob *payload, const List *secrets)
{
	char *text = print((Jsonb *) swr_file_load(payload));
	char *utf8 = pg_server_to_any(text, (int) strlen(text), PG_UTF8);

	if (swr_redact_finds(utf8, secrets))
		text = print(swr_json_string(swr_redact_to_ascii(utf8, secrets)));
	return swr_file_blob(text, (int64) strlen(text) + 1);
}

/* For the response to a request for one key. */
SwrShown
swr_show(const SwrDecodeInput *input, const SwrDecoded *decoded, const List *secrets)
{
	SwrShown shown = {.body = input->body.len > 0
								  ? swr_show_body(swr_body_load(&input->body, &input->headers,
																input->source->charset),
												  secrets)
								  : NULL};

	if (decoded->answers != NULL && decoded->answers[0].kind == SWR_ANSWER_PAYLOAD)
		shown.payload = show_payload(&decoded->answers[0].payload, secrets);
	return shown;
}
