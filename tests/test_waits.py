"""Every wait is found and none is invented: the delays that programs/delays.c plants and times."""

import pytest

from scenarios import line_of

# The kind of wait, and the calls that it may be charged to. Rank 0 waits for rank 1.
DELAYS = {
    "test": ("late_sender", "Test"),
    "two_tests": ("late_sender", "Test"),
    "test_and_probe": ("wait_at_collective", "Test"),
    "work_then_test": ("late_sender", "Test"),
    "test_and_send": ("late_sender", "Test"),
    "improbe": ("late_sender", "Improbe"),
    "probe_then_irecv": ("late_sender", "Probe"),
    "sendrecv": ("late_sender", "Sendrecv"),
    "absent_receiver": ("wait_for_progress", "Ssend"),
    "absent_member": ("wait_for_progress", "Wait"),
    "split_write": ("wait_at_collective", "File_write_ordered_begin", "File_write_ordered_end"),
    "file_open": ("wait_at_collective", "File_open"),
    "file_write": ("wait_at_collective", "File_write_ordered"),
    "win_test": ("late_complete", "Win_test"),
    "complete_after_pause": ("late_complete", "Win_wait"),
    "post_after_pause": ("late_post", "Win_start", "Get", "Win_complete"),
    "freed_wildcard": ("late_sender", "Recv"),
}


def measured(job, rank):
    return next(float(line.split()[1]) for line in job.stdout.splitlines()
                if line.split()[0] == str(rank))


def found(job, kind, *calls, rank=0, caused_by=1):
    return [finding for finding in job.run.stats["findings"]
            if (finding["kind"], finding["rank"], finding["caused_by"]) == (kind, rank, caused_by)
            and finding["call"].removeprefix("MPI_") in calls]


def assert_as_measured(job, findings, rank=0):
    seconds = sum(finding["seconds"] for finding in findings)
    assert seconds == pytest.approx(measured(job, rank), rel=0.1), job.run.stats["findings"]
    assert job.run.stats["misuse"] == []


@pytest.mark.parametrize("name", DELAYS)
def test_a_delay_is_found_as_long_as_the_program_measured_it(mpi, name):
    job = mpi.run("delays.c", name)
    assert_as_measured(job, found(job, *DELAYS[name]))


def test_a_loop_that_only_polls_does_no_useful_work(mpi):
    job = mpi.run("delays.c", "test")
    waiter = job.run.stats["by_rank"][0]
    assert waiter["useful_seconds"] < 0.1 * measured(job, 0)


def test_polls_that_were_given_up_wait_for_no_later_message(mpi):
    job = mpi.run("delays.c", "give_up")
    assert found(job, "late_sender", "Iprobe") == []
    (sentence,) = job.run.stats["not_judged"]
    assert "in polls" in sentence


def test_a_wait_whose_request_was_filtered_out_is_not_judged(any_mpi):
    job = any_mpi.run("delays.c", "absent_member", env={"MPITRACE_CALLS": "-Ibcast"})
    assert job.run.stats["time_in_mpi"]["not_judged_seconds"] >= 0.9 * measured(job, 0)


def test_a_scan_waits_only_for_lower_ranks(mpi):
    job = mpi.run("delays.c", "scan")
    assert_as_measured(job, found(job, "wait_at_collective", "Scan", rank=1, caused_by=0), rank=1)
    assert found(job, "wait_at_collective", "Scan") == []


def test_a_neighbourhood_collective_waits_only_for_neighbours(mpi):
    job = mpi.run("delays.c", "neighbors", ranks=3)
    assert_as_measured(job, found(job, "wait_at_collective", "Neighbor_alltoall"))
    assert [finding for finding in job.run.stats["findings"]
            if finding["call"] == "MPI_Neighbor_alltoall"
            and 2 in (finding["rank"], finding["caused_by"])] == []


def test_a_buffered_send_waits_for_nobody(mpi):
    run = mpi.run("delays.c", "buffered").run
    assert run.stats["waits"]["late_receiver"] == 0
    assert (run.stats["time_in_mpi"]["not_judged_seconds"]
            >= 0.99 * run.totals("MPI_Buffer_detach")["seconds"])


@pytest.mark.only_where(holds=lambda mpi: mpi.version >= (4, 0))
def test_a_partitioned_receive_waits_for_pready_of_the_send_that_its_init_call_matched(mpi):
    job = mpi.run("delays.c", "partitioned")
    findings = found(job, "late_sender", "Wait")
    assert_as_measured(job, findings)
    assert {finding["cause_call"] for finding in findings} == {"MPI_Pready"}


def test_messages_behind_a_wildcard_that_stays_open_are_paired(mpi):
    job = mpi.run("delays.c", "open_wildcard")
    site = f"delays.c:{line_of('delays.c', '/* behind a wildcard */')}"
    assert_as_measured(job, [f for f in found(job, "late_sender", "Recv") if f["site"] == site])
    assert job.run.stats["not_judged"] == []


def test_messages_behind_a_wildcard_with_no_status_are_said_not_to_be_judged(mpi):
    (sentence,) = mpi.run("delays.c", "freed_wildcard").run.stats["not_judged"]
    assert "messages, since a partner's call is not known" in sentence


@pytest.mark.parametrize("name, unfit", [("test", "MPI_Irecv"), ("test_and_probe", "non-blocking"),
                                         ("win_test", "MPI_Win_test")])
def test_advice_does_not_propose_what_the_call_already_is(any_mpi, name, unfit):
    (finding, *_) = found(any_mpi.run("delays.c", name), *DELAYS[name])
    assert unfit not in finding["advice"]
