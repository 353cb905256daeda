"""Root causes, gains and the critical path, in simulated runs whose truth is known. A gain is held
against a simulation of the fixed program."""

import json
import random

import pytest
from pytest import approx

from simulation import MILLISECOND, Simulation
from viewers import Paraver, Perfetto

ROUNDS = 20
LINKS = ["late_sender", "late_receiver", "late_post", "late_complete", "lock_contention"]
ENDINGS = {"wait_at_collective": "Allreduce", "wait_at_fence": "Win_fence"}
INFERRED = ["lock_contention", "wait_for_progress"]
CRITICAL_PATH = 50900041


def seconds(nanoseconds):
    return nanoseconds / 1e9


@pytest.fixture
def run_of(synthesize, tmp_path):
    return lambda simulation, **options: simulation.run(synthesize, tmp_path, **options)


def screen(run):
    return run.mpi.mpitrace("stats", run.path).stdout


def assert_all_waiting_is_accounted_for(stats):
    parts = [cause["seconds"] for cause in stats["causes"]] + [stats["cause_remainder"]["seconds"]]
    assert sum(parts) == approx(stats["time_in_mpi"]["waiting_seconds"], abs=1e-7)


def chain(kind, distance, extra):
    """Rank 0 works longer, and each rank waits for the one before it."""
    job = Simulation(distance + 1)
    for _ in range(ROUNDS):
        for rank in job.ranks[:-1] if kind == "lock_contention" else []:
            job.lock(rank)
        for rank in job.ranks:
            job.work(rank, 5 * MILLISECOND + (extra if rank == 0 else 0))
        for rank in job.ranks[:-1]:
            is_link = kind in LINKS or (kind == "wait_for_progress" and rank == 0)
            if kind in ENDINGS and rank == distance - 1:
                break
            getattr(job, kind if is_link else "late_sender")(rank, rank + 1)
        job.collective(ENDINGS.get(kind, "Barrier"))
    return job


@pytest.mark.parametrize("distance", [1, 7, 50])
@pytest.mark.parametrize("kind", [*LINKS, *ENDINGS, "wait_for_progress"])
def test_a_cause_is_found_through_any_kind_of_wait_at_any_distance(run_of, kind, distance):
    extra = 10 * MILLISECOND
    job, fixed = chain(kind, distance, extra), chain(kind, distance, 0)
    stats = run_of(job).stats
    cause = stats["causes"][0]
    assert stats["waits"][kind] > 0.9 * seconds(ROUNDS * extra)
    assert (cause["ranks"], cause["kind"]) == ([0], "stretch")
    assert cause["seconds"] == approx(seconds(ROUNDS * extra * distance), rel=0.06)
    if kind not in INFERRED:  # there no other rank runs the same stretch
        assert cause["longer_seconds"] == approx(seconds(extra), rel=0.02)
        assert cause["estimate"] is None
    assert cause["gain_seconds"] == approx(seconds(job.length - fixed.length), rel=0.06)
    assert kind != "lock_contention" or "locks" in cause["estimate"]
    assert_all_waiting_is_accounted_for(stats)


def test_only_the_first_wait_of_a_chain_is_direct(run_of):
    (cause,) = run_of(chain("late_sender", 9, 10 * MILLISECOND)).stats["causes"]
    assert cause["direct_seconds"] == approx(cause["seconds"] / 9, rel=0.02)


def phases(*extras, ranks=8, rounds=ROUNDS):
    """Each phase has its own collective, and a function (round, rank) of extra milliseconds."""
    job = Simulation(ranks)
    for number in range(rounds):
        for extra, ending in zip(extras, ["Allreduce", "Barrier"]):
            for rank in job.ranks:
                job.work(rank, (2 + extra(number, rank)) * MILLISECOND)
            job.collective(ending)
    return job


def on_ranks(*ranks, extra):
    return lambda _, rank: extra * (rank in ranks)


def test_two_causes_are_told_apart_and_their_gains_add_up(run_of):
    stats = run_of(phases(on_ranks(2, extra=3), on_ranks(6, extra=8))).stats
    assert [(cause["ranks"], cause["before_call"]) for cause in stats["causes"]] == [
        ([6], "MPI_Barrier"), ([2], "MPI_Allreduce")]
    assert [cause["seconds"] for cause in stats["causes"]] == approx([1.12, 0.42], rel=0.01)
    assert [cause["gain_seconds"] for cause in stats["causes"]] == approx([0.16, 0.06], rel=0.01)
    assert stats["top_causes"]["gain_seconds"] == approx(0.22, rel=0.01)


def test_ranks_that_are_slow_in_the_same_stretch_are_one_cause(run_of):
    (cause,) = run_of(phases(on_ranks(1, 4, 5, extra=4))).stats["causes"]
    assert cause["ranks"] == [1, 4, 5] and cause["text"].startswith("Ranks 1,4-5 caused 400 ms")
    assert cause["gain_seconds"] == approx(0.08, rel=0.01)
    shared = phases(lambda *_: 4 * 3 / 8)
    assert cause["shared_gain_seconds"] == approx(ROUNDS * 0.006 - seconds(shared.length), rel=0.01)


def test_a_cause_that_moves_between_ranks_is_one_cause(run_of):
    (cause,) = run_of(phases(lambda number, rank: 6 * (rank == number % 8), rounds=24)).stats[
        "causes"]
    assert cause["ranks"] == list(range(8)) and "One or another takes 6.0 ms" in cause["text"]
    assert cause["gain_seconds"] == approx(24 * 0.006, rel=0.05)


def test_a_run_with_nothing_but_noise_has_no_cause(run_of):
    noise = random.Random(1)
    run = run_of(phases(lambda *_: noise.uniform(0, 0.03), rounds=200))
    assert run.stats["causes"] == [] and " caused " not in screen(run)
    assert_all_waiting_is_accounted_for(run.stats)


def test_a_cause_off_the_critical_path_gains_nothing_and_says_so(run_of):
    job = Simulation(4)
    for _ in range(ROUNDS):
        for rank, time in enumerate([9, 1, 1, 1]):
            job.work(rank, time * MILLISECOND)
        job.late_sender(0, 1)
        job.late_sender(2, 3)
    job.work(3, 300 * MILLISECOND)
    (cause,) = run_of(job).stats["causes"]
    assert (cause["rank"], cause["gain_seconds"], cause["critical_seconds"]) == (0, 0, 0)
    assert cause["text"].endswith("That is off the critical path, so fixing it gains nothing.")


def test_a_gain_ends_where_the_next_rank_becomes_the_last(run_of):
    job = Simulation(4)
    for _ in range(ROUNDS):
        for rank, time in enumerate([9, 1, 1, 1]):
            job.work(rank, time * MILLISECOND)
        job.late_sender(0, 1)
        job.late_sender(2, 3)
    job.work(3, 100 * MILLISECOND)
    assert run_of(job).stats["causes"][0]["gain_seconds"] == approx(0.18 - 0.12, rel=0.01)


def test_ranks_that_work_under_one_lock_would_gain_all_their_waiting_for_it(run_of):
    job = Simulation(4)
    free = 0
    for rank in [*job.ranks] * ROUNDS:
        job.call(rank, "Win_lock", 0, needs=free)
        job.work(rank, 5 * MILLISECOND)
        job.call(rank, "Win_unlock", 0)
        free = job.now[rank]
    (cause,) = run_of(job).stats["causes"]
    assert cause["ranks"] == [0, 1, 2, 3] and "each holds a lock between" in cause["text"]
    assert cause["gain_seconds"] == approx(3 * ROUNDS * 0.005, rel=0.01)


def test_a_killed_run_has_its_causes(run_of):
    stats = run_of(chain("late_sender", 7, 10 * MILLISECOND), killed=True).stats
    assert not stats["complete"] and stats["causes"][0]["ranks"] == [0]
    assert stats["causes"][0]["seconds"] == approx(ROUNDS * 7 * 0.01, rel=0.02)


def random_program(seed, extra):
    """Returns the program and its slow rank. The others differ by a twentieth."""
    choice = random.Random(seed)
    job = Simulation(choice.randint(3, 24))
    slow = choice.choice(job.ranks)
    order = choice.sample(job.ranks, len(job.ranks))
    link = getattr(job, choice.choice(LINKS[:4]))
    exchanges = [job.halo, lambda: job.collective("Allreduce"), lambda: job.collective("Win_fence"),
                 lambda: [link(*pair) for pair in zip(order, order[1:])],
                 lambda: job.broadcast(order[0])]
    steps = choice.sample(exchanges, choice.randint(1, 4))
    slow_step = choice.randrange(len(steps))
    for _ in range(ROUNDS):
        for number, exchange in enumerate(steps):
            for rank in job.ranks:
                job.call(rank, "Comm_rank")
                job.work(rank, choice.uniform(2, 2.1) * MILLISECOND)
                job.work(rank, extra * ((rank, number) == (slow, slow_step)))
                job.call(rank, ["Start", "Waitall", "Request_free", "Comm_rank"][number])
            exchange()
        job.collective("Barrier")
    return job, slow


@pytest.mark.parametrize("seed", range(30))
def test_in_any_program_the_slow_rank_is_named_and_its_gain_is_right(run_of, seed):
    (job, slow), (fixed, _) = random_program(seed, 8 * MILLISECOND), random_program(seed, 0)
    stats = run_of(job).stats
    cause, path = stats["causes"][0], stats["critical_path"]
    assert stats["time_in_mpi"]["waiting_seconds"] == approx(seconds(job.waited), rel=0.01)
    assert_all_waiting_is_accounted_for(stats)
    assert cause["ranks"] == [slow]
    assert cause["seconds"] == approx(seconds(job.waited - fixed.waited), rel=0.1)
    assert cause["gain_seconds"] == approx(seconds(job.length - fixed.length), rel=0.03)
    assert path["seconds"] == approx(stats["efficiency"]["seconds"], rel=0.001)
    assert sum(row["seconds"] for row in path["ranks"]) == approx(path["seconds"])
    assert sum(row["seconds"] for row in path["stretches"]) == approx(path["seconds"])


def relay(latency):
    """Four ranks work one after another."""
    job = Simulation(4, latency)
    for _ in range(ROUNDS):
        for rank in job.ranks:
            job.work(rank, 5 * MILLISECOND)
            job.late_complete(rank, (rank + 1) % 4)
    return job


def test_communication_efficiency_is_split_by_a_replay_on_an_ideal_network(run_of):
    job = relay(latency=MILLISECOND)
    efficiency = run_of(job).stats["efficiency"]
    assert efficiency["serialization"] == approx(1 / 4, rel=0.01)
    assert efficiency["transfer"] == approx(relay(latency=0).length / job.length, rel=0.01)
    assert efficiency["communication"] == approx(efficiency["serialization"]
                                                 * efficiency["transfer"])


@pytest.fixture
def two_causes(run_of):
    return run_of(phases(on_ranks(2, extra=3), on_ranks(6, extra=8)))


def test_the_critical_path_has_each_slow_rank_for_as_long_as_it_works(two_causes):
    path = two_causes.stats["critical_path"]
    assert [row["rank"] for row in path["ranks"][:2]] == [6, 2]
    assert [row["seconds"] for row in path["ranks"][:2]] == approx([0.2, 0.1], rel=0.01)
    assert path["imbalance_seconds"] == approx(ROUNDS * 0.011 * 7 / 8, rel=0.01)


def path_in_paraver(trace):
    changes = [(event.row[0], event.time) for event in trace.events
               if CRITICAL_PATH in dict(event.pairs)]
    return [(rank, begin, end) for (rank, begin), (_, end) in zip(changes[::2], changes[1::2])]


def test_both_viewers_get_the_critical_path_whether_or_not_the_run_was_analysed(two_causes):
    path = Perfetto(two_causes).path
    assert [rank for rank, begin, end in path if end - begin > MILLISECOND] == [2, 6] * ROUNDS
    assert all(one[2] == other[1] for one, other in zip(path, path[1:]))
    assert path_in_paraver(Paraver(two_causes)) == path == Perfetto(two_causes).path


def test_a_cut_has_its_part_of_the_critical_path(two_causes):
    options = ["--from", "30ms", "--to", "55ms", "--ranks", "5-7"]
    path = Perfetto(two_causes, *options).path
    assert [rank for rank, _, _ in path] == [6, 6, 6]
    assert (path[0][1], path[-1][2]) == (30 * MILLISECOND, 55 * MILLISECOND)
    assert path_in_paraver(Paraver(two_causes, *options)) == [
        (rank, begin - 30 * MILLISECOND, end - 30 * MILLISECOND) for rank, begin, end in path]


def test_the_screen_leads_with_the_causes_and_fits(two_causes):
    lines = screen(two_causes).splitlines()
    text = " ".join(" ".join(lines[1:]).split())
    assert len(lines) < 24 and text.startswith(" ".join(
        cause["text"] for cause in two_causes.stats["causes"]))
    assert text.startswith("Rank 6 caused 1.1 s of waiting. It takes 8.0 ms longer than the others")
    assert "Without that, the job would end 160 ms (53%) sooner" in text


def test_a_kept_analysis_has_the_same_causes(two_causes):
    first = two_causes.stats
    assert json.loads(two_causes.mpi.mpitrace("stats", two_causes.path, "--json").stdout) == first


def test_a_rank_that_is_only_waited_for_in_mpi_finalize_is_named(run_of):
    job = Simulation(4)
    job.collective("Barrier")
    for rank in job.ranks:
        job.work(rank, (1500 if rank == 2 else 300) * MILLISECOND)
    assert ("Rank 2 finished last. A mean rank reached MPI_Finalize 900 ms earlier, which wastes "
            "60% of the time.") in " ".join(screen(run_of(job)).split())


@pytest.mark.parametrize("first_steps, turns_slow", [(1, False), (100, True)])
def test_a_set_up_without_calls_is_no_measure_for_what_follows(run_of, first_steps, turns_slow):
    job = Simulation(2)
    job.collective("Barrier")
    for steps, extra in (first_steps, 0), (100, 4):
        for _ in range(steps):
            for rank in job.ranks:
                job.work(rank, 500 * MILLISECOND / steps * (1 + extra * rank))
            job.collective("Allreduce")
    assert bool(run_of(job).stats["slowdown"]) == turns_slow


def test_a_cause_and_its_finding_round_the_same_wait_alike(run_of):
    job = Simulation(2)
    job.collective("Barrier")
    job.work(0, 1080 * MILLISECOND)
    job.collective("Allreduce")
    text = screen(run_of(job))
    assert "caused 1.1 s" in text and "cost 1.1 s" in text and "of the 1.1 s" in text


def test_one_long_delay_is_not_said_of_all_the_ranks_of_its_cause(run_of):
    job = Simulation(4)
    job.collective("Barrier")
    for step in range(ROUNDS):
        for rank in job.ranks:
            extra = {1: 900 * (step == 7), 2: 10}.get(rank, 0)
            job.work(rank, (5 + extra) * MILLISECOND)
        job.collective("Barrier")
    cause = run_of(job).stats["causes"][0]
    assert cause["ranks"] == [1, 2] and "One or another took 900 ms longer" in cause["text"]
