"""Why ranks wait: delays planted by programs/planted.c, and the habits of programs/habits.c."""

import functools
import re
from collections import defaultdict

import pytest

from scenarios import line_of

TWO_SIDED = {"in_recv": "late_sender", "in_waitall": "late_sender", "in_probe": "late_sender",
             "in_ssend": "late_receiver", "in_wait": "late_receiver",
             "for_last": "wait_at_collective", "for_root": "wait_at_collective",
             "at_creation": "wait_at_fence"}
ONE_SIDED = {"at_fence": "wait_at_fence", "for_post": "late_post", "for_complete": "late_complete",
             "for_lock": "lock_contention"}
MISUSES = {"call_failed": "MPI_Send", "message_not_received": "MPI_Send",
           "request_not_freed": "MPI_Recv_init", "transfer_outside_epoch": "MPI_Put",
           "flush_outside_epoch": "MPI_Win_flush", "lock_left_open": "MPI_Win_lock",
           "transfer_not_completed": "MPI_Get", "epoch_left_open": "MPI_Win_post",
           "window_not_freed": "MPI_Win_allocate"}


@pytest.fixture(scope="module")
def planted(mpi):
    """On shared memory; or in software, where the target has to take part."""
    @functools.cache
    def run(memory, *paused):
        if memory == "shared":
            return mpi.run("planted.c", ranks=3)
        older = int(mpi.macros.get("OMPI_MAJOR_VERSION", 5)) < 5
        return mpi.run("planted.c", "own", *paused, ranks=3,
                       env={"OMPI_MCA_osc": "pt2pt"} if older else {})
    return run


def site(role, name):
    both = name in ("for_last", "for_root", "at_creation", "at_fence")
    return f"planted.c:{line_of('planted.c', '/* %s %s */' % ('both' if both else role, name))}"


def times(job, name):
    """When each rank reached its call, and when it had left it."""
    lines = [line.split() for line in job.stdout.splitlines()]
    return {int(rank): (float(reached), float(left))
            for scenario, rank, reached, left in lines if scenario == name}


def caused_at(job, name, kind):
    return [finding for finding in job.run.stats["findings"]
            if (finding["kind"], finding["rank"], finding["caused_by"], finding["cause_site"])
            == (kind, 0, 1, site("causes", name))]


def assert_found(job, name, kind):
    """The delay ends somewhere within rank 1's call."""
    (waiter, _), (reached, left) = times(job, name)[0], times(job, name)[1]
    found = caused_at(job, name, kind)
    assert found, job.run.stats["findings"]
    assert 0.9 * (reached - waiter) <= sum(f["seconds"] for f in found) <= 1.1 * (left - waiter)
    assert found[0]["advice"].endswith(".")
    return found[0]


@pytest.mark.parametrize("name", TWO_SIDED)
def test_a_planted_delay_is_found_with_its_kind_size_and_both_lines(planted, name):
    assert assert_found(planted("shared"), name, TWO_SIDED[name])["site"] == site("waits", name)


@pytest.mark.parametrize("memory", ["shared", "own"])
@pytest.mark.parametrize("name", ONE_SIDED)
def test_a_planted_one_sided_delay_is_found_in_whichever_call_blocks(planted, name, memory):
    assert_found(planted(memory), name, ONE_SIDED[name])


@pytest.mark.parametrize("how", [["shared"], ["own"], ["own", 2]], ids=["shared", "own", "resumed"])
def test_an_absent_target_is_blamed_just_when_the_origin_had_to_wait_for_it(planted, how):
    job = planted(*how)
    (began, done), (returned, _) = times(job, "for_progress")[0], times(job, "for_progress")[1]
    blamed = caused_at(job, "for_progress", "wait_for_progress")
    if done < returned:
        assert blamed == []
    elif returned - began > 0.03:
        assert_found(job, "for_progress", "wait_for_progress")
    else:  # On a crowded machine the origin may come so late that it hardly has to wait.
        assert sum(finding["seconds"] for finding in blamed) <= 1.1 * (done - began)


def test_a_paused_target_is_not_taken_to_be_absent(planted):
    assert not [finding for finding in planted("own", 1).run.stats["findings"]
                if (finding["kind"], finding["caused_by"]) == ("wait_for_progress", 1)]


def test_ranks_that_hold_each_other_up_are_said_to(synthesize):
    def senders(pattern):
        stats = synthesize(pattern, ranks=3, calls=300, step=10_000_000).stats
        return next(spot["text"] for spot in stats["hot_spots"] if spot["kind"] == "late_sender")
    share = r", [\d.]+ m?s of that time for rank \d to reach MPI_Send"
    assert re.search("anks 0-2 in .* waited for each other" + share, senders("chain"))
    assert re.search("anks 1-2 in .* waited for ranks 0-1" + share, senders("pipeline"))


def test_flushes_with_nothing_outstanding_cost_all_of_their_time(mpi):
    run = mpi.run("planted.c", ranks=1).run.unsampled
    (found,) = [finding for finding in run.stats["findings"]
                if finding["site"] == site("waits", "flushing_nothing")
                and finding["kind"] == "empty_flush"]
    assert (found["rank"], found["caused_by"], found["call"]) == (0, 0, "MPI_Win_flush_local_all")
    assert found["seconds"] == pytest.approx(run.totals(found["call"])["seconds"], rel=0.1)


@pytest.mark.parametrize("memory", ["shared", "own"])
def test_findings_are_ranked_and_no_second_is_counted_twice(planted, memory):
    stats = planted(memory).run.stats
    seconds = [finding["seconds"] for finding in stats["findings"]]
    assert len(seconds) >= len(TWO_SIDED) and seconds == sorted(seconds, reverse=True)
    assert sum(seconds) <= sum(stats["waits"].values()) + 1e-9 <= stats["mpi_seconds"]
    lost = defaultdict(float)
    for finding in stats["findings"]:
        lost[finding["call"]] += finding["seconds"]
    for call in stats["calls"]:
        # A receive's share goes with the probe before it.
        assert call["name"] == "MPI_Probe" or lost[call["name"]] <= call["seconds"] + 1e-9
    assert stats["misuse"] == stats["not_judged"] == []


def test_a_program_in_which_nobody_can_wait_has_no_finding(mpi):
    stats = mpi.run("habits.c").run.stats
    # Only where it makes and frees its window do the ranks meet.
    assert [finding for finding in stats["findings"]
            if finding["call"] not in ("MPI_Win_allocate", "MPI_Win_free")] == []
    assert {kind for kind, seconds in stats["waits"].items() if seconds} <= {
        "wait_at_fence", "wait_for_progress"}
    assert stats["misuse"] == []


def test_each_misuse_is_listed_with_its_line_and_ranks(mpi):
    layer = mpi.compile("lenient_layer.c", shared=True)
    misuse = mpi.run("habits.c", "bad", preload=[mpi.library, layer]).run.stats["misuse"]
    assert {(m["kind"], m["call"], m["site"], m["count"], *m["ranks"]) for m in misuse} == {
        (kind, call, f"habits.c:{line_of('habits.c', f'/* {kind} */')}", 2, 0, 1)
        for kind, call in MISUSES.items()}
    assert [m["error"] for m in misuse if "error" in m] == ["MPI_ERR_RANK"]


def test_a_partly_traced_run_says_what_could_not_be_judged(any_mpi):
    run = any_mpi.run("habits.c").run
    (run.path / "raw/rank-1.events").unlink()
    assert run.stats["findings"] == run.stats["misuse"] == []
    assert "waits for 10 messages and 9 collectives" in run.stats["not_judged"][0]
