/*
 * sniff.c
 *	  What the first bytes of a body say about it.
 */
#include "postgres.h"

#include "rules/sniff.h"

#define SPACE " \t\r\n\f"
constexpr int LONGEST_DECLARATION = 1024;

/* Returns the charset that the body's byte order mark stands for, or NULL if it has none. */
const char *
swr_sniff_byte_order_mark(SwrSpan body)
{
	static const struct
	{
		SwrSpan mark;
		const char *charset;
	} marks[] = {{{"\xef\xbb\xbf", 3}, "UTF-8"},
				 {{"\xff\xfe\0\0", 4}, "UTF-32LE"},
				 {{"\0\0\xfe\xff", 4}, "UTF-32BE"},
				 {{"\xff\xfe", 2}, "UTF-16LE"},
				 {{"\xfe\xff", 2}, "UTF-16BE"}};

	for (size_t i = 0; i < lengthof(marks); i++)
		if (swr_span_equal((SwrSpan){body.bytes, Min(body.len, marks[i].mark.len)}, marks[i].mark))
			return marks[i].charset;
	return NULL;
}

/* Returns the encoding in an XML declaration, or an empty span. */
SwrSpan
swr_sniff_xml_encoding(const char *body)
{
	const char *start = body + strspn(body, SPACE);
	char *declaration;
	const char *at;

	if (strncmp(start, "<?xml", strlen("<?xml")) != 0)
		return (SwrSpan){body, 0};
	declaration = pnstrdup(start, LONGEST_DECLARATION);
	declaration[strcspn(declaration, ">")] = '\0';
	at = strstr(declaration, "encoding");
	if (at == NULL)
		return (SwrSpan){body, 0};
	at += strlen("encoding");
	at += strspn(at, SPACE "=\"'");
	return (SwrSpan){start + (at - declaration), (int) strcspn(at, SPACE "\"'?")};
}

/* Whether the text opens as an HTML document does, after any comments and XML declaration. */
bool
swr_sniff_is_html(const char *text)
{
	static const char *const tags[] = {
		"html",		"head",	 "body",	"title", "meta", "link", "script", "style", "iframe",
		"center",	"table", "font",	"div",	 "h1",	 "h2",	 "h3",	   "br",	"a",
		"b",		"p",	 "h4",		"h5",	 "h6",	 "pre",	 "span",   "form",	"img",
		"noscript", "main",	 "section", "nav",	 "ul",	 "hr",	 "![if"};
	SwrSpan tag;

	for (;;)
	{
		const char *closer;

		text += strspn(text, SPACE);
		closer = strncmp(text, "<!--", 4) == 0 ? "-->" : strncmp(text, "<?", 2) == 0 ? "?>" : NULL;
		if (closer == NULL)
			break;
		if ((text = strstr(text, closer)) == NULL)
			return false;
		text += strlen(closer);
	}
	if (pg_strncasecmp(text, "<!doctype", strlen("<!doctype")) == 0)
	{
		text += strlen("<!doctype");
		return pg_strncasecmp(text + strspn(text, SPACE), "html", strlen("html")) == 0;
	}
	if (text[0] != '<')
		return false;
	tag = (SwrSpan){text + 1, (int) strcspn(text + 1, SPACE "/>")};
	for (size_t i = 0; i < lengthof(tags); i++)
		if (swr_span_is(tag, tags[i]))
			return true;
	return false;
}
