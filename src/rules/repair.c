/*
 * repair.c
 *	  JSON escapes that are valid but that jsonb cannot hold.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "rules/repair.h"

constexpr int ESCAPE_LEN = 6;
constexpr int NO_ESCAPE = 0x10000;

/* The code unit of the \uXXXX at "at". */
static pg_wchar
code_unit(const char *at)
{
	char hex[5] = {};

	if (at[0] != '\\' || at[1] != 'u' || strlen(strncpy(hex, at + 2, 4)) != 4 ||
		strspn(hex, "0123456789abcdefABCDEF") != 4)
		return NO_ESCAPE;
	return (pg_wchar) strtoul(hex, NULL, 16);
}

/* Overwrites \u0000 and lone surrogates with \ufffd. */
void
swr_repair_escapes(char *json)
{
	while ((json = strchr(json, '\\')) != NULL && json[1] != '\0')
	{
		pg_wchar unit = code_unit(json);

		if (is_utf16_surrogate_first(unit) &&
			is_utf16_surrogate_second(code_unit(json + ESCAPE_LEN)))
			json += ESCAPE_LEN;
		else if (unit == 0 || is_utf16_surrogate_first(unit) || is_utf16_surrogate_second(unit))
		{
			memset(json + 2, 'f', 3);
			json[5] = 'd';
		}
		json += 2;
	}
}
