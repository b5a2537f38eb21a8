/*
 * delegate.c
 *	  Refusing what a delegate may not define.
 *
 * This is for a clear error when a row is written. Each request is checked again, by its host's
 * name and address, since a name can be pointed anywhere and a delegation can change.
 */
#include "postgres.h"

#include "miscadmin.h"

#include "api/delegate.h"
#include "api/trigger.h"
#include "fetch/render.h"
#include "http/url.h"
#include "source/delegation.h"
#include "source/hosts.h"

PG_FUNCTION_INFO_V1(swr_check_delegation);

/* Whose row is being checked against which hosts. */
typedef struct Check
{
	const char *kind;
	const char *name;
	const SwrHosts *hosts;
} Check;

[[noreturn]] static void
refuse(const Check *check, const char *option, const char *cause)
{
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied for %s of %s \"%s\": %s", option, check->kind, check->name,
					cause),
			 errhint("A superuser can write the row, or list more hosts with swr_delegate.")));
}

/* Returns false if no delegate is writing.  swr's own updates keep an earlier writer. */
static bool
begin_check(Check *check, Oid writer)
{
	if (!OidIsValid(writer) || superuser())
		return false;
	check->hosts = swr_delegation_hosts(writer);
	if (check->hosts == NULL)
		refuse(check, "the row", "the delegation has ended");
	return true;
}

static void
check_host(const Check *check, const char *option, const char *url)
{
	SwrAddress address;
	SwrOrigin origin;

	if (swr_url_origin(url, &origin) != NULL)
		refuse(check, option, "it does not name a host");
	if (!swr_host_is_listed(check->hosts, origin.host) ||
		(swr_address_parse(origin.host, &address) &&
		 !swr_host_may_reach(check->hosts, origin.host)))
		refuse(check, option, psprintf("host \"%s\" is not delegated", origin.host));
}

/* What a host with placeholders may become is for a source's hosts to say. */
static void
check_url(const Check *check, const char *option, const SwrTemplate *url)
{
	SwrBindings sample = {.sample = "1"};

	if (url->host_kinds == 0)
		check_host(check, option, swr_render(&sample, url, SWR_SYNTAX_URL));
}

void
swr_delegate_check_source(const SwrSource *source)
{
	const char *const forbidden[][2] = {{"ca_file", source->ca_file},
										{"client_cert", source->client_cert},
										{"client_key", source->client_key},
										{"proxy", source->proxy}};
	Check check = {"source", source->name, NULL};
	const ListCell *cell;

	if (!begin_check(&check, source->written_by))
		return;
	for (size_t i = 0; i < lengthof(forbidden); i++)
		if (forbidden[i][1] != NULL)
			refuse(&check, forbidden[i][0], "a delegate cannot name a server file or a proxy");
	check_url(&check, "url", &source->url);
	if (source->hosts != NULL && !swr_host_includes(check.hosts, source->hosts))
		refuse(&check, "hosts", "it lists more than is delegated");
	foreach(cell, source->redirect_hosts)
		check_host(&check, "redirect_hosts", psprintf("http://%s/", (char *) lfirst(cell)));
}

void
swr_delegate_check_client(const SwrClient *client)
{
	Check check = {"OAuth2 client", client->name, NULL};

	if (begin_check(&check, client->written_by))
		check_url(&check, "token_url", &client->token_url);
}

Datum
swr_check_delegation(PG_FUNCTION_ARGS)
{
	Relation rel;
	HeapTuple tuple = swr_trigger_row(fcinfo, SWR_DELEGATIONS, &rel);
	const char *error;
	SwrHosts *hosts;
	SwrRow row;

	if (!swr_schema_read(SWR_DELEGATIONS, rel, tuple, &row) ||
		row.values.nulls[SWR_DELEGATION_HOSTS])
		return PointerGetDatum(NULL);
	error = swr_hosts_parse(row.values.datums[SWR_DELEGATION_HOSTS], &hosts);
	if (error != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("invalid hosts: %s", error)));
	return PointerGetDatum(NULL);
}
