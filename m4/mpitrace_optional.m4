# The libraries that the tracer loads only when a run asks for them, and so never links.

# MPITRACE_LOADABLE(NAME, MACRO, LIBRARY, HEADER, CALL, DEBIAN-PACKAGE, RPM-PACKAGE, IF-ABSENT)
# handles --with-NAME[=PREFIX]. It defines MACRO_LIBRARY as what to load, and sets MACRO_CFLAGS.
AC_DEFUN([MPITRACE_LOADABLE], [
  AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1@<:@=PREFIX@:>@],
    [use $1, which is installed under PREFIX (default: if it is found)])])
  AC_MSG_CHECKING([for $1])
  mpitrace_loadable= $2_CFLAGS=
  test "x$with_mpi" != xno || with_$1=no
  AS_CASE([$with_$1],
    [no], [mpitrace_folders=],
    [yes|""], [mpitrace_folders=-],
    [mpitrace_folders="lib lib64 lib/$($CC -print-multiarch 2>/dev/null)"
     with_$1=$(realpath -ms -- "$with_$1")
     $2_CFLAGS="-I$with_$1/include"])
  mpitrace_cppflags=$CPPFLAGS mpitrace_libs=$LIBS
  CPPFLAGS="$$2_CFLAGS $CPPFLAGS"
  for mpitrace_folder in $mpitrace_folders; do
    AS_IF([test "$mpitrace_folder" = -],
      [mpitrace_folder= LIBS="-l$3"],
      [mpitrace_folder=$with_$1/$mpitrace_folder/ LIBS=${mpitrace_folder}lib$3.so])
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$4>]], [[return $5;]])],
      [mpitrace_loadable=$($OBJDUMP -p conftest$EXEEXT |
         sed -n "s|^ *NEEDED  *\(lib$3\.so.*\)|$mpitrace_folder\1|p")])
    test -z "$mpitrace_loadable" || break
  done
  CPPFLAGS=$mpitrace_cppflags LIBS=$mpitrace_libs
  AC_MSG_RESULT([${mpitrace_loadable:-no}])
  AS_IF([test -n "$mpitrace_loadable"],
    [AC_DEFINE_UNQUOTED([$2_LIBRARY], ["$mpitrace_loadable"], [Where to load $1 from.])],
    [test "${with_$1:-no}" != no],
    [MPITRACE_MISSING([$4 and lib$3.so (--with-$1=$with_$1)], [$6], [$7],
       [give the prefix that has them, or --without-$1])])
  AC_SUBST([$2_CFLAGS])
  AC_SUBST([$1_text], ["${mpitrace_loadable:-no: $8}"])
  AM_CONDITIONAL([HAVE_$2], [test -n "$mpitrace_loadable"])
  AS_IF([test "x$with_mpi" != xno], [MPITRACE_FOUND([$2], [$$1_text])])
])

AC_DEFUN([MPITRACE_OPTIONAL], [
  AC_CHECK_TOOL([OBJDUMP], [objdump])
  MPITRACE_LOADABLE([papi], [PAPI], [papi], [papi.h], [PAPI_is_initialized()],
    [libpapi-dev], [papi-devel], [counters are not read])
])
