"""Real jobs and the commands, built under AddressSanitizer, UndefinedBehaviorSanitizer and
ThreadSanitizer. A finding ends its process with the status FINDING, which fails the test."""

import dataclasses
import json

import pytest

from harness import ROOT, execute
from manual import commands_of
from test_cores import BAD_CLOCKS
from test_pack import part_of
from test_samples import sampled
from victim import victim

FINDING = 66
ENVIRONMENT = {
    "G_SLICE": "always-malloc",  # GLib's own allocator would hide its blocks from the sanitizers
    "ASAN_OPTIONS": f"exitcode={FINDING}",
    "UBSAN_OPTIONS": f"exitcode={FINDING}:print_stacktrace=1",
    "TSAN_OPTIONS": f"exitcode={FINDING}",
}
# Open MPI leaks, and it orders its threads in ways that ThreadSanitizer cannot see.
IN_JOBS = ENVIRONMENT | {
    "LSAN_OPTIONS": "detect_leaks=0",
    "TSAN_OPTIONS": f"exitcode={FINDING}:ignore_noninstrumented_modules=1",
}
FORMATS = ["--format", "otf2,paraver,perfetto"]


def build(mpi, name, sanitizers, hook):
    """The same MPI with that build of mpitrace. Its programs bring the sanitizers' runtime."""
    execute([ROOT / "scripts/build", name], timeout=1200)
    flag = f"-fsanitize={sanitizers}"
    built = dataclasses.replace(mpi, prefix=ROOT / "build" / name / "prefix",
                                cc=[*mpi.cc, flag], cxx=[*mpi.cxx, flag])
    for binary in built.command, built.library, built.tracer:
        assert hook in execute(["nm", "--dynamic", binary]).stdout
    return built


@pytest.fixture(scope="module")
def asan(debian_openmpi):
    return build(debian_openmpi, "sanitized", "address,undefined", "__asan_report_load")


@pytest.fixture(scope="module")
def tsan(debian_openmpi):
    return build(debian_openmpi, "thread-sanitized", "thread", "__tsan_read")


def read_in_every_way(mpi, path, env):
    """Returns the statistics."""
    for command in sorted(set(commands_of(mpi)) & {"dump", "merge", "report", "status"}):
        mpi.mpitrace(command, path, *FORMATS * (command == "merge"), env=env)
    mpi.mpitrace("dump", path, "--csv", "--all", env=env)
    mpi.mpitrace("compare", path, path, "--html", "-", env=env)
    return json.loads(mpi.mpitrace("stats", path, "--json", "--by", "site,stack", env=env).stdout)


@pytest.mark.parametrize("program, ranks, settings", [
    ("messages.c", 2, {}),
    ("collectives.c", 3, {}),
    ("communicators.c", 3, {}),
    ("one_sided.c create shared", 2, {}),
    ("files.c", 2, {}),
    ("threads.c", 2, {}),
    ("escapes.cpp", 1, {}),
    ("recording.c", 1, {}),
    ("stacks.c", 1, {"MPITRACE_CALLERS": 8}),
    ("medley.c 20 1", 2, {}),
    ("medley.c 20", 2, {"MPITRACE_MODE": "summary"}),
    ("medley.c 300", 2, {"MPITRACE_CALLS": "-Isend", "MPITRACE_MAX_SIZE": "16K"}),
], ids=lambda value: " ".join(value) if isinstance(value, dict) else str(value))
def test_a_job_and_its_reading_have_no_memory_error_or_undefined_behaviour(
        asan, program, ranks, settings):
    job = asan.run(*program.split(), ranks=ranks, env=IN_JOBS | settings)
    stats = read_in_every_way(asan, job.run.path, ENVIRONMENT)
    assert [call["count"] for call in stats["calls"] if call["name"] == "MPI_Finalize"] == [ranks]


def test_nor_has_one_with_many_samples(asan):
    job = asan.run(sampled(asan), "layered", env=IN_JOBS | {"MPITRACE_SAMPLING": 5000})
    stats = read_in_every_way(asan, job.run.path, ENVIRONMENT)
    assert stats["no_samples"] or "radiation" in [row["name"] for row in stats["functions"]]


def test_nor_has_a_job_that_is_killed(asan):
    job = asan.run(*victim(asan, rounds=50, end="kill"), ranks=1, env=IN_JOBS, status=128 + 9)
    stats = read_in_every_way(asan, job.run.path, ENVIRONMENT)
    assert [call["count"] for call in stats["calls"] if call["name"] == "MPI_Send"] == [50]


def test_nor_has_a_pack_of_parts(asan, debian_openmpi, tmp_path):
    run = debian_openmpi.run("ring.c").run
    first, second = (part_of(run, tmp_path / str(rank), rank).path for rank in range(2))
    asan.mpitrace("pack", first, env=ENVIRONMENT)
    asan.mpitrace("pack", f"{first}.tar.zst", second, "-o", tmp_path / "pack", env=ENVIRONMENT)
    assert read_in_every_way(asan, tmp_path / "pack", ENVIRONMENT)["complete"]


def test_nor_has_run_around_a_job(asan):
    """There is no launcher: only an instrumented program can load the instrumented library."""
    job = asan.launch([asan.command, "run", "--", asan.compile("stacks.c")],
                      env=IN_JOBS | {"OMPI_MCA_ess_singleton_isolated": 1}).wait()
    assert "MPI_Bcast" in job.stderr and (job.run.path / "report.html").exists()


def test_nor_have_run_inside_the_launcher_and_the_distributed_merge(asan, tmp_path):
    run = asan.run("medley.c", 5, trace="inside", env=IN_JOBS).run
    asan.launch([*asan.mpirun(2), asan.prefix / "bin/mpitrace-merge", run.path, "-o", tmp_path],
                env=IN_JOBS).wait()
    assert "MPI_Isend" in execute(["otf2-print", tmp_path / "otf2/traces.otf2"]).stdout


@pytest.mark.parametrize("settings", [
    {"MPITRACE_SAMPLING": 5000}, {"MPITRACE_CALLERS": 4}, {"MPITRACE_MODE": "summary"},
    {"MPITRACE_CALLS": "-Isend", "MPITRACE_MAX_SIZE": "16K"}], ids=" ".join)
def test_a_job_s_threads_do_not_race_in_the_library(tsan, debian_openmpi, settings):
    run = tsan.run("threads.c", env=IN_JOBS | settings).run
    stats = json.loads(debian_openmpi.mpitrace("stats", run.path, "--json").stdout)
    assert [call["count"] for call in stats["calls"] if call["name"] == "MPI_Sendrecv"] == [2000]


@pytest.fixture(scope="module")
def on_four_cores(debian_openmpi):
    shims = debian_openmpi.compile("glib_for_tsan.c", "pretended_cores.c", shared=True)
    return ENVIRONMENT | {"LD_PRELOAD": str(shims), "PRETENDED_CORES": "4"}


@pytest.mark.parametrize("pattern, options", [
    ("mixed", {"ranks": 6, "threads": 2, "calls": 1500, "counters": True, "chunk": 4000}),
    ("mixed", {"ranks": 8, "hosts": 4, "calls": 1500, "killed": True, **BAD_CLOCKS}),
    ("one-epoch", {"ranks": 3, "calls": 10000}),
], ids=["threads", "killed on four hosts", "one epoch"])
def test_the_commands_do_not_race_on_several_cores(tsan, on_four_cores, synthesize, pattern,
                                                   options):
    run = synthesize(pattern, **options)
    assert read_in_every_way(tsan, run.path, on_four_cores)["ranks"] == options["ranks"]


def test_nor_do_they_in_a_pack(tsan, on_four_cores, synthesize, tmp_path):
    run = synthesize("mixed", ranks=6, threads=2, calls=1500, chunk=1000)
    tsan.mpitrace("pack", run.path, "-o", tmp_path / "pack", env=on_four_cores)
    assert read_in_every_way(tsan, tmp_path / "pack", on_four_cores)["ranks"] == 6


def test_nor_do_they_when_they_resolve_names(tsan, on_four_cores, debian_openmpi):
    run = debian_openmpi.run("collectives.c", ranks=3, env={"MPITRACE_CALLERS": 3}).run
    tsan.mpitrace("merge", run.path, *FORMATS, env=on_four_cores)
    assert "collectives.c:" in (run.path / "trace.json").read_text()
