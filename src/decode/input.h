/*
 * input.h
 *	  What decoding takes and what it gives.
 */
#ifndef SWR_INPUT_H
#define SWR_INPUT_H

#include "base/codec.h"
#include "decode/body.h"
#include "rules/verdict.h"
#include "source/source.h"

/* The value of {page}, or the URL of a page. */
typedef struct SwrPage
{
	const char *text; /* NULL for none */
	bool is_string;	  /* a JSON string gave it, so it is one even if it looks like a number */
} SwrPage;

typedef struct SwrDecodeInput
{
	const SwrSource *source; /* a helper has only the options that input.c lists */
	int status;
	SwrVerdict verdict; /* by the status and the headers alone */
	SwrFields headers;
	SwrBlob body;
	bool too_large;		   /* the body was cut off at max_bytes, and is empty */
	const char *next_link; /* the Link header's, or NULL */

	int nids;
	const SwrId *ids;  /* a helper has only "own" */
	SwrPage page;	   /* that was requested */
	List *pages;	   /* of SwrBlob: the arrays of the list's earlier pages */
	bool is_last_page; /* no further page will be requested, even if there is one */
} SwrDecodeInput;

typedef enum SwrAnswerKind
{
	SWR_ANSWER_PAYLOAD,
	SWR_ANSWER_NOT_FOUND,
	SWR_ANSWER_NONE /* the key fails */
} SwrAnswerKind;

/* What a response says of one key. */
typedef struct SwrAnswer
{
	SwrAnswerKind kind;
	SwrBlob payload; /* a jsonb */
	bool final;		 /* final_when is true of the payload */
	const char *error;
} SwrAnswer;

typedef struct SwrDecoded
{
	SwrVerdict verdict; /* a predicate on the body may have overruled the status */
	const char *error;	/* why all the keys fail, or NULL */

	/*
	 * If the verdict is content and there is no error, these are set.  Where a further page is to
	 * be requested, the one answer holds this page's array; otherwise it holds the whole list.
	 */
	SwrAnswer *answers; /* one for each id */
	SwrPage next_page;
} SwrDecoded;
extern void swr_input_serialize(SwrCodec *codec, SwrDecodeInput *input);
extern void swr_input_serialize_result(SwrCodec *codec, SwrDecoded *decoded, int nids);
extern bool swr_input_has_paths(const SwrDecodeInput *input);
extern bool swr_input_is_light(const SwrDecodeInput *input);

#endif
