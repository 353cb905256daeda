"""The Python module. The argument is the MPI's library, which a tracer stands in front of."""

import ctypes
import sys

import mpitrace

ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
mpi = ctypes.CDLL(None)
with mpitrace.region("größe"):
    mpi.MPI_Init(None, None)
    mpitrace.value("step", 3)
    mpitrace.pause()
    mpitrace.value("step", 4)
    mpitrace.resume()
mpi.MPI_Finalize()
print("done")
