"""Roots and bytes of collectives, from programs/collectives.c.

Each table gives (sent, received) for ranks 0, 1 and 2, as though every block went straight to each
of its consumers. A block has 8 bytes; where blocks vary they have 4, 8 and 12. The root is rank 1.
"""

import pytest

from scenarios import assert_story, scenario

ROOTED = {"Bcast", "Scatter", "Scatterv", "Gather", "Gatherv", "Reduce"}
TABLES = {
    "separate_buffers": {
        "Barrier": [(0, 0)] * 3,
        "Bcast": [(0, 8), (24, 8), (0, 8)],
        "Scatter": [(0, 8), (24, 8), (0, 8)],
        "Scatterv": [(0, 4), (24, 8), (0, 12)],
        "Gather": [(8, 0), (8, 24), (8, 0)],
        "Gatherv": [(4, 0), (8, 24), (12, 0)],
        "Reduce": [(8, 0), (8, 24), (8, 0)],
        "Allgather": [(24, 24)] * 3,
        "Allgatherv": [(12, 24), (24, 24), (36, 24)],
        "Alltoall": [(24, 24)] * 3,
        "Alltoallv": [(24, 12), (24, 24), (24, 36)],
        "Alltoallw": [(29, 3), (29, 12), (29, 72)],  # 1 char, 2 shorts, 3 doubles
        "Allreduce": [(24, 24)] * 3,
        "Reduce_scatter": [(24, 12), (24, 24), (24, 36)],
        "Reduce_scatter_block": [(24, 24)] * 3,
        "Scan": [(24, 8), (16, 16), (8, 24)],
        "Exscan": [(16, 0), (8, 8), (0, 16)],
    },
    "in_place": {  # the block to oneself does not move
        "Scatter": [(0, 8), (16, 0), (0, 8)],
        "Scatterv": [(0, 4), (16, 0), (0, 12)],
        "Gather": [(8, 0), (0, 16), (8, 0)],
        "Gatherv": [(4, 0), (0, 16), (12, 0)],
        "Reduce": [(8, 0), (0, 16), (8, 0)],
        "Allgather": [(16, 16)] * 3,
        "Allgatherv": [(8, 20), (16, 16), (24, 12)],
        "Alltoall": [(16, 16)] * 3,
        "Alltoallv": [(20, 20), (24, 24), (28, 28)],
        "Alltoallw": [(20, 20), (24, 24), (28, 28)],
        "Allreduce": [(16, 16)] * 3,
        "Reduce_scatter": [(20, 8), (16, 16), (12, 24)],
        "Reduce_scatter_block": [(16, 16)] * 3,
        "Scan": [(16, 0), (8, 8), (0, 16)],
        "Exscan": [(16, 0), (8, 8), (0, 16)],
    },
    "between_groups": {  # ranks 0 and 1 face rank 2
        "Bcast": [(0, 0), (8, 0), (0, 8)],
        "Scatter": [(0, 0), (8, 0), (0, 8)],
        "Scatterv": [(0, 0), (12, 0), (0, 12)],
        "Gather": [(0, 0), (0, 8), (8, 0)],
        "Gatherv": [(0, 0), (0, 12), (12, 0)],
        "Reduce": [(0, 0), (0, 8), (8, 0)],
        "Allgather": [(8, 8), (8, 8), (16, 16)],
        "Allgatherv": [(4, 12), (8, 12), (24, 12)],
        "Alltoall": [(8, 8), (8, 8), (16, 16)],
        "Alltoallv": [(12, 4), (12, 8), (12, 24)],
        "Allreduce": [(8, 8), (8, 8), (16, 16)],
        "Reduce_scatter": [(12, 4), (12, 8), (12, 24)],
    },
}


def neighbourhood(*edges):
    """The table for a topology with these (sender, receiver) edges."""
    def traffic(block):
        return [tuple(sum(block(edge[0]) for edge in edges if edge[side] == rank)
                      for side in (0, 1)) for rank in range(3)]
    equal, varying = traffic(lambda _: 8), traffic(lambda sender: 4 * (sender + 1))
    return {"Neighbor_allgather": equal, "Neighbor_allgatherv": varying,
            "Neighbor_alltoall": equal, "Neighbor_alltoallv": varying,
            "Neighbor_alltoallw": traffic(lambda sender: 2 * (sender + 1))}


TABLES["cartesian_line"] = neighbourhood((0, 1), (1, 0), (1, 2), (2, 1))
TABLES["graph_star"] = neighbourhood((0, 1), (1, 0), (0, 2), (2, 0))
TABLES["directed_graph"] = neighbourhood((0, 1), (0, 2), (1, 2))


@pytest.fixture(scope="module")
def run(mpi):
    return mpi.run("collectives.c", ranks=3).run


def nonblocking(name):
    return "I" + name.lower()


def outcomes(calls):
    """The operation, root and bytes of each collective, by the call that started it."""
    found = {}
    for call, following in zip(calls, calls[1:] + [None]):
        if call.of("NON_BLOCKING_COLLECTIVE_REQUEST"):
            (end,) = following.of("NON_BLOCKING_COLLECTIVE_COMPLETE")
        elif call.of("MPI_COLLECTIVE_END") and not call.of("COMM_CREATE", "COMM_DESTROY"):
            (end,) = call.of("MPI_COLLECTIVE_END")
        else:
            continue
        found[call.name[4:]] = end.operation, end.root, (end.sent, end.received)
    return found


@pytest.mark.parametrize("name", TABLES)
def test_blocking_and_nonblocking_forms_have_their_root_and_bytes(run, name):
    for rank in range(3):
        root = ["THIS_GROUP", "SELF", 1][rank] if name == "between_groups" else 1
        assert outcomes(scenario(run.archive, name, rank)) == {
            form: (call.removeprefix("Neighbor_").upper(), root if call in ROOTED else "NONE",
                   row[rank])
            for call, row in TABLES[name].items() for form in (call, nonblocking(call))}


def test_totals_have_the_same_bytes(run):
    for call in {call for table in TABLES.values() for call in table}:
        rows = [pair for table in TABLES.values() for pair in table.get(call, [])]
        for form in {call, nonblocking(call)} - {"Barrier", "Ibcast", "Iallreduce"}:  # overlapping
            totals = run.totals(f"MPI_{form}")
            assert (totals["count"], totals["bytes_sent"], totals["bytes_received"]) == (
                len(rows), sum(sent for sent, _ in rows), sum(got for _, got in rows)), form


def test_overlapping_collectives_may_complete_in_any_order(run):
    assert_story(scenario(run.archive, "overlapping", rank=1), """
        Ibcast: #1
        Iallreduce: #2
        Barrier: begin; BARRIER
        Wait: #2 ALLREDUCE
        Wait: #1 BCAST""")
