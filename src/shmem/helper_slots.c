/*
 * helper_slots.c
 *	  How the worker gives a helper its task, and hears that it is done.
 *
 * A helper may outlive its worker for a moment, while the next worker reuses its slot. So it acts
 * on the slot only while that has its own id.
 */
#include "postgres.h"

#include "shmem/helper_slots.h"

static SwrHelperSlot *
lock_slot(SwrHelperId helper)
{
	SwrHelperSlots *helpers = &swr_area_database()->helpers;

	Assert(helper.slot >= 0 && helper.slot < SWR_MAX_HELPERS);
	LWLockAcquire(&helpers->lock, LW_EXCLUSIVE);
	return &helpers->slots[helper.slot];
}

static void
unlock_slot(void)
{
	LWLockRelease(&swr_my_database->helpers.lock);
}

SwrHelperId
swr_helper_slots_reserve(int slot)
{
	SwrHelperId helper = {slot, swr_area_next_id()};

	*lock_slot(helper) = (SwrHelperSlot){.id = helper.id};
	unlock_slot();
	return helper;
}

void
swr_helper_slots_assign(SwrHelperId helper, SwrFile task, SwrFile result, SwrOccupation occupation)
{
	SwrHelperSlot *slot = lock_slot(helper);
	Latch *latch = slot->latch;

	Assert(slot->id == helper.id && slot->task == 0);
	*slot = (SwrHelperSlot){helper.id, latch, task, result, SWR_SANDBOX_INTERRUPTED, occupation};
	unlock_slot();
	if (latch != NULL)
		SetLatch(latch);
}

bool
swr_helper_slots_is_done(SwrHelperId helper, SwrSandboxEnd *end)
{
	SwrHelperSlot *slot = lock_slot(helper);
	bool done = slot->task == 0;

	*end = slot->end;
	unlock_slot();
	return done;
}

/* The helper exits when it next looks at its slot, which it is woken to do. */
void
swr_helper_slots_free(SwrHelperId helper)
{
	SwrHelperSlot *slot = lock_slot(helper);
	Latch *latch = slot->latch;

	*slot = (SwrHelperSlot){};
	unlock_slot();
	if (latch != NULL)
		SetLatch(latch);
}

/* Copies the helper's slot.  Returns false if the slot is no longer its own. */
bool
swr_helper_slots_look(SwrHelperId helper, SwrHelperSlot *copy)
{
	SwrHelperSlot *slot = lock_slot(helper);
	bool is_own = slot->id == helper.id;

	if (is_own)
		slot->latch = MyLatch;
	*copy = *slot;
	unlock_slot();
	return is_own;
}

/* The caller wakes the worker. */
void
swr_helper_slots_finish(SwrHelperId helper, SwrSandboxEnd end)
{
	SwrHelperSlot *slot = lock_slot(helper);

	if (slot->id == helper.id)
		*slot = (SwrHelperSlot){.id = helper.id, .latch = MyLatch, .end = end};
	unlock_slot();
}

/* For any process. */
SwrOccupation
swr_helper_slots_occupation(int slot)
{
	SwrOccupation occupation = lock_slot((SwrHelperId){slot, 0})->occupation;

	unlock_slot();
	return occupation;
}
