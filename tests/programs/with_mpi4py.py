"""A buffer and a pickled object, from rank 0 to rank 1."""

from mpi4py import MPI

world = MPI.COMM_WORLD
if world.rank == 0:
    world.Send(bytes(24), dest=1, tag=1)
    world.send({"an": "object"}, dest=1, tag=2)
else:
    world.Recv(bytearray(32), source=0, tag=1)
    assert world.recv(source=0, tag=2) == {"an": "object"}
