AC_PREREQ([2.69])
AC_INIT([mpitrace], [0.2.0])
AC_CONFIG_SRCDIR([src/format/records.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability -Wno-override])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_CHECK_TOOL([LD], [ld])
AC_CHECK_TOOL([NM], [nm])
AC_CHECK_TOOL([OBJCOPY], [objcopy])
m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg.m4 was not found: install pkg-config])])
PKG_PROG_PKG_CONFIG
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])

MPITRACE_WARNINGS
MPITRACE_LIBRARIES
MPITRACE_SYMBOLS
MPITRACE_MPI
MPITRACE_OPTIONAL
MPITRACE_PLACES
MPITRACE_STOP_IF_MISSING

AC_CONFIG_FILES([Makefile src/cli/mpi/Makefile src/wrappers/Makefile
  share/build.pc share/build.txt share/modulefile share/mpitrace.pc])
AC_OUTPUT
MPITRACE_SUMMARY
