/*
 * sandbox.c
 *	  Running a computation in a child process, with limits on its time and memory.
 *
 * PostgreSQL can neither interrupt every jsonpath nor cap a computation's memory, and killing one
 * of its processes restarts the server. A child that has let go of shared memory can be killed at
 * any moment, and the kernel enforces its limits. It can read no table or catalog, so its result
 * must leave through a file.
 */
#include "postgres.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "miscadmin.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/pg_shmem.h"
#include "utils/wait_event.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/interrupt.h"
#include "base/sandbox.h"

/* The child's exit code is this plus an SwrSandboxEnd, which no other way out would give. */
constexpr int FIRST_EXIT_CODE = 100;

#define NICENESS 10

/* This is glibc's default for the number of allocations that have a mapping of their own. */
constexpr int USUAL_MMAP_MAX = 65536;

/* A child that hangs uses no CPU time, and counts as interrupted after this long. */
constexpr int64 LONGEST_WAIT = SWR_SECONDS(300);

static int64 allowed_memory = 0; /* in the child */

static int64
memory_in_use(void)
{
	char text[256] = {};
	char *field = text;
	int fd = open("/proc/self/statm", O_RDONLY);

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return 0;
	/* The sixth number is the pages of data and stack. */
	for (int i = 0; i < 5; i++)
		(void) strtoll(field, &field, 10);
	return strtoll(field, NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void
write_own_setting(const char *name, const char *value)
{
	char path[MAXPGPATH];
	int fd;

	snprintf(path, sizeof(path), "/proc/self/%s", name);
	fd = open(path, O_WRONLY);
	if (fd < 0)
		return;
	swr_file_write(fd, value, strlen(value));
	close(fd);
}

static void
lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	limit.rlim_cur = Min(limit.rlim_cur, value);
	setrlimit(resource, &limit);
}

/*
 * Detaching dynamic segments the server's way would tell the other processes that the parent has.
 */
static void
unmap_shared_memory(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[MAXPGPATH];

	PGSharedMemoryDetach();
	while (maps != NULL && fgets(line, sizeof(line), maps) != NULL)
	{
		char *field;
		uintptr_t start = strtoull(line, &field, 16);
		uintptr_t end = strtoull(field + 1, &field, 16);

		if (strncmp(field, " rw-s", strlen(" rw-s")) == 0)
			munmap((void *) start, end - start);
	}
	if (maps != NULL)
		(void) fclose(maps);
}

static void
isolate(pid_t parent, int64 memory)
{
	int nowhere;
	sigset_t signals;

	/* All other signals stay blocked, since the server's handlers use shared memory. */
	sigemptyset(&signals);
	sigaddset(&signals, SIGXCPU);
	(void) signal(SIGXCPU, SIG_DFL);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	on_exit_reset();
	HOLD_INTERRUPTS();
	InterruptPending = false;
	unmap_shared_memory();

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(FIRST_EXIT_CODE + SWR_SANDBOX_INTERRUPTED);
	/* If the machine or a container runs out of memory, the kernel should choose this process. */
	write_own_setting("oom_score_adj", "1000");
	/* A failed allocation would print all memory contexts to the server's log. */
	nowhere = open("/dev/null", O_WRONLY);
	if (nowhere >= 0)
		dup2(nowhere, STDERR_FILENO);
	lower_limit(RLIMIT_CORE, 0);
	lower_limit(RLIMIT_CPU, SWR_SANDBOX_SECONDS);
	lower_limit(RLIMIT_DATA, memory_in_use() + memory);
	allowed_memory = memory;
}

/*
 * For the action, in the child.  Linux may share the cores out by session, and each then has a
 * niceness.
 */
void
swr_sandbox_be_nice(void)
{
	setpriority(PRIO_PROCESS, 0, NICENESS);
	if (setsid() >= 0)
		write_own_setting("autogroup", CppAsString2(NICENESS));
}

/*
 * For the action, in the child, which is about to use some of so many bytes.  All of its memory is
 * new, and faulting that in by small pages would take a third of its time.  So the heap is grown
 * now, and marked for huge pages.
 */
void
swr_sandbox_expect(int64 bytes)
{
#ifdef M_MMAP_MAX
	uintptr_t page = sysconf(_SC_PAGESIZE);
	char *room;

	/* Such a heap wastes more, and it all counts towards the limit. */
	if (bytes > allowed_memory / 2)
		return;

	mallopt(M_TRIM_THRESHOLD, -1);
	mallopt(M_MMAP_MAX, 0);
	room = malloc(bytes);
	if (room != NULL)
		madvise((void *) TYPEALIGN_DOWN(page, room), bytes, MADV_HUGEPAGE);
	free(room);
	mallopt(M_MMAP_MAX, USUAL_MMAP_MAX);
#endif
}

/* No error may unwind past this, into what the parent was doing. */
static void
run_child(SwrAction action, void *arg)
{
	PG_TRY();
	{
		action(arg);
	}
	PG_CATCH();
	{
		_exit(FIRST_EXIT_CODE + (geterrcode() == ERRCODE_OUT_OF_MEMORY ? SWR_SANDBOX_OUT_OF_MEMORY
																	   : SWR_SANDBOX_FAILED));
	}
	PG_END_TRY();
	_exit(FIRST_EXIT_CODE + SWR_SANDBOX_DONE);
}

/* The pipe becomes readable when the child has exited.  Returns false if interrupted before. */
static bool
await_child(int pipe_end)
{
	SwrMoment deadline = swr_clock_now() + LONGEST_WAIT;

	while (swr_clock_now() < deadline && !ProcDiePending && !ShutdownRequestPending &&
		   !QueryCancelPending && !swr_interrupt_take_cancel())
	{
		int events = WaitLatchOrSocket(
			MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_SOCKET_READABLE | WL_EXIT_ON_PM_DEATH, pipe_end,
			swr_clock_timeout(swr_clock_now(), deadline), PG_WAIT_EXTENSION);

		if (events & WL_SOCKET_READABLE)
			return true;
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

static SwrSandboxEnd
end_of(int status)
{
	int code = WIFEXITED(status) ? WEXITSTATUS(status) - FIRST_EXIT_CODE : -1;

	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXCPU)
		return SWR_SANDBOX_OUT_OF_TIME;
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
		return SWR_SANDBOX_KILLED;
	return code >= SWR_SANDBOX_DONE && code <= SWR_SANDBOX_FAILED ? code : SWR_SANDBOX_FAILED;
}

/* Runs the action in a child that may take "memory" more bytes, and waits for it. */
SwrSandboxEnd
swr_sandbox_run(SwrAction action, void *arg, int64 memory)
{
	sigset_t all;
	sigset_t before;
	int ends[2];
	int status = 0;
	bool exited;
	pid_t child;

	if (pipe(ends) != 0)
		return SWR_SANDBOX_INTERRUPTED;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	child = fork();
	if (child == 0)
	{
		isolate(MyProcPid, memory);
		run_child(action, arg);
	}
	sigprocmask(SIG_SETMASK, &before, NULL);
	close(ends[1]);
	/* An error here would leave the child behind. */
	HOLD_CANCEL_INTERRUPTS();
	exited = child > 0 && await_child(ends[0]);
	RESUME_CANCEL_INTERRUPTS();
	close(ends[0]);
	if (child > 0 && !exited)
		kill(child, SIGKILL);
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	/* The caller's loop has not seen what set the latch meanwhile. */
	SetLatch(MyLatch);
	return exited ? end_of(status) : SWR_SANDBOX_INTERRUPTED;
}
