"""`mpitrace status` on real jobs that hang, that were killed, and that are only busy."""

import contextlib
import json
import os
import re
import signal

import psutil
import pytest

from harness import PROGRAMS, Run, is_alive, wait_until

SOURCE = (PROGRAMS / "hangs.c").read_text().splitlines()
WINDOW = "the\n\033table"


def site(mark):
    (number,) = [n for n, line in enumerate(SOURCE, 1) if f"/* line: {mark} */" in line]
    return f"hangs.c:{number}"


def status(run):
    return json.loads(run.mpi.mpitrace("status", run.path, "--json").stdout)


def text(run, *options):
    return run.mpi.mpitrace("status", run.path, *options).stdout


def status_when(run, condition):
    return wait_until(lambda: condition(now := status(run)) and now)


def sketch(rank):
    """A rank in a few words: "MPI_Recv send", or "after MPI_Init"."""
    return ", ".join(
        " ".join([thread["call"] or "after " + thread.get("after", {}).get("call", "nothing"),
                  *(wait["to"] for wait in thread["waits_for"])])
        for thread in rank["threads"])


def findings(now):
    return [(found["kind"], sorted(found["ranks"]), found["waiting"]) for found in now["findings"]]


def has_lasted(now):
    """Long enough for every doubt that time can settle."""
    return all(thread["seconds"] > 1.5 for rank in now["ranks"] for thread in rank["threads"])


@contextlib.contextmanager
def hung(mpi, name, *sketches, freeze=True, **options):
    """The job, once each rank fits its pattern. It is stopped there, so that it does not spin."""
    with mpi.start("hangs.c", name, ranks=len(sketches), **options) as job:
        job.wait_for_output("started", len(sketches))
        status_when(job.run, lambda now: all(
            re.fullmatch(pattern, sketch(rank)) for pattern, rank in zip(sketches, now["ranks"])))
        if freeze:
            job.kill(signal.SIGSTOP)
        yield job


def verdict(job, kind):
    return status_when(job.run, lambda now: any(found["kind"] == kind for found in now["findings"]))


@pytest.fixture(scope="module")
def facing(mpi):
    with hung(mpi, "facing", *["MPI_Recv send"] * 2, *["MPI_Barrier join"] * 2) as job:
        yield job


def test_each_rank_is_shown_with_its_call_arguments_and_line(facing):
    now = status(facing.run)
    assert now["live"]
    assert [(rank["rank"], rank["state"], rank["call"]) for rank in now["ranks"]] == [
        (0, "running", "MPI_Recv"), (1, "running", "MPI_Recv"),
        (2, "running", "MPI_Barrier"), (3, "running", "MPI_Barrier")]
    (thread,) = now["ranks"][0]["threads"]
    assert thread["site"] == site("receive")
    assert thread["arguments"] == {"comm": "MPI_COMM_WORLD", "peer": 1, "tag": 7}
    assert {rank["pid"] for rank in now["ranks"]} < {process.pid for process in facing.processes()}
    assert status(facing.run)["ranks"][0]["threads"][0]["seconds"] > thread["seconds"]


def test_receives_that_face_each_other_are_a_deadlock(facing):
    assert findings(status(facing.run)) == [("deadlock", [0, 1], [2, 3])]
    screen = text(facing.run)
    assert "Deadlock: ranks 0-1 each wait to receive" in screen
    assert "ranks 2-3: running, in MPI_Barrier" in screen
    assert "Rank 0 has sent rank 1 a message that it has not asked for: tag 8" in screen


def test_status_does_not_repeat_the_ranks_states_as_notes(facing, synthesize):
    for run in facing.run, synthesize("ring", calls=3, killed=True):
        assert run.mpi.mpitrace("status", run.path).stderr == ""


def test_status_changes_no_file(facing):
    def contents():
        return {path: path.read_bytes() for path in facing.run.path.rglob("*") if path.is_file()}

    before = contents()
    text(facing.run)
    assert contents() == before


def test_merge_and_stats_read_a_live_run(facing):
    run = facing.run
    assert not run.stats["complete"]
    assert [run.totals(name)["count"] for name in ("MPI_Send", "MPI_Recv")] == [1, 2]
    assert len(run.partial_archive.calls("MPI_Barrier", rank=3)) == 1


def test_a_killed_job_still_shows_its_deadlock(mpi):
    with hung(mpi, "facing", *["MPI_Recv send"] * 2) as job:
        pass
    now = status_when(job.run, lambda now: not now["live"])
    assert [(rank["state"], rank["call"]) for rank in now["ranks"]] == [("dead", "MPI_Recv")] * 2
    assert findings(now) == [("deadlock", [0, 1], [])]


def test_a_ring_of_large_sends_is_shown_as_one_state(mpi):
    with hung(mpi, "ring", *["MPI_Send receive"] * 3, env={"MPITRACE_SAMPLING": "off"}) as job:
        assert verdict(job, "deadlock")["findings"][0]["ranks"] == [0, 1, 2]
        screen = text(job.run)
    assert "ranks 0-2: running, in MPI_Send" in screen
    assert f"peer=(rank+1)%3 tag=rank bytes={1 << 22}" in screen
    # Once it is dead, nothing shows that MPI would not have buffered them.
    now = status_when(job.run, lambda now: not now["live"])
    assert findings(now) == [("possible_deadlock", [0, 1, 2], [])]


def test_samples_show_that_the_sends_of_a_killed_job_were_stuck(any_mpi):
    def has_been_sampled_for_long():
        cores = json.loads(any_mpi.mpitrace("stats", job.run.path, "--json").stdout)["cores"]
        return len(cores) == 2 and all(
            row["on_core_seconds"] + row["off_core_seconds"] > began + 1.1 for row in cores)

    with hung(any_mpi, "ring", *["MPI_Send receive"] * 2, freeze=False) as job:
        began = json.loads(any_mpi.mpitrace("stats", job.run.path, "--json").stdout)["seconds"]
        wait_until(has_been_sampled_for_long)
    assert findings(status_when(job.run, lambda now: not now["live"])) == [("deadlock", [0, 1], [])]
    screen = any_mpi.mpitrace("stats", job.run.path).stdout
    assert screen.splitlines()[1].startswith("Calls that have not returned hold")
    assert "from MPI_Init to the last record" in screen
    assert not re.search("does not explain|turns slow", screen)


def test_a_rank_that_breaks_the_rule_of_its_class_is_set_apart(any_mpi):
    with hung(any_mpi, "odd_one", *["MPI_Recv send"] * 6) as job:
        screen = text(job.run)
        assert findings(status(job.run)) == [("deadlock", [0, 1], [2, 3]), ("deadlock", [4, 5], [])]
    assert re.search(r"^ranks 0-1,3-5: .*\n.* peer=rank\^1 ", screen, re.M)
    assert re.search(r"^rank 2: .*\n.* peer=0 ", screen, re.M)


def test_run_ends_with_the_deadlock_of_a_job_that_it_was_told_to_end(any_mpi):
    with hung(any_mpi, "facing", *["MPI_Recv send"] * 2, freeze=False, trace="run") as job:
        job.process.terminate()
        job.wait(None)
    # A launcher may return while one rank is still dying: that one is then stuck.
    assert re.search("^(Deadlock|Stuck): .*\n +Rank [01], in MPI_Recv at hangs.c",
                     job.stderr.partition("all tables")[2], re.M)


def test_the_rank_that_aborted_is_named(mpi):
    if mpi.flavour == "mpich" and mpi.version >= (5, 0):
        pytest.skip("MPI_Abort returns in MPICH 5, and the rank is killed later")
    with hung(mpi, "aborting", "MPI_Barrier join", "after MPI_Init", freeze=False) as job:
        (job.folder / "abort").touch()
        job.wait(None)
    now = status_when(job.run, lambda now: not now["live"])
    assert now["ranks"][1]["threads"][0]["arguments"]["code"] == 3
    assert findings(now) == [("stuck", [1], [0])]


def test_a_rank_that_computes_is_waited_for_until_it_dies(mpi):
    with hung(mpi, "late", "MPI_Barrier join", "after MPI_Barrier", "MPI_Barrier join") as job:
        now = status_when(job.run, has_lasted)
        assert now["ranks"][1]["call"] is None
        assert findings(now) == [("waiting", [1], [0, 2])]
        assert f"is outside MPI, after MPI_Barrier at {site('barrier')}" in text(job.run)

        victim = psutil.Process(now["ranks"][1]["pid"])
        assert victim in job.processes()
        victim.kill()
        wait_until(lambda: not is_alive(victim))
        now = verdict(job, "stuck")
        assert [rank["state"] for rank in now["ranks"]] == ["running", "dead", "running"]
        assert findings(now) == [("stuck", [1], [0, 2])]


DEADLOCKS = {
    "no_fence": (["MPI_Win_fence join", "MPI_Recv send"], "rank 1 is missing from MPI_Win_fence"),
    "no_post": ([r"\w+ post", "MPI_Recv send"], "MPI_Win_start has no MPI_Win_post from rank 1"),
    "no_complete": (["MPI_Recv send", "MPI_Win_wait complete"], "no MPI_Win_complete from rank 0"),
    "different": (["MPI_Barrier join", "MPI_Bcast join"],
                  "rank 0 called MPI_Barrier; rank 1 called MPI_Bcast with root 0"),
    "many": (["MPI_Waitall send send"] * 2, "and 97 more requests"),
}


@pytest.mark.parametrize("name", DEADLOCKS)
def test_a_deadlock_is_named_by_its_cause(mpi, name):
    sketches, words = DEADLOCKS[name]
    with hung(mpi, name, *sketches) as job:
        assert findings(verdict(job, "deadlock")) == [("deadlock", [0, 1], [])]
        screen = text(job.run)
    assert words in screen and "and for a message" not in screen


def test_epochs_in_a_pause_are_counted_and_their_origin_is_not_blamed(mpi):
    with hung(mpi, "paused_origin", "MPI_Win_wait complete", *["MPI_Recv send"] * 2) as job:
        now = status(job.run)
    assert now["ranks"][0]["threads"][0]["waits_for"][0]["ranks"] == [2]
    assert findings(now) == [("deadlock", [0, 2], [1])]


def test_a_collective_file_call_waits_for_the_members_that_have_not_made_it(mpi):
    with hung(mpi, "no_write", "MPI_File_write_ordered join", "MPI_Recv send") as job:
        now = verdict(job, "possible_deadlock")
    assert findings(now) == [("possible_deadlock", [0, 1], [])]
    assert "rank 1 is missing from MPI_File_write_ordered" in now["findings"][0]["summary"]


def check_opposite_locks(job):
    now = verdict(job, "deadlock")
    assert findings(now) == [("deadlock", [0, 1], [])]
    for rank in now["ranks"]:
        assert rank["epochs"] == [
            {"kind": "lock", "window": WINDOW, "site": site("lock"), "exclusive": True,
             "target": target, "awaited": target != rank["rank"]}
            for target in (rank["rank"], 1 - rank["rank"])]
    screen = text(job.run)
    assert "take locks in opposite orders" in screen
    assert "the\\n\\x1btable" in screen and "\033" not in screen


def test_locks_in_opposite_orders_are_a_deadlock(mpi):
    with hung(mpi, "locks", *[r"\w+ unlock"] * 2) as job:
        check_opposite_locks(job)


def test_locks_that_mpi_puts_off_are_found_in_the_flush(debian_openmpi):
    with hung(debian_openmpi, "locks", *["MPI_(Get|Win_flush) unlock"] * 2,
              env={"OMPI_MCA_osc": "pt2pt"}) as job:
        check_opposite_locks(job)


def test_waiting_for_a_rank_that_finalizes_is_in_vain(mpi):
    with hung(mpi, "finalized", "MPI_Recv send", "(MPI_Finalize join)?") as job:
        assert findings(status(job.run)) == [("stuck", [1], [0])]


def test_only_the_unmet_requests_of_a_wait_count(mpi):
    with hung(mpi, "requests", "MPI_Waitall send", "after MPI_Send", "MPI_Wait join") as job:
        now = verdict(job, "deadlock")
    assert [(request["arguments"]["tag"], request["awaited"])
            for request in now["ranks"][0]["requests"]] == [(1, False), (2, True), (3, True)]
    assert now["ranks"][0]["threads"][0]["waits_for"][0]["ranks"] == [2]
    assert findings(now) == [("deadlock", [0, 2], [])]


def test_a_rank_can_wait_for_itself(any_mpi):
    with hung(any_mpi, "probing", "MPI_Probe send", "MPI_Ssend receive") as job:
        assert findings(status(job.run)) == [("deadlock", [1], [0])]


def test_ranks_that_spin_on_polls_are_waiting(mpi):
    with hung(mpi, "spinning", *["MPI_Test send"] * 2, freeze=False) as job:
        now = status_when(job.run, lambda now: all(
            rank["threads"][0]["activity"] == "polling" for rank in now["ranks"]))
        assert all(rank["requests"][0]["awaited"] for rank in now["ranks"])
        assert findings(verdict(job, "possible_deadlock")) == [("possible_deadlock", [0, 1], [])]


def test_a_loop_of_probes_waits_for_a_message_that_fits(any_mpi):
    with hung(any_mpi, "looking", *["MPI_Iprobe send"] * 2, freeze=False) as job:
        now = verdict(job, "possible_deadlock")
    assert findings(now) == [("possible_deadlock", [0, 1], [])]
    assert any("has not asked for: tag 1" in line for line in now["findings"][0]["details"])


def test_a_summary_run_shows_its_open_calls(mpi):
    with hung(mpi, "facing", *["MPI_Recv send"] * 2, "MPI_Barrier join",
              env={"MPITRACE_MODE": "summary"}) as job:
        now = verdict(job, "possible_deadlock")
    assert now["ranks"][1]["threads"][0]["arguments"]["peer"] == 0
    assert now["ranks"][1]["site"] == site("receive")
    assert findings(now) == [("possible_deadlock", [0, 1], [2])]


HOPEFUL = {
    "either": (["MPI_Waitany send send", "MPI_Recv send", "after MPI_Init"],
               [("waiting", [2], [0, 1])]),
    "threads": (["after MPI_Init_thread, MPI_Recv send"] * 2, []),
    "overlapping": (["MPI_Test send"] * 2, []),
}


@pytest.mark.parametrize("name", HOPEFUL)
def test_a_cycle_with_a_way_out_is_no_deadlock(any_mpi, name):
    sketches, expected = HOPEFUL[name]
    with hung(any_mpi, name, *sketches, freeze=name != "overlapping") as job:
        assert findings(status_when(job.run, has_lasted)) == expected


def test_a_busy_job_is_never_called_deadlocked(mpi):
    with mpi.start("hangs.c", "busy") as job:
        job.wait_for_output("started", 2)
        for _ in range(25):
            assert {found["kind"] for found in status(job.run)["findings"]} <= {"waiting"}
        first = job.run.totals("MPI_Send")["count"]
        wait_until(lambda: Run(mpi, job.run.path).totals("MPI_Send")["count"] > first)


def test_finished_and_missing_ranks_are_in_no_call(any_mpi):
    run = any_mpi.run("hangs.c", "healthy", ranks=3).run
    assert "ranks 0-2: finished\n" in text(run)
    for path in list(run.path.glob("raw/rank*2.*")):
        path.unlink()
    now = status(run)
    assert [(rank["state"], rank["call"]) for rank in now["ranks"]] == [
        ("finished", None), ("finished", None), ("missing", None)]
    assert not now["live"] and not now["findings"]


@pytest.mark.parametrize("pattern", ["epochs", "collectives", "one-epoch", "mixed"])
@pytest.mark.parametrize("ending", ["killed", "deadlocked"])
def test_one_core_gives_the_same_status_as_all(synthesize, pattern, ending):
    run = synthesize(pattern, ranks=7, calls=200, **{ending: True})
    one_core = {min(os.sched_getaffinity(0))}
    alone = run.mpi.mpitrace("status", run.path, "--json",
                             preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    now = status(run)
    assert json.loads(alone.stdout) == now
    assert [rank["state"] for rank in now["ranks"]] == ["dead"] * 7


def test_thousands_of_ranks_fit_a_screen(synthesize):
    run = synthesize("ring", ranks=2000, calls=6, deadlocked=True)
    lines = text(run).splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 100
    assert "    waited for a message from (rank+1)%2000" in lines
    (cycle,) = status(run)["findings"]
    assert (cycle["kind"], cycle["ranks"]) == ("deadlock", list(range(2000)))
