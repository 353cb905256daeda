"""One clock across hosts: synthetic runs against the truth, and real ranks on shifted clocks."""

import json
import re
from collections import defaultdict, namedtuple

import pytest

from harm import EVENTS, OBJECT, Copy
from harness import unshared
from scenarios import named

MICROSECOND, MILLISECOND, HOUR = 10**3, 10**6, 3600 * 10**9
BAD_CLOCKS = {"drift": 50e-6, "wander": 20e-6, "skew": 3}

Call = namedtuple("Call", "name begin end peer")


def timelines(run, dump=None):
    """Each rank's calls."""
    ranks = defaultdict(list)
    for line in dump or run.dump:
        rank, _, begin, seconds, name, *rest = line.split()
        begin = int(begin.replace(".", ""))
        peer = next((word[5:] for word in rest if word.startswith("peer=")), None)
        ranks[int(rank)].append(Call(name, begin, begin + int(seconds.replace(".", "")), peer))
    return [ranks[rank] for rank in sorted(ranks)]


def early_arrivals(ranks, send="MPI_Send", receive="MPI_Recv"):
    sends, receives = defaultdict(list), defaultdict(list)
    for rank, calls in enumerate(ranks):
        for call in named(calls, send):
            sends[str(rank), call.peer].append(call.begin)
        for call in named(calls, receive):
            receives[call.peer, str(rank)].append(call.end)
    assert sends
    return sum(end < begin for pair in sends for begin, end in zip(sends[pair], receives[pair]))


def early_exits(ranks, entered, left=None):
    """How often a rank ends its Nth call of `left` before another begins its Nth of `entered`."""
    rounds = list(zip(zip(*(named(calls, entered) for calls in ranks)),
                      zip(*(named(calls, left or entered) for calls in ranks))))
    assert rounds
    return sum(min(call.end for call in outs) < max(call.begin for call in ins)
               for ins, outs in rounds)


def worst_error(ranks, truth):
    """The most that any rank is off from the first, where both are in the same step."""
    errors = [[call.begin - true.begin for call, true in zip(*pair)] for pair in zip(ranks, truth)]
    return max(abs(error - step[0]) for step in zip(*errors) for error in step)


@pytest.fixture
def an_hour(synthesize):
    """A run on bad clocks, its timelines, and how far those are from the truth. Calls overlap for
    4 us to 16 us."""
    def make(pattern, ranks=4, hosts=4, calls=4000, clocks=BAD_CLOCKS, **options):
        options |= {"ranks": ranks, "calls": calls, "step": 20 * MICROSECOND, "gap": HOUR // calls}
        run = synthesize(pattern, hosts=hosts, **clocks, **options)
        aligned = timelines(run)
        assert run.stats["clocks"]["count"] == hosts and run.stats["clocks"]["violations"] == 0
        return run, aligned, worst_error(aligned, timelines(synthesize(pattern, **options)))
    return make


def stats_text(run):
    return " ".join(run.mpi.mpitrace("stats", run.path).stdout.split())


def uncertainty(run):
    return run.stats["clocks"]["uncertainty_seconds"] * 1e9


@pytest.mark.parametrize("pattern, call, options", [
    ("collectives", "MPI_Barrier", {"ranks": 8}),
    ("collectives", "MPI_Allreduce", {"killed": True}),
    ("fences", "MPI_Win_fence", {}),
])
def test_collectives_align_an_hour_of_changing_drift(an_hour, pattern, call, options):
    run, ranks, error = an_hour(pattern, **options)
    assert early_exits(ranks, call) == 0
    assert error < 10 * MICROSECOND
    assert error <= uncertainty(run) < MILLISECOND


@pytest.mark.parametrize("options", [{}, {"killed": True}, {"bare": True}], ids=str)
def test_messages_align_hosts_that_are_connected_only_indirectly(an_hour, options):
    run, ranks, error = an_hour("chain", **options)
    assert early_arrivals(ranks) == 0
    assert error < 30 * MICROSECOND  # over three links
    assert error <= uncertainty(run) < 3 * MILLISECOND


def test_a_long_chain_of_hosts_is_aligned(an_hour):
    run, ranks, error = an_hour("chain", ranks=40, hosts=40)
    assert early_arrivals(ranks) == 0
    assert error < 400 * MICROSECOND  # over 39 links
    assert error <= uncertainty(run)


def test_one_way_traffic_stays_in_order_and_within_the_uncertainty(an_hour):
    run, ranks, error = an_hour("pipeline")
    assert early_arrivals(ranks) == 0
    assert error <= uncertainty(run)


def test_a_clock_that_is_bounded_on_one_side_only_is_reported(an_hour):
    run, ranks, _ = an_hour("pipeline", bare=True)
    assert early_arrivals(ranks) == 0
    assert (run.stats["clocks"]["loose"], run.stats["clocks"]["uncertainty_seconds"]) == (3, None)
    assert "3 of them may be off by any amount" in run.mpi.mpitrace("merge", run.path).stderr


def test_the_worst_figure_is_said_to_leave_out_the_loose_clocks(synthesize):
    run = synthesize("chain", ranks=3, hosts=3, calls=40, bare=True)
    path = run.path / "raw/rank-2.events"
    path.write_bytes(path.read_bytes()[:-200])
    assert re.search(r"3 clocks; 1 of them may be off by any amount, .*; the others are aligned to "
                     r"within .* at worst", run.mpi.mpitrace("merge", run.path, status=1).stderr)


def test_a_passive_target_program_is_aligned_by_its_window(an_hour):
    run, ranks, error = an_hour("rma", clocks={"drift": 50e-6, "skew": 3})
    assert early_exits(ranks, "MPI_Win_allocate") == early_exits(ranks, "MPI_Win_free") == 0
    assert error < 10 * MICROSECOND < uncertainty(run)


def test_the_uncertainty_covers_drift_that_a_killed_run_cannot_show(an_hour):
    run, _, error = an_hour("rma", killed=True)
    assert 100 * MILLISECOND < error <= uncertainty(run)


def test_post_comes_before_complete_and_complete_before_wait(synthesize):
    ranks = timelines(synthesize("epochs", hosts=2, calls=6000, drift=2e-3, killed=True))
    assert early_exits(ranks, "MPI_Win_post", "MPI_Win_complete") == 0
    assert early_exits(ranks, "MPI_Win_complete", "MPI_Win_wait") == 0


def test_orders_that_are_not_in_the_sample_hold_too(an_hour):
    """The drift changes by so much that a map through the sample misses the messages between."""
    run, ranks, _ = an_hour("chain", ranks=2, hosts=2, calls=30000, clocks={"wander": 0.2})
    assert run.stats["clocks"]["passes"] > 2
    assert early_arrivals(ranks) == 0


@pytest.mark.parametrize("pattern, hosts, hours, step", [
    ("chain", 100, 1, 20000), ("collectives", 100, 1, 1000), ("chain", 100, 3, 2000)])
def test_a_few_repairs_leave_no_order_broken(synthesize, pattern, hosts, hours, step):
    """The sample is too thin for these clocks, so the first maps break many thousands."""
    run = synthesize(pattern, ranks=hosts, hosts=hosts, calls=10000, step=step,
                     gap=hours * HOUR // 10000, **BAD_CLOCKS | {"wander": 1e-3})
    assert run.stats["clocks"]["violations"] == 0
    assert 2 < run.stats["clocks"]["passes"] <= 12


def test_a_repair_that_needs_no_further_pass_leaves_no_order_broken(an_hour):
    """The check finds five orders broken, each by less than all others have to spare."""
    run, ranks, _ = an_hour("collectives", ranks=100, hosts=100)
    assert run.stats["clocks"]["passes"] == 2
    assert early_exits(ranks, "MPI_Barrier") == early_exits(ranks, "MPI_Allreduce") == 0


@pytest.mark.parametrize("pattern", ["chain", "collectives"])
@pytest.mark.parametrize("hours", [1, 10])
def test_ten_hours_take_no_more_passes_than_one(synthesize, pattern, hours):
    run = synthesize(pattern, ranks=16, hosts=16, calls=hours * 10000, step=20 * MICROSECOND,
                     gap=HOUR // 10000, **BAD_CLOCKS)
    assert (run.stats["clocks"]["passes"], run.stats["clocks"]["violations"]) == (2, 0)


def test_a_clock_that_stood_still_is_put_right(an_hour):
    run, ranks, error = an_hour("chain", clocks=BAD_CLOCKS | {"freeze": 0.5})
    assert early_arrivals(ranks) == 0
    assert error <= uncertainty(run)


def test_a_thousand_hosts_are_aligned(synthesize):
    run = synthesize("collectives", ranks=1000, hosts=1000, calls=30, gap=10**9, **BAD_CLOCKS)
    assert early_exits(timelines(run), "MPI_Barrier") == 0


def test_events_that_contradict_each_other_are_reported_everywhere(synthesize):
    run = synthesize("paradox", hosts=2, calls=200, **BAD_CLOCKS)
    count = early_arrivals(timelines(run))
    assert 1 <= count == run.stats["clocks"]["violations"] <= 2
    words = f"the events contradict each other, so {count} of the messages"
    assert words in run.mpi.mpitrace("merge", run.path).stderr
    assert words in stats_text(run)
    assert run.unchecked_archive.properties["MPITRACE::CLOCK_ORDER_VIOLATIONS"] == str(count)


def test_a_contradiction_between_ranks_of_one_host_is_counted_too(synthesize):
    run = synthesize("hasty", ranks=4, hosts=2, calls=1000, step=20 * MICROSECOND)
    assert early_exits(timelines(run)[:2], "MPI_Bcast") == 1
    assert "the events contradict each other, so 1 of the messages" in stats_text(run)


def test_one_contradiction_breaks_no_other_order_in_a_long_run(synthesize):
    run = synthesize("paradox", hosts=2, calls=30000, step=500, gap=48 * HOUR // 30000,
                     **BAD_CLOCKS)
    assert 1 <= early_arrivals(timelines(run)) == run.stats["clocks"]["violations"] <= 2


@pytest.mark.parametrize("pattern, call, lost", [
    ("collectives", "MPI_Barrier", EVENTS), ("windows", "MPI_Win_fence", OBJECT)])
def test_a_damaged_rank_does_not_misalign_the_others(synthesize, tmp_path, pattern, call, lost):
    copy = Copy(synthesize(pattern, ranks=4, hosts=4, calls=3000, gap=HOUR // 3000, chunk=1024,
                           step=20 * MICROSECOND, **BAD_CLOCKS), tmp_path)
    chunks = list(copy.chunks(lost))
    copy.flip(chunks[len(chunks) // 2].end - 1)
    ranks = timelines(copy, copy.read("dump").splitlines())
    assert early_exits([ranks[0], *ranks[2:]], call) == 0
    if lost == EVENTS:
        assert early_exits([calls[:1000] for calls in ranks], call) == 0


def test_the_uncertainty_is_in_every_output_of_a_run_with_several_clocks(synthesize):
    run = synthesize("mixed", ranks=4, hosts=2, calls=90, **BAD_CLOCKS)
    sentence = re.search(r"2 clocks, aligned to within .* at worst",
                         run.mpi.mpitrace("merge", run.path, "-f", "paraver,perfetto").stderr)[0]
    assert f"# {sentence}\n" in (run.path / "trace.prv").read_text()
    assert json.loads((run.path / "trace.json").read_text())["metadata"]["clocks"] == sentence
    assert sentence in stats_text(run)
    assert run.archive.properties["MPITRACE::CLOCKS"] == sentence
    assert int(run.archive.properties["MPITRACE::CLOCK_UNCERTAINTY_NS"]) == round(uncertainty(run))


def test_hosts_that_never_communicate_keep_their_wall_clocks(synthesize):
    run = synthesize("ring", hosts=2, calls=0, bare=True, skew=3)
    assert run.stats["clocks"]["loose"] == 1
    assert run.stats["seconds"] == pytest.approx(3, abs=1e-3)


def test_one_clock_needs_no_pass_and_no_word(synthesize):
    run = synthesize("ring")
    assert (run.stats["clocks"]["passes"], uncertainty(run)) == (0, 0)
    assert run.mpi.mpitrace("merge", run.path).stderr.count("clock") == 0


HOSTS = [(1000, 0), (50, 7), (90000, -4)]  # seconds added to the monotonic and to the wall clock


def start_on_hosts(mpi, program, *arguments, ranks=len(HOSTS), env=None):
    unshare = ["unshare", "--uts", "--time", "--fork"]
    preload = f"{mpi.compile('wrong_wall_clock.c', shared=True)}:{mpi.library}"
    program = mpi.compile(program) if isinstance(program, str) else program
    # The launcher and its ranks must be one user, so they share any user namespace.
    command = [*unshared(trial=[*unshare, "hostname", "node"]), *mpi.mpirun(1)[:-2]]
    for rank in range(ranks):
        number = rank % len(HOSTS)
        monotonic, wall = HOSTS[number]
        command += [*([":"] if rank else []), "-n", 1, *unshare, "--monotonic", monotonic,
                    "sh", "-c", 'hostname "$0" && exec env "$@"', f"node{number}",
                    f"WALL_SECONDS={wall}", f"LD_PRELOAD={preload}", program, *arguments]
    return mpi.launch(command, env={"MPITRACE_CLOCK": "monotonic"} | (env or {}))


def assert_near_the_truth(job, archive):
    assert sorted(archive.hosts.values()) == ["node0", "node1", "node2"]
    truth = {int(rank): (int(before), int(after))
             for rank, before, after in re.findall(r"true (\d+) (\d+) (\d+)", job.stdout)}
    first, *others = archive.calls("MPI_Type_contiguous")
    assert len(others) == 2
    for call in others:
        assert (truth[call.rank][0] - truth[0][1] - uncertainty(job.run)
                <= call.enter.time - first.enter.time
                <= truth[call.rank][1] - truth[0][0] + uncertainty(job.run))


def archived(archive):
    return [[Call(call.name, call.enter.time, call.leave.time, None)
             for call in archive.calls(rank=rank)] for rank in range(len(HOSTS))]


@pytest.mark.parametrize("scenario", ["two-sided", "hang"])
def test_real_messages_and_barriers_are_in_order_on_shifted_clocks(mpi, scenario):
    with start_on_hosts(mpi, "clocks.c", scenario) as job:
        job.wait_for_output("true", len(HOSTS))
        if scenario != "hang":
            job.wait()
    archive = job.run.partial_archive if scenario == "hang" else job.run.archive
    ranks = archived(archive)
    assert early_exits(ranks, "MPI_Barrier") == 0
    for sender, receiver in zip(ranks, ranks[1:] + ranks):
        pairs = list(zip(named(sender, "MPI_Sendrecv"), named(receiver, "MPI_Sendrecv")))
        assert len(pairs) == 20 and all(send.begin <= receive.end for send, receive in pairs)
        pairs = list(zip(named(ranks[0], "MPI_Bcast"), named(receiver, "MPI_Bcast")))
        assert pairs and all(root.begin <= member.end for root, member in pairs)
    assert_near_the_truth(job, archive)


def test_real_fences_are_in_order_on_shifted_clocks(mpi):
    job = start_on_hosts(mpi, "clocks.c", "one-sided").wait()
    closing = [named(calls, "MPI_Win_fence")[1:] for calls in archived(job.run.archive)]
    assert early_exits(closing, "MPI_Win_fence") == 0
    assert_near_the_truth(job, job.run.archive)


@pytest.mark.parametrize("program, arguments, ranks, env", [
    ("messages.c", [], 2, {}),
    ("collectives.c", [], 3, {}),
    ("communicators.c", [], 3, {}),
    ("medley.c", [5], 2, {"MPITRACE_CALLS": "-MPI_Isend,-MPI_Ibarrier,-MPI_Wait"}),
], ids=["messages", "collectives", "communicators", "filtered"])
def test_no_order_is_claimed_that_a_real_mpi_does_not_keep(mpi, program, arguments, ranks, env):
    job = start_on_hosts(mpi, program, *arguments, ranks=ranks, env=env).wait()
    clocks = job.run.stats["clocks"]
    assert (clocks["count"], clocks["loose"], clocks["violations"]) == (ranks, 0, 0)
