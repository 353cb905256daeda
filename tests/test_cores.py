"""A merge says the same on any number of cores. Each run here takes several slices of time."""

import os
import re
import resource
from collections import Counter, defaultdict

import pytest

BAD_CLOCKS = {"drift": 50e-6, "wander": 20e-6, "skew": 3, "gap": 10**7}
RUNS = {
    "mixed": ("mixed", {"ranks": 7, "threads": 2, "calls": 4000, "counters": True, "chunk": 4000}),
    "killed": ("mixed", {"ranks": 20, "hosts": 5, "calls": 1500, "killed": True, **BAD_CLOCKS}),
    "cut": ("mixed", {"ranks": 7, "calls": 9000}, "--from", "1ms", "--ranks", "0-2,4-6"),
    "ring": ("ring", {"ranks": 40, "hosts": 20, "calls": 900, **BAD_CLOCKS}),
    "epochs": ("epochs", {"ranks": 4, "hosts": 4, "calls": 6000, **BAD_CLOCKS}),
    "cut ring": ("ring", {"ranks": 20, "calls": 3000}, "--from", "500300ns", "--to", "2.5ms"),
    "one epoch": ("one-epoch", {"ranks": 3, "calls": 30000}),
    "missing ranks": ("mixed", {"ranks": 9, "hosts": 3, "calls": 5000, **BAD_CLOCKS}),
    "lopsided": ("lopsided", {"ranks": 30, "calls": 30000}),
}


@pytest.fixture(scope="module")
def on_cores(any_mpi):
    shim = str(any_mpi.compile("pretended_cores.c", shared=True))
    return lambda cores: {"LD_PRELOAD": shim, "PRETENDED_CORES": str(cores)}


@pytest.fixture(scope="module", params=RUNS)
def merged(request, synthesize, any_mpi, on_cores, tmp_path_factory):
    """The folders of merges on one core, and on several numbers of others."""
    pattern, options, *cut = RUNS[request.param]
    run = synthesize(pattern, **options)
    if request.param == "missing ranks":
        lost = list(run.path.glob("raw/*[048].events"))
        assert len(lost) == 3
        for path in lost:
            path.unlink()
    folders = {cores: tmp_path_factory.mktemp("cores") for cores in (1, 3, 64)}
    for cores, folder in folders.items():
        any_mpi.mpitrace("merge", run.path, "-f", "otf2,paraver,perfetto", "-o", folder, *cut,
                         env=on_cores(cores))
    return list(folders.values())


def paraver_of(folder):
    """Only lines of one time and different rows may change places."""
    rows, others, latest = defaultdict(list), Counter(), 0
    for line in (folder / "trace.prv").read_text().splitlines():
        fields = line.split(":", 6)
        if fields[0] in ("1", "2", "3"):
            assert int(fields[5]) >= latest
            latest = int(fields[5])
        if fields[0] in ("1", "2"):
            rows[fields[0], fields[1]].append(line)
        else:
            others[line] += 1
    assert sum(map(len, rows.values())) > 100000
    return rows, others, (folder / "trace.pcf").read_text()


def perfetto_of(folder):
    """The ids of flows differ, so the two ends of each are listed together."""
    events, pairs = Counter(), defaultdict(list)
    for line in (folder / "trace.json").read_text().replace(",\n", "\n").splitlines():
        if line.startswith(('{"ph":"s"', '{"ph":"f"')):
            before, number, after = re.split(r'"id":(\d+)', line)
            pairs[number].append(before + after)
        else:
            events[line] += 1
    assert {len(ends) for ends in pairs.values()} == {2}
    return events, Counter(map(tuple, pairs.values()))


def otf2_of(folder):
    return {path.name: path.read_bytes() for path in (folder / "otf2/traces").glob("*.evt")}


@pytest.mark.parametrize("read", [paraver_of, perfetto_of, otf2_of])
def test_more_cores_give_the_same_trace(merged, read):
    alone, *shared = map(read, merged)
    assert alone and [trace == alone for trace in shared] == [True, True]


@pytest.mark.parametrize("cores", [1, 3, 64])
@pytest.mark.parametrize("form", ["otf2", "paraver", "perfetto"])
def test_a_failed_write_ends_all_threads_and_leaves_nothing(synthesize, on_cores, form, cores):
    run = synthesize("ring", ranks=5, calls=90000)
    done = run.mpi.mpitrace(
        "merge", run.path, "-f", form, status=1, env=on_cores(cores),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3 << 20, 3 << 20)))
    (line,) = done.stderr.splitlines()
    assert "too large" in line and set(os.listdir(run.path)) - {"kept"} == {"raw"}
