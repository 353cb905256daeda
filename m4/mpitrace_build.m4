# The compiler's flags, the places of an installation, and what configure ends with.

AC_DEFUN([MPITRACE_WARNINGS], [
  AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
  WARNING_CFLAGS="-std=c11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wformat=2 -Wvla"
  AS_IF([test "x$enable_werror" = xyes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
  AC_SUBST([WARNING_CFLAGS])
  # A vector load of words that were just stored one by one stalls the processor. Aligning
  # keeps a wrapper's speed from changing by a tenth with the size of the code before it.
  AC_SUBST([HOT_CFLAGS], ["-fno-tree-vectorize -fno-plt -falign-functions=64"])
])

# MPITRACE_RELATIVE(VARIABLE, FROM, TO) sets VARIABLE to the way from one folder to another.
# Each is named as for make, and may be defined by the ones above it.
AC_DEFUN([MPITRACE_RELATIVE], [
  $1=$(
    test "x$prefix" != xNONE || prefix=$ac_default_prefix
    test "x$exec_prefix" != xNONE || exec_prefix=$prefix
    from=$2 to=$3
    for pass in 1 2 3; do eval "from=\"$from\" to=\"$to\""; done
    realpath -ms --relative-to="$from" -- "$to") ||
    AC_MSG_ERROR([realpath failed: install GNU coreutils])
  AC_SUBST([$1])
])

# The parts find each other by relative paths, so that an installation can be moved.
AC_DEFUN([MPITRACE_PLACES], [
  MPITRACE_RELATIVE([libdir_from_bindir], [$bindir], [$libdir])
  MPITRACE_RELATIVE([includedir_from_libdir], [$libdir], [$includedir])
  MPITRACE_RELATIVE([bindir_from_prefix], [$prefix], [$bindir])
  MPITRACE_RELATIVE([datadir_from_prefix], [$prefix], [$datadir])
  MPITRACE_RELATIVE([mandir_from_prefix], [$prefix], [$mandir])
  MPITRACE_RELATIVE([prefix_from_datadir], [$datadir], [$prefix])
  MPITRACE_RELATIVE([libdir_from_prefix], [$prefix], [$libdir])
  AC_DEFINE_UNQUOTED([LIBDIR_FROM_BINDIR], ["$libdir_from_bindir"],
    [Where the command finds the library.])
])

# MPITRACE_MISSING(WHAT, DEBIAN-PACKAGE, RPM-PACKAGE, [OTHER-WAY]) notes a part that is needed.
# configure goes on, so as to name them all at once.
AC_DEFUN([MPITRACE_MISSING], [
  mpitrace_missing="$mpitrace_missing
  $1: install $2 (Debian, Ubuntu) or $3 (Fedora, RHEL)m4_ifval([$4], [,
      or $4])"
])

AC_DEFUN([MPITRACE_STOP_IF_MISSING], [
  AS_IF([test -n "$mpitrace_missing"], [AC_MSG_ERROR([not found:$mpitrace_missing])])
])

# MPITRACE_FOUND(LABEL, TEXT) adds a line to the summary.
AC_DEFUN([MPITRACE_FOUND], [
  mpitrace_summary="$mpitrace_summary
$(printf '  %-12s %s' "$1" "$2")"
])

AC_DEFUN([MPITRACE_SUMMARY], [
  MPITRACE_FOUND([prefix], [$prefix])
  AS_ECHO(["
$PACKAGE_STRING is configured with:$mpitrace_summary
"])
])
