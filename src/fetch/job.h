/*
 * job.h
 *	  A job: the fetch of one key or one batch, from the queue to its outcomes.
 */
#ifndef SWR_JOB_H
#define SWR_JOB_H

#include "decode/decode.h"
#include "fetch/account.h"
#include "fetch/lane.h"
#include "fetch/request.h"
#include "fetch/show.h"
#include "shmem/call_log.h"
#include "store/outcome.h"

/*
 * Each state's comment names the step that moves a job on, and the states that usually follow.
 * README.md has the diagram, and job.c the table of all that may.
 */
typedef enum SwrJobState
{
	SWR_JOB_READY,			 /* worker/scheduler.c, when the limits allow: ADMITTED */
	SWR_JOB_ADMITTED,		 /* prepare.c builds a request: PREPARED or AWAITING_TOKEN */
	SWR_JOB_AWAITING_TOKEN,	 /* token.c, when a token request has ended: READY */
	SWR_JOB_PREPARED,		 /* send.c charges the budget: SENT, or READY if it cannot */
	SWR_JOB_SENT,			 /* send.c, when libcurl has finished: RECEIVED */
	SWR_JOB_RECEIVED,		 /* receive.c reads the headers: DECODING, AWAITING_TOKEN or READY */
	SWR_JOB_DECODING,		 /* content.c decodes a light body: DECODED, or AWAITING_HELPER */
	SWR_JOB_AWAITING_HELPER, /* worker/decoding.c, when one is free: AT_HELPER */
	SWR_JOB_AT_HELPER,		 /* content.c takes the helper's result: DECODED */
	SWR_JOB_DECODED,		 /* conclude.c acts on the verdict: FINISHED, or READY for more */
	SWR_JOB_FINISHED,		 /* the job's completion takes the outcomes: COMPLETING */
	SWR_JOB_COMPLETING,		 /* the completion frees the job */
	SWR_JOB_STATES
} SwrJobState;

typedef struct SwrJob SwrJob;

/* What a job is for: a refresh, whose outcomes are stored, or a probe, which is reported. */
typedef struct SwrCompletion
{
	/* Its keys have queue rows.  So a write can fence them off, and they can be queued again. */
	bool is_queued;
	/* It goes before other jobs and past an open breaker, and does not move the breaker. */
	bool is_diagnostic;
	bool follows_pages;
	/* This is called with each response, unless it is NULL. */
	void (*observe)(SwrJob *job);
	/* This takes over a job that has finished, and frees it in the end. */
	void (*complete)(SwrJob *job);
} SwrCompletion;

/*
 * The request that is being made.  It goes on through its redirects, but each page, and each part
 * of a halved batch, has its own.  Whatever must outlast it is copied into the job's memory.
 */
typedef struct SwrExchange
{
	MemoryContext context;
	SwrOverrides overrides;
	SwrRequest request;
	SwrTransfer *transfer; /* from SENT to DECODED */
	SwrMoment sent_at;
	SwrCall call; /* as it is logged, and its number there */
	uint64 call_number;
	int first_key;		  /* of the range, when it was sent */
	SwrResponse response; /* from RECEIVED on */
	SwrResponseSummary summary;
	int64 validator_stamp;			  /* see validators.c */
	const char *stored_last_modified; /* whether or not it is sent */
	int64 body_hash;				  /* see validators.c; 0 if the body is not hashed */
	bool is_same_body;				  /* as the one that the stored payload was made from */
	bool is_unconditional;			  /* a 304 has confirmed nothing, so no validator is sent */
	SwrDecoded decoded;				  /* from DECODED on */
	SwrShown shown;					  /* likewise, for a probe */
	int64 time_used;				  /* of the source's timeout, by redirects and a resend */
	int redirects;
	bool was_diverted; /* by a temporary redirect */
	bool resending;	   /* a reused connection was closed without an answer */
	bool renewed;	   /* it has had its one new token */
} SwrExchange;

/* The pages of a list so far; see pager.c. */
typedef struct SwrPager
{
	List *pages;   /* of SwrBlob */
	List *visited; /* of String: hashes of their URLs, or of their values of {page} */
	int64 bytes;   /* of their bodies */
	bool final;	   /* final_when was true of the first */
	int throttles;
} SwrPager;

/*
 * The keys that the current request is for, which are all of them until a batch is halved; see
 * halving.c.  The keys before them have their outcomes.
 */
typedef struct SwrRange
{
	int first;
	int end;
	List *later_ends; /* of int: the ends of the ranges that follow, the nearest last */
	int refusals;	  /* in a row */
} SwrRange;

/* The job's part in getting an OAuth2 access token; see token.c. */
typedef struct SwrTokenUse
{
	struct SwrToken *requested; /* its request is for this token, and not for its keys */
	struct SwrToken *awaited;	/* in state AWAITING_TOKEN */
	SwrMoment awaited_since;
	bool is_behind_rival; /* the awaited token is not its own, but is spending its refresh token */
	uint64 serial;		  /* of the token that it has used, or was woken for */
} SwrTokenUse;

struct SwrJob
{
	SwrJobState state;
	dlist_node node; /* in its lane's list if it is ready, and else in its state's */
	int sort_index;	 /* among the jobs that steps.c is sorting */
	MemoryContext context;
	const SwrCompletion *completion;
	void *completion_data;
	SwrLane *lane;
	SwrAccount *account; /* NULL if the source has none, and once the job has finished */
	SwrSource *source;	 /* retained, as it was when the job was created */

	const char *reason; /* why its first key was queued */
	bool is_awaited;	/* a read waits for one of its keys */
	int nkeys;
	SwrOutcome *outcomes; /* one for each key, complete once the job has finished */
	SwrId *ids;			  /* likewise */
	SwrRange range;
	SwrBindings bindings;
	int64 file_bytes; /* of the pages and payloads that it keeps in files */

	int64 stamp;			  /* see swr_secret_stamp; 0 until it is first prepared */
	const char *template_url; /* the URL that the template gives */
	int requests;			  /* sent for its keys, so not counting those for tokens */
	TimestampTz first_sent_at;
	SwrExchange exchange;
	SwrPager pager;
	SwrTokenUse token;
};

extern SwrJob *swr_job_create(SwrLane *lane, const SwrCompletion *completion, int nkeys,
							  const char *reason);
extern const char *swr_job_set_key(SwrJob *job, int index, const SwrKey *key, int64 claim_id);
extern void swr_job_enter(SwrJob *job, SwrJobState state);
extern List *swr_job_list(SwrJobState state);
extern bool swr_job_any(SwrJobState state);
extern SwrBlob swr_job_keep(SwrJob *job, SwrBlob blob);
extern const char *swr_job_keep_string(const SwrJob *job, const char *string);
extern void swr_job_next_exchange(SwrJob *job, const char *page_url);
extern void swr_job_end_exchange(SwrJob *job);

extern void swr_job_set_range(SwrJob *job, int first, int end);
extern void swr_job_set_outcomes(SwrJob *job, int end, SwrOutcomeKind kind, const char *error);
extern void swr_job_set_passing(SwrJob *job, bool passing);
extern void swr_job_fail_early(SwrJob *job, const char *error);
extern void swr_job_end(SwrJob *job, SwrOutcomeKind kind, const char *error);
extern void swr_job_give_back(SwrJob *job, const char *cause);
extern void swr_job_delay(SwrJob *job, int64 delay, bool doubles);
extern void swr_job_free(SwrJob *job);
extern int swr_job_count(void);

#endif
