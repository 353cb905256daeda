"""A fixed limit of the library is named with its number, and leaves no wrong figure behind."""

import json
import re

import pytest

from harness import wait_until

SUMMARY = {"MPITRACE_MODE": "summary"}


@pytest.fixture(scope="module")
def program(any_mpi):
    return any_mpi.compile("limits.c", flags=[f"-I{any_mpi.prefix}/include"])


def regions(run):
    return {region["name"]: region for region in run.stats["regions"]}


@pytest.mark.parametrize("scenario", ["flood", "flood_with_pauses"])
def test_a_flood_of_marks_before_init_leaves_only_whole_regions(any_mpi, program, scenario):
    run = any_mpi.run(program, scenario, ranks=1).run
    found = regions(run)
    assert not any(region["unbalanced"] for region in found.values())
    assert found["early"]["mpi_seconds"] == found["flood"]["mpi_seconds"] == 0
    assert found["main"]["mpi_seconds"] == found["all"]["mpi_seconds"]
    assert found["main"]["mpi_seconds"] > run.totals("MPI_Init")["seconds"]
    assert found["main"]["paused_seconds"] == 0
    assert re.search("before MPI_Init .* 512 KiB", run.stats["left_out"][-1])


def test_regions_in_a_pause_may_nest_to_any_depth(any_mpi, program):
    found = regions(any_mpi.run(program, "pause", ranks=1).run)
    assert {name: region["visits"] for name, region in found.items()} == {
        "all": 1, "main": 1, "beyond": 100}
    assert found["beyond"]["paused_seconds"] == 0


def test_long_names_say_where_they_were_cut_and_stay_apart(any_mpi, program):
    cut = [name for name in regions(any_mpi.run(program, "names", ranks=1).run) if name[0] == "x"]
    assert len(cut) == 2
    assert all(name.startswith("x" + "é" * 511 + "... (cut at 1024 bytes") for name in cut)


def test_totals_that_run_out_of_room_stay_exact_by_function(any_mpi, program):
    run = any_mpi.run(program, "sites", ranks=1, env=SUMMARY).run
    totals = run.totals("MPI_Sendrecv_replace")
    assert (totals["count"], totals["bytes_sent"], totals["bytes_received"]) == (2000, 8000, 8000)
    by_site = json.loads(any_mpi.mpitrace("stats", run.path, "--json", "--by", "site").stdout)
    # All sites are on one line. The other row has the calls that were summed without a site.
    counts = [site["count"] for site in by_site["sites"] if site["call"] == "MPI_Sendrecv_replace"]
    assert len(counts) == 2 and sum(counts) == 2000
    _, peers, sites = run.stats["left_out"]
    assert "768 totals have a peer" in peers and "1024 totals have a site" in sites


def test_definitions_that_find_no_room_after_events_have_stopped_are_missed(any_mpi, program):
    run = any_mpi.run(program, "communicators", ranks=1, env=SUMMARY).run
    assert run.totals("MPI_Comm_dup")["count"] == 1000
    assert re.search("communicators.* 16 KiB", run.stats["left_out"][-1])


def hang(mpi, program, scenario):
    """Returns what `status` says of the job once it is in its wait: as text, and the requests."""
    def status(*options):
        return "".join(mpi.mpitrace("status", run.path, *options, status=None).stdout
                       for run in job.runs)

    with mpi.start(program, scenario, ranks=1) as job:
        wait_until(lambda: job.process.poll() is not None or "MPI_Waitall" in status())
        return status(), json.loads(status("--json"))["ranks"][0]["requests"]


def test_null_requests_take_no_room_among_those_that_a_wait_is_known_to_have(any_mpi, program):
    text, requests = hang(any_mpi, program, "wait_for_50")
    assert [request["awaited"] for request in requests] == [True] * 50 + [False] * 50
    assert "first 64" not in text


def test_status_says_when_it_does_not_know_all_the_requests_of_a_wait(any_mpi, program):
    text, requests = hang(any_mpi, program, "wait_for_100")
    assert not any(request["awaited"] for request in requests[100:])
    assert "only the first 64 requests" in text
