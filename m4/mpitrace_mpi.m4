# The MPI that the library is built for, and the Python that generates its wrappers.

AC_DEFUN([MPITRACE_MPI], [
  AC_ARG_VAR([MPICC], [the MPI's C compiler])
  AC_ARG_VAR([MPIFC], [the MPI's Fortran compiler])
  AC_ARG_VAR([PYTHON], [Python 3.9 or later, for the wrapper generator])
  AC_CHECK_PROGS([MPICC], [mpicc])
  AC_CHECK_PROGS([PYTHON], [python3])
  AS_IF([test -z "$PYTHON"], [MPITRACE_MISSING([Python], [python3], [python3])])

  AC_MSG_CHECKING([which MPI $MPICC builds for])
  mpitrace_cc=$CC
  CC=$MPICC
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return PMPI_Finalize();]])],
    [mpi_name=$($PYTHON -B "$srcdir/src/wrappers/generator" name --mpicc "$MPICC $CPPFLAGS")],
    [AC_MSG_RESULT([none])
     MPITRACE_MISSING([an MPI C compiler (MPICC)], [libopenmpi-dev], [openmpi-devel])])
  CC=$mpitrace_cc
  AC_MSG_RESULT([$mpi_name])
  AC_DEFINE_UNQUOTED([BUILT_FOR_MPI], ["$mpi_name"], [The MPI that the library is built for.])
  MPITRACE_FOUND([MPI], [$mpi_name ($MPICC)])
  MPITRACE_FORTRAN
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
         [MPITRACE_MISSING([an MPI Fortran compiler (MPIFC)], [gfortran], [gcc-gfortran])])
       MPIFC=])
    rm -f conftest conftest.f90])
  AM_CONDITIONAL([FORTRAN], [test -n "$MPIFC"])
  MPITRACE_FOUND([Fortran], [${MPIFC:-no: Fortran programs will not be traced}])
])
