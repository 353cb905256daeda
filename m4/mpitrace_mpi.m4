# The MPI that the library is built for, and the Python that generates its wrappers.

AC_DEFUN([MPITRACE_MPI], [
  AC_ARG_VAR([MPICC], [the MPI's C compiler])
  AC_ARG_VAR([MPIFC], [the MPI's Fortran compiler])
  AC_ARG_VAR([PYTHON], [Python 3.8 or later, for the wrapper generator])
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
])
