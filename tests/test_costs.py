"""No setting makes the library's cost grow faster than the job, or puts threads on one lock.

Instructions and lock operations are counted, so a busy machine does not matter."""

import re
import shutil

import pytest

SETTINGS = {
    "default": {},
    "paused": {},
    "summary": {"MPITRACE_MODE": "summary"},
    "size limit": {"MPITRACE_MAX_SIZE": "2000"},
    "callers": {"MPITRACE_CALLERS": "4"},
    "counters": {"MPITRACE_COUNTERS": "sde:::app::steps"},
    "no barrier": {"MPITRACE_CALLS": "-Barrier"},
    "no starts": {"MPITRACE_CALLS": "-Win_lock,-Win_lock_all,-Put,-Irecv,-Start,-Mprobe"},
    "no ends": {"MPITRACE_CALLS": "-Win_unlock,-Win_flush,-Wait,-Waitall,-Mrecv,-Comm_free"},
}
ROUNDS = 2000  # of shared_locks.c
SMALL, LARGE = 150, 1200  # of growing.c


def build(mpi, source):
    return mpi.compile(source, flags=[f"-I{mpi.prefix}/include", "-rdynamic", "-ldl", "-Wl,-z,now",
                                      "-Wl,--no-as-needed", *["-lsde"] * has_papi(mpi)])


def has_papi(mpi):
    return not re.search(r"^PAPI: +no", mpi.mpitrace("info").stdout, re.M)


def instructions_of_the_library(profile):
    """Sums the cost lines of a callgrind profile, but for those that give the cost of a callee."""
    total, inside, is_callee = 0, False, False
    for line in profile.splitlines():
        if line.startswith("ob="):
            inside = line.endswith("/tracer.so")
        elif inside and not is_callee and re.match(r"[\d+*-]", line):
            total += int(line.split()[1])
        is_callee = line.startswith("calls=")
    return total


@pytest.mark.parametrize("setting", [name for name in SETTINGS if name != "no barrier"])
def test_instructions_grow_no_faster_than_the_job(any_mpi, setting):
    """The sampler works by the clock, and would add to whichever workload it wakes in."""
    if not shutil.which("valgrind"):
        pytest.skip("needs valgrind")
    job = any_mpi.run("valgrind", "--tool=callgrind", "--instr-atstart=no", "--compress-strings=no",
                      build(any_mpi, "growing.c"), setting, ranks=1,
                      env=SETTINGS[setting] | {"MPITRACE_SAMPLING": "off"})
    costs = {}
    for profile in (path.read_text() for path in job.folder.glob("callgrind.out.*.*")):
        workload, size = re.search(r"Client Request: (\w+) (\d+)", profile).groups()
        costs.setdefault(workload, {})[int(size)] = instructions_of_the_library(profile) / int(size)
    assert len(costs) == 7
    assert {workload: cost for workload, cost in costs.items()
            if not 0 < cost[LARGE] < 1.5 * cost[SMALL]} == {}


@pytest.mark.parametrize("setting", SETTINGS)
def test_threads_share_a_lock_only_to_start_and_to_write_to_the_file(any_mpi, setting):
    job = any_mpi.run(build(any_mpi, "shared_locks.c"), setting, ranks=1, env=SETTINGS[setting])
    assert 0 < int(job.stdout) < ROUNDS / 20
    assert job.run.totals("MPI_Put")["count"] == 2 * ROUNDS
