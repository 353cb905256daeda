"""`mpitrace-merge`, the OTF2 merge and the analysis as an MPI job."""

import re
import shutil
import signal

import pytest

from harness import TESTS, execute
from simulation import MILLISECOND, Simulation
from test_marks import build

BAD_CLOCKS = {"drift": 50e-6, "skew": 3, "gap": 10**8}
LIVE_RECORDS = 8192 + 2048 * 48  # they follow the header and the totals


def merge(mpi, processes, *arguments, status=0, before=(), **options):
    command = [*mpi.mpirun(processes), *before, mpi.prefix / "bin/mpitrace-merge", *arguments]
    return mpi.launch(command, **options).wait(status)


def contents(folder):
    """The anchor, the definitions and the events, but for the archive's random id."""
    text = execute(["otf2-print", "-Werror", "--show-all", folder / "otf2/traces.otf2"]).stdout
    assert "ENTER" in text
    return re.sub(r"Trace identifier.*", "", text).splitlines()


def names_in(run):
    return sorted(path.name for path in run.path.iterdir() if path.name != "kept")


@pytest.mark.parametrize("processes, options", [
    (2, {"ranks": 5, "threads": 2, "counters": True, "chunk": 400}),
    (3, {"ranks": 6, "hosts": 3, "killed": True, "chunk": 400, **BAD_CLOCKS}),
    (3, {"ranks": 2}),
    (1, {"ranks": 2, "hosts": 2}),
], ids=["threads", "killed on three hosts", "more processes than ranks", "alone"])
def test_the_archive_is_that_of_one_process(mpi, synthesize, tmp_path, processes, options):
    run = synthesize("mixed", calls=150, **options)
    alone = mpi.mpitrace("merge", run.path, "-o", tmp_path)
    shutil.rmtree(run.path / "kept", ignore_errors=True)
    job = merge(mpi, processes, run.path)
    assert job.stdout == f"{run.path}/otf2/traces.otf2\n"
    assert job.stderr == alone.stderr.replace("mpitrace:", "mpitrace-merge:")
    assert contents(run.path) == contents(tmp_path)
    assert names_in(run) == ["otf2", "raw"]


def test_a_real_run_with_stacks_and_a_filter_is_the_same_too(mpi, tmp_path):
    run = mpi.run("medley.c", 5, env={"MPITRACE_CALLERS": "3", "MPITRACE_CALLS": "-MPI_Isend"}).run
    mpi.mpitrace("merge", run.path, "-o", tmp_path / "one")
    merge(mpi, 2, run.path, "-o", "two words", folder=tmp_path)
    assert contents(tmp_path / "two words") == contents(tmp_path / "one")


def results(mpi, path):
    """What `stats` says, and the page. Both name the run's folder."""
    stats = mpi.mpitrace("stats", path, "--json", "--all", status=None)
    return stats.returncode, stats.stdout, stats.stderr, (path / "report.html").read_text()


def assert_analysis_is_that_of_one_process(mpi, path, *jobs, status=0):
    """Each job is a number of processes, or a function that starts them. Returns their messages."""
    alone = mpi.mpitrace("report", path, status=status)
    expected = results(mpi, path)
    for start in jobs:
        shutil.rmtree(path / "kept")
        (path / "report.html").unlink()
        job = start() if callable(start) else merge(mpi, start, path, "--stats", status=status)
        assert job.stdout == alone.stdout == f"{path}/report.html\n"
        assert re.findall("^mpitrace-merge: (.*)", job.stderr, re.MULTILINE) == re.findall(
            "^mpitrace: (.*)", alone.stderr, re.MULTILINE)
        kept = {entry: entry.stat().st_ino for entry in (path / "kept").iterdir()}
        assert path / "kept/analysis" in kept
        assert results(mpi, path) == expected
        assert {entry: entry.stat().st_ino for entry in kept} == kept, "stats did the work again"
    return alone.stderr


@pytest.mark.parametrize("pattern, options, processes", [
    ("mixed", {"ranks": 5, "threads": 2, "counters": True}, [1, 2, 3]),
    ("mixed", {"ranks": 6, "hosts": 3, "killed": True, **BAD_CLOCKS}, [4]),
    ("ring", {"ranks": 2, "hosts": 2, "deadlocked": True}, [3]),
    ("ring", {"ranks": 1100, "hosts": 5, "calls": 9}, [3]),
], ids=["threads", "killed on three hosts", "more processes than ranks", "blocks of two ranks"])
def test_the_analysis_is_that_of_one_process(mpi, synthesize, pattern, options, processes):
    run = synthesize(pattern, **{"calls": 150, "chunk": 400, **options})
    assert_analysis_is_that_of_one_process(mpi, run.path, *processes)


def test_so_are_the_causes_of_a_run_whose_wait_log_fills_many_blocks(any_mpi, synthesize, tmp_path):
    job = Simulation(5)
    for _ in range(3000):
        job.work(3, MILLISECOND)
        job.halo()
    run = job.run(synthesize, tmp_path)
    assert_analysis_is_that_of_one_process(any_mpi, run.path, 2, 3)
    assert run.stats["causes"][0]["ranks"] == [3]


def test_so_is_that_of_a_run_with_every_kind_of_damage(any_mpi, synthesize):
    run = synthesize("mixed", ranks=8, hosts=2, calls=600, chunk=1000, killed=True)
    raw = run.path / "raw"
    flipped = bytearray((raw / "rank-1.events").read_bytes())
    flipped[-1500] ^= 1
    (raw / "rank-1.events").write_bytes(flipped)
    (raw / "rank-2.events").write_text("no chunks")
    (raw / "rank-3.events").unlink()
    # A live file has no checksum, so only the process that decodes it finds this.
    with open(raw / "rank-6.live", "r+b") as live:
        live.seek(LIVE_RECORDS + 100)
        live.write(b"\xff" * 30)
    for path in raw.glob("rank-7.*"):
        path.unlink()
    said = assert_analysis_is_that_of_one_process(any_mpi, run.path, 3, status=1)
    for words in ("rank-1.events is damaged", "rank-2.events is cut short", "rank-3.events is gone",
                  "rank-6.live has records that make no sense", "ranks 2-3,7: not traced"):
        assert words in said


def test_so_is_that_of_a_real_run_with_unbalanced_regions(any_mpi):
    run = any_mpi.run(build(any_mpi), "unbalanced").run
    assert "ranks 0-1: unbalanced" in assert_analysis_is_that_of_one_process(any_mpi, run.path, 2)


def test_so_is_that_of_a_run_whose_launch_explains_a_missing_rank(any_mpi):
    run = any_mpi.run("medley.c", 3).run
    (run.path / "raw/rank-0.events").unlink()
    said = assert_analysis_is_that_of_one_process(any_mpi, run.path, 2)
    assert "rank 0: not traced: it did not load the library or did not see" in said


def test_so_is_that_of_the_first_format(any_mpi, tmp_path):
    execute(["tar", "-xf", TESTS / "fixtures/format-1.tar.gz", "-C", tmp_path])
    for name in "whole", "killed":
        assert_analysis_is_that_of_one_process(any_mpi, tmp_path / name, 2)


@pytest.mark.parametrize("options", [[], ["--stats"]], ids=["otf2", "stats"])
def test_a_process_opens_only_the_files_of_its_own_ranks(any_mpi, synthesize, options):
    if execute(["strace", "-o", "/dev/null", "true"], status=None).returncode:
        pytest.skip("this machine forbids ptrace")
    run = synthesize("mixed", ranks=6, hosts=2, calls=150, chunk=400, killed=True)
    strace = ["strace", "-ff", "--seccomp-bpf", "-o", "log", "-e", "trace=open,openat"]
    job = merge(any_mpi, 3, run.path, *options, before=strace)
    opened = [set(re.findall(r"rank-(\d)\.(?:events|live)", log.read_text()))
              for log in job.folder.glob("log.*")]
    assert sorted("".join(sorted(ranks)) for ranks in opened if ranks) == ["01", "23", "45"]


def test_the_report_goes_where_it_is_told_and_replaces_no_other_file(any_mpi, synthesize, tmp_path):
    run = synthesize("ring", calls=3)
    (run.path / "report.html").write_text("mine")
    assert merge(any_mpi, 2, run.path, "--stats", status=1).stderr.count("not a report") == 1
    job = merge(any_mpi, 2, run.path, "--stats", "-o", tmp_path / "new")
    assert job.stdout == f"{tmp_path}/new/report.html\n"
    assert (run.path / "report.html").read_text() == "mine"


@pytest.mark.parametrize("library", ["libmpitrace.so", "libmpitrace_below.so"])
def test_it_does_not_trace_itself(mpi, synthesize, library):
    run = synthesize("ring", calls=3)
    job = merge(mpi, 2, run.path, before=["env", f"LD_PRELOAD={mpi.prefix / 'lib' / library}"])
    assert list(job.folder.iterdir()) == [] and names_in(run) == ["otf2", "raw"]


@pytest.mark.parametrize("rank", [0, 3])
def test_a_damaged_file_ends_it_with_a_message_and_keeps_the_earlier_archive(mpi, synthesize, rank):
    run = synthesize("ring", ranks=4, calls=3000, chunk=2000)
    mpi.mpitrace("merge", run.path)
    earlier = (run.path / "otf2/traces.otf2").read_bytes()
    (path,) = run.path.glob(f"raw/*{rank}.events")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    job = merge(mpi, 2, run.path, status=1)
    assert job.stderr.count(path.name) == 1 and "is damaged" in job.stderr
    assert (run.path / "otf2/traces.otf2").read_bytes() == earlier
    assert names_in(run) == ["otf2", "raw"]


def test_progress_is_that_of_the_first_process_through_its_share(mpi, synthesize):
    run = synthesize("ring", ranks=4, hosts=2, calls=3000, chunk=1000)
    text = merge(mpi, 2, run.path, "--progress").stderr
    text += merge(mpi, 2, run.path, "--progress", "--stats").stderr
    for task in "aligning clocks", "writing otf2", "analysing":
        percents = [int(done) for done in re.findall(rf"{task}: (\d+)%, \d+:\d\d left", text)]
        assert len(percents) >= 3 and percents == sorted(percents) and percents[-1] >= 75


@pytest.mark.parametrize("others", [0, 2])
def test_an_interrupt_removes_what_was_written(mpi, synthesize, others):
    run = synthesize("ring", ranks=6, calls=3000)
    library = mpi.compile("interrupter.c", shared=True, flags=["-Wl,--as-needed"])
    program = [mpi.prefix / "bin/mpitrace-merge", run.path]
    first = ["env", f"LD_PRELOAD={library}", f"INTERRUPT_WITH={signal.SIGTERM:d}", "INTERRUPT_AT=3"]
    rest = [":", "-n", others, *program] if others else []
    job = mpi.launch([*mpi.mpirun(1), *first, *program, *rest]).wait(None)
    # MPICH's launcher gives the signal's number, and Open MPI's adds 128 to it.
    assert job.status in (signal.SIGTERM, 128 + signal.SIGTERM), job.stderr
    assert names_in(run) == ["raw"]


def test_one_process_that_cannot_write_ends_all_and_leaves_nothing(mpi, synthesize):
    run = synthesize("ring", calls=600000)
    program = [mpi.prefix / "bin/mpitrace-merge", run.path]
    limited = ["prlimit", f"--fsize={20 << 20}"]  # enough for MPI's shared memory
    job = mpi.launch([*mpi.mpirun(1), *program, ":", "-n", 1, *limited, *program]).wait(1)
    assert job.stderr.count("mpitrace-merge: cannot write") == 1
    assert names_in(run) == ["raw"]


def test_processes_that_see_different_files_refuse(mpi, synthesize):
    one, other = synthesize("ring", calls=3), synthesize("ring", calls=30)
    program = mpi.prefix / "bin/mpitrace-merge"
    job = mpi.launch([*mpi.mpirun(1), program, one.path, ":", "-n", 1, program, other.path])
    assert "see different files" in job.wait(1).stderr


def test_what_is_in_the_way_is_left_alone(mpi, synthesize):
    run = synthesize("ring", calls=3)
    (run.path / "otf2").write_text("mine")
    assert "mpitrace did not write" in merge(mpi, 2, run.path, status=1).stderr
    assert (run.path / "otf2").read_text() == "mine"


@pytest.mark.parametrize("arguments, status, words", [
    ([], 2, "expected the folder of one run"), (["--fast", "x"], 2, "--fast"),
    (["nowhere"], 1, "nowhere")])
def test_wrong_usage_is_explained_once(mpi, arguments, status, words):
    assert merge(mpi, 2, *arguments, status=status).stderr.count(words) == 1


def test_srun_analyses_on_three_nodes_what_ran_on_them(slurm, mpi, pytestconfig):
    if pytestconfig.getoption("prefix"):
        pytest.skip("needs Debian's MPIs, which are built for Debian's Slurm")
    run = slurm.run(mpi, [*slurm.srun(mpi, ranks=5), "env", f"LD_PRELOAD={mpi.library}",
                          mpi.compile("ring.c")]).run
    command = [*slurm.srun(mpi), mpi.prefix / "bin/mpitrace-merge", run.path, "--stats"]
    assert_analysis_is_that_of_one_process(mpi, run.path, lambda: slurm.run(mpi, command))
    assert run.stats["clocks"]["count"] == 3
