"""Root causes in real jobs. In programs/relayed.c rank 0 is slow, and times that itself."""

import json

import pytest

from harness import Run, wait_until
from scenarios import line_of

RANKS, ROUNDS, EXTRA_MS = 4, 3, 200
LINKS = {"message": "late_sender", "ssend": "late_receiver", "collective": "wait_at_collective",
         "fence": "wait_at_fence", "post": "late_post", "complete": "late_complete",
         "lock": "lock_contention"}


def assert_is_the_work_of_rank_0(cause):
    assert (cause["rank"], cause["kind"]) == (0, "stretch")
    assert cause["after"] == f"relayed.c:{line_of('relayed.c', 'before the work')}"


@pytest.mark.parametrize("link", LINKS)
def test_waits_are_followed_back_to_the_slow_rank(mpi, link):
    job = mpi.run("relayed.c", link, ROUNDS, EXTRA_MS, ranks=RANKS)
    stats, extra = job.run.stats, float(job.stdout.split()[1])
    cause = stats["causes"][0]
    assert_is_the_work_of_rank_0(cause)
    assert stats["waits"][LINKS[link]] > extra
    assert cause["seconds"] > 2 * extra > cause["direct_seconds"]
    assert cause["gain_seconds"] > extra / 2
    assert stats["critical_path"]["ranks"][0]["rank"] == 0
    assert sum(row["seconds"] for row in [*stats["causes"], stats["cause_remainder"]]) == (
        pytest.approx(stats["time_in_mpi"]["waiting_seconds"], abs=1e-6))


def test_a_killed_job_has_its_cause(mpi):
    def calls():
        done = mpi.mpitrace("stats", job.folder / "run", "--json", status=None)
        rows = json.loads(done.stdout or "{}").get("calls", [])
        return {row["name"]: row["count"] for row in rows}

    with mpi.start("relayed.c", "complete", 10**6, EXTRA_MS, ranks=RANKS,
                   env={"MPITRACE_DIR": "run"}) as job:
        wait_until(lambda: calls().get("MPI_Win_wait", 0) >= 5 * (RANKS - 1))
    stats = Run(mpi, job.folder / "run").stats
    assert not stats["complete"]
    assert_is_the_work_of_rank_0(stats["causes"][0])


def test_the_same_work_between_different_calls_is_compared(mpi):
    job = mpi.run("swapped.c", ranks=2)
    cause = job.run.stats["causes"][0]
    assert cause["rank"] == 0
    assert "longer than" in cause["text"]
    assert cause["longer_seconds"] == pytest.approx(float(job.stdout), rel=0.2)
