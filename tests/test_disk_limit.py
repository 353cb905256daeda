"""A run takes at most a quarter of the free disk space, and its totals stay exact after that."""

import pytest

from victim import (ROUNDS_A_BUFFER, assert_events, assert_totals, ledgers, notes,
                    run_on_small_disk, wait_for_ranks_to_die)

KIB, MIB = 1 << 10, 1 << 20
PAGE = 4 * KIB


def size_on_disk(run):
    return sum(-(-path.stat().st_size // PAGE) * PAGE
               for path in run.path.rglob("*") if path.is_file())


def events_size(run, rank):
    return (run.path / f"raw/rank-{rank}.events").stat().st_size


def assert_limited(job, run, limit, text):
    assert size_on_disk(run) <= limit
    assert_totals(run, ledgers(job.folder))
    assert not run.stats["complete"]
    (line,) = [line for line in run.stats["left_out"] if "limit on disk space" in line]
    assert f"{text} for all ranks" in line
    (note,) = notes(job)
    assert "a quarter of the disk space" in note and "the program runs on" in note


@pytest.mark.parametrize("ranks, threads, end", [(1, 0, ""), (2, 1, "kill")])
def test_busy_ranks_stay_within_the_limit_with_their_buffers(mpi, ranks, threads, end):
    """A kill leaves the live files, and with them the run at its largest."""
    job, run = run_on_small_disk(mpi, 16 * MIB, filled=4 * MIB, ranks=ranks, threads=threads,
                                 rounds=20 * ROUNDS_A_BUFFER // (ranks + 2 * threads),
                                 end=end, status=None if end else 0)
    wait_for_ranks_to_die(job.folder)
    assert_limited(job, run, 3 * MIB, "3.0 MiB")
    assert size_on_disk(run) > 2 * MIB
    assert end or not list(run.path.glob("raw/*.live"))


def test_one_busy_rank_among_idle_ones_gets_half_of_the_limit(any_mpi):
    job, run = run_on_small_disk(any_mpi, 20 * MIB, ranks=4, idle=3, rounds=20 * ROUNDS_A_BUFFER)
    assert_limited(job, run, 5 * MIB, "5.0 MiB")
    assert events_size(run, 0) > 5 * MIB / 2
    assert run.stats["left_out"][0].startswith("rank 0:")


@pytest.mark.parametrize("disk, threads", [(512 * KIB, 0), (2 * MIB, 3)])
def test_threads_with_no_room_for_their_buffers_are_still_counted(any_mpi, disk, threads):
    job, run = run_on_small_disk(any_mpi, disk, ranks=1, threads=threads, rounds=1000)
    assert_limited(job, run, disk // 4, f"{disk // 4 // KIB}.0 KiB")
    assert len(run.stats["left_out"]) == 1


def test_a_run_that_fits_is_whole(any_mpi):
    job, run = run_on_small_disk(any_mpi, 8 * MIB, rounds=ROUNDS_A_BUFFER)
    assert run.stats["complete"] and not notes(job)
    assert_events(run, ledgers(job.folder))
