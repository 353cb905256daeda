# The compiler's flags, and the summary that configure ends with.

AC_DEFUN([MPITRACE_WARNINGS], [
  AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
  WARNING_CFLAGS="-std=c11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wformat=2 -Wvla"
  AS_IF([test "x$enable_werror" = xyes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
  AC_SUBST([WARNING_CFLAGS])
  # A vector load of words that were just stored one by one stalls the processor.
  AC_SUBST([HOT_CFLAGS], ["-fno-tree-vectorize -fno-plt"])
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
