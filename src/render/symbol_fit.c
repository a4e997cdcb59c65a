#include <ctype.h>

#include "screen.h"

#define SCOPES_MAX 32

char *symbol_fit(const char *name, size_t width)
{
	const char *scopes[SCOPES_MAX] = { name };
	size_t count = 1;
	size_t first = 0;

	for (const char *at = name; count < SCOPES_MAX && (at = strstr(at, "::")) && at[2] != '\0';)
		scopes[count++] = at += 2;
	/* A lambda or a call operator means nothing without its owner. */
	size_t last = count - 1;
	if (last > 0 && (scopes[last][0] == '{' || text_equal(scopes[last], "operator()")))
		last--;

	while (first < last && text_width(scopes[first]) > width && !isupper((unsigned char)scopes[first][0]))
		first++;
	if (text_width(scopes[first]) <= width)
		return text_printable(scopes[first]);

	for (size_t kept = first + 2; kept <= last; kept++) {
		AUTO(free_string)
		char *joined = text_format("%.*s...::%s", (int)(scopes[first + 1] - scopes[first]),
		                           scopes[first], scopes[kept]);
		if (text_width(joined) <= width)
			return text_printable(joined);
	}
	/* The class says more than a method called Compute or run. */
	return text_fit_start(scopes[first], width);
}
