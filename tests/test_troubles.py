"""Whatever keeps the tracer from writing, the program runs on, is told once, and the loss shows."""

import os
import re

import pytest

from victim import (ROUNDS_A_BUFFER, assert_events, assert_totals, counted, ledgers, notes,
                    run_on_small_disk, victim)

KIB, MIB = 1 << 10, 1 << 20
ROUNDS = 2 * ROUNDS_A_BUFFER


def assert_told_once(job, *phrases):
    (note,) = notes(job)
    for phrase in "the program runs on", *phrases:
        assert phrase in note


def assert_loss_is_counted(job, run, reason):
    """Totals are exact, and what `stats` says was left out is what the trace lacks."""
    assert_told_once(job, reason, "only counts")
    assert not run.stats["complete"]
    assert_totals(run, ledgers(job.folder))
    said = run.mpi.mpitrace("stats", run.path).stderr
    lost = int(re.search(rf"after a write failed.*\({reason}\): (\d+) calls", said)[1])
    calls = sum(entry["count"] for entry in run.stats["calls"]
                if entry["name"] not in ("MPI_Comm_rank", "MPI_Comm_size"))
    polls = re.findall(r"MPI_Iprobe .*failed_polls=(\d+)", "\n".join(run.dump))
    assert lost == calls - (len(run.dump) - len(polls) + sum(map(int, polls))) > 0
    run.mpi.mpitrace("merge", run.path)


def test_a_disk_that_is_full_from_the_start(mpi):
    job, _ = run_on_small_disk(mpi, 64 * KIB, filled=64 * KIB, ranks=3, rounds=50)
    assert_told_once(job, "disk/run", "No space left on device", "untraced")


def test_a_disk_that_fills_midway(mpi):
    job, run = run_on_small_disk(mpi, 32 * MIB, rounds=ROUNDS, fill="disk/own", leave=340 * KIB)
    assert_loss_is_counted(job, run, "No space left on device")
    assert sum("MPI_Send" in line for line in run.dump) > ROUNDS_A_BUFFER / 2


def test_a_disk_with_no_room_for_a_second_thread(any_mpi):
    job, run = run_on_small_disk(any_mpi, 32 * MIB, ranks=1, rounds=ROUNDS, threads=1,
                                 fill="disk/own", leave=200 * KIB)
    assert_told_once(job, "No space left on device")
    assert not run.stats["complete"]
    assert_totals(run, ledgers(job.folder))


def test_a_limit_on_the_size_of_files(mpi):
    job = mpi.run(*victim(mpi, rounds=ROUNDS, file_size=200 * KIB))
    assert_loss_is_counted(job, job.run, "File too large")


def test_a_limit_that_only_the_last_copy_meets_loses_nothing(any_mpi):
    job = any_mpi.run(*victim(any_mpi, rounds=3000, file_size=40 * KIB), ranks=1)
    assert (job.run.path / "raw/rank-0.live").exists()
    assert not notes(job)
    assert job.run.stats["complete"]
    assert_events(job.run, ledgers(job.folder))


@pytest.mark.parametrize("name, reason", [("locked/run", "Permission denied"),
                                          ("file/run", "Not a directory")])
def test_a_folder_that_cannot_be_made(mpi, tmp_path, name, reason):
    (tmp_path / "locked").mkdir(0o555)
    (tmp_path / "file").touch()
    like_any_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    job = mpi.run(*(like_any_user if os.geteuid() == 0 else []), *victim(mpi, rounds=50), ranks=3,
                  folder=tmp_path, env={"MPITRACE_DIR": name})
    assert_told_once(job, name, reason, "untraced", "MPITRACE_DIR")


def test_a_file_system_without_shared_mappings_is_still_traced(debian_openmpi):
    """MPICH's UCX overwrites the program's mmap(), which plays that file system."""
    job = debian_openmpi.run(*victim(debian_openmpi, rounds=ROUNDS_A_BUFFER, unmappable=1))
    assert_told_once(job, "cannot map", "a kill would lose")
    assert job.run.stats["complete"]
    assert_events(job.run, ledgers(job.folder))


def test_scarce_descriptors_are_all_left_to_the_program(mpi):
    words = victim(mpi, rounds=ROUNDS, descriptors=200, hoard=1)
    job = mpi.run(*words, ranks=1)
    assert job.stdout == mpi.run(*words, ranks=1, trace=None).stdout
    assert_loss_is_counted(job, job.run, "Too many open files")


@pytest.mark.parametrize("options", [{"descriptors": 200}, {"descriptors": 1024, "hoard": 1}],
                         ids=["few", "all taken later"])
def test_descriptors_that_suffice_give_a_whole_trace(any_mpi, options):
    job = any_mpi.run(*victim(any_mpi, rounds=ROUNDS_A_BUFFER, threads=1, **options), ranks=1)
    assert job.run.stats["complete"] and not notes(job)
    assert_events(job.run, ledgers(job.folder))


def test_a_program_that_closes_the_descriptors_loses_nothing_and_keeps_its_own_files(mpi):
    job = mpi.run(*victim(mpi, rounds=ROUNDS_A_BUFFER, threads=1, take_over=1), ranks=1)
    assert job.stdout.count("over") == 3
    assert (job.folder / "own").stat().st_size == 0
    assert job.run.stats["complete"] and not notes(job)
    assert_events(job.run, ledgers(job.folder))


def test_a_trace_file_never_takes_the_place_of_a_closed_standard_stream(any_mpi):
    job = any_mpi.run(*victim(any_mpi, rounds=50, close_output=1), ranks=1)
    assert counted(job.run, "MPI_Send") == 50
