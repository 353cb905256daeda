"""Polls in a tight loop read no clock, and yet have their counts, their times and their events.

The programs stage the clock, so that times are known exactly and a busy machine does not matter."""

import json
from pathlib import Path

import pytest

from harness import wait_until
from scenarios import scenario, story

POLLS = 100003
RECEIVED = "#1 from 0 tag 7, 12 B"
# How each tight loop ends.
TIGHT = {
    "test": f"Test: {RECEIVED}", "testany": f"Testany: {RECEIVED}",
    "testall": f"Testall: {RECEIVED}", "testsome": f"Testsome: {RECEIVED}",
    "in_turn": f"Test: {RECEIVED}", "request_get_status": "#1 from 0 tag 7, 12 B",
    "iprobe": "Recv: from 0 tag 7, 12 B", "improbe": "from 0 tag 7, 12 B", "win_test": "Win_test: ",
}
UNEVEN = ["rare_slow_poll", "work_between_bursts", "slow_poll_then_work", "a_little_work_often",
          "a_little_work_seldom", "work_that_grows", "work_before_other_calls",
          "work_before_success", "a_little_work_before_success", "uneven_turns_with_work",
          "uneven_turns_and_work_by_turns", "work_after_a_loop_has_ended"]


def start(mpi, source, *arguments, flags=(), env=None):
    """Polls must not give their core away: that would only make the test slow."""
    clock = mpi.compile("staged_clock.c", shared=True)
    program = mpi.compile(source, flags=[*flags, clock])
    return mpi.start(program, *arguments, ranks=1, preload=[mpi.library, clock], env={
        "MPITRACE_CLOCK": "monotonic", "OMPI_MCA_mpi_yield_when_idle": "0"} | (env or {}))


def sites(job):
    stats = json.loads(job.mpi.mpitrace("stats", job.run.path, "--json", "--by", "site").stdout)
    return {row["site"]: row for row in stats["sites"]}


def assert_as_staged(job):
    """Every count is exact, and a scenario's times are together within 2% of its length."""
    rows = sites(job)
    scenarios = [json.loads(line) for line in job.stdout.splitlines()]
    for staged in scenarios:
        found = [rows[f"polls.c:{line}"] for line, _, _ in staged["lines"]]
        assert [row["count"] for row in found] == [count for _, count, _ in staged["lines"]]
        error = sum(abs(row["seconds"] - seconds)
                    for row, (_, _, seconds) in zip(found, staged["lines"]))
        assert error <= 0.02 * staged["seconds"], (staged, found)
    return scenarios


@pytest.fixture(scope="module")
def tight(mpi):
    return start(mpi, "polls.c", *TIGHT).wait()


def test_tight_loops_of_every_poll_have_their_counts_and_times_and_seldom_read_the_clock(tight):
    scenarios = assert_as_staged(tight)
    assert len(scenarios) == len(TIGHT)
    for staged in scenarios[1:]:  # the first millisecond of polling is timed
        assert staged["reads"] < 0.1 * sum(count for _, count, _ in staged["lines"]), staged


@pytest.mark.parametrize("name", TIGHT)
def test_a_poll_that_succeeds_untimed_has_its_event(tight, name):
    lines = story(scenario(tight.run.partial_archive, name))
    assert any(TIGHT[name] in line for line in lines), lines


@pytest.mark.parametrize("name", UNEVEN)
def test_slow_polls_and_work_between_polls_are_told_apart(any_mpi, name):
    assert_as_staged(start(any_mpi, "polls.c", name).wait())


def test_polls_stay_untimed_where_it_is_their_success_that_takes_long(any_mpi):
    (staged,) = assert_as_staged(start(any_mpi, "polls.c", "slow_successes").wait())
    assert staged["reads"] < 0.4 * sum(count for _, count, _ in staged["lines"])


def test_polls_stay_untimed_in_a_loop_that_is_uneven_but_does_no_work(any_mpi):
    (staged,) = assert_as_staged(start(any_mpi, "polls.c", "uneven_turns").wait())
    assert staged["reads"] < 0.3 * sum(count for _, count, _ in staged["lines"])


@pytest.mark.parametrize("name", ["one_long_poll", "one_long_work", "one_long_success"])
def test_a_single_long_delay_is_put_where_it_was(any_mpi, name):
    if "[vvar]" not in Path("/proc/self/maps").read_text():
        pytest.skip("this kernel maps no clock into a process")
    (staged,) = assert_as_staged(start(any_mpi, "polls.c", name, env={"REAL_JIFFIES": 1}).wait())
    assert staged["reads"] < staged["lines"][0][1]


def test_an_untimed_poll_may_call_back_be_left_by_a_jump_or_fail(mpi):
    job = start(mpi, "polls.c", "interrupted").wait()
    assert_as_staged(job)
    calls = scenario(job.run.archive, "interrupted")
    assert [call.name for call in calls].count("MPI_Barrier") == 1
    assert sum(" error=" in line for line in job.run.dump) == 1


def test_a_hang_and_a_kill_show_the_untimed_poll_that_is_open(mpi):
    def thread():
        status = json.loads(mpi.mpitrace("status", job.run.path, "--json").stdout)
        return status["ranks"][0]["threads"][0]

    with start(mpi, "polls.c", "hang") as job:
        job.wait_for_output("inside")
        wait_until(lambda: thread()["seconds"] > 0.2)
        alive = thread()
    for seen in alive, thread():
        assert (seen["call"], seen["arguments"]["tag"]) == ("MPI_Iprobe", POLLS)
    assert job.run.totals("MPI_Iprobe")["count"] == POLLS + 1


@pytest.mark.parametrize("flags", [[], ["-DF08"]], ids=["mpi", "mpi_f08"])
def test_polls_from_fortran_go_untimed_too(mpi, flags):
    job = start(mpi, "polls_f.F90", flags=flags).wait()
    rounds, reads = map(int, job.stdout.split())
    assert reads < 0.4 * rounds
    for call, nanoseconds in ("MPI_Iprobe", 30), ("MPI_Testany", 70):
        assert job.run.totals(call)["count"] == rounds
        assert job.run.totals(call)["seconds"] == pytest.approx(rounds * nanoseconds / 1e9, 0.02)
    assert f"Testany: {RECEIVED}" in story(job.run.partial_archive.calls()[1:-1])
