/*
 * render.h
 *	  Filling a template's placeholders, each escaped for where it stands.
 */
#ifndef SWR_RENDER_H
#define SWR_RENDER_H

#include "lib/stringinfo.h"

#include "decode/input.h"
#include "source/source.h"

/* What one request's placeholders stand for. */
typedef struct SwrBindings
{
	int nids;
	const SwrId *ids; /* they agree on every part that is used outside {ids} */
	SwrPage page;
	const char *token; /* the OAuth2 access token */
	const char *jwt;
	const char *uuid;
	const SwrTemplate *batch_item; /* of each element of {ids}, or NULL */
	List *secrets;				   /* the values of those that have been used, for redaction */
	MemoryContext context;		   /* in which those are kept */
	const char *sample;			   /* if set, it stands for every placeholder */
} SwrBindings;

extern char *swr_render(SwrBindings *bindings, const SwrTemplate *template, SwrSyntax syntax);
extern void swr_render_escaped(StringInfo out, SwrSpan utf8, SwrSyntax syntax);
extern SwrSpan swr_render_utf8(SwrSpan text);
extern char *swr_render_base64(SwrSpan bytes);
extern char *swr_render_note_secret(SwrBindings *bindings, const char *value);
extern char *swr_render_secret(SwrBindings *bindings, const SwrTemplate *name,
							   TimestampTz *changed_at);

#endif
