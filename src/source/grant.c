/*
 * grant.c
 *	  What the current user may do with a source.
 *
 * The answer is kept in the cached source until the user, a role or a grant changes.
 */
#include "postgres.h"

#include "utils/acl.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "source/delegation.h"
#include "source/grant.h"
#include "table/write.h"

static uint64 role_generation = 1;

static void
roles_changed([[maybe_unused]] Datum arg, [[maybe_unused]] int cache, [[maybe_unused]] uint32 hash)
{
	role_generation++;
}

void
swr_grant_init(void)
{
	CacheRegisterSyscacheCallback(AUTHOID, roles_changed, (Datum) 0);
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, roles_changed, (Datum) 0);
	/* The database's owner is a member of pg_database_owner. */
	CacheRegisterSyscacheCallback(DATABASEOID, roles_changed, (Datum) 0);
}

const char *
swr_grant_name(SwrPrivilege privilege)
{
	static const char *const names[] = {"", "peek", "read", "write"};

	return names[privilege];
}

static SwrPrivilege
granted(const char *source, Oid user)
{
	SwrPrivilege best = SWR_PRIVILEGE_NONE;
	SwrScan scan;
	SwrRow row;

	if (superuser_arg(user))
		return SWR_PRIVILEGE_WRITE;

	swr_scan_begin_configuration(&scan, SWR_GRANTS, source);
	while (swr_scan_next_row(&scan, &row))
	{
		Oid role = DatumGetObjectId(row.values.datums[SWR_GRANT_ROLE]);
		const char *name = swr_row_get_string(&row.values, SWR_GRANT_PRIVILEGE);

		if (name == NULL || !has_privs_of_role(user, role))
			continue;
		for (SwrPrivilege better = SWR_PRIVILEGE_WRITE; better > best; better--)
			if (strcmp(name, swr_grant_name(better)) == 0)
				best = better;
	}
	swr_scan_end(&scan);
	return best;
}

/* A delegate may write every source.  This one need not exist, as in a restore. */
SwrPrivilege
swr_grant_held_by(const char *source, Oid user)
{
	SwrPrivilege privilege = granted(source, user);

	return privilege < SWR_PRIVILEGE_WRITE && swr_delegation_covers(user) ? SWR_PRIVILEGE_WRITE
																		  : privilege;
}

/*
 * The delegations are looked at only if the grants do not suffice, which saves a first read time.
 */
bool
swr_grant_allows(SwrSource *source, SwrPrivilege needed)
{
	Oid user = GetUserId();
	uint64 generation = role_generation;

	if (unlikely(source->checked_user != user || source->checked_generation != generation))
	{
		source->checked_privilege = granted(source->name, user);
		source->checked_delegations = false;
		source->checked_user = user;
		source->checked_generation = generation;
	}
	if (unlikely(source->checked_privilege < needed) && !source->checked_delegations)
	{
		source->checked_privilege = swr_grant_held_by(source->name, user);
		source->checked_delegations = true;
	}
	return source->checked_privilege >= needed;
}

void
swr_grant_delete_all(const char *source)
{
	SwrKey name = swr_key_from_string(source);
	SwrWriter writer;
	SwrScan scan;
	SwrRow row;

	swr_write_begin(&writer, SWR_WRITE_WAIT);
	swr_scan_begin_configuration(&scan, SWR_GRANTS, source);
	while (swr_scan_next_row(&scan, &row))
		if (swr_write_lock(&writer, SWR_GRANTS, &name, &row) == SWR_LOCKED)
			swr_write_delete(&writer, SWR_GRANTS, &name, &row);
	swr_scan_end(&scan);
	swr_write_end(&writer);
}
