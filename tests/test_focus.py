"""--from, --to and --region; the table of regions; pauses; and efficiency over time."""

import json
import random
import re
import shlex
import shutil
from collections import Counter

import pytest

from test_distributed_merge import merge

SLOW = "slow <étape> d'été"
STEPS = {"even": 60, SLOW: 12, "again": 60}


def staged(mpi, *stages):
    return mpi.run(mpi.compile("stages.c", flags=[f"-I{mpi.prefix}/include"]), *stages)


@pytest.fixture(scope="module")
def job(any_mpi):
    return staged(any_mpi, *STEPS)


def text(run, *options, **settings):
    return run.mpi.mpitrace("stats", run.path, *options, **settings).stdout


def figures(run, *options):
    return json.loads(text(run, "--json", *options))


def measured(job, *stages):
    """Each rank's seconds and useful seconds in these stages, as the program timed them."""
    sums = [[0, 0], [0, 0]]
    for name, rank, seconds, useful in (line.rsplit(" ", 3) for line in job.stdout.splitlines()):
        if name in stages:
            sums[0][int(rank)] += float(seconds)
            sums[1][int(rank)] += float(useful)
    return sums


def assert_efficiency(found, job, *stages):
    seconds, useful = measured(job, *stages)
    assert found["parallel"] == pytest.approx(sum(useful) / 2 / max(seconds), abs=0.05)
    assert found["load_balance"] == pytest.approx(sum(useful) / 2 / max(useful), abs=0.05)


def imposed(job, stage=SLOW):
    """How long rank 0 had to wait in a slow stage."""
    _, useful = measured(job, stage)
    return useful[1] - useful[0]


def span_of(run, region):
    """When the last rank entered it, and when the first left."""
    lines = run.mpi.mpitrace("dump", run.path, "--all").stdout.splitlines()
    enters, leaves = ([float(line.split()[2]) for line in lines
                       if re.search(f" region_{kind} name=\"?{re.escape(region)}", line)]
                      for kind in ("enter", "leave"))
    return max(enters), min(leaves)


def test_a_pause_is_outside_the_efficiencies(job):
    efficiency = job.run.stats["efficiency"]
    assert_efficiency(efficiency, job, *STEPS)
    assert efficiency["paused_seconds"] > 0.2
    assert any("in which calls were only counted" in note for note in efficiency["notes"])


def test_a_rank_that_pauses_alone_does_not_seem_idle(any_mpi):
    """Rank 0 does no work, and its pause takes half of the run."""
    stats = any_mpi.run("profiled.c", "pause").run.stats
    assert stats["by_rank"][0]["paused_seconds"] > 0.2 > stats["efficiency"]["paused_seconds"]
    assert stats["efficiency"]["communication"] > 0.7


@pytest.mark.parametrize("region", ["even", SLOW])
def test_a_region_has_its_own_efficiency_and_calls(job, region):
    stats = figures(job.run, "--region", region)
    assert stats["focus"]["region"] == region
    assert_efficiency(stats["efficiency"], job, region)
    assert [(row["name"], row["count"]) for row in stats["calls"]] == [
        ("MPI_Allreduce", 2 * STEPS[region])]
    assert {row["name"]: row["visits"] for row in stats["regions"]} == {
        "all": 2, region: 2, "sum": 2 * STEPS[region]}
    assert stats["values"][0]["count"] == 2 * STEPS[region]
    assert sum(row["seconds"] for row in stats["intervals"]) == pytest.approx(
        stats["efficiency"]["seconds"], rel=0.1)

    (row,) = [row for row in job.run.stats["regions"] if row["name"] == region]
    for key in "parallel", "load_balance", "communication":
        assert row[key] == pytest.approx(stats["efficiency"][key])
    assert row["waiting_seconds"] == pytest.approx(stats["time_in_mpi"]["waiting_seconds"])


def test_waiting_goes_to_the_innermost_region_and_to_those_around_it(job):
    rows = {row["name"]: row for row in job.run.stats["regions"]}
    waiting = job.run.stats["time_in_mpi"]["waiting_seconds"]
    assert rows[SLOW]["waiting_seconds"] > 0.8 * imposed(job)
    assert rows[SLOW]["exclusive_waiting_seconds"] == rows[SLOW]["exclusive_mpi_seconds"] == 0
    assert rows["all"]["waiting_seconds"] == pytest.approx(waiting)
    assert rows["sum"]["exclusive_waiting_seconds"] == pytest.approx(waiting)
    assert {row["region"] for row in job.run.stats["findings"] + job.run.stats["hot_spots"]} == {
        "sum"}
    assert "(region 'sum')" in " ".join(text(job.run, "--findings").split())
    assert text(job.run, "--by", "finding").splitlines()[1].endswith("region")


def test_a_run_without_regions_has_no_column_for_them(synthesize):
    run = synthesize("chain", ranks=3, calls=100, step=10**7)
    assert run.stats["findings"][0]["region"] is None
    assert "region" not in text(run, "--by", "finding,spot")


def test_a_span_has_its_own_efficiency_and_findings(job):
    begin, end = span_of(job.run, SLOW)
    options = "--from", f"{begin}s", "--to", f"{end * 1000:.6f} MS"
    stats = figures(job.run, *options)
    assert_efficiency(stats["efficiency"], job, SLOW)
    worst = stats["findings"][0]
    assert (worst["rank"], worst["caused_by"]) == (0, 1)
    assert 0.8 * imposed(job) < worst["seconds"] <= end - begin
    screen = text(job.run, *options).splitlines()
    assert f"from {begin} s to {end} s" in screen[0] and len(screen) < 24
    assert screen[-1].endswith(f"--from {begin} --to {end} --all")


@pytest.fixture(scope="module")
def twice(any_mpi):
    """The same code is slow in two regions, with an even one between."""
    return staged(any_mpi, "first/slow", "even", "second/slow")


def assert_causes_add_up(stats):
    assert sum(cause["seconds"] for cause in stats["causes"]) + stats["cause_remainder"][
        "seconds"] == pytest.approx(stats["time_in_mpi"]["waiting_seconds"])


@pytest.mark.parametrize("by", ["region", "span"])
def test_a_part_has_its_own_cause_gain_and_critical_path(twice, by):
    begin, end = span_of(twice.run, "second")
    options = ["--region", "second"] if by == "region" else ["--from", begin, "--to", end]
    stats = figures(twice.run, *options)
    cause = stats["causes"][0]
    assert (cause["rank"], cause["region"]) == (1, "slow")
    assert cause["seconds"] == pytest.approx(imposed(twice, "second/slow"), rel=0.3)
    assert cause["gain_seconds"] == pytest.approx(imposed(twice, "second/slow"), rel=0.3)
    assert_causes_add_up(stats)
    share = int(re.search(r"\((\d+)%\) sooner", cause["text"])[1]) / 100
    assert share == pytest.approx(
        cause["gain_seconds"] / twice.run.stats["efficiency"]["seconds"], abs=0.011)

    seconds, useful = measured(twice, "second/slow")
    path = stats["critical_path"]
    assert path["seconds"] == pytest.approx(max(seconds), rel=0.15)
    assert path["ranks"][0]["rank"] == 1
    assert {row["region"] for row in path["stretches"] if row["seconds"] > 0.1} <= {"slow", "sum"}
    assert stats["efficiency"]["transfer"] == pytest.approx(max(useful) / max(seconds), abs=0.05)


def test_a_part_has_no_cause_of_another(twice):
    stats = figures(twice.run, "--region", "even")
    assert sum(cause["seconds"] for cause in stats["causes"]
               if cause["region"] == "slow") < imposed(twice, "first/slow") / 10
    assert_causes_add_up(stats)


def test_a_cause_may_lie_outside_the_region_that_waits_for_it(twice):
    stats = figures(twice.run, "--region", "sum")
    cause, whole = stats["causes"][0], twice.run.stats["causes"][0]
    assert (cause["rank"], cause["region"]) == (1, "slow")
    assert cause["gain_seconds"] == pytest.approx(whole["gain_seconds"], rel=0.05)
    assert_causes_add_up(stats)


def test_a_wait_that_crosses_both_edges_counts_between_them(job):
    calls = [line.split() for line in job.run.dump if re.match(" *0 .* MPI_Allreduce", line)]
    begin, end = span_of(job.run, SLOW)
    start = max((float(call[3]), float(call[2])) for call in calls
                if begin < float(call[2]) < end)[1]
    stats = figures(job.run, f"--from={start + 0.001:.9f}", f"--to={start + 0.003:.9f}")
    assert stats["waits"]["wait_at_collective"] == pytest.approx(0.002)
    assert stats["efficiency"]["parallel"] == pytest.approx(0.5)


def sums_of(stats):
    """All that should add up over the parts of a run."""
    sums = Counter(stats["waits"])
    for table, names, keys in [
            ("calls", ["name"], "count seconds bytes_sent bytes_received"),
            ("by_rank", ["rank"], "seconds waited_seconds caused_seconds bytes_sent"),
            ("regions", ["name"], "seconds exclusive_seconds mpi_seconds waiting_seconds"),
            ("values", ["name"], "count"),
            ("peers", ["from", "to"], "messages message_bytes transfers transfer_bytes"),
            ("windows", ["window_id"], "seconds puts gets atomics flushes"),
            ("epochs", ["window_id"], "fences shared_locks exclusive_locks lock_held_seconds")]:
        for row in stats[table]:
            for key in keys.split():
                sums[table, *(row[name] for name in names), key] += row[key]
    sums["in MPI"] = sum(row["mpi_seconds"] + row["other_threads_mpi_seconds"]
                         for row in stats["by_rank"])
    return sums


@pytest.mark.parametrize("seed", range(4))
def test_the_parts_of_a_run_add_up_to_the_whole(synthesize, seed):
    chance = random.Random(seed)
    run = synthesize("mixed", ranks=chance.randint(2, 6), threads=seed % 2 + 1, calls=400,
                     counters=True)
    edges = sorted(chance.sample(range(1, round(run.stats["seconds"] * 1e9)), 3))
    parts = [figures(run, *options) for options in [
        [f"--to={edges[0]}ns"], [f"--from={edges[-1]}ns"],
        *([f"--from={a}ns", f"--to={b}ns"] for a, b in zip(edges, edges[1:]))]]
    whole = sums_of(run.stats)
    del whole["calls", "MPI_Comm_rank", "count"]  # it is only counted, so it is in no part
    whole["in MPI"] -= whole.pop(("calls", "MPI_Comm_rank", "seconds"))
    assert len(whole) > 100
    found = sum(map(sums_of, parts), Counter())
    for key in whole | found:
        assert found[key] == pytest.approx(whole[key], abs=2e-8), key
    for key in "inside_mpi", "outside_mpi":
        assert sum(part["counters"][0][key] for part in parts) == pytest.approx(
            run.stats["counters"][0][key], abs=50)


def test_the_intervals_have_the_efficiencies_of_their_spans(synthesize):
    run = synthesize("chain", ranks=4, calls=200, gap=500)
    intervals = run.stats["intervals"]
    assert 15 < len(intervals) <= 50
    for row in intervals[0], intervals[7], intervals[-1]:
        part = figures(run, f"--from={row['from']:.9f}", f"--to={row['to']:.9f}")["efficiency"]
        for key in "seconds", "parallel", "load_balance", "communication":
            assert row[key] == pytest.approx(part[key])
    assert len(text(run, "--by", "time").splitlines()) == 2 + len(intervals)


def test_a_run_that_is_slow_for_a_while_says_when(job):
    slowdown = job.run.stats["slowdown"]
    width = job.run.stats["intervals"][1]["seconds"]
    assert (slowdown["from"], slowdown["to"]) == pytest.approx(span_of(job.run, SLOW),
                                                               abs=1.5 * width + 0.05)
    assert slowdown["text"] in " ".join(text(job.run).split())
    options = shlex.split(slowdown["text"].split("See why with")[1].rstrip("."))
    assert figures(job.run, *options)["efficiency"]["parallel"] == pytest.approx(
        slowdown["during"], abs=0.05)


def test_a_run_that_turns_slow_for_good_says_since_when(job):
    begin, end = span_of(job.run, SLOW)
    slowdown = figures(job.run, "--to", end)["slowdown"]
    assert (slowdown["from"], slowdown["to"]) == pytest.approx((begin, end), abs=0.15)
    assert "until" not in slowdown["text"]


def test_a_run_that_is_steady_or_turns_fast_has_no_slowdown(job, synthesize):
    assert figures(job.run, "--from", span_of(job.run, SLOW)[0])["slowdown"] is None
    for pattern in "ring", "collectives", "mixed":
        run = synthesize(pattern, ranks=4, calls=3000, step=10**6)
        assert run.stats["slowdown"] is None and "turns slow" not in text(run)


def test_a_part_before_a_hang_has_an_efficiency(synthesize):
    run = synthesize("ring", ranks=3, calls=300, deadlocked=True)
    assert run.stats["efficiency"] is None
    stats = figures(run, "--to", f"{run.stats['seconds'] / 2:.9f}")
    assert stats["efficiency"]["parallel"] > 0 and not stats["efficiency"]["notes"]
    assert not any("never returned" in line for line in stats["not_judged"])


def test_a_part_is_kept_beside_the_whole_and_never_taken_for_it(job, tmp_path):
    run = type(job.run)(job.mpi, shutil.copytree(job.run.path, tmp_path / "run"))
    choices = [[], ["--region", "even"], ["--region", SLOW], ["--from", "1"], ["--to", "1"]]
    fresh = []
    for options in choices:
        shutil.rmtree(run.path / "kept", ignore_errors=True)
        fresh.append(text(run, "--json", *options))
    assert len(set(fresh)) == len(choices)
    for index in 1, 0, 2, 2, 3, 4, 0:
        assert text(run, "--json", *choices[index]) == fresh[index]


def test_a_name_may_differ_in_case_and_outer_spaces(job):
    assert figures(job.run, "--region", f" {SLOW.upper()}\r")["focus"]["region"] == SLOW
    assert figures(job.run, "--from", "0", "--to", "1h")["focus"] is None


@pytest.mark.parametrize("command", ["stats", "report"])
@pytest.mark.parametrize("options, message", [
    (["--region", "solve"], "there is no region 'solve'; the run's regions and values are 'all', "),
    (["--region", "step"], "the run has nothing in region 'step'"),
    (["--region", "again", "--to", "0.5"], "the run has nothing in region 'again' up to 0.5 s"),
    (["--from", "2s", "--to", "2000ms"], "--to 2000ms is not after --from 2s"),
    (["--from", "1h"], "--from 1h is past the end: the run lasts"),
    (["--to", "soon"], "expected a time"),
])
def test_a_part_that_the_run_lacks_is_refused(job, command, options, message):
    done = job.mpi.mpitrace(command, job.run.path, *options, status=2)
    assert message in done.stderr and not done.stdout
    assert not (job.run.path / "report.html").exists()


def test_a_run_without_regions_or_events_says_so(any_mpi, synthesize):
    run = synthesize("ring", calls=30)
    assert "has no regions" in any_mpi.mpitrace("stats", run.path, "--region=a", status=2).stderr
    run = any_mpi.run("ring.c", env={"MPITRACE_MODE": "summary"}).run
    assert run.stats["intervals"] == []
    assert "summary mode" in any_mpi.mpitrace("stats", run.path, "--to=1ms", status=2).stderr


def test_dump_has_the_calls_that_reach_into_a_span(synthesize):
    run = synthesize("mixed", ranks=3, threads=2, calls=300)
    begin, end = (round(run.stats["seconds"] * 1e9 * share) for share in (0.3, 0.6))

    def reaches(line):
        start, length = (int(field.replace(".", "")) for field in line.split()[2:4])
        return start <= end and start + length >= begin

    for options in [], ["--all"]:
        whole, part = (run.mpi.mpitrace("dump", run.path, *options, *span).stdout.splitlines()
                       for span in ([], [f"--from={begin}ns", f"--to={end}ns"]))
        assert part == list(filter(reaches, whole)) and 0 < len(part) < len(whole) / 2


def test_an_mpi_job_analyses_the_same_part(mpi, job, tmp_path):
    options = "--region", SLOW, "--from", f"{sum(span_of(job.run, SLOW)) / 2:.3f}"
    alone = mpi.mpitrace("report", job.run.path, *options, "-o", "-").stdout
    merge(mpi, 2, job.run.path, "--stats", *options, "-o", tmp_path)
    assert (tmp_path / "report.html").read_text() == alone
    for wrong, message in [(["--stats", "--region=solve"], "there is no region 'solve'"),
                           (["--stats", "--region=step"], "nothing in region 'step'"),
                           (["--from=1"], "need --stats")]:
        assert merge(mpi, 2, job.run.path, *wrong, status=2).stderr.count(message) == 1
