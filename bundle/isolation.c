/* Loaded into the bundled program ahead of glibc. It keeps out the host's code, which was built for another
 * glibc. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <nss.h>
#include <stdio.h>
#include <unistd.h>

#include "hidden.h"

static char locale_folder[PATH_MAX + sizeof "/locale"];

__attribute__((constructor)) static void isolate(void)
{
	static const char *const databases[] = { "passwd", "group", "initgroups", "hosts" };
	Dl_info library;

	rename_variables(environ, HIDDEN_PREFIX, LOADER_PREFIX);

	/* "files" is built into glibc. Any other source in the host's nsswitch.conf is a module. */
	for (size_t i = 0; i < sizeof databases / sizeof *databases; i++)
		__nss_configure_lookup(databases[i], "files");

	const char *slash = dladdr(locale_folder, &library) ? strrchr(library.dli_fname, '/') : NULL;
	if (slash)
		snprintf(locale_folder, sizeof locale_folder, "%.*s/locale", (int)(slash - library.dli_fname),
		         library.dli_fname);
}

/* libdw and libsystemd look for optional libraries, such as libdebuginfod, and do without them. */
void *dlopen(const char *file, int mode)
{
	(void)file;
	(void)mode;
	return NULL;
}

/*
 * Widths of text need the locale C.UTF-8, which old hosts lack. Only LOCPATH can point glibc to the bundle's
 * copy, and the job must not inherit it, so it is there only during the two calls below.
 */
struct detour {
	char **previous;
	int folder;
};

static struct detour begin_detour(void)
{
	static char variable[64];
	static char *variables[] = { variable, NULL };
	struct detour detour = { environ, open(locale_folder, O_PATH | O_CLOEXEC) };

	/* By descriptor, because LOCPATH would be split at a colon in the folder's name. */
	snprintf(variable, sizeof variable, "LOCPATH=/proc/self/fd/%d", detour.folder);
	environ = variables;
	return detour;
}

static void end_detour(struct detour detour)
{
	environ = detour.previous;
	if (detour.folder >= 0)
		close(detour.folder);
}

char *setlocale(int category, const char *locale)
{
	__typeof__(setlocale) *real = dlsym(RTLD_NEXT, "setlocale");
	struct detour detour = begin_detour();
	char *result = real(category, locale);

	end_detour(detour);
	return result;
}

locale_t newlocale(int category_mask, const char *locale, locale_t base)
{
	__typeof__(newlocale) *real = dlsym(RTLD_NEXT, "newlocale");
	struct detour detour = begin_detour();
	locale_t result = real(category_mask, locale, base);

	end_detour(detour);
	return result;
}
