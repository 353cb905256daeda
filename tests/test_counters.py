"""PAPI counters, read through the real library from software-defined events of known value."""

import re
import shutil

import pytest

from harness import PROGRAMS, execute
from victim import notes

STEPS, INNER, OWN, READS = (f"sde:::app::{name}" for name in ("steps", "inner", "own", "reads"))
FAULTS = "perf::PAGE-FAULTS"


@pytest.fixture(scope="module", autouse=True)
def needs_papi(any_mpi):
    if re.search(r"^PAPI: +no", any_mpi.mpitrace("info").stdout, re.M):
        pytest.skip("mpitrace was built without PAPI")


def count(mpi, scenario, *names, ranks=1, env=None):
    program = mpi.compile("counted.c", flags=["-lpapi", "-lsde"])
    return mpi.run(program, scenario, ranks=ranks,
                   env={"MPITRACE_COUNTERS": ",".join(names)} | (env or {}))


def sums(job, name):
    (entry,) = [entry for entry in job.run.stats["counters"] if entry["name"] == name]
    return entry


def readings(job, call, name, thread=0):
    """The counter at the two ends of each such call of rank 0, as `dump` has them."""
    lines = [line for line in job.run.dump if line.split()[:2] == ["0", str(thread)]
             and line.split()[4] == call]
    return [tuple(map(int, re.search(rf" {name}=(-?\d+)\.\.(-?\d+)", line).groups()))
            for line in lines]


@pytest.fixture(scope="module")
def plain(mpi):
    return count(mpi, "plain", STEPS, INNER, "sde:::app::instructions", "sde:::app::cycles",
                 ranks=2)


def test_counters_are_read_at_both_ends_of_each_call(plain):
    assert readings(plain, "MPI_Reduce_local", STEPS) == [(100 * i, 100 * i) for i in range(1, 11)]
    assert readings(plain, "MPI_Reduce_local", INNER) == [(7 * i, 7 * i + 7) for i in range(10)]
    assert notes(plain) == []


def test_stats_tell_inside_mpi_from_outside(plain):
    steps, inner = sums(plain, STEPS), sums(plain, INNER)
    assert (steps["outside_mpi"], steps["inside_mpi"], steps["ranks"]) == (2000, 0, 2)
    assert (inner["outside_mpi"], inner["inside_mpi"]) == (0, 140)
    assert {name: n for name, n in inner["calls"].items() if n} == {"MPI_Reduce_local": 140}


def test_instructions_per_cycle_are_given_where_both_were_counted(plain):
    ratio = plain.run.stats["instructions_per_cycle"]
    assert (ratio["outside_mpi"], ratio["inside_mpi"]) == (3, 0.25)
    assert (ratio["calls"]["MPI_Reduce_local"], ratio["calls"]["MPI_Finalize"]) == (0.25, None)
    text = plain.mpi.mpitrace("stats", plain.run.path).stdout
    assert re.search(r"^outside MPI +2000 +0 +6000 +2000 +3\.00$", text, re.M)


def test_counters_are_otf2_metrics_at_every_enter_and_leave(plain):
    archive = plain.run.archive
    assert [member["name"] for member in archive.definitions["METRIC_MEMBER"]][:2] == [STEPS, INNER]
    kinds = [record.kind for record in archive.records if record.location.rank == 1]
    before = {kinds[i - 1] for i, kind in enumerate(kinds) if kind in ("ENTER", "LEAVE")}
    assert before == {"METRIC"}
    printed = execute(["otf2-print", "-L", "1", plain.run.path / "otf2/traces.otf2"]).stdout
    inner = [int(value) for value in re.findall(rf'"{INNER}" <\d+>; INT64; (\d+)', printed)]
    assert sorted(set(inner)) == list(range(0, 71, 7))


def test_folded_polls_keep_their_sums(mpi):
    job = count(mpi, "polls", STEPS, READS)
    assert (sums(job, STEPS)["outside_mpi"], sums(job, STEPS)["inside_mpi"]) == (1050, 0)
    assert sums(job, READS)["calls"]["MPI_Iprobe"] == 50
    assert sums(job, READS)["calls"]["MPI_Test"] == 1


def test_counters_stay_exact_across_buffers(any_mpi):
    job = count(any_mpi, "long", STEPS, INNER)
    assert (sums(job, STEPS)["outside_mpi"], sums(job, INNER)["inside_mpi"]) == (5_000_000, 350_000)


def test_each_thread_has_its_own_counts_and_none_disturbs_another(any_mpi):
    job = count(any_mpi, "threads", OWN, STEPS)
    assert readings(job, "MPI_Barrier", OWN) == [(0, 0), (1000, 1000)]
    assert [begin for begin, _ in readings(job, "MPI_Barrier", OWN, 1)] == [0, 10, 10, 30, 30, 60]
    assert readings(job, "MPI_Barrier", STEPS) == [(1015, 1015)] * 2
    assert notes(job) == []


def test_an_event_may_be_registered_after_mpi_init(any_mpi):
    job = count(any_mpi, "late", STEPS)
    assert readings(job, "MPI_Init_thread", STEPS) == [(0, 0)]
    assert sums(job, STEPS)["outside_mpi"] == 1000
    assert notes(job) == []


def test_a_program_may_start_stop_and_shut_down_papi_itself(mpi):
    job = count(mpi, "papi", STEPS, INNER)
    assert job.stdout.splitlines() == ["program counted 1011", "program counted 1400"]
    assert (sums(job, STEPS)["outside_mpi"], sums(job, INNER)["inside_mpi"]) == (3000, 210)


def test_a_counter_that_cannot_be_read_gets_one_line_and_the_rest_go_on(any_mpi):
    job = count(any_mpi, "plain", "NO_SUCH_EVENT", f" {STEPS} ", STEPS, "sde:::app::typo", ranks=2)
    unknown, unregistered = notes(job)
    assert re.match(".*counter NO_SUCH_EVENT is left out: (Event does not|Not supp)", unknown)
    assert "sde:::app::typo stayed at 0" in unregistered
    assert [entry["outside_mpi"] for entry in job.run.stats["counters"]] == [2000, 0]


def test_counters_past_the_eighth_are_named_and_left_out(any_mpi):
    job = count(any_mpi, "plain", STEPS, *(f"sde:::app::more{i}" for i in range(8)))
    assert [line for line in notes(job) if "left out" in line] == [
        "mpitrace: counter sde:::app::more7 is left out: a run has room for 8 counters"]
    assert sums(job, STEPS)["outside_mpi"] == 1000


def test_with_no_usable_counter_the_run_is_traced_without(any_mpi):
    job = count(any_mpi, "plain", "NO_SUCH_EVENT")
    assert len(notes(job)) == 1 and "counters" not in job.run.stats
    assert job.run.totals("MPI_Reduce_local")["count"] == 10


def test_two_components_are_read_at_once(any_mpi):
    if not shutil.which("papi_command_line") or f"Successfully added: {FAULTS}" not in execute(
            ["papi_command_line", FAULTS], status=None).stdout:
        pytest.skip("PAPI's perf_event component does not work on this machine")
    job = count(any_mpi, "pages", STEPS, FAULTS, INNER)
    assert (sums(job, STEPS)["outside_mpi"], sums(job, INNER)["inside_mpi"]) == (1000, 70)
    ((_, before),), ((after, _),) = (readings(job, call, FAULTS)
                                     for call in ("MPI_Op_free", "MPI_Barrier"))
    assert 1000 <= after - before < 1100


def test_a_component_may_load_libraries_of_its_own(any_mpi, tmp_path):
    (name,) = set(re.findall(rb"libpapi\.so[.\d]*", any_mpi.tracer.read_bytes()))
    hidden = tmp_path / "hidden"
    hidden.mkdir()
    for part, path in enumerate([tmp_path / name.decode(), hidden / "libsensor.so",
                                 hidden / "libdriver.so"], 1):
        execute(["cc", "-shared", "-fPIC", f"-DPART={part}", PROGRAMS / "loading_papi.c", "-ldl",
                 f"-Wl,--enable-new-dtags,-rpath,{hidden}", "-o", path])
    job = any_mpi.run("ring.c", ranks=1,
                      env={"MPITRACE_COUNTERS": "sensor", "LD_LIBRARY_PATH": tmp_path})
    assert notes(job) == []
    assert readings(job, "MPI_Init", "sensor") == [(5, 10)]


def test_the_library_links_neither_papi_nor_an_unwinder(mpi):
    assert not re.search("papi|unwind", execute(["readelf", "--dynamic", mpi.tracer]).stdout)


@pytest.mark.parametrize("setting, saying", [
    ({"MPITRACE_CALLS": "-Reduce_local"}, "left out count as outside MPI"),
    ({"MPITRACE_MAX_SIZE": "500"}, "ends where each rank stopped recording")])
def test_the_table_of_counters_says_what_it_lacks(any_mpi, setting, saying):
    run = count(any_mpi, "plain", STEPS, env=setting).run
    assert saying in any_mpi.mpitrace("stats", run.path, "--by", "counter").stdout
