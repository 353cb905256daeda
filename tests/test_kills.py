"""A job that dies, however and whenever, leaves every call that it had begun.

The suite makes a few random kills. For more: pytest tests/test_kills.py -k random --kills 240
"""

import ctypes
import os
import random
import re
import shutil
import signal
import subprocess

import psutil
import pytest

from harness import Run, wait_until
from victim import (ROUNDS_A_BUFFER, assert_events, assert_newest_events, assert_totals, counted,
                    ledgers, notes, size_on_disk, victim, wait_for_ranks_to_die)

IN_A_WRITE_OUT = {"file": ".events", "least": 100_000}


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        metafunc.parametrize("seed", range(metafunc.config.getoption("kills")))


def die(mpi, ranks=1, **options):
    job = mpi.run(*victim(mpi, **options), ranks=ranks, status=None)
    assert job.status != 0
    wait_for_ranks_to_die(job.folder)
    return job


def unfinished(run):
    return [(call.rank, call.name) for call in run.partial_archive.calls()
            if call.attributes.get("Unfinished")]


def shows(job, call, count):
    """Whether the running job's trace has the call so many times."""
    return job.runs and job.mpi.mpitrace("dump", job.runs[0].path, status=None).stdout.count(
        f" {call} ") == count


def signal_state(job, also_caught=0):
    masks = map(str.split, (job.folder / "signals").read_text().splitlines())
    return [(name, int(mask, 16) | also_caught * (name == "SigCgt:")) for name, mask in masks]


@pytest.mark.parametrize("end, open_call", [
    ("kill", None), ("term", None), ("segfault", None), ("segfault_in_mpi", "MPI_Reduce_local"),
    ("bus", None), ("sent_bus", None), ("abort", "MPI_Abort"), ("exit", None), ("_exit", None)])
def test_a_job_dies_as_it_would_untraced_and_leaves_all_its_calls(mpi, end, open_call):
    job = die(mpi, rounds=50, end=end)
    untraced = mpi.run(*victim(mpi, rounds=50, end=end), ranks=1, trace=None, status=None)
    # About once in 1,500 aborts, traced or not, MPICH's launcher reports a hangup instead.
    hangup = (mpi.flavour, end) == ("mpich", "abort") and 1 in (job.status, untraced.status)
    assert job.status == untraced.status or (hangup and 7 in (job.status, untraced.status))
    # The library catches SIGBUS for its own buffers, as most MPIs do already.
    assert signal_state(job) == signal_state(untraced, also_caught=1 << signal.SIGBUS - 1)
    assert not notes(job)

    assert not job.run.stats["complete"]
    assert "ended without finalizing" in mpi.mpitrace("stats", job.run.path).stderr
    assert_events(job.run, ledgers(job.folder))
    assert len(job.run.partial_archive.calls("MPI_Send")) == 50
    assert unfinished(job.run) == ([(0, open_call)] if open_call else [])
    assert job.run.partial_archive.properties["OTF2::MPI_COMMUNICATION_COMPLETE"] == "false"


def test_a_hung_job_that_meets_its_time_limit_shows_where_it_hung(mpi):
    with mpi.start(*victim(mpi, rounds=50, end="hang")) as job:
        wait_until(lambda: shows(job, "MPI_Recv", 2))
        job.processes()
        job.process.terminate()
        job.wait(status=None)
    assert_events(job.run, ledgers(job.folder))
    assert unfinished(job.run) == [(0, "MPI_Recv"), (1, "MPI_Recv")]


def test_a_job_that_is_killed_inside_mpi_init_shows_that(mpi):
    late = ["sh", "-c", 'test "$PMI_RANK$PMIX_RANK" = 0 && exec "$@"; sleep 600', "-"]
    with mpi.start(*late, *victim(mpi)) as job:
        wait_until(lambda: shows(job, "MPI_Init_thread", 1))
    assert job.run.stats["ranks"] == 2
    assert unfinished(job.run) == [(0, "MPI_Init_thread")]


def test_a_kill_after_mpi_finalize_leaves_a_complete_run(any_mpi):
    job = die(any_mpi, rounds=50, kill_at_last=1)
    assert job.run.stats["complete"]
    assert_events(job.run, ledgers(job.folder))


def test_a_kill_at_a_random_moment_loses_no_call_and_doubles_none(mpis, seed):
    """Every third falls inside a write-out. The rank that outlives the other is killed by the
    launcher, at a moment of its own."""
    mpi = list(mpis.values())[seed % len(mpis)]
    dice = random.Random(seed)
    if seed % 3 == 0:
        write = dice.randint(1, 2)
        moment = IN_A_WRITE_OUT | {
            "rounds": write * ROUNDS_A_BUFFER, "write": write, "signal": int(signal.SIGKILL),
            "percent": dice.choice([0, 100, *dice.sample(range(100), 3)])}
    else:
        timer = dice.randrange(ROUNDS_A_BUFFER)
        moment = {"rounds": timer + 5000, "timer": timer, "nanoseconds": dice.randint(1, 200_000),
                  "signal": int(dice.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))}
    ranks, threads = dice.choice([(1, 0), (1, 1), (2, 0)])
    job = die(mpi, ranks, threads=threads, end="sleep", **moment)
    assert (job.folder / "struck").exists() == ("write" in moment)
    assert not job.run.stats["complete"]
    assert_events(job.run, ledgers(job.folder))

    mpi.mpitrace("merge", job.run.path)
    printed = subprocess.run(["otf2-print", "-Werror", job.run.path / "otf2/traces.otf2"],
                             check=True, capture_output=True).stdout
    assert printed.count(b'Region: "MPI_Send"') == 2 * counted(job.run, "MPI_Send")
    shutil.rmtree(job.folder)


@pytest.fixture(scope="module")
def counters(any_mpi):
    has_papi = not re.search(r"^PAPI: +no", any_mpi.mpitrace("info").stdout, re.M)
    return "perf::PAGE-FAULTS" if has_papi else ""


def test_a_random_kill_with_everything_on_loses_no_call_and_doubles_none(mpis, counters, seed):
    """Old events are dropped, threads are sampled, and long runs of polls are timed in batches. A
    third of the kills fall in a write to a part or just after a part was removed."""
    mpi = list(mpis.values())[seed % len(mpis)]
    dice = random.Random(seed)
    if seed % 3:
        timer = dice.randrange(30_000)
        moment = {"rounds": timer + 20_000, "timer": timer,
                  "nanoseconds": dice.randint(1, dice.choice([200_000, 2_000_000])),
                  "signal": int(dice.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM]))}
    else:
        write = {"file": ".part", "write": dice.randint(3, 40),
                 "percent": dice.choice([0, 100, *dice.sample(range(100), 3)])}
        moment = dice.choice([write, write, {"removal": dice.randint(1, 6)}]) | {
            "rounds": 80_000, "signal": int(signal.SIGKILL)}
    ranks, threads = dice.choice([(1, 0), (1, 1), (1, 2), (2, 0), (2, 1)])
    size = dice.randint(64 << 10, 128 << 10)
    settings = {"MPITRACE_KEEP_LAST": size, "MPITRACE_SAMPLING": dice.choice([100, 1000]),
                "MPITRACE_HANG_TIMEOUT": "10m",
                "MPITRACE_CALLERS": dice.choice(["", "", 4]),
                "MPITRACE_COUNTERS": dice.choice([counters, *[""] * 7])}
    spin = 100 if settings["MPITRACE_COUNTERS"] else dice.choice([100, 20_000])
    job = mpi.run(*victim(mpi, threads=threads, spin=spin, end="sleep", **moment), ranks=ranks,
                  trace="run", options=["--no-merge"], env=settings, status=None)
    wait_for_ranks_to_die(job.folder)
    assert job.status != 0 and "only counts" not in job.stderr
    assert "damaged" not in " ".join(job.run.stats["left_out"])
    sends = assert_newest_events(job.run, ledgers(job.folder))
    for rank in range(ranks):
        assert size_on_disk(job.run, rank) <= size

    mpi.mpitrace("merge", job.run.path)
    printed = subprocess.run(["otf2-print", "-Werror", job.run.path / "otf2/traces.otf2"],
                             check=True, capture_output=True).stdout
    # A thread that loses its core while it ends a call leaves an event from before the kept span.
    kept_from = (job.run.stats["kept"] or {"from": 0})["from"]
    too_early = sum(float(words[2]) + float(words[3]) <= kept_from + 1e-9
                    for words in map(str.split, job.run.dump) if "MPI_Send" in words)
    assert too_early <= ranks * (threads + 1)
    assert 0 <= 2 * sends - printed.count(b'Region: "MPI_Send"') <= 2 * too_early
    shutil.rmtree(job.folder)


@pytest.mark.parametrize("write, percent", [(1, 0), (1, 50), (2, 0), (2, 2), (2, 100)])
def test_a_kill_while_a_thread_gets_its_buffer_damages_nothing(any_mpi, write, percent):
    job = die(any_mpi, rounds=50, threads=1, file=".live", write=write, percent=percent,
              signal=int(signal.SIGKILL))
    assert (job.folder / "struck").exists()
    assert not job.run.stats["complete"]
    if write > 1:
        assert_events(job.run, ledgers(job.folder))


def test_a_kill_in_the_first_write_leaves_no_file_that_looks_damaged(any_mpi):
    job = die(any_mpi, write=1, percent=50, signal=int(signal.SIGKILL))
    said = any_mpi.mpitrace("stats", job.run.path).stderr
    assert "ended without finalizing" in said and "damaged" not in said


def test_a_handler_that_aborts_during_a_write_out_does_not_hang(mpi):
    job = die(mpi, rounds=ROUNDS_A_BUFFER, handler=1, signal=int(signal.SIGUSR1), write=1,
              percent=50, **IN_A_WRITE_OUT)
    assert_events(job.run, ledgers(job.folder))
    assert counted(job.run, "MPI_Abort") == 1


def test_a_handler_that_aborts_while_a_new_site_is_looked_up_does_not_hang(any_mpi):
    job = any_mpi.run(any_mpi.compile("interrupted_site.c", flags=["-rdynamic"]), ranks=1, status=7)
    assert counted(job.run, "MPI_Abort") == 1


@pytest.mark.parametrize("nanoseconds", range(100_000, 600_000, 100_000))
def test_a_handler_that_aborts_in_the_middle_of_a_call_spoils_no_record(any_mpi, nanoseconds):
    job = die(any_mpi, rounds=ROUNDS_A_BUFFER, handler=1, signal=int(signal.SIGUSR1), timer=10,
              nanoseconds=nanoseconds, end="sleep")
    assert_events(job.run, ledgers(job.folder))
    assert counted(job.run, "MPI_Abort") == 1


def single_steps(pid):
    """Yields before each instruction of a stopped process's first thread, and kills it at last."""
    seize, step = 0x4206, 9
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.ptrace(seize, pid, None, None) != 0:
        pytest.skip(f"this machine forbids ptrace: {os.strerror(ctypes.get_errno())}")
    try:
        while True:
            assert os.WIFSTOPPED(os.waitpid(pid, 0)[1])
            yield
            assert libc.ptrace(step, pid, None, None) == 0
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def test_the_files_are_right_after_every_instruction_of_a_write_out_and_of_folds(any_mpi, tmp_path):
    """What the files hold at any moment is what a kill at that moment would leave."""
    words = victim(any_mpi, rounds=2 * ROUNDS_A_BUFFER, write=1, signal=int(signal.SIGSTOP),
                   **IN_A_WRITE_OUT)
    states = []
    with any_mpi.start(*words, ranks=1) as job:
        wait_until((job.folder / "struck").exists)
        (start,) = ledgers(job.folder)
        wait_until(lambda: psutil.Process(start.pid).status() == psutil.STATUS_STOPPED)
        raw = job.run.path / "raw"
        with (open(raw / "rank-0.live", "rb") as live, open(raw / "rank-0.events", "rb") as events,
              open(job.folder / "ledger.0", "rb") as ledger):
            last = None
            for _ in (steps := single_steps(start.pid)):
                state = (os.pread(live.fileno(), 4096, 0), os.pread(ledger.fileno(), 4096, 0),
                         events.seek(0, os.SEEK_END))
                if state != last:
                    last, copy = state, tmp_path / str(len(states))
                    shutil.copytree(raw, copy / "raw")
                    states.append((Run(any_mpi, copy), books := ledgers(job.folder)))
                    if books[0].threads[0].sends_returned > start.threads[0].sends_returned + 3:
                        steps.close()
    assert len(states) > 30
    for run, books in states:
        assert_totals(run, books)


@pytest.fixture(scope="module")
def slow_job(any_mpi):
    return any_mpi.run(any_mpi.compile("slow_job.c", flags=["-rdynamic"]), ranks=1, status=None)


def test_the_clock_of_a_slow_job_is_anchored_until_it_is_killed(slow_job):
    assert counted(slow_job.run, "MPI_Barrier") == 60
    assert 59 * 60 <= slow_job.run.stats["seconds"]


def test_a_slow_job_loses_few_calls_with_its_node(slow_job, tmp_path):
    """The worst that can happen to the live file is that none of it reached the disk."""
    shutil.copytree(slow_job.run.path, tmp_path / "run", ignore=shutil.ignore_patterns("*.live"))
    done = slow_job.mpi.mpitrace("dump", tmp_path / "run", status=1)
    assert done.stdout.count("MPI_Barrier") == 59
    assert "live file is gone" in done.stderr
