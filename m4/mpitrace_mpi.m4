# The MPI that the library is built for, and the Python that generates its wrappers.

AC_DEFUN([MPITRACE_MPI], [
  AC_ARG_WITH([mpi], [AS_HELP_STRING([--without-mpi],
    [build only the commands that read runs; neither MPI nor Python is then needed])])
  AC_ARG_VAR([MPICC], [the MPI's C compiler])
  AC_ARG_VAR([MPIFC], [the MPI's Fortran compiler])
  AC_ARG_VAR([PYTHON], [Python 3.9 or later, for the wrapper generator])
  AS_CASE([$with_mpi], [yes|no|""], [], [: "${MPICC:=$(realpath -ms -- "$with_mpi")/bin/mpicc}"])
  AS_IF([test "x$with_mpi" = xno],
    [mpi_name=none have_mpi=0 MPIFC=
     MPITRACE_FOUND([MPI], [no: this build will read runs, but not trace])],
    [have_mpi=1
     MPITRACE_PYTHON
     MPITRACE_MPICC
     MPITRACE_FORTRAN
     MPITRACE_OPENSHMEM])
  AC_SUBST([mpi_name])
  # src/loader/builds.h describes this folder. "Open MPI 4.1.4" becomes openmpi-4.1.4.
  build_name=$(AS_ECHO(["$mpi_name"]) | sed 's/ \([[^ ]]*\)$/-\1/; s/[[^A-Za-z0-9.-]]//g' | tr A-Z a-z)
  AC_SUBST([build_name])
  AC_SUBST([build_folder], ["mpitrace/$mpi_soname/$build_name"])
  AC_DEFINE_UNQUOTED([BUILT_FOR_MPI], ["$mpi_name"], [The MPI that the library is built for.])
  AM_CONDITIONAL([HAVE_MPI], [test $have_mpi = 1])
  AM_CONDITIONAL([FORTRAN], [test -n "$MPIFC"])
  AM_CONDITIONAL([OPENSHMEM], [test -n "$openshmem_soname"])
])

# Where python3 is too old, as on RHEL 8, a newer one often stands beside it.
AC_DEFUN([MPITRACE_PYTHON], [
  AC_MSG_CHECKING([for Python 3.9 or later])
  mpitrace_pythons=${PYTHON:-python3 python3.13 python3.12 python3.11 python3.10 python3.9}
  for PYTHON in $mpitrace_pythons ""; do
    ("$PYTHON" -c 'import sys; assert sys.version_info >= (3, 9)') 2>&AS_MESSAGE_LOG_FD && break
  done
  AC_MSG_RESULT([${PYTHON:-no}])
  AS_IF([test -z "$PYTHON"],
    [MPITRACE_MISSING([Python 3.9 or later], [python3], [python3.11], [give PYTHON=COMMAND])])
])

AC_DEFUN([MPITRACE_MPICC], [
  AC_MSG_CHECKING([which MPI ${MPICC:=mpicc} builds for])
  mpitrace_cc=$CC mpi_name=
  CC=$MPICC
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return PMPI_Finalize();]])],
    [AS_IF([test -n "$PYTHON"], [
       mpi_name=$($PYTHON -B "$srcdir/src/wrappers/generator" name --mpicc "$MPICC $CPPFLAGS") &&
       mpi_soname=$($PYTHON -B "$srcdir/src/wrappers/generator" soname --mpicc "$MPICC $CPPFLAGS") ||
       AC_MSG_ERROR([cannot tell which MPI $MPICC builds for])])],
    [MPITRACE_MISSING([an MPI C compiler ($MPICC)], [libopenmpi-dev], [openmpi-devel],
       [load an MPI's module, give MPICC=COMMAND, or give --without-mpi only to read runs])])
  CC=$mpitrace_cc
  AC_MSG_RESULT([${mpi_name:-unknown}])
  MPITRACE_FOUND([MPI], [$mpi_name ($MPICC)])
])

# The Fortran wrappers are C: MPIFC is only asked which names its bindings export.
AC_DEFUN([MPITRACE_FORTRAN], [
  AC_ARG_ENABLE([fortran], [AS_HELP_STRING([--disable-fortran], [trace C and C++ only])])
  AS_IF([test "x$enable_fortran" = xno], [MPIFC=], [
    # By default it is the one that belongs to MPICC: mpicc.mpich has mpifort.mpich.
    : "${MPIFC:=$(AS_ECHO(["$MPICC"]) | sed -n 's|mpicc\([[^/]]*\)$|mpifort\1|p')}"
    AC_MSG_CHECKING([whether ${MPIFC:-MPIFC} links Fortran programs])
    printf 'call MPI_Finalize(i)\nend\n' >conftest.f90
    AS_IF([test -n "$MPIFC" && $MPIFC -o conftest conftest.f90 >&AS_MESSAGE_LOG_FD 2>&1],
      [AC_MSG_RESULT([yes])],
      [AC_MSG_RESULT([no])
       AS_IF([test "x$enable_fortran" = xyes],
         [MPITRACE_MISSING([an MPI Fortran compiler (MPIFC)], [gfortran], [gcc-gfortran],
            [give MPIFC=COMMAND or --disable-fortran])])
       MPIFC=])
    rm -f conftest conftest.f90])
  MPITRACE_FOUND([Fortran], [${MPIFC:-no: Fortran programs will not be traced}])
])

# It is the one that comes with Open MPI, so MPICC finds its header and its library.
AC_DEFUN([MPITRACE_OPENSHMEM], [
  AC_ARG_WITH([openshmem], [AS_HELP_STRING([--without-openshmem],
    [do not trace the OpenSHMEM that comes with the MPI (default: if it has one)])])
  AC_SUBST([OPENSHMEM_LIBS], [-loshmem])
  AC_SUBST([openshmem_soname], [])
  AS_IF([test "x$with_openshmem" != xno], [
    AC_MSG_CHECKING([for the MPI's OpenSHMEM])
    mpitrace_cc=$CC mpitrace_libs=$LIBS
    CC=$MPICC LIBS=$OPENSHMEM_LIBS
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>
      #include <shmemx.h>
      #include <pshmem.h>]], [[return OPEN_MPI + pshmem_my_pe();]])],
      [openshmem_soname=$($PYTHON -B "$srcdir/src/wrappers/generator" soname \
         --mpicc "$MPICC $CPPFLAGS" --openshmem="$OPENSHMEM_LIBS")])
    CC=$mpitrace_cc LIBS=$mpitrace_libs
    AC_MSG_RESULT([${openshmem_soname:-no}])
    AS_IF([test -z "$openshmem_soname" && test "x$with_openshmem" = xyes],
      [MPITRACE_MISSING([an Open MPI with OpenSHMEM (shmem.h and liboshmem.so)], [libopenmpi-dev],
         [openmpi-devel], [give MPICC=COMMAND or --without-openshmem])])])
  MPITRACE_FOUND([OpenSHMEM], [${openshmem_soname:-no: its calls will not be traced}])
])
