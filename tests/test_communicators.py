"""The identity of communicators, from programs/communicators.c."""

import socket

import pytest

ALL = (0, 1, 2)
# name: members as world ranks, the call that makes it, its parent
INTRA = {
    "dup": (ALL, "Comm_dup", "scenario duplicates"),
    "dup_with_info": (ALL, "Comm_dup_with_info", "scenario duplicates"),
    "first idup": (ALL, "Wait", "scenario duplicates"),
    "second idup": (ALL, "Wait", "scenario duplicates"),
    "self 0": ((0,), "Comm_dup", "MPI_COMM_SELF"),
    "self 2": ((2,), "Comm_dup", "MPI_COMM_SELF"),
    "even": ((2, 0), "Comm_split", "scenario subsets"),
    "odd": ((1,), "Comm_split", "scenario subsets"),
    "split without 0": ((1, 2), "Comm_split", "scenario subsets"),
    "split_type": ((2, 1, 0), "Comm_split_type", "scenario subsets"),
    "create": ((2, 1), "Comm_create", "scenario subsets"),
    "first create_group": ((2, 1), "Comm_create_group", "scenario subsets"),
    "second create_group": ((2, 1), "Comm_create_group", "scenario subsets"),
    "dup after create_group": (ALL, "Comm_dup", "scenario subsets"),
    "cart": ((0, 1), "Cart_create", "scenario topologies"),
    "row 0": ((0,), "Cart_sub", "cart"),
    "row 1": ((1,), "Cart_sub", "cart"),
    "graph": (ALL, "Graph_create", "scenario topologies"),
    "dist_graph": (ALL, "Dist_graph_create", "scenario topologies"),
    "dist_graph_adjacent": (ALL, "Dist_graph_create_adjacent", "scenario topologies"),
    "merged": ((2, 0, 1), "Intercomm_merge", "inter"),
}
# name: the side that faces rank 1, the call that makes it
INTER = {
    "inter": ((2, 0), "Intercomm_create"),
    "second inter": ((2, 0), "Intercomm_create"),
    "inter dup": ((2, 0), "Comm_dup"),
    "inter idup": ((2, 0), "Wait"),
    "inter split": ((0, 2), "Comm_split"),
}


@pytest.fixture(scope="module")
def archive(mpi):
    return mpi.run("communicators.c", ranks=3).run.archive


def uses(archive, comm, kind):
    """(world rank, call) of each such record on the communicator."""
    return sorted((record.location.rank, record.call.name[4:]) for record in archive.records
                  if record.kind == kind and record.communicator is comm)


def assert_life(archive, comm, maker, sender, receiver):
    members = sorted(comm.everyone(None))
    assert uses(archive, comm, "COMM_CREATE") == [(rank, maker) for rank in members], comm
    assert uses(archive, comm, "MPI_SEND") == [(sender, "Sendrecv")], comm
    assert uses(archive, comm, "MPI_RECV") == [(receiver, "Sendrecv")], comm
    assert uses(archive, comm, "COMM_DESTROY") == [(rank, "Comm_free") for rank in members], comm


def test_each_communicator_has_one_id_and_world_ranks_as_members(archive):
    for name, (members, maker, parent) in INTRA.items():
        comm = archive.comm(name)
        assert (comm.members, comm.other, comm.parent.name) == (members, None, parent), name
        assert_life(archive, comm, maker, members[0], members[-1])


def test_each_intercommunicator_has_one_id_and_both_sides(archive):
    for name, (side, maker) in INTER.items():
        comm = archive.comm(name)
        assert {comm.members, comm.other} == {side, (1,)}, name
        assert_life(archive, comm, maker, 1, side[-1])


def test_no_communicator_is_defined_but_those_that_were_made(archive):
    predefined, scenarios, unlisted = 2, 4, 3  # "self 1", and the two sides
    assert len(archive.comms) == len(INTRA) + len(INTER) + predefined + scenarios + unlisted


def test_init_creates_and_finalize_destroys_the_predefined_ones(archive):
    assert archive.comm("MPI_COMM_WORLD").members == ALL
    for comm in archive.comm("MPI_COMM_WORLD"), archive.comm("MPI_COMM_SELF"):
        assert uses(archive, comm, "COMM_CREATE") == [(rank, "Init") for rank in ALL]
        assert uses(archive, comm, "COMM_DESTROY") == [(rank, "Finalize") for rank in ALL]


def test_each_rank_has_its_host(archive):
    assert archive.hosts == dict.fromkeys(ALL, socket.gethostname())


def test_groups_that_differ_only_in_size_are_told_apart(any_mpi):
    archive = any_mpi.run("prefixes.c", ranks=7).run.archive
    for size in range(1, 8):
        assert archive.comm(str(size)).members == tuple(range(size))
