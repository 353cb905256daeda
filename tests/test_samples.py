"""Samples name the functions outside MPI, and say what threads did and whether they had a core.

The programs work for a known time on a core, so their figures hold on a busy machine too."""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from pytest import approx

from harness import Run, execute
from viewers import Paraver, Perfetto

CORE = min(os.sched_getaffinity(0))
SAMPLE, SAMPLED_LINE = 30000000, 30000100
# For times of a few tenths of a second. At the default rate, each stall of a virtual machine and
# each end of a function can add 10 ms to those.
FINELY = {"MPITRACE_SAMPLING": 1000}
LLVM_OPENMP = next(Path("/usr/lib").glob("*/libomp.so.5"), None)

pytestmark = pytest.mark.skipif(
    int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2 and os.geteuid() != 0,
    reason="needs kernel.perf_event_paranoid=2")


def sampled(mpi):
    return mpi.compile("sampled.c", flags=[f"-I{mpi.prefix}/include", "-lm"])


def stats(run, *options):
    return json.loads(run.mpi.mpitrace("stats", run.path, "--json", *options).stdout)


def screen(run, *options):
    """As one line."""
    return " ".join(run.mpi.mpitrace("stats", run.path, *options).stdout.split())


def functions(analysis):
    return {row["name"]: row for row in analysis["functions"]}


def function_of(sample):
    return sample.calling_context.partition("@")[0]


def about(seconds):
    return approx(seconds, rel=0.25, abs=0.03)


@pytest.fixture(scope="module")
def uneven(mpi):
    return mpi.run(sampled(mpi), "uneven", env=FINELY).run


def test_functions_have_their_time_and_its_spread_over_ranks(uneven):
    rows = functions(uneven.stats)
    assert list(rows)[:2] == ["dynamics", "radiation"]
    assert rows["dynamics"]["seconds"] == about(0.6)
    assert rows["dynamics"]["min_seconds"] == about(0.3)
    radiation = rows["radiation"]
    assert (radiation["min_seconds"], radiation["max_rank"]) == (0, 1)
    assert radiation["max_seconds"] == about(0.2)
    assert sum(row["seconds"] for row in rows.values()) == about(0.8)
    assert re.search(r"dynamics .* radiation .* estimated from samples",
                     screen(uneven, "--by", "function"))


def test_a_cause_names_the_function_in_which_its_rank_differs(mpi):
    """Both ranks spend more time in another."""
    run = mpi.run(sampled(mpi), "late").run
    (cause,) = [cause for cause in run.stats["causes"] if cause["function"]]
    assert (cause["function"], cause["activity"]) == ("radiation", "computing")
    assert 1 in cause["ranks"]
    assert re.search(r"in radiation\(\), before MPI_Allreduce in pressure\(\) at sampled.c:\d+",
                     screen(run))


def test_ranks_that_take_turns_at_a_lock_have_the_function_that_holds_it(debian_openmpi):
    cause = debian_openmpi.run(sampled(debian_openmpi), "locked").run.stats["causes"][0]
    assert (cause["function"], cause["activity"]) == ("radiation", "computing")


def test_a_function_is_named_beside_much_longer_work_that_all_ranks_do(any_mpi):
    causes = any_mpi.run(sampled(any_mpi), "masked").run.stats["causes"]
    assert [cause["function"] for cause in causes if cause["function"]] == ["radiation"]


def test_causes_in_one_stretch_have_the_functions_of_their_own_regions(any_mpi):
    causes = any_mpi.run(sampled(any_mpi), "layered").run.stats["causes"]
    assert {(cause["region"], cause["function"]) for cause in causes if cause["function"]} == {
        (None, "dynamics"), ("sky", "radiation")}


def test_every_viewer_gets_the_same_samples(uneven):
    expected = {name: row["samples"] for name, row in functions(uneven.stats).items()}
    archive = uneven.archive
    assert Counter(function_of(sample) for sample in archive.samples) == expected
    assert {(sample.location.rank, sample.call) for sample in archive.samples
            if function_of(sample) == "radiation"} == {(1, None)}
    paraver = Paraver(uneven)
    assert Counter(paraver.series(SAMPLE)) == expected
    assert any(line.startswith("sampled.c:") for line in paraver.series(SAMPLED_LINE, rank=1))
    assert Counter(sample["name"] for sample in Perfetto(uneven).samples) == expected


def test_the_analysis_as_an_mpi_job_finds_the_same(uneven, tmp_path):
    copy = Run(uneven.mpi, tmp_path / "run")
    shutil.copytree(uneven.path / "raw", copy.path / "raw", symlinks=True)
    mpi = uneven.mpi
    mpi.launch([*mpi.mpirun(2), mpi.prefix / "bin/mpitrace-merge", copy.path, "--stats"]).wait()
    for key in "functions", "cores", "causes", "threads", "off_core_share":
        assert copy.stats[key] == uneven.stats[key]


def test_a_span_has_only_its_own_samples(uneven):
    barriers = uneven.archive.calls("MPI_Barrier", rank=1)
    (clock,) = uneven.archive.definitions["CLOCK_PROPERTIES"]
    middle = f"{barriers[5].enter.time - clock['global_offset']}ns"
    halves = [functions(stats(uneven, edge, middle))["dynamics"] for edge in ("--to", "--from")]
    assert [half["seconds"] for half in halves] == [about(0.3)] * 2
    assert sum(half["samples"] for half in halves) == functions(uneven.stats)["dynamics"]["samples"]


def test_a_region_has_only_its_own_samples(any_mpi):
    run = any_mpi.run(sampled(any_mpi), "marked", ranks=1, env=FINELY).run
    rows = functions(stats(run, "--region", "sky"))
    assert rows["radiation"]["seconds"] == about(0.12) and "dynamics" not in rows


def test_a_library_gets_no_samples_of_one_that_had_its_place(any_mpi):
    names = "first", "second"
    pairs = [word for name in names for word in (
        any_mpi.compile("computing_plugin.c", flags=[f"-DFUNCTION={name}"], shared=True), name)]
    run = any_mpi.run(sampled(any_mpi), "plugged", *pairs, ranks=1).run
    for name in names:
        assert set(functions(stats(run, "--region", name))) & set(names) == {name}


def test_a_library_whose_name_only_begins_like_one_of_mpis_is_the_programs(any_mpi, tmp_path):
    """MPI has libpsm2, and the coupler of many climate models is libpsmile."""
    library = shutil.copy(any_mpi.compile("computing_plugin.c", flags=["-DFUNCTION=first"],
                                          shared=True), tmp_path / "libpsmile.so")
    assert "first" in functions(any_mpi.run(sampled(any_mpi), "plugged", library, "first",
                                            ranks=1).run.stats)


def test_a_pause_has_no_samples(any_mpi):
    rows = functions(any_mpi.run(sampled(any_mpi), "paused", ranks=1, env=FINELY).run.stats)
    assert rows["dynamics"]["seconds"] == about(0.12) and "hidden" not in rows


@pytest.mark.parametrize("typed, rate", [("1000", 1000), (" 400Hz ", 400), ("OFF", 0)])
def test_the_rate_can_be_chosen(any_mpi, typed, rate):
    job = any_mpi.run(sampled(any_mpi), "even", ranks=1, trace="inside",
                      options=["--sampling", typed])
    counts = {name: row["samples"] for name, row in functions(job.run.stats).items()}
    assert counts.get("dynamics", 0) == approx(0.2 * rate, rel=0.3)
    assert job.run.stats["off_core_share"] is not None


@pytest.mark.parametrize("typed", ["fast", "-1", "10001", "1.5", "100 times"])
def test_a_wrong_rate_is_refused(any_mpi, typed):
    done = any_mpi.mpitrace("run", "--sampling", typed, "--", "true", status=2)
    assert "a number from 1 to 10000, or off" in done.stderr


def test_time_in_the_system_has_names_that_a_user_knows(any_mpi):
    """Where libm has debug information, that names a dozen helpers inlined into the sine."""
    rows = functions(any_mpi.run(sampled(any_mpi), "borrowed", ranks=1).run.stats)
    assert rows["reading the clock (vDSO)"]["seconds"] > 0.05
    assert not {"do_sin", "do_cos", "libc_feholdsetround_sse_ctx"} & set(rows)


def test_a_busy_job_that_is_killed_inside_a_call_has_an_efficiency(any_mpi):
    with any_mpi.start(sampled(any_mpi), "endless") as job:
        job.wait_for_output("summed", 2 * 28)
    assert job.run.stats["efficiency"]["parallel"] == approx(0.5, abs=0.15)
    assert re.search(r"between one call at sampled.c:\d+ and the next", screen(job.run))


def test_time_before_sampling_began_is_told_of_and_not_put_in_the_kernel(any_mpi):
    slow = any_mpi.compile("slow_perf.c", shared=True)
    run = any_mpi.run(sampled(any_mpi), "uneven", preload=[any_mpi.library, slow]).run
    assert "before sampling began" in screen(run, "--by", "function")
    assert "kernel" not in [cause["activity"] for cause in run.stats["causes"]]


def test_a_rank_that_calls_no_mpi_is_profiled_up_to_its_kill(any_mpi):
    """It computes for longer than the kernel's ring of 170 samples lasts."""
    with any_mpi.start(sampled(any_mpi), "silent", ranks=1) as job:
        job.wait_for_output("computed", 21)
    computed = job.stdout.count("computed") / 10
    assert job.run.totals("MPI_Comm_rank")["count"] == 1
    assert computed - 0.5 < functions(job.run.stats)["dynamics"]["seconds"] < computed * 1.2


@pytest.mark.parametrize("ending", ["finalize", "exec", "pthread_exit"])
def test_a_sampled_program_notices_nothing(any_mpi, ending):
    job = any_mpi.run("undisturbed.c", ending, ranks=1, status=None)
    assert job.stdout == "ended\n", job.stderr


@pytest.mark.parametrize("kibibytes", [8 << 10, 1 << 20])
def test_the_samplers_stack_is_the_same_with_any_ulimit_and_thread_local_arrays(any_mpi, kibibytes):
    job = any_mpi.run("sh", "-c", f'ulimit -Ss {kibibytes}; exec "$0"',
                      any_mpi.compile("threadprivate.c"), ranks=1)
    assert 256 << 10 < int(job.stdout) < 4 << 20


def test_where_the_kernel_refuses_all_else_works_and_one_note_says_why(any_mpi):
    job = any_mpi.run(any_mpi.compile("without_perf.c"), sampled(any_mpi), "helped")
    assert job.stderr == ""
    analysis = job.run.stats
    assert analysis["complete"] and analysis["functions"] == []
    assert [row["on_core_seconds"] for row in analysis["cores"]] == [about(0.3)] * 2
    assert (analysis["threads"]["unmeasured"], analysis["threads"]["efficiency"]) == (2, None)
    text = screen(job.run)
    assert text.count("perf_event_open") == 1 and "2 threads went unmeasured" in text


def test_without_samples_threads_are_said_to_be_unmeasured(any_mpi):
    run = any_mpi.run(sampled(any_mpi), "helped", ranks=1, env={"MPITRACE_SAMPLING": "off"}).run
    assert "1 thread went unmeasured" in screen(run)


def test_a_thread_that_never_calls_mpi_is_sampled_and_has_a_row_in_the_viewers(any_mpi):
    run = any_mpi.run(sampled(any_mpi), "helped", ranks=1).run
    assert 0.03 < functions(run.stats)["helping"]["seconds"] < 0.4
    assert {sample.location.thread for sample in run.archive.samples
            if function_of(sample) == "helping"} == {1}
    assert "helping" in Paraver(run).series(SAMPLE)
    perfetto = Perfetto(run)
    assert {perfetto.tracks[sample["pid"], sample["tid"]] for sample in perfetto.samples
            if sample["name"] == "helping"} == {"thread 1"}


@pytest.mark.parametrize("policy", ["active", "passive"])
@pytest.mark.parametrize("runtime", ["libgomp", "libomp"])
def test_waiting_in_openmp_is_idle(any_mpi, runtime, policy):
    if runtime == "libomp" and not LLVM_OPENMP:
        pytest.skip("needs LLVM's libomp")
    flags = ["-fopenmp", *(["-Wl,--as-needed", LLVM_OPENMP] if runtime == "libomp" else [])]
    program = any_mpi.compile("uneven_threads.c", flags=flags)
    assert runtime in execute(["ldd", program]).stdout
    run = any_mpi.run(program, ranks=1, env={"OMP_WAIT_POLICY": policy}).run
    assert run.stats["threads"]["most"] == 2
    assert run.stats["threads"]["efficiency"] == approx(0.55, abs=0.1)
    assert re.search(r"Thread efficiency \d\d%: .* idle for \d\d%", screen(run))


def test_ranks_on_one_core_are_the_first_finding(mpi):
    run = mpi.run("taskset", "-c", CORE, sampled(mpi), "even").run
    assert run.stats["off_core_share"] > 0.2
    assert [row["affinity"] for row in run.stats["cores"]] == [str(CORE)] * 2
    lines = mpi.mpitrace("stats", run.path).stdout.splitlines()
    assert len(lines) <= 24
    first = " ".join(lines[1:])
    assert first.startswith("The ranks shared a core: ranks 0-1 ")
    if os.cpu_count() > 1:
        assert f"pinned to core {CORE} " in first and "--bind-to core" in first
    assert {cause["activity"] for cause in run.stats["causes"]} == {"off_core"}
    assert first.count("Try:") == 1 and " caused " not in first
    assert "is not blamed" in screen(run, "--findings")


def test_flushes_that_yield_a_shared_core_are_not_blamed(debian_openmpi):
    """This MPI yields in each, and the other rank then runs."""
    mpi = debian_openmpi
    run = mpi.run("taskset", "-c", CORE, sampled(mpi), "flushing").run
    assert run.stats["waits"]["empty_flush"] < run.unsampled.stats["waits"]["empty_flush"] / 4


def test_threads_on_one_core_are_the_first_finding(any_mpi):
    run = any_mpi.run("taskset", "-c", CORE, sampled(any_mpi), "helped", ranks=1).run
    assert "Threads shared a core: 2 threads of rank 0" in run.stats["shared_cores"]["text"]


def test_sleep_is_told_from_computing(any_mpi):
    analysis = any_mpi.run(sampled(any_mpi), "sleepy").run.stats
    late, cause = analysis["cores"][1], analysis["causes"][0]
    assert late["asleep_seconds"] > 0.5 > late["on_core_seconds"]
    assert (cause["rank"], cause["activity"], cause["function"]) == (1, "asleep", None)
    assert "asleep or in I/O" in cause["text"]


def test_a_job_that_only_sleeps_gets_no_clean_bill(mpi, uneven):
    assert re.search(r"Ranks were asleep or in I/O outside MPI for \d+% of the time",
                     screen(mpi.run(sampled(mpi), "idle", ranks=1).run))
    assert "Ranks were asleep" not in screen(uneven)


def raw_size(run):
    return sum(file.stat().st_size for file in run.path.glob("raw/rank-0.*")
               if file.suffix != ".live")


KEEPING = {"MPITRACE_KEEP_LAST": "128K", "MPITRACE_SAMPLING": 10000}


def test_old_samples_are_dropped_with_old_events(any_mpi):
    run = any_mpi.run(sampled(any_mpi), "changing", ranks=1, env=KEEPING).run
    rows = functions(run.stats)
    assert "radiation" in rows and "dynamics" not in rows
    assert raw_size(run) <= 128 << 10
    assert run.totals("MPI_Allreduce")["count"] == 200000
    assert {function_of(sample) for sample in run.partial_archive.samples} >= {"radiation"}


def test_samples_never_push_out_the_last_events(any_mpi):
    with any_mpi.start(sampled(any_mpi), "silent", ranks=1, env=KEEPING) as job:
        job.wait_for_output("computed", 16)
    assert "mpitrace" not in job.stderr and raw_size(job.run) <= 128 << 10
    assert job.run.stats["kept"] is None and "dynamics" in functions(job.run.stats)
