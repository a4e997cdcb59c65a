AC_INIT([spotter], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-pax -Wall -Werror -Wno-portability])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AS_CASE([$host_cpu], [x86_64|aarch64], [], [AC_MSG_ERROR([spotter runs on x86-64 and aarch64, not on $host_cpu])])
AM_CONDITIONAL([MACHINE_X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([MACHINE_AARCH64], [test "$host_cpu" = aarch64])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB
AC_PROG_SED

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG

dnl Every missing package is named at once, so that one install is enough.
missing=
dnl NEED_MODULE(VARIABLE, pkg-config modules, Debian package)
AC_DEFUN([NEED_MODULE], [PKG_CHECK_MODULES([$1], [$2], [], [missing="$missing $3"])])
dnl NEED_LIBRARY(library, function, Debian package), for those with no pkg-config file
AC_DEFUN([NEED_LIBRARY], [AC_CHECK_LIB([$1], [$2], [:], [missing="$missing $3"])])

NEED_MODULE([UNWIND], [libunwind-ptrace libunwind-generic], [libunwind-dev])
NEED_MODULE([DW], [libdw libelf zlib], [libdw-dev])
NEED_MODULE([DEFLATE], [libdeflate], [libdeflate-dev])
NEED_MODULE([SYSTEMD], [libsystemd], [libsystemd-dev])
NEED_MODULE([SQLITE], [sqlite3], [libsqlite3-dev])
NEED_MODULE([JANSSON], [jansson], [libjansson-dev])
NEED_MODULE([PCRE2], [libpcre2-8], [libpcre2-dev])
NEED_MODULE([SMARTCOLS], [smartcols], [libsmartcols-dev])
NEED_MODULE([CMOCKA], [cmocka], [libcmocka-dev])
NEED_LIBRARY([iberty], [cplus_demangle], [libiberty-dev])
AS_IF([test "$host_cpu" = x86_64],
      [NEED_LIBRARY([Zydis], [ZydisDisassembleIntel], [libzydis-dev])
       AC_SUBST([ZYDIS_LIBS], [-lZydis])])

AS_IF([test -n "$missing"],
      [AC_MSG_ERROR([these packages are missing (Debian's names):$missing])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make every compiler warning an error])])
WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla"
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
      [SANITIZER_CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
