/*
 * client.c
 *	  Parsing a row of swr.oauth2_clients.
 *
 * A client is a row of its own, written at any time. So one that does not fit a source only makes
 * that source's requests fail.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "source/client.h"

/* These claims are swr's to set, and those belong in the JWT's header. */
static const char *const time_claims[] = {"iat", "exp"};
static const char *const header_claims[] = {"kid", "x5t", "x5t#S256"};

static SwrTemplate *
parse_secret_name(SwrTemplates *all, const SwrClient *client, const SwrRow *row, int column)
{
	const char *option = swr_schema_columns(SWR_OAUTH2_CLIENTS)[column].name;
	SwrTemplate *name =
		swr_templates_parse_name(all, option, swr_row_get_string(&row->values, column));

	/* It is easy to write the secret itself where its name belongs. */
	if (name != NULL && name->parts == 0)
		name->alias = psprintf("%s of OAuth2 client \"%s\"", option, client->name);
	return name;
}

/* A word in braces that is no part of the source's id would be sent as it is. */
static void
check_stray(SwrTemplates *all, const char *option, const SwrTemplate *template)
{
	SwrSpan stray = swr_template_stray(template);

	if (stray.len > 0)
		swr_templates_refuse(all, option,
							 psprintf("%.*s is not a placeholder", stray.len, stray.bytes));
}

/* These options may hold a GUID in braces, or a GraphQL selection with spaces in its own. */
static SwrTemplate *
parse_text(SwrTemplates *all, const SwrRow *row, int column, SwrSyntax syntax,
		   uint32 optional_kinds)
{
	const char *option = swr_schema_columns(SWR_OAUTH2_CLIENTS)[column].name;
	SwrTemplate *template = swr_templates_parse(
		all, option, swr_row_get_string(&row->values, column), syntax, optional_kinds);
	SwrSpan stray = template != NULL ? swr_template_stray(template) : (SwrSpan){};
	int len;

	if (stray.len > 0 && swr_id_placeholder(stray.bytes, &len).len > 0)
		check_stray(all, option, template);
	return template;
}

static List *
parse_fields(SwrTemplates *all, const char *option, Datum object, SwrSyntax syntax,
			 uint32 optional_kinds)
{
	List *fields = swr_templates_parse_fields(all, option, object, syntax, optional_kinds);
	ListCell *cell;

	foreach(cell, fields)
		check_stray(all, option, &((SwrHeader *) lfirst(cell))->value);
	return fields;
}

static Datum
without(Datum object, const char *name)
{
	return DirectFunctionCall2(jsonb_delete, object, CStringGetTextDatum(name));
}

static void
parse_claims(SwrTemplates *all, SwrClient *client, Datum claims)
{
	List *fields = swr_templates_parse_fields(all, "jwt_claims", claims, SWR_SYNTAX_PLAIN, 0);

	if (all->error != NULL)
		return;
	for (size_t i = 0; i < lengthof(header_claims); i++)
	{
		const SwrHeader *field = swr_source_header(fields, header_claims[i]);

		if (field != NULL)
			client->jwt_header = lappend(client->jwt_header, unconstify(SwrHeader *, field));
		claims = without(claims, header_claims[i]);
	}
	for (size_t i = 0; i < lengthof(time_claims); i++)
		claims = without(claims, time_claims[i]);
	client->jwt_claims = swr_templates_parse(
		all, "jwt_claims", DatumGetCString(DirectFunctionCall1(jsonb_out, claims)), SWR_SYNTAX_JSON,
		0);
	check_stray(all, "jwt_claims", client->jwt_claims);
}

/* A fault is left in "all". */
SwrClient *
swr_client_parse(const SwrRow *row, SwrTemplates *all)
{
	const SwrValues *values = &row->values;
	const char *url = swr_row_get_string(values, SWR_CLIENT_TOKEN_URL);
	const char *auth = swr_row_get_string(values, SWR_CLIENT_CLIENT_AUTH);
	uint32 jwt = values->nulls[SWR_CLIENT_JWT_KEY] ? 0 : SWR_KIND(JWT);
	SwrClient *client = palloc0(sizeof(SwrClient));

	client->name = swr_row_get_string(values, SWR_CLIENT_NAME);
	client->changed_at = swr_row_get_time(values, SWR_CLIENT_CHANGED_AT);
	client->written_by = (Oid) swr_row_get_int(values, SWR_CLIENT_WRITTEN_BY);
	client->basic = auth == NULL || strcmp(auth, "basic") == 0;
	client->token_path = swr_row_get_copy(values, SWR_CLIENT_TOKEN_PATH);
	client->client_secret = parse_secret_name(all, client, row, SWR_CLIENT_CLIENT_SECRET);
	client->token_url =
		*swr_templates_parse(all, "token_url", url != NULL ? url : "", SWR_SYNTAX_URL, 0);
	check_stray(all, "token_url", &client->token_url);
	client->client_id = parse_text(all, row, SWR_CLIENT_CLIENT_ID, SWR_SYNTAX_PLAIN, 0);
	client->headers = parse_fields(all, "headers", swr_row_get_copy(values, SWR_CLIENT_HEADERS),
								   SWR_SYNTAX_HEADER, jwt);
	client->jwt_key = parse_secret_name(all, client, row, SWR_CLIENT_JWT_KEY);
	client->params = parse_fields(all, "params", swr_row_get_copy(values, SWR_CLIENT_PARAMS),
								  SWR_SYNTAX_PLAIN, jwt);
	client->body_syntax = swr_templates_body_syntax(client->headers);
	client->body = parse_text(all, row, SWR_CLIENT_BODY, client->body_syntax, jwt);
	if (!values->nulls[SWR_CLIENT_JWT_CLAIMS])
		parse_claims(all, client, swr_row_get_copy(values, SWR_CLIENT_JWT_CLAIMS));
	client->own_parts = all->parts;

	client->refresh_token = parse_secret_name(all, client, row, SWR_CLIENT_REFRESH_TOKEN);
	client->scope = parse_text(all, row, SWR_CLIENT_SCOPE, SWR_SYNTAX_PLAIN, 0);
	if (all->kinds & SWR_KIND(IDS))
		swr_templates_refuse(all, "template", "{ids} cannot stand in a token request");
	client->secrets = all->secrets;
	client->parts = all->parts;
	return client;
}

/* An access token goes to the source's host, and is as much its own as the secrets that got it. */
static void
check_hosts(SwrTemplates *all, const SwrSource *source)
{
	uint32 chosen_by = 0;
	ListCell *cell;

	swr_templates_check_host(all, "token_url", &source->client->token_url, source->hosts);
	foreach(cell, all->secrets)
		chosen_by |= ((SwrTemplate *) lfirst(cell))->parts;
	if (source->hosts != NULL && source->hosts->has_any && (source->url.host_parts & ~chosen_by))
		swr_templates_refuse(
			all, "secrets",
			"with * in hosts, a token must be the account's own: their names must hold each part that chooses the host");
}

/* Sets the source's client, or else says why it is unusable. */
void
swr_client_load(SwrSource *source)
{
	SwrTemplates all = {.format = &source->id_format};
	const char *name = source->raw.oauth2;
	SwrScan scan;
	SwrRow row;

	swr_scan_begin_configuration(&scan, SWR_OAUTH2_CLIENTS, name);
	if (swr_scan_next_row(&scan, &row))
		source->client = swr_client_parse(&row, &all);
	swr_scan_end(&scan);
	if (source->client == NULL)
	{
		source->unusable =
			psprintf("OAuth2 client \"%s\" does not exist: add it to swr.oauth2_clients", name);
		return;
	}
	check_hosts(&all, source);
	if (all.error != NULL)
		source->unusable =
			psprintf("invalid %s for OAuth2 client \"%s\": %s", all.option, name, all.error);
	source->secrets = list_concat(source->secrets, all.secrets);
	source->parts |= all.parts;
	source->secret_parts |= all.parts;
	source->path_parts |= all.path_parts;
	source->id_in_header |= all.id_in_header;
}
