"""Calls that fibers, jumps and deep callbacks keep from nesting as usual: programs/nesting.c."""

import re

import pytest

from checker import find_faults

ROUNDS, LEVELS = 200, 12


def assert_whole(run, fibers):
    """Fiber n sends and receives 1 + n ints in each round."""
    size = ROUNDS * sum(4 * (1 + n) for n in range(fibers))
    assert [run.totals(f"MPI_{name}")["count"] for name in ("Irecv", "Waitall", "Testall")] == [
        fibers * ROUNDS, fibers * ROUNDS // 2, fibers * ROUNDS // 2]
    assert run.totals("MPI_Irecv")["bytes_received"] == size
    assert run.totals("MPI_Isend")["bytes_sent"] == size
    assert run.totals("MPI_Comm_dup")["count"] == 1 + fibers
    assert run.totals("MPI_Bcast")["count"] == fibers


@pytest.mark.parametrize("stacks", ["rising", "falling"])
@pytest.mark.parametrize("fibers, switching", [(2, 1), (2, 2), (12, 12)])
def test_fibers_may_switch_inside_a_callback(mpi, fibers, switching, stacks):
    run = mpi.run("nesting.c", "fibers", fibers, stacks, switching, ranks=1).run
    assert_whole(run, fibers)
    assert run.stats["complete"]
    archive = run.unchecked_archive
    assert sorted((r.tag, r.length) for r in archive.records if r.kind == "MPI_IRECV") == [
        (n, 4 * (1 + n)) for n in range(fibers) for _ in range(ROUNDS)]
    # What a call completes after it was closed stands outside that call.
    assert [fault for fault in find_faults(archive) if "cannot complete" not in fault] == []


@pytest.mark.parametrize("setting", [{"MPITRACE_MODE": "summary"}, {"MPITRACE_CALLS": "-Waitall"}],
                         ids=["summary", "filter"])
def test_fibers_keep_their_totals_when_calls_are_only_counted(any_mpi, setting):
    assert_whole(any_mpi.run("nesting.c", "fibers", 3, "rising", 3, ranks=1, env=setting).run, 3)


def test_a_call_may_return_on_another_thread(mpi):
    run = mpi.run("nesting.c", "migrate", ranks=1).run
    assert_whole(run, 1)
    assert run.stats["complete"]


def test_the_stack_of_an_open_call_may_be_freed(mpi):
    run = mpi.run("nesting.c", "lost", ranks=1).run
    assert run.totals("MPI_Irecv")["count"] == 1 + ROUNDS
    assert run.totals("MPI_Irecv")["bytes_received"] == 8 * ROUNDS


def test_calls_past_the_deepest_level_are_recorded_and_the_limit_is_named(mpi):
    run = mpi.run("nesting.c", "deep", ranks=1).run
    assert len(run.archive.calls("MPI_Reduce_local")) == LEVELS
    assert run.totals("MPI_Reduce_local")["count"] == LEVELS
    assert run.totals("MPI_Sendrecv")["bytes_received"] == 4 * LEVELS
    (limit,) = run.stats["left_out"]
    assert re.match("rank 0: calls nest at most 8 deep", limit)


def test_a_callback_may_leave_its_last_call_by_longjmp(mpi):
    archive = mpi.run("nesting.c", "jump", ranks=1).run.archive
    assert archive.calls("MPI_Send")[0].parent.name == "MPI_Reduce_local"
    assert archive.calls("MPI_Barrier")[0].parent is None
