"""MPITRACE_KEEP_LAST: a bounded run has exact totals, and a kept span that is as good as any."""

import json
import re
import shutil
import signal

import pytest

from harness import Run, wait_until
from test_clocks import start_on_hosts
from test_status import findings, status, status_when
from victim import (assert_newest_events, counted, ledgers, size_on_disk, victim,
                    wait_for_ranks_to_die)
from viewers import Paraver, Perfetto

SIZE = 96 << 10
MESSAGES = ["ring", "tags", "wildcards", "cancels", "matched", "starts"]
JOBS = {
    "no collective": (2500, "ring", "wildcards", "locks", "epochs", "skewed"),
    "ever new tags": (5000, "tags", "skewed"),
    "all kinds": (900, *MESSAGES, "collectives", "fences", "objects", "files", "skewed"),
    "threads": (3000, "ring", "padded", "threads"),
    "pauses": (2000, *MESSAGES, "collectives", "epochs", "objects", "pauses"),
}


def start(mpi, *words, size=SIZE, env=None, **options):
    program = mpi.compile("kept.c", flags=[f"-I{mpi.prefix}/include"])
    return mpi.start(program, *words, env={"MPITRACE_KEEP_LAST": size or ""} | (env or {}),
                     **options)


def play(mpi, *words, status=0, **options):
    return start(mpi, *words, **options).wait(status)


def tables(run):
    return json.loads(run.mpi.mpitrace("stats", run.path, "--json", "--all").stdout)


def timeless(rows, *keys):
    return sorted(tuple(str(row[key]) for key in (*keys, "count", "bytes_sent", "bytes_received"))
                  for row in rows)


@pytest.fixture(scope="module", params=JOBS)
def job(request, mpi):
    job = play(mpi, *JOBS[request.param])
    job.words = JOBS[request.param]
    return job


def test_each_rank_stays_within_the_size_and_uses_most_of_it(job):
    assert "only the newest events were kept" in " ".join(job.run.stats["left_out"])
    assert "mpitrace: a rank" not in job.stderr
    for rank in range(2):
        assert SIZE / 2 < size_on_disk(job.run, rank) <= SIZE


def test_totals_by_call_site_and_peer_are_those_of_the_whole_job(job):
    kept, whole = tables(job.run), tables(play(job.mpi, *job.words, size=None).run)
    assert timeless(kept["calls"], "name") == timeless(whole["calls"], "name")
    assert timeless(kept["sites"], "call", "site") == timeless(whole["sites"], "call", "site")
    assert kept["peers"] == whole["peers"]
    if "pauses" not in job.words:
        sent = re.findall(r"rank (\d) sent (\d+) messages of (\d+) bytes", job.stdout)
        assert sorted(tuple(map(int, row)) for row in sent) == [
            (row["from"], row["messages"], row["message_bytes"]) for row in kept["peers"]]


def test_the_kept_messages_have_their_own_partners_in_every_viewer(job):
    """The checker holds each message's size against its partner's."""
    sends = [record for call in job.run.archive.calls() for record in call.records
             if record.kind in ("MPI_SEND", "MPI_ISEND")]
    assert len(sends) > 500
    assert len([line for line in Paraver(job.run).lines if line.size]) >= len(sends) * 0.9
    assert len(Perfetto(job.run).flows) >= len(sends) * 0.9
    assert not job.run.stats["misuse"]


@pytest.fixture(scope="module")
def slow_end(any_mpi):
    """Rank 1 makes a thousand times the calls of rank 0. It sleeps 0.1 s in each of the last three
    rounds, and 0.3 s before the message that rank 0 asked for at its start."""
    return play(any_mpi, 600, "ring", "uneven", "slow", "late").run


def waited(run, call):
    return sum(row["seconds"] for row in run.stats["findings"]
               if (row["rank"], row["call"], row["caused_by"]) == (0, call, 1))


def test_the_waits_of_the_kept_span_are_found_though_the_ranks_spans_differ(slow_end):
    assert slow_end.stats["kept"]["from"] == 0 < slow_end.stats["kept"]["all_ranks_from"]
    assert waited(slow_end, "MPI_Sendrecv") > 0.28
    assert waited(slow_end, "MPI_Wait") > 0.28
    assert counted(slow_end, "MPI_Send") == 600 * 1000 + 2
    assert slow_end.totals("MPI_Irecv")["bytes_received"] == 2 * 256
    assert slow_end.archive and Paraver(slow_end).lines and Perfetto(slow_end).flows


def test_the_screen_says_what_is_of_the_whole_job_and_what_of_the_kept_span(slow_end):
    screen = slow_end.mpi.mpitrace("stats", slow_end.path).stdout
    assert re.search(r"the newest were kept.*^Kept span \(the last .*^Rank.* caused .*"
                     r"^Whole job: \d.*^Whole job:\ncall ", screen, re.M | re.S), screen
    assert "the kept span would end" in " ".join(screen.split())
    notes = tables(slow_end)["notes"]
    assert "This is of the kept span only." in notes["regions"] and "calls" not in notes


def test_a_rank_with_a_longer_span_is_slow_for_its_work_and_not_for_its_visits(any_mpi):
    stats = play(any_mpi, 60, "turns").run.stats
    assert stats["kept"]["from"] == 0 < stats["kept"]["all_ranks_from"]
    cause = next(cause for cause in stats["causes"] if cause["before_call"] == "MPI_Barrier")
    assert cause["rank"] == 1 and "more often" not in cause["text"]
    assert 0 < cause["count"] <= 30
    assert 0 < cause["gain_seconds"] < stats["seconds"] - stats["kept"]["all_ranks_from"]


def test_what_began_before_the_kept_span_keeps_its_name_and_place(any_mpi):
    run = play(any_mpi, 4000, "ring", "padded", "holds").run
    assert run.stats["kept"]["from"] > 0
    assert [(row["name"], row["visits"], row["unbalanced"]) for row in run.stats["regions"]] == [
        ("all rounds", 2, 0)]
    assert 'comm="made early"' in run.dump[100]
    (lock,) = Perfetto(run).epochs
    assert lock.rank == 0 and "early window" in str((lock.name, lock.args))
    assert run.archive


def test_a_deadlock_on_a_lock_and_a_request_from_before_the_kept_span_is_named(mpi):
    with start(mpi, 4000, "ring", "padded", "holds", "deadlock") as job:
        job.wait_for_output("deadlocked", 2)
        status_when(job.run, lambda now: findings(now) == [("deadlock", [0, 1], [])])
    assert job.run.stats["kept"]["from"] > 0
    assert [found[1] for found in findings(status(job.run))] == [[0, 1]]
    said = mpi.mpitrace("status", job.run.path).stdout
    assert "early window" in said and "not every call was recorded" not in said


def test_a_job_that_runs_on_can_be_read_while_it_drops_events(any_mpi):
    with start(any_mpi, 10**9, "ring", "objects") as job:
        wait_until(lambda: job.runs and list(job.runs[0].path.glob("raw/rank-1.part3")))
        counts = []
        for _ in range(8):
            now = Run(any_mpi, job.run.path)
            counts.append(counted(now, "MPI_Sendrecv"))
            assert abs(counted(now, "MPI_Comm_split") - counts[-1]) <= 2
            assert not [found for found in findings(status(now)) if found[0] == "deadlock"]
        assert counts == sorted(counts)


def test_communicators_that_come_and_go_unrecorded_stay_within_the_size(any_mpi):
    job = play(any_mpi, 3000, "objects", env={"MPITRACE_CALLS": "rma"})
    assert size_on_disk(job.run, 0) <= SIZE and "mpitrace: a rank" not in job.stderr
    assert counted(job.run, "MPI_Comm_split") == 2 * 3000


def test_ever_new_names_cost_their_regions_and_no_call(any_mpi):
    run = play(any_mpi, 6000, "ring", "names").run
    assert size_on_disk(run, 0) <= SIZE
    assert "regions and values with later names are missing" in " ".join(run.stats["left_out"])
    assert run.dump[-1].split()[4] == "MPI_Finalize"


def test_ever_new_stacks_cost_no_call(any_mpi):
    run = play(any_mpi, 1500, "recursion", size=64 << 10).run
    assert (run.path / "raw/rank-0.events").stat().st_size < (64 << 10) / 3
    assert run.dump[-1].split()[4] == "MPI_Finalize"


def test_a_rank_with_too_much_open_counts_its_calls_and_says_so(any_mpi):
    job = play(any_mpi, 20000, "ring", "hoards")
    assert job.stderr.count("raise MPITRACE_KEEP_LAST") == 1
    assert size_on_disk(job.run, 0) <= SIZE * 1.25
    assert counted(job.run, "MPI_Sendrecv") == counted(job.run, "MPI_Send_init") == 2 * 20000


def test_a_job_that_fits_is_complete(any_mpi):
    run = play(any_mpi, 50, *MESSAGES, "objects").run
    assert run.stats["complete"] and run.stats["kept"] is None and run.archive


def test_ranks_on_shifted_clocks_are_aligned_by_their_kept_messages(any_mpi):
    program = any_mpi.compile("kept.c", flags=[f"-I{any_mpi.prefix}/include"])
    run = start_on_hosts(any_mpi, program, 20000, "tags", "skewed", ranks=2,
                         env={"MPITRACE_KEEP_LAST": SIZE}).wait().run
    clocks = run.stats["clocks"]
    assert (clocks["count"], clocks["loose"], clocks["violations"]) == (2, 0, 0)
    lines = Paraver(run).lines
    assert len(lines) > 500 and all(line.sent <= line.arrived for line in lines)


@pytest.mark.parametrize("moment", [
    {"removal": 3}, *({"file": ".part", "write": write, "percent": 50} for write in range(25, 32))],
    ids=str)
def test_a_kill_while_old_events_are_dropped_loses_no_call_and_doubles_none(any_mpi, moment):
    job = any_mpi.run(*victim(any_mpi, rounds=50000, signal=int(signal.SIGKILL), **moment), ranks=1,
                      env={"MPITRACE_KEEP_LAST": SIZE}, status=None)
    wait_for_ranks_to_die(job.folder)
    assert (job.folder / "struck").exists()
    assert "damaged" not in " ".join(job.run.stats["left_out"])
    assert_newest_events(job.run, ledgers(job.folder))


def test_a_kill_while_the_first_part_is_made_damages_nothing(any_mpi):
    words = victim(any_mpi, file=".part", write=1, percent=0, signal=int(signal.SIGKILL))
    run = any_mpi.run(*words, ranks=1, env={"MPITRACE_KEEP_LAST": SIZE}, status=None).run
    assert "damaged" not in " ".join(run.stats["left_out"])
    assert counted(run, "MPI_Init_thread") == 1


@pytest.fixture(scope="module")
def killed(any_mpi):
    return play(any_mpi, 4000, "ring", "padded", "slow", "kill", status=None).run


def test_the_waits_of_the_kept_span_are_found_after_a_kill(killed):
    assert killed.stats["kept"]["from"] > 0
    assert waited(killed, "MPI_Sendrecv") > 0.28
    assert counted(killed, "MPI_Sendrecv") == 2 * 4000
    assert killed.partial_archive and Paraver(killed).lines and Perfetto(killed).flows


def oldest_part(raw):
    return min(raw.glob("rank-0.part?"), key=lambda path: int.from_bytes(path.read_bytes()[24:32],
                                                                         "little"))


@pytest.mark.parametrize("offset, totals_are_exact", [(20, True), (200, True), (5000, False)])
def test_a_damaged_part_is_named_and_the_next_checkpoint_serves(killed, tmp_path, offset,
                                                                totals_are_exact):
    shutil.copytree(killed.path / "raw", tmp_path / "raw")
    part = oldest_part(tmp_path / "raw")
    content = bytearray(part.read_bytes())
    content[offset] ^= 0xff
    part.write_bytes(content)
    done = killed.mpi.mpitrace("stats", tmp_path, "--json", status=1)
    assert part.name in done.stderr
    (sends,) = [row for row in json.loads(done.stdout)["calls"] if row["name"] == "MPI_Sendrecv"]
    assert (sends["count"] == 2 * 4000) == totals_are_exact
