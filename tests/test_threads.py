"""MPI_THREAD_MULTIPLE, from programs/threads.c."""

from collections import Counter

import pytest

WORKERS, ROUNDS, CANCELS, SHORT_LIVED, AT_ONCE = 4, 300, 30, 1000, 100


@pytest.fixture(scope="module")
def run(mpi):
    return mpi.run("sh", "-c", 'ulimit -n 64 && exec "$0"', mpi.compile("threads.c")).run


def records(run, name, kind, rank=0):
    comm = run.archive.comm(f"scenario {name}")
    return [record for record in run.archive.records
            if record.kind == kind and record.communicator is comm and record.location.rank == rank]


def test_a_request_may_be_completed_by_another_thread(run):
    posted = {record.request: record.location for record in run.archive.records
              if record.kind == "MPI_IRECV_REQUEST" and record.location.rank == 0}
    receives = records(run, "handing_over", "MPI_IRECV")
    assert all(record.location is not posted[record.request] for record in receives)
    for worker in range(WORKERS):
        assert [record.length for record in receives if record.tag == worker] == [
            4 * (i % 7 + worker) for i in range(ROUNDS)]


def test_racing_threads_keep_their_requests_apart(run):
    posted = {record.request: record.location for record in run.archive.records
              if record.kind == "MPI_IRECV_REQUEST" and record.location.rank == 0}
    receives = records(run, "racing", "MPI_IRECV")
    assert all(record.location is posted[record.request] for record in receives)
    assert Counter((record.tag, record.length) for record in receives) == {
        (worker, 4 * (worker + 1)): ROUNDS for worker in range(WORKERS)}


def test_a_receive_may_be_cancelled_while_another_thread_waits_for_it(run):
    assert [(record.tag, record.length) for record in records(run, "cancelling", "MPI_IRECV")] == [
        (1, 4 * i) for i in range(CANCELS)]
    assert sum(record.kind == "MPI_REQUEST_CANCELLED"
               for record in run.archive.records) == 2 * CANCELS


def test_a_thousand_threads_need_few_descriptors_and_reuse_their_timelines(run):
    assert run.stats["complete"]
    assert run.totals("MPI_Sendrecv")["count"] == 2 * SHORT_LIVED
    assert len(records(run, "short_lived", "MPI_RECV")) == SHORT_LIVED
    assert run.archive.calling_threads() == {0: 1 + AT_ONCE, 1: 1 + AT_ONCE}
