/* Points in time as people type them. */
#include <ctype.h>
#include <time.h>

#include "query.h"

static usec_t midnight(usec_t now, int days_back)
{
	time_t seconds = now / SECOND;
	struct tm parts = { 0 };

	localtime_r(&seconds, &parts);
	parts = (struct tm){ .tm_year = parts.tm_year,
		             .tm_mon = parts.tm_mon,
		             .tm_mday = parts.tm_mday - days_back,
		             .tm_isdst = -1 };
	return mktime(&parts) * SECOND;
}

/* Reads what there is of "T03:14:07.120", and returns the rest. */
static const char *parse_clock(const char *text, struct tm *parts, usec_t *fraction)
{
	if (*text != 'T' && *text != ' ')
		return text;
	text = strptime(text + 1, "%H:%M", parts);
	if (text && *text == ':')
		text = strptime(text + 1, "%S", parts);
	if (text && *text == '.')
		for (usec_t place = SECOND / 10; isdigit((unsigned char)*++text); place /= 10)
			*fraction += (*text - '0') * place;
	return text;
}

static int parse_date(const char *text, usec_t *ret)
{
	struct tm parts = { .tm_isdst = -1 };
	struct tm zone = { 0 };
	usec_t fraction = 0;

	const char *rest = strptime(text, "%Y-%m-%d", &parts);
	rest = rest ? parse_clock(rest, &parts, &fraction) : NULL;
	bool local = rest && *rest == '\0';
	if (rest && !local)
		rest = text_equal(rest, " UTC") ? "" : strptime(rest, "%z", &zone);
	if (!rest || *rest != '\0')
		return -EINVAL;

	int day = parts.tm_mday;
	time_t seconds = local ? mktime(&parts) : timegm(&parts) - zone.tm_gmtoff;
	if (parts.tm_mday != day)
		return -EINVAL; /* The 30th of February. */
	*ret = seconds * SECOND + fraction;
	return 0;
}

int moment_parse(const char *text, usec_t now, usec_t *ret)
{
	usec_t duration = 0;

	tzset();
	if (text_equal(text, "now") || text_equal(text, "today") || text_equal(text, "yesterday")) {
		*ret = text_equal(text, "now") ? now : midnight(now, text_equal(text, "yesterday"));
		return 0;
	}

	size_t length = strlen(text) - (text_has_suffix(text, " ago") ? strlen(" ago") : 0);
	AUTO(free_string) char *span = text_copy_n(text, length);
	if (duration_parse(span + (span[0] == '-'), &duration) < 0)
		return parse_date(text, ret);
	*ret = now - duration;
	return 0;
}
