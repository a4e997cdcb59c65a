AM_CPPFLAGS = -include config.h -I$(top_srcdir)/include $(UNWIND_CFLAGS) $(DW_CFLAGS) $(DEFLATE_CFLAGS) $(SYSTEMD_CFLAGS) \
	$(SQLITE_CFLAGS) $(JANSSON_CFLAGS) $(PCRE2_CFLAGS) $(SMARTCOLS_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 $(WARNING_CFLAGS) $(SANITIZER_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed
ARFLAGS = cr
LDADD = libspotter.a $(UNWIND_LIBS) $(DW_LIBS) $(DEFLATE_LIBS) $(SYSTEMD_LIBS) $(SQLITE_LIBS) $(JANSSON_LIBS) \
	$(PCRE2_LIBS) $(SMARTCOLS_LIBS) -liberty $(ZYDIS_LIBS) $(CMOCKA_LIBS)

bin_PROGRAMS = spotter
spotter_SOURCES = src/cli/main.c

# Everything but main(), so that the unit tests link what the program links.
noinst_LIBRARIES = libspotter.a
libspotter_a_SOURCES =

check_PROGRAMS =
TESTS = $(check_PROGRAMS)
EXTRA_DIST = bundle debian
CLEANFILES =

# Each folder lists its own sources and unit tests.
include src/base/files.am
include src/model/files.am
include src/sections/files.am
include src/machine/files.am
include src/frames/files.am
include src/proc/files.am
include src/redact/files.am
include src/progress/files.am
include src/trace/files.am
include src/relay/files.am
include src/native/files.am
include src/pyobject/files.am
include src/python/files.am
include src/traceback/files.am
include src/capture/files.am
include src/policy/files.am
include src/store/files.am
include src/store/upkeep/files.am
include src/vitals/files.am
include src/service/files.am
include src/cluster/files.am
include src/doctor/files.am
include src/metrics/files.am
include src/render/files.am
include src/render/html/files.am
include src/render/overview/files.am
include src/render/markdown/files.am
include src/options/files.am
include src/resources/files.am
include src/dataset/files.am
include src/software/files.am
include src/history/files.am
include src/cause/files.am
include src/checkpoint/files.am
include src/checkpoint/files/files.am
include src/keep/files.am
include src/suspect/files.am
include src/control/files.am
include src/job/files.am
include src/cli/files.am
include completions/files.am
include man/files.am
include systemd/files.am
include tests/files.am
include tests/fuzz/files.am

# SUITES='capture store' chooses among them.
bench: all
	$(MAKE) $(AM_MAKEFLAGS) tests/tools/make_history
	SPOTTER='$(abs_builddir)/spotter' PYTHONDONTWRITEBYTECODE=1 $(srcdir)/bench/run.py $(SUITES)

.PHONY: bench
