/*
 * json.h
 *	  Applying a source's jsonpaths to a body.
 */
#ifndef SWR_JSON_H
#define SWR_JSON_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "base/file.h"

constexpr int SWR_COUNTED_MATCHES = 100;

extern bool swr_json_is_true(Datum predicate, Jsonb *json);
extern List *swr_json_matches(const char *option, Datum path, Jsonb *json, Jsonb *variables);
extern void swr_json_refuse_several(const char *option, const List *matches);
extern Jsonb *swr_json_extract(Datum path, Jsonb *json);
extern bool swr_json_reaches_array(Datum path, Jsonb *json);
extern List *swr_json_items(const char *option, Datum path, Jsonb *json, Jsonb *variables);
extern Jsonb *swr_json_collect(Datum path, Jsonb *json, Jsonb *variables);
extern char *swr_json_as_text(Jsonb *json);
extern JsonbValue swr_json_scalar(Jsonb *json);
extern char *swr_json_member(Jsonb *object, const char *name);
extern JsonbValue *swr_json_find(Jsonb *object, const char *name);
extern Jsonb *swr_json_string(const char *text);
extern Jsonb *swr_json_null(void);
extern Jsonb *swr_json_join(const List *arrays);

static inline bool
swr_json_is_array(const Jsonb *json)
{
	return JsonContainerIsArray(&json->root) && !JsonContainerIsScalar(&json->root);
}
static inline SwrBlob
swr_json_blob(const Jsonb *json)
{
	return swr_file_blob(json, VARSIZE(json));
}

#endif
