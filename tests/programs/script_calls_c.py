"""Calls MPI through mpi4py, through ctypes, and through a function of embeds_python.c."""

import ctypes

from mpi4py import MPI

program = ctypes.CDLL(None)
MPI.COMM_WORLD.Bcast(bytearray(4))  # through mpi4py
program.MPI_Barrier(ctypes.c_void_p(MPI._handleof(MPI.COMM_WORLD)))  # through ctypes
program.synchronize()  # through C
