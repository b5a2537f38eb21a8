/*
 * oauth2.c
 *	  The token request of RFC 6749, or one of another shape, and its response.
 *
 * Section numbers are those of the RFC.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "base/catch.h"
#include "decode/body.h"
#include "decode/json.h"
#include "fetch/jwt.h"
#include "fetch/oauth2.h"
#include "fetch/redact.h"
#include "http/response.h"
#include "http/url.h"
#include "rules/fields.h"

constexpr int64 MAX_RESPONSE_BYTES = 256 * 1024;
constexpr int MAX_TOKEN_BYTES = 32768;
constexpr int ASSUMED_LIFETIME = 3600;
constexpr int64 LONGEST_MARGIN = SWR_SECONDS(60);
constexpr int MAX_CODE_BYTES = 64;

/* A value of NULL is left out. */
static void
add_field(StringInfo form, const char *name, const char *utf8)
{
	if (utf8 == NULL)
		return;
	appendStringInfoString(form, form->len > 0 ? "&" : "");
	swr_url_escape(form, swr_render_utf8(swr_span_of(name)));
	appendStringInfoChar(form, '=');
	swr_url_escape(form, swr_span_of(utf8));
}

static char *
render_plain(SwrBindings *bindings, const SwrTemplate *template)
{
	return template != NULL ? swr_render(bindings, template, SWR_SYNTAX_PLAIN) : NULL;
}

/* Section 2.3.1: the id and the secret are form-encoded before they are joined. */
static char *
basic_authorization(SwrBindings *bindings, const char *id, const char *secret)
{
	StringInfoData pair;

	initStringInfo(&pair);
	swr_url_escape(&pair, swr_span_of(id));
	appendStringInfoChar(&pair, ':');
	swr_url_escape(&pair, swr_span_of(secret));
	swr_render_note_secret(bindings, pair.data);
	return psprintf("Basic %s", swr_render_base64(swr_span_of(pair.data)));
}

/* The client's params replace the standard fields of the same names. */
static char *
form_of(const SwrClient *client, SwrBindings *bindings, const char *refresh_token, const char *id,
		const char *secret)
{
	const char *const standard[][2] = {
		{"grant_type", refresh_token != NULL ? "refresh_token" : "client_credentials"},
		{"refresh_token", refresh_token},
		{"scope", render_plain(bindings, client->scope)},
		{"client_id", id},
		{"client_secret", secret}};
	StringInfoData form;
	ListCell *cell;

	initStringInfo(&form);
	for (size_t i = 0; i < lengthof(standard); i++)
		if (swr_source_header(client->params, standard[i][0]) == NULL)
			add_field(&form, standard[i][0], standard[i][1]);
	foreach(cell, client->params)
	{
		const SwrHeader *field = lfirst(cell);

		add_field(&form, field->name,
				  field->is_null ? NULL : render_plain(bindings, &field->value));
	}
	return form.data;
}

/* Sets "*refresh" to the refresh token that is used, if one is. */
SwrRequest
swr_oauth2_request(const SwrSource *source, SwrBindings *bindings, SwrSecret *refresh)
{
	const SwrClient *client = source->client;
	const char *id = render_plain(bindings, client->client_id);
	const char *secret = client->client_secret != NULL
							 ? swr_render_secret(bindings, client->client_secret, NULL)
							 : NULL;
	bool is_basic = client->basic && id != NULL && secret != NULL;
	SwrRequest request = {"POST", swr_request_url(source, &client->token_url, bindings),
						  .route = swr_request_route(source, &client->token_url, false),
						  .max_bytes = MAX_RESPONSE_BYTES};
	ListCell *cell;

	if (client->jwt_key != NULL)
		bindings->jwt = swr_jwt_sign(client, bindings);
	if (client->refresh_token != NULL)
	{
		refresh->name = swr_template_name(client->refresh_token, &bindings->ids[0]);
		refresh->value = swr_render_secret(bindings, client->refresh_token, &refresh->changed_at);
	}
	request.body = client->body != NULL ? swr_render(bindings, client->body, client->body_syntax)
										: form_of(client, bindings, refresh->value,
												  is_basic ? NULL : id, is_basic ? NULL : secret);

	swr_request_add_default(&request, client->headers, "Accept", "application/json");
	swr_request_add_default(&request, client->headers, "Content-Type",
							client->body != NULL ? "application/json"
												 : "application/x-www-form-urlencoded");
	if (is_basic)
		swr_request_add_default(&request, client->headers, "Authorization",
								basic_authorization(bindings, id, secret));
	foreach(cell, client->headers)
	{
		const SwrHeader *header = lfirst(cell);

		swr_request_add_header(&request, header->name,
							   swr_render(bindings, &header->value, SWR_SYNTAX_HEADER));
	}
	return request;
}

static char *
usable(char *token)
{

	return token != NULL && token[0] != '\0' && strlen(token) <= MAX_TOKEN_BYTES &&
				   swr_fields_is_safe(swr_span_of(token))
			   ? token
			   : NULL;
}

/* Section 7.1.  Servers have many names for a bearer token, so only the other types are known. */
static bool
is_bearer(Jsonb *body)
{
	const char *type = swr_json_member(body, "token_type");

	return type == NULL || (pg_strcasecmp(type, "mac") != 0 && pg_strcasecmp(type, "DPoP") != 0);
}

/* Section 5.2.  Providers add codes of their own, but any other text could hold a secret. */
static const char *
error_code(const char *code, const List *secrets)
{
	return code != NULL && code[0] != '\0' && strlen(code) <= MAX_CODE_BYTES &&
				   code[strspn(code, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_.-")] ==
					   '\0' &&
				   !swr_redact_finds(code, secrets)
			   ? code
			   : NULL;
}

typedef struct Search
{
	Datum path;
	Jsonb *body;
	char *token;
} Search;

static void
find_token(void *arg)
{
	Search *search = arg;
	List *matches = swr_json_matches("token_path", search->path, search->body, NULL);

	search->token = list_length(matches) == 1 ? swr_json_as_text(linitial(matches)) : NULL;
}

static char *
access_token(const SwrClient *client, Jsonb *body)
{
	Search search = {client->token_path, body, NULL};

	if (client->token_path == 0 || body == NULL)
		return swr_json_member(body, "access_token");
	swr_catch_computation(find_token, &search);
	return search.token;
}

static int64
lifetime_of(Jsonb *body)
{
	const char *expires_in = swr_json_member(body, "expires_in");
	const char *expires_at = swr_json_member(body, "expires_at");
	int64 seconds = expires_in != NULL ? swr_fields_number(expires_in) : -1;
	int64 left = expires_at != NULL
					 ? swr_pause_until(expires_at, swr_response_parse_date, GetCurrentTimestamp())
					 : 0;

	return seconds >= 0 ? SWR_SECONDS(seconds) : left > 0 ? left : SWR_SECONDS(ASSUMED_LIFETIME);
}

SwrTokenResponse
swr_oauth2_response(const SwrClient *client, const SwrResponse *response, const List *secrets)
{
	SwrBody raw = swr_body_load(&response->body, &response->headers, NULL);
	Jsonb *body = swr_body_json_or_null(&raw);
	int64 lifetime = lifetime_of(body);
	SwrTokenResponse result = {.lifetime = lifetime - Min(lifetime / 10, LONGEST_MARGIN),
							   .error_code = error_code(swr_json_member(body, "error"), secrets)};

	if (response->status >= 200 && response->status <= 299)
	{
		result.access_token = is_bearer(body) ? usable(access_token(client, body)) : NULL;
		result.refresh_token = usable(swr_json_member(body, "refresh_token"));
	}
	result.client_refused =
		result.error_code != NULL && strcmp(result.error_code, "invalid_client") == 0;
	return result;
}
