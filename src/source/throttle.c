/*
 * throttle.c
 *	  swr.throttles, in which a long throttle outlasts a restart of the server.
 *
 * Shared memory has the throttle that applies. A row's key is the source's name, a colon and, for
 * an account, its hash. A row whose throttle was lifted early has a stamp that no longer matches.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "utils/snapmgr.h"

#include "shmem/account_state.h"
#include "source/extension.h"
#include "source/throttle.h"

static SwrKey
key_of(const SwrSource *source, const uint64 *account)
{
	return swr_key_from_string(
		account != NULL ? psprintf("%s:%016llx", source->name, (unsigned long long) *account)
						: psprintf("%s:", source->name));
}

/*
 * "account" is NULL for the source's own throttle.  One that has closed is deleted.  Returns false
 * if the row is busy.
 */
bool
swr_throttle_store(SwrWriter *writer, const SwrSource *source, const uint64 *account)
{
	SwrCircuits circuits = account != NULL
							   ? swr_account_state_read(source->state, *account).circuits
							   : swr_state_circuits(source->state);
	SwrKey key = key_of(source, account);
	SwrValues values;
	SwrRow row;

	if (!swr_write_find_locked(writer, SWR_THROTTLES, &key, &row))
		return false;
	if (!circuits.throttle.tripped)
	{
		if (row.tuple != NULL)
			swr_write_delete(writer, SWR_THROTTLES, &key, &row);
		return true;
	}
	values = swr_row_draft(&row);
	swr_row_set_time(&values, SWR_THROTTLE_ENDS_AT, swr_clock_to_time(circuits.throttle.until));
	swr_row_set(&values, SWR_THROTTLE_STAMP, Int64GetDatum(circuits.throttle_stamp));
	return swr_write_save(writer, SWR_THROTTLES, &key, &row, &values);
}

/* Returns when a stored throttle ends; SWR_NO_TIME if it has. */
static SwrMoment
find_end(const SwrKey *key, SwrRow *row)
{
	SwrMoment until =
		swr_scan_find(SWR_THROTTLES, key, SWR_LATEST, row)
			? swr_clock_to_moment(swr_row_get_time(&row->values, SWR_THROTTLE_ENDS_AT))
			: SWR_NO_TIME;

	return until > swr_clock_now() ? until : SWR_NO_TIME;
}

static void
delete_if_ended(const SwrKey *key, void *writer)
{
	SwrRow row;

	if (find_end(key, &row) == SWR_NO_TIME && row.tuple != NULL &&
		swr_write_lock(writer, SWR_THROTTLES, key, &row) == SWR_LOCKED)
		swr_write_delete(writer, SWR_THROTTLES, key, &row);
}

void
swr_throttle_delete_ended(SwrWriter *writer, const SwrSource *source)
{
	SwrKey prefix = key_of(source, NULL);

	swr_scan_prefix(SWR_THROTTLES, &prefix, GetActiveSnapshot(), delete_if_ended, writer);
}

static void
restore_row(const SwrKey *key, void *arg)
{
	const SwrSource *source = *(const SwrSource **) arg;
	const char *account =
		pnstrdup(key->bytes + source->name_len + 1, key->len - source->name_len - 1);
	SwrMoment now = swr_clock_now();
	SwrRow row;
	SwrMoment until = find_end(key, &row);
	SwrAccountState state = {.source_version = source->version};

	if (until == SWR_NO_TIME)
		return;
	state.circuits.throttle = (SwrCircuit){true, 1, now, Min(until, now + SWR_LONGEST_THROTTLE)};
	state.circuits.throttle_stamp = swr_row_get_bigint(&row.values, SWR_THROTTLE_STAMP);
	if (account[0] == '\0')
		swr_state_restore_throttle(source->state, state.circuits.throttle,
								   state.circuits.throttle_stamp);
	else
		swr_account_state_write(source->state, strtou64(account, NULL, 16), &state);
}

/* This is called whenever a source is loaded, and acts the first time after the server's start. */
void
swr_throttle_restore(const SwrSource *source)
{
	SwrKey prefix;

	if (source->state->throttle_restored || RecoveryInProgress() || !swr_extension_has_version())
		return;
	prefix = key_of(source, NULL);
	swr_scan_prefix(SWR_THROTTLES, &prefix, SWR_LATEST, restore_row, &source);
	source->state->throttle_restored = true;
}
