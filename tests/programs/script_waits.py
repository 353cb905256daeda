"""Rank 1 is late for a sum that goes through a wrapper. With `hang`, both ranks then receive."""

import sys
import time

from mpi4py import MPI

world = MPI.COMM_WORLD


def total(value):
    world.Allreduce(MPI.IN_PLACE, [value, MPI.INT])  # the sum


def pressure():
    time.sleep(0.2 * world.rank)
    total(bytearray(4))  # late


def velocity():
    time.sleep(0.001)
    total(bytearray(4))


def density():
    time.sleep(0.001)
    total(bytearray(4))


for step in velocity, pressure, density, pressure:
    step()  # the step
if "hang" in sys.argv:
    world.Recv(bytearray(4), 1 - world.rank)  # hangs
