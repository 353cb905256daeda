"""The profile's tables and efficiencies, and how `mpitrace stats` writes them."""

import csv
import ctypes
import io
import json
import os
import pty
import re
import shutil
import signal
import struct
import subprocess

import pytest

from harm import EVENTS, HEADER_SIZE, Copy
from harness import Run, clean_environment, wait_until

HOSTILE = '=1+1,"x"\x1b'
TABLES = {"call": "calls", "family": "families", "rank": "by_rank", "site": "sites",
          "stack": "stacks", "size": "sizes", "locality": "locality", "peer": "peers",
          "window": "windows", "epoch": "epochs", "atomic": "atomics", "target": "targets",
          "displacement": "displacements", "spot": "hot_spots", "finding": "findings"}
FLOW = "messages", "message_bytes", "transfers", "transfer_bytes"


@pytest.fixture(scope="module")
def job(mpi):
    return mpi.run("profiled.c", ranks=3, trace="run")


@pytest.fixture(scope="module")
def summary(any_mpi):
    return any_mpi.run("profiled.c", ranks=3, env={"MPITRACE_MODE": "summary"})


def text(run, *options, **settings):
    return run.mpi.mpitrace("stats", run.path, *options, **settings).stdout


def figures(run, *options):
    return json.loads(text(run, "--json", *options))


def columns(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def measured(job):
    """Seconds, useful seconds and seconds under locks, each by rank, as the program saw them."""
    lines = sorted(line.split() for line in job.stdout.splitlines())
    return [[float(line[i]) for line in lines] for i in (1, 2, 3)]


def assert_times_hold(job):
    """A busy machine can stretch any moment, so what the program timed only gives bounds."""
    seconds, useful, _ = measured(job)
    rows = job.run.stats["by_rank"]
    for row, whole, least in zip(rows, seconds, useful, strict=True):
        assert least - 0.005 < row["useful_seconds"] <= row["seconds"] - row["mpi_seconds"] + 1e-6
        # The program works for a second before MPI_Init, and again after MPI_Finalize.
        assert whole - 0.1 < row["seconds"] < whole + 0.9
    ends = sum(job.run.totals(name)["seconds"] for name in ("MPI_Init_thread", "MPI_Finalize"))
    assert sum(row["mpi_seconds"] + row["other_threads_mpi_seconds"] for row in rows) == (
        pytest.approx(job.run.stats["mpi_seconds"] - ends, abs=1e-6))
    useful = [row["useful_seconds"] for row in rows]
    runtime, mean = max(row["seconds"] for row in rows), sum(useful) / len(useful)
    efficiency = job.run.stats["efficiency"]
    assert efficiency["load_balance"] == pytest.approx(mean / max(useful))
    assert efficiency["communication"] == pytest.approx(max(useful) / runtime)
    assert efficiency["parallel"] == pytest.approx(mean / runtime)


def test_useful_time_is_what_the_program_spent_outside_mpi(job):
    assert_times_hold(job)


def test_summary_mode_has_efficiencies_too(summary):
    assert_times_hold(summary)


def test_efficiencies_follow_from_the_times_of_calls(synthesize):
    run = synthesize("chain", ranks=3, calls=100)
    useful, spans = [], []
    for rank in range(3):
        calls = run.archive.calls(rank=rank)
        assert (calls[0].name, calls[-1].name) == ("MPI_Init", "MPI_Finalize")
        spans.append(calls[-1].enter.time - calls[0].leave.time)
        useful.append(spans[-1] - sum(call.leave.time - call.enter.time for call in calls[1:-1]))
    efficiency = run.stats["efficiency"]
    assert efficiency["parallel"] == pytest.approx(sum(useful) / 3 / max(spans))
    assert efficiency["load_balance"] == pytest.approx(sum(useful) / 3 / max(useful))
    assert efficiency["mpi_share"] == pytest.approx(1 - sum(useful) / sum(spans))


def test_a_thread_that_listens_does_not_count_against_its_rank(any_mpi):
    job = any_mpi.run("profiled.c", "listen", ranks=1)
    assert_times_hold(job)
    assert job.run.stats["by_rank"][0]["other_threads_mpi_seconds"] == pytest.approx(
        job.run.totals("MPI_Recv")["seconds"])


def test_a_partial_run_says_what_its_efficiency_is_of(synthesize):
    run = synthesize("ring", ranks=4, calls=30, killed=True)
    for path in (run.path / "raw").glob("rank-[02].*"):
        path.unlink()
    assert [row["rank"] for row in run.stats["by_rank"]] == [1, 3]
    assert run.totals("MPI_Isend")["min_seconds"] > 0
    screen = text(run)
    assert "of 2 of the 4 ranks" in screen and "2 ranks had not reached MPI_Finalize" in screen
    assert "Not judged:" in screen and len(screen.splitlines()) < 24


def assert_time_adds_up(run):
    """Returns the parts of the time in MPI."""
    stats = figures(run)
    time = stats["time_in_mpi"]
    parts = [time[f"{part}_seconds"] for part in ("waiting", "not_waiting", "not_judged")]
    assert sum(parts) == pytest.approx(time["seconds"], abs=1e-6)
    assert time["waiting_seconds"] == pytest.approx(sum(stats["waits"].values()))
    by_rank = [row["mpi_seconds"] + row["other_threads_mpi_seconds"] for row in stats["by_rank"]]
    assert time["seconds"] == pytest.approx(sum(by_rank), abs=1e-6)
    spans = [row["seconds"] for row in stats["by_rank"] if row["seconds"]]
    assert time["base_seconds"] == pytest.approx(len(spans) * max(spans))
    return time


def test_the_time_in_mpi_is_waiting_not_waiting_or_not_judged(job):
    time = assert_time_adds_up(job.run)
    _, useful, _ = measured(job)
    assert time["waiting_seconds"] > useful[2] - useful[0] and time["not_judged_seconds"] == 0


def test_a_call_in_a_pause_is_not_judged(any_mpi):
    job = any_mpi.run("profiled.c", "pause")
    time = assert_time_adds_up(job.run)
    _, _, (unrecorded, _) = measured(job)
    assert time["not_judged_seconds"] > 0.9 * unrecorded > 0.1 and time["waiting_seconds"] > 0.1


def test_summary_mode_judges_nothing(summary):
    time = assert_time_adds_up(summary.run)
    assert time["not_judged_seconds"] > 0.99 * time["seconds"]


def test_time_that_no_wait_explains_is_named_by_its_calls(any_mpi):
    job = any_mpi.run("profiled.c", "reduce", ranks=1)
    assert assert_time_adds_up(job.run)["not_waiting_seconds"] >= measured(job)[2][0]
    for options in [], ["--all"]:
        screen = text(job.run, *options)
        assert "No wait" not in screen and "chiefly in MPI_Reduce_local (" in screen


def wait_for_calls(job, name, count):
    wait_until(lambda: job.runs and job.mpi.mpitrace(
        "dump", job.run.path, status=None).stdout.count(f" {name} ") == count)


def test_a_hang_counts_while_its_job_runs_and_afterwards_leaves_no_efficiency(any_mpi):
    with any_mpi.start("profiled.c", "deadlock", env={"MPITRACE_SAMPLING": "off"}) as job:
        wait_for_calls(job, "MPI_Recv", 2)
        job.kill(signal.SIGSTOP)
        wait_until(lambda: figures(job.run)["efficiency"]["parallel"] < 0.25)
        time = assert_time_adds_up(job.run)
        assert time["not_judged_seconds"] > 0.5 * time["base_seconds"]
        assert not (job.run.path / "kept/analysis").exists()
    assert_time_adds_up(job.run)
    assert job.run.stats["efficiency"] is None
    screen = text(job.run)
    assert "ranks 0-1 never returned" in job.run.stats["no_efficiency"] in screen
    assert "Parallel efficiency" not in screen and len(screen.splitlines()) < 24


def test_samples_show_how_long_a_killed_job_had_hung(any_mpi):
    with any_mpi.start("profiled.c", "deadlock") as job:
        wait_for_calls(job, "MPI_Recv", 2)
        began = figures(job.run)["seconds"]
        wait_until(lambda: any(row["on_core_seconds"] + row["off_core_seconds"] > 2 * began
                               for row in figures(job.run)["cores"]))
    assert job.run.stats["efficiency"]["parallel"] < 0.6


def test_a_killed_job_counts_its_hang_as_far_as_other_ranks_went_on(any_mpi):
    with any_mpi.start("profiled.c", "stall") as job:
        wait_for_calls(job, "MPI_Recv", 1)
        wait_for_calls(job, "MPI_Barrier", 3)
    assert assert_time_adds_up(job.run)["not_judged_seconds"] > 0.1
    assert job.run.stats["by_rank"][0]["mpi_seconds"] > 0.1
    assert job.run.stats["efficiency"]["parallel"] < 0.9


def test_every_grouping_adds_up_to_the_same(job):
    stats = figures(job.run, "--by", "site,stack")
    for table in "calls", "families", "sites", "stacks", "by_rank":
        sums = [sum(row[key] for row in stats[table]) for key in ("count", "bytes_sent")]
        assert sums == [stats["call_count"], 2047 + 10 + 24 + 24], table
    for table in "calls", "families", "sites", "stacks":
        for key, parts in ("seconds", 1), ("mean_seconds", 3):
            assert parts * sum(row[key] for row in stats[table]) == pytest.approx(
                stats["mpi_seconds"])


def test_the_spread_names_the_ranks_with_least_and_most(job):
    times = [sum(call.leave.time - call.enter.time
                 for call in job.run.archive.calls("MPI_Barrier", rank)) / 1e9 for rank in range(3)]
    barrier, put = job.run.totals("MPI_Barrier"), job.run.totals("MPI_Put")
    for end, pick in ("min", min), ("max", max):
        assert barrier[f"{end}_seconds"] == pytest.approx(pick(times))
        assert barrier[f"{end}_rank"] == times.index(pick(times))
    assert columns([put], "min_seconds", "max_seconds", "max_rank") == [(0, put["seconds"], 1)]


def test_all_that_ranks_waited_was_caused_by_ranks(job):
    stats = job.run.stats
    for key in "waited_seconds", "caused_seconds":
        assert sum(row[key] for row in stats["by_rank"]) == pytest.approx(
            sum(stats["waits"].values()))


def test_sizes_are_counted_by_powers_of_two(job):
    assert columns(job.run.stats["sizes"], "min_bytes", "max_bytes", *FLOW) == [
        (0, 0, 1, 0, 0, 0), (4, 7, 2, 10, 7, 28), (8, 15, 0, 0, 3, 24),
        (512, 1023, 1, 1023, 0, 0), (1024, 2047, 1, 1024, 0, 0)]


def test_peers_have_a_row_for_each_pair_with_traffic(job):
    assert columns(job.run.stats["peers"], "from", "to", *FLOW) == [
        (0, 1, 3, 2047, 0, 0), (0, 2, 2, 10, 0, 0), (1, 0, 0, 0, 3, 24), (1, 2, 0, 0, 7, 28)]
    assert columns(job.run.stats["locality"], "name", *FLOW) == [("same host", 5, 2057, 10, 52)]


def test_summary_mode_has_peers_and_says_what_it_lacks(summary):
    stats = summary.run.stats
    assert columns(stats["peers"], "from", "to", *FLOW) == [
        (0, 1, 3, 2047, 0, 0), (1, 0, 0, 0, 3, 24), (1, 2, 0, 0, 7, 28)]
    assert "persistent sends" in stats["notes"]["peers"][-1]
    assert "lacks 13 messages" in stats["notes"]["sizes"][0]
    assert "only counted" in text(summary.run, "--by", "window")
    assert "records no regions" in text(summary.run, "--by", "region")


def test_only_a_mishap_makes_the_screen_call_a_run_incomplete(summary, synthesize):
    screen = text(summary.run)
    assert "calls (totals only)\n" in screen and "run again with --mode trace" in screen
    assert "calls (incomplete run)\n" in text(synthesize("ring", calls=3, killed=True))


def test_a_killed_run_charges_no_count_of_calls_to_the_time_outside_mpi(synthesize):
    _, calls = synthesize("mixed", calls=90, counters=True, killed=True).stats["counters"]
    assert calls["outside_mpi"] == 0 and calls["calls"]["MPI_Win_allocate"] == 6


def test_traffic_is_summed_within_and_between_hosts(synthesize):
    stats = synthesize("ring", ranks=6, hosts=2, calls=30).stats
    hosts = [row["host"] for row in stats["by_rank"]]
    crossings = sum(hosts[rank] != hosts[rank - 1] for rank in range(6))
    assert crossings and {row["name"]: row["messages"] for row in stats["locality"]} == {
        name: 10 * links for name, links in (("same host", 6 - crossings),
                                             ("between hosts", crossings)) if links}


def test_too_many_pairs_are_joined_in_blocks_and_lose_no_traffic(synthesize):
    run = synthesize("everywhere", ranks=600, calls=510)
    done = run.mpi.mpitrace("stats", run.path, "--by", "peer", "--csv")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert "first of a block of 2" in done.stderr
    assert {int(row["from"]) for row in rows} == set(range(0, 600, 2))
    assert sum(int(row["transfers"]) for row in rows) == 600 * 480


def test_windows_have_their_traffic_and_flushes(job):
    assert set(columns(job.run.stats["windows"], "window", "ranks", "puts", "gets", "atomics",
                       "bytes_sent", "bytes_received", "flushes", "transfers_per_flush")) == {
        (HOSTILE, 3, 6, 1, 3, 48, 4, 2, 3), ("active", 3, 0, 0, 0, 0, 0, 0, None)}
    assert columns(job.run.stats["atomics"], "call", "operator", "datatype", "count", "bytes") == [
        ("MPI_Accumulate", "MPI_SUM", "MPI_INT", 3, 24)]


def test_windows_have_their_epochs_and_the_time_of_their_locks(job):
    epochs = job.run.stats["epochs"]
    assert set(columns(epochs, "window", "fences", "access_epochs", "exposure_epochs",
                       "shared_locks", "exclusive_locks", "lock_contention_seconds")) == {
        (HOSTILE, 0, 0, 0, 1, 1, 0), ("active", 6, 1, 1, 0, 0, 0)}
    (locked,) = [row for row in epochs if row["window"] == HOSTILE]
    locks, unlocks = (job.run.archive.calls(f"MPI_Win_{name}") for name in ("lock", "unlock"))
    held = sum(unlock.enter.time - lock.leave.time for lock, unlock in zip(locks, unlocks)) / 1e9
    assert locked["lock_held_seconds"] == pytest.approx(held) and held > measured(job)[2][1] - 0.005
    assert locked["lock_call_seconds"] == pytest.approx(
        sum(job.run.totals(f"MPI_Win_{name}")["seconds"] for name in ("lock", "unlock")))


def test_contention_is_charged_to_its_window(any_mpi):
    stats = any_mpi.run("profiled.c", "contend", ranks=2).run.stats
    contention = dict(columns(stats["epochs"], "window", "lock_contention_seconds"))
    assert contention == {"calm": 0, "contended": stats["waits"]["lock_contention"]}
    assert contention["contended"] > 0


def test_the_hottest_places_are_exact_while_they_are_few(job):
    stats = job.run.stats
    assert columns(stats["targets"], "target", "transfers", "share", "uncounted") == [
        (2, 7, 0.7, 0), (0, 3, 0.3, 0)]
    assert columns(stats["displacements"], "target", "displacement", "transfers")[:3] == [
        (0, 7, 3), (2, 5, 2), (2, 0, 1)]
    assert not stats["notes"].keys() & {"targets", "displacements"}


def test_a_hot_displacement_is_found_among_too_many_to_keep(any_mpi):
    stats = any_mpi.run("profiled.c", "scatter", ranks=1).run.stats
    (place,) = stats["displacements"]
    assert place["displacement"] == 7
    assert place["transfers"] <= 401 <= place["transfers"] + place["uncounted"] < 420
    assert "approximate" in stats["notes"]["displacements"][0]
    assert columns(stats["targets"], "transfers", "uncounted") == [(40400, 0)]


def test_regions_have_their_spread(synthesize):
    region = synthesize("mixed", ranks=3, calls=45).stats["regions"][0]
    assert 0 < region["min_seconds"] <= region["mean_seconds"] <= region["max_seconds"]
    assert 3 * region["mean_seconds"] == pytest.approx(region["seconds"])


def test_the_screen_leads_with_the_verdict_and_fits(job):
    assert len(text(job.run).splitlines()) < 24
    lines = text(job.run.unsampled).splitlines()
    stats, words = job.run.unsampled.stats, " ".join(" ".join(lines).split())
    assert lines[0].startswith("3 ranks of profiled on 1 host")
    spot, time = stats["hot_spots"][0], stats["time_in_mpi"]
    assert spot["text"] in words and spot["advice"][1:] in words
    assert not [kind for kind in stats["waits"] if kind in words]
    assert len(lines) < 24 and max(map(len, lines[:-1])) <= 100

    def shown(pattern):
        return pytest.approx(float(re.search(pattern.replace("%", r"([\d.]+)%"), words)[1]) / 100,
                             abs=0.0051)
    for key, pattern in (("parallel", "Parallel efficiency %"), ("load_balance", "balance %"),
                         ("communication", "communication efficiency %")):
        assert stats["efficiency"][key] == shown(pattern)
    for seconds, pattern in (
            (time["seconds"], "% of the"), (time["waiting_seconds"], "% waiting"),
            (time["not_waiting_seconds"], "% not waiting"),
            (spot["seconds"], r"\(% of the time"),
            (stats["waits"]["wait_at_collective"], "at collectives %"),
            (job.run.totals("MPI_Barrier")["seconds"], r"MPI_Barrier \d+ \S+ %")):
        assert seconds / time["base_seconds"] == shown(pattern)
    assert not [line for line in lines if line.startswith(("MPI_Init", "MPI_Finalize"))]


def test_run_shows_the_same_screen(job):
    screen = job.mpi.mpitrace("stats", job.run.path.name, cwd=job.folder).stdout
    assert screen in job.stderr and screen.endswith(f" {job.run.path.name} --all\n")


def on_terminal(run, **env):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        environment = {name: value for name, value in clean_environment().items()
                       if name != "NO_COLOR"} | {"TERM": "xterm"} | env
        with subprocess.Popen([run.mpi.command, "stats", run.path], stdout=theirs, env=environment):
            os.close(theirs)
            output = b""
            while not output.endswith(b"\n") or b"--all" not in output:
                output += terminal.read(4096)
    return output.decode().replace("\r\n", "\n")


def test_only_a_terminal_gets_colour_and_it_changes_no_word(job):
    plain, coloured = text(job.run), on_terminal(job.run)
    assert "\x1b" not in plain and "\x1b[1m" in coloured
    assert re.sub(r"\x1b\[[\d;]+m", "", coloured) == plain
    assert on_terminal(job.run, NO_COLOR="1") == on_terminal(job.run, TERM="dumb") == plain


def test_all_shows_each_table_and_keeps_names_off_the_terminal(job):
    everything = text(job.run, "--all")
    assert "\x1b" not in everything
    assert re.search(r'^=1\+1,"x"\\x1b +3 +[\d.]+ +6 +1 +3 +48 B +4 B +2 +3\.00$', everything, re.M)
    for name in set(TABLES) - {"stack", "spot"}:
        assert text(job.run, "--by", name).split("\n\n")[0] in everything, name


def test_csv_has_the_rows_of_the_json_and_no_formula(job):
    def written(value):
        return "" if value is None else "'" + value if value == HOSTILE else value

    stats = figures(job.run, "--by", "Sites, STACK")
    for name, key in TABLES.items():
        data = subprocess.run([job.mpi.command, "stats", job.run.path, "--csv", "--by", name],
                              capture_output=True, check=True).stdout.decode()
        assert data.count("\r\n") == data.count("\n") == 1 + len(stats[key])
        for row, expected in zip(csv.DictReader(io.StringIO(data), strict=True), stats[key]):
            assert set(row) == set(expected) - {"frames"}
            for column, cell in row.items():
                is_number = isinstance(expected[column], (int, float))
                assert (float(cell) if is_number else cell) == written(expected[column])


def test_top_keeps_the_heaviest_rows_and_says_so(job):
    stats = figures(job.run, "--top", "2")
    assert stats["calls"] == job.run.stats["calls"][:2]
    assert f"the first 2 of {len(job.run.stats['calls'])} rows" in stats["notes"]["calls"][0]
    assert stats["by_rank"] == job.run.stats["by_rank"]


@pytest.mark.parametrize("pattern, options", [
    ("mixed", {"ranks": 7, "threads": 2, "calls": 50000, "counters": True, "killed": True}),
    ("everywhere", {"ranks": 600, "calls": 510})])
def test_any_number_of_workers_gives_the_same_figures_and_report(synthesize, pattern, options):
    """Both runs thin their timelines; the second also joins peers and forgets displacements."""
    run = synthesize(pattern, **options)
    shim = run.mpi.compile("pretended_cores.c", shared=True)
    results = set()
    for cores in 1, 3, 64:
        shutil.rmtree(run.path / "kept", ignore_errors=True)
        page = run.mpi.mpitrace("report", run.path, "-o", "-",
                                env={"LD_PRELOAD": str(shim), "PRETENDED_CORES": str(cores)}).stdout
        results.add(hash((page, text(run, "--all", "--json"))))
    assert len(results) == 1


def kept_analysis(run):
    return (run.path / "kept/analysis").stat().st_ino


def test_the_analysis_that_a_run_keeps_serves_every_later_command(job, tmp_path):
    first = kept_analysis(job.run)
    bare = Run(job.mpi, tmp_path / "bare")
    shutil.copytree(job.run.path / "raw", bare.path / "raw")
    (bare.path / "kept").touch()  # so that nothing can be kept there
    for options in ["--json"], ["--all"], ["--json", "--by", "stack", "--top", "3"]:
        assert text(job.run, *options) == text(bare, *options)
    assert kept_analysis(job.run) == first


def test_a_kept_analysis_is_not_used_for_other_raw_data(synthesize):
    run = synthesize("ring", ranks=3, calls=30)
    whole = figures(run)["call_count"]
    (run.path / "raw/rank-1.events").unlink()
    assert figures(run)["call_count"] == whole * 2 // 3


def test_damage_that_only_events_show_is_reported_from_the_kept_analysis(synthesize, tmp_path):
    def checksum(data, seed):
        return xxh3(bytes(data), ctypes.c_size_t(len(data)), ctypes.c_uint64(seed))
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxh3.restype = ctypes.c_uint64
    copy = Copy(synthesize("ring", ranks=3, calls=3000, chunk=4000), tmp_path)
    chunk, data = list(copy.chunks(EVENTS))[1], bytearray(copy.contents)
    payload = chunk.start + HEADER_SIZE
    data[chunk.end - 99:chunk.end] = b"\xff" * 99
    struct.pack_into("<Q", data, payload - 8, checksum(data[chunk.start:payload - 8],
                                                       checksum(data[payload:chunk.end], 0)))
    copy.file.write_bytes(data)
    first = copy.mpi.mpitrace("stats", copy.path, "--json", status=1)
    kept = kept_analysis(copy)
    second = copy.mpi.mpitrace("stats", copy.path, "--json", status=1)
    assert "raw/rank-1.events" in first.stderr and kept_analysis(copy) == kept
    assert (second.stdout, second.stderr) == (first.stdout, first.stderr)


@pytest.mark.parametrize("options, advice", [
    ("--by rank,colour", "expected one or more of call, family"), ("--by ,", "expected one"),
    ("--csv --by rank,peer", "one table"), ("--csv --all", "one table"),
    ("--csv --json", "choose one"), ("--top 0", "number of rows")])
def test_wrong_options_are_refused_with_advice(any_mpi, options, advice):
    assert advice in any_mpi.mpitrace("stats", ".", *options.split(), status=2).stderr
