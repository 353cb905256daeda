"""What the library asks of a file system that thousands of ranks share, counted with strace."""

import json
import re
from collections import Counter

import pytest

from harness import Run, execute, wait_until
from victim import victim

PATH = re.compile(r'^\w+\((?:(?:AT_FDCWD|\d+)<(?P<at>[^>]*)>, )?"(?P<path>[^"]+)"')


def traced_by_strace(mpi, calls, *program, ranks=1, tracer=(), env=None):
    """Returns the job, and the system calls of each thread that made a rank's files, with the paths
    of descriptors. In a slow job the sampler's thread appends to them too."""
    strace = ["strace", "-ff", "-y", "-s", 300, "-o", "strace", "-e", f"trace={calls}"]
    if execute(["strace", "-o", "/dev/null", "true"], status=None).returncode:
        pytest.skip("this machine forbids ptrace")
    preload = [] if tracer else ["-E", f"LD_PRELOAD={mpi.library}"]
    job = mpi.launch([*tracer, *mpi.mpirun(ranks), *strace, *preload, *program], env).wait()
    logs = [path.read_text().splitlines() for path in job.folder.glob("strace.*")]
    logs = [lines for lines in logs if re.search(r"\.events.*O_CREAT", "\n".join(lines))]
    assert len(logs) == ranks
    return job, logs


def path_operations(lines, *places):
    """Those on the places and the folders above them, from the start until the live file goes.
    MPI and the loader touch neither the job's folder nor the program's."""
    found = []
    for line in lines[1:]:
        if re.match(r"unlink.*\.live", line):
            return found
        above = (match := PATH.match(line)) and line.startswith("readlink") and any(
            str(place).startswith(match["path"] + "/") for place in places)
        if above or (match and re.search(r"mpitrace-|/raw|/out\b", line)):
            found.append(line)
    raise AssertionError("the rank did not remove its live file")


@pytest.mark.parametrize("command", [False, True], ids=["preload", "run"])
@pytest.mark.parametrize("env", [{}, {"MPITRACE_DIR": "out"}], ids=["default", "named"])
def test_a_rank_makes_at_most_twelve_path_operations(mpi, command, env):
    program = mpi.compile("ring.c")
    tracer = [mpi.command, "run", "--no-merge", "--"] if command else []
    job, logs = traced_by_strace(mpi, "%file", program, ranks=3, tracer=tracer, env=env)
    for lines in logs:
        operations = [line for line in path_operations(lines, job.folder, program)
                      if not re.match(r'readlink\("/proc/', line)]
        assert 4 <= len(operations) <= 12, "\n".join(operations)
        assert not [line for line in operations if line.startswith("rename")]


def test_appends_are_few_and_nothing_else_asks_about_the_files(mpi):
    rounds = 1000
    program = mpi.compile("endless.c", flags=[f"-I{mpi.prefix}/include"])
    job, (lines,) = traced_by_strace(mpi, "%desc", program, rounds, "objects")
    calls = Counter(line.partition("(")[0] for line in lines
                    if re.match(r"\w+\(\d+<[^>]*/rank-0\.", line))
    assert job.run.totals("MPI_Comm_dup")["count"] == rounds and job.run.stats["complete"]
    # Each round defines a communicator, its name and its end, and a text.
    assert 10 < calls["pwritev"] < 4 * rounds / 100
    assert calls["fstat"] + calls["newfstatat"] + calls["statx"] == 2  # as each file is made
    is_btrfs = execute(["stat", "-f", "-c", "%T", job.folder]).stdout == "btrfs\n"
    assert calls["ioctl"] == 2 * is_btrfs


def test_definitions_that_wait_in_the_live_file_show_while_the_job_runs_and_after_a_kill(any_mpi):
    def site(path):
        done = any_mpi.mpitrace("status", path, "--json", status=None)
        ranks = json.loads(done.stdout)["ranks"] if done.stdout else []
        return [(rank["state"], rank["site"].split(":")[0]) for rank in ranks
                if rank["call"] == "MPI_Recv"]

    with any_mpi.start(*victim(any_mpi, rounds=5, end="hang"), ranks=1) as job:
        assert wait_until(lambda: job.runs and site(job.runs[0].path)) == [("running", "victim.c")]
    assert b"MPI_COMM" not in (job.run.path / "raw/rank-0.events").read_bytes()
    assert site(job.run.path) == [("dead", "victim.c")]
    assert all("comm=MPI_COMM_WORLD" in line for line in job.run.dump if " MPI_Send " in line)


def test_no_folder_of_a_large_run_has_more_than_a_thousand_files(synthesize):
    run = synthesize("ring", ranks=1300, calls=2, killed=True)
    files = Counter(path.parent for path in run.path.rglob("*"))
    assert max(files.values()) <= 1000 and files.total() > 2 * 1300
    assert run.stats["ranks"] == 1300 and len(run.stats["left_out"]) == 1
    assert "ranks 0-1299: ended without finalizing" in run.stats["left_out"][0]


def test_the_library_puts_a_high_rank_into_a_subfolder(any_mpi, tmp_path):
    """A process without a launcher is told by the variables of Cray PALS that it is rank 1234."""
    env = {"PALS_APID": "1", "PALS_RANKID": 1234,
           "LD_PRELOAD": any_mpi.library, "MPITRACE_DIR": tmp_path}
    any_mpi.launch([any_mpi.compile("labelled.c"), 1], env).wait()
    assert [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("rank-*")] == [
        "raw/ranks-1200-1599/rank-1234.events"]
    assert Run(any_mpi, tmp_path).totals("MPI_Send")["count"] == 1
