/*
 * property.h
 *	  What the property tests share.  Each is a program that takes a seed and defines one_round().
 */
#ifndef SWR_PROPERTY_H
#define SWR_PROPERTY_H

#include "base/clock.h"

#define CHECK(condition) ((condition) ? (void) 0 : fail(__FILE__, __LINE__, #condition))
#define PICK(array) ((array)[between(0, lengthof(array) - 1)])

/* Some time in 2025. */
constexpr int64 PRESENT = SWR_SECONDS(800000000);

extern void one_round(void);

extern void fail(const char *file, int line, const char *condition);
extern int64 between(int64 least, int64 most);
extern double fraction(void);
extern bool one_in(int n);
extern int64 any_duration(void);
extern char *word(const char *alphabet, int shortest, int longest);

#endif
