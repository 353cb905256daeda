"""OpenSHMEM programs get what MPI programs do. The scenarios are those of programs/openshmem.c."""

import json
import re
from dataclasses import replace

import pytest

from archive import Archive
from checker import find_faults
from harness import PROGRAMS, Run, execute, wait_until
from loading import assert_untraced
from viewers import Paraver, Perfetto

SOURCE = (PROGRAMS / "openshmem.c").read_text().splitlines()
SECRET = 0x5ec2e75ec2e7
# Debian's OpenSHMEM crashes at its end unless MPI has its one-sided component for UCX.
ENVIRONMENT = {"UCX_TLS": "self,sm", "OMPI_MCA_osc": "^rdma"}


def site(mark):
    (number,) = [n for n, line in enumerate(SOURCE, 1) if f"/* line: {mark} */" in line]
    return f"openshmem.c:{number}"


@pytest.fixture(scope="module")
def shmem(debian_openmpi):
    return replace(debian_openmpi, cc=["oshcc"], launcher=["oshrun"])


@pytest.fixture(scope="module")
def start(shmem):
    def start_job(*arguments, program="openshmem.c", ranks=3, **options):
        return shmem.start(program, *arguments, ranks=ranks, env=ENVIRONMENT, **options)
    return start_job


@pytest.fixture(scope="module")
def tour(start):
    return start("tour").wait().run


@pytest.fixture(scope="module")
def delays(start):
    return start("delays").wait()


def calls_of(run, rank=0):
    """From the dump: each call's name, and its fields as texts."""
    lines = (line.split(None, 4) for line in run.dump)
    return [(rest.split()[0], {key: value.strip('"') for key, value in
                               re.findall(r'(\w+)=("[^"]*"|\S+)', rest)})
            for number, _, _, _, rest in lines if number == str(rank)]


def counts(run):
    return {call["name"]: call["count"] for call in run.stats["calls"]}


def exported(library):
    return set(re.findall(r"^(\w+) [TW]", execute(["nm", "-DP", library]).stdout, re.M))


def test_every_function_with_a_profiling_name_is_wrapped(debian_openmpi, shmem):
    program = shmem.compile("openshmem.c")
    soname, path = re.search(r"(liboshmem\S+) => (\S+)", execute(["ldd", program]).stdout).groups()
    theirs = exported(path)
    # Fortran's names end in an underscore or in _f.
    wanted = {name for name in theirs if "p" + name in theirs and not name.endswith(("_", "_f"))}
    ours = exported(debian_openmpi.tracer.parent / soname / "tracer.so")
    assert len(wanted) > 800
    assert {name.removesuffix("_C_Wrapper") for name in ours - exported(debian_openmpi.tracer)
            } == wanted


def test_a_program_of_mpi_alone_gets_none_of_it(debian_openmpi):
    assert b"shmem_long" not in debian_openmpi.tracer.read_bytes()
    run = debian_openmpi.run("ring.c").run
    assert b"shmem_long" not in (run.path / "raw/rank-0.events").read_bytes()


def test_transfers_have_their_targets_addresses_and_bytes(tour):
    block, grown = f"heap({site('block')})", f"heap({site('grown')})"
    for rank in range(3):
        transfers = [(name, fields) for name, fields in calls_of(tour, rank)
                     if "bytes" in fields and "target" in fields and "op" not in fields]
        assert {fields["target"] for _, fields in transfers} == {str((rank + 1) % 3)}
        assert [(name.removeprefix("shmem_"), fields["address"], int(fields["offset"]),
                 int(fields["bytes"]), fields.get("stride")) for name, fields in transfers] == [
            ("long_p", "table", 24, 8, None), ("long_put", "table", 64, 40, None),
            ("put32", "table", 128, 12, None), ("putmem", block, 80, 7, None),
            ("long_iput", "table", 256, 48, "4"), ("long_put_nbi", "table", 192, 16, None),
            ("long_get_nbi", "table", 480, 32, None), ("long_g", "table", 24, 8, None),
            ("get64", block, 8, 72, None), ("int_iget", "table", 0, 12, "2"),
            ("double_p", grown, 1200, 8, None), ("ctx_short_p", "table", 8, 2, None),
            ("ctx_char_p", "table", 16, 1, None), ("ctx_float_p", "table", 32, 4, None),
            ("longlong_p", "table", 40, 8, None)]


def test_transfers_complete_where_the_specification_says(tour):
    starters, completers = {}, {}
    for call in tour.archive.calls(rank=1):
        name = call.name.removeprefix("shmem_")
        for record in call.of("RMA_PUT", "RMA_GET", "RMA_ATOMIC"):
            starters[record.matching] = name
            completers[name] = []
        for record in call.records:
            if record.kind.startswith("RMA_OP_COMPLETE"):
                starter = starters[record.matching]
                completers[starter].append("itself" if name == starter else name)
                assert (record.kind == "RMA_OP_COMPLETE_NON_BLOCKING") == (
                    starter.endswith("_nbi") and len(completers[starter]) == 1)
    expected = {
        "long_put": ["itself", "quiet"],  # A fence only orders.
        "long_put_nbi": ["quiet", "quiet"], "long_get_nbi": ["quiet", "quiet"],
        "get64": ["itself", "itself"],
        "double_p": ["itself", "barrier_all"],  # A sync completes nothing.
        "ctx_char_p": ["itself", "barrier_all"],  # It names the default context.
        "ctx_short_p": ["itself", "ctx_quiet"], "ctx_float_p": ["itself", "ctx_destroy"],
        "int_atomic_add": ["itself", "quiet"], "int_atomic_swap": ["itself", "itself"],
        "longlong_p": ["itself", "clear_lock"]}
    assert {name: completers[name] for name in expected} == expected
    assert tour.stats["misuse"] == []


def test_atomics_have_their_operators_and_types(tour):
    kinds = {call.name: record.type for call in tour.archive.calls(rank=0)
             for record in call.of("RMA_ATOMIC")}
    assert {row["call"].removeprefix("shmem_"): (row["operator"], row["datatype"], row["count"],
                                                 kinds[row["call"]])
            for row in tour.stats["atomics"]} == {
        "long_atomic_fetch_add": ("add", "long", 150, "FETCH_AND_ADD"),
        "int_atomic_set": ("set", "int", 3, "ACCUMULATE"),
        "int_atomic_inc": ("inc", "int", 3, "INCREMENT"),
        "int_atomic_add": ("add", "int", 3, "ACCUMULATE"),
        "int_atomic_fetch_inc": ("inc", "int", 3, "FETCH_AND_INCREMENT"),
        "int_atomic_swap": ("swap", "int", 3, "SWAP"),
        "int_atomic_fetch": ("fetch", "int", 3, "FETCH_AND_ACCUMULATE"),
        "long_cswap": ("compare_swap", "long", 3, "COMPARE_AND_SWAP"),
        "uint_atomic_or": ("or", "unsigned int", 3, "ACCUMULATE"),
        "uint_atomic_and": ("and", "unsigned int", 3, "ACCUMULATE"),
        "uint_atomic_fetch_xor": ("xor", "unsigned int", 3, "FETCH_AND_ACCUMULATE")}


def test_the_hottest_address_is_the_same_variable_from_every_pe(tour):
    first, second = tour.stats["displacements"][:2]
    assert (first["address"], first["target"], first["transfers"]) == ("counter", 0, 150)
    assert (second["address"], second["transfers"]) == ("own_count", 6)


def test_blocks_from_one_wrapper_are_named_by_its_callers(start):
    run = start("wrapped", ranks=2).wait().run
    names = [f"heap({site(mark)})" for mark in ("first", "second", "third")]
    assert [(row["address"], row["transfers"])
            for row in run.stats["displacements"]] == list(zip(names, [6, 4, 2]))
    assert run.archive.calls("shmem_long_p", rank=1)[-1].attributes["Address"] == names[-1]


def test_the_library_s_own_calls_are_not_shown(tour):
    """Its locks are made of its gets, atomics and waits, and its heap and its end use barriers."""
    made = counts(tour)
    assert made["shmem_barrier_all"] == 9 and made["shmem_my_pe"] == made["shmem_n_pes"] == 3
    assert set(made) <= set(re.findall(r"shmem_\w+", "\n".join(SOURCE)))


def test_collectives_have_their_active_sets_roots_and_bytes(tour):
    def ends(name):
        return [(call.rank, end.operation, end.window.name, end.root, end.sent, end.received)
                for call in tour.archive.calls(f"shmem_{name}")
                for end in call.of("RMA_COLLECTIVE_END")]

    assert ends("broadcast64") == [(0, "BCAST", "PEs 0-2 by 2", 1, 0, 40),
                                   (2, "BCAST", "PEs 0-2 by 2", 1, 40, 0)]
    assert [end[:3] for end in ends("barrier")] == [(0, "BARRIER", "PEs 0-2 by 2"),
                                                    (2, "BARRIER", "PEs 0-2 by 2")]
    for name, operation, size in [("long_sum_to_all", "ALLREDUCE", 48), ("malloc", "ALLOCATE", 0),
                                  ("fcollect32", "ALLGATHER", 24), ("alltoall64", "ALLTOALL", 96),
                                  ("free", "DEALLOCATE", 0), ("init", "CREATE_HANDLE", 0)]:
        assert ends(name) == [(rank, operation, "symmetric memory", "NONE", size, size)
                              for rank in range(3)]


def test_otf2_has_locks_waits_and_addresses(tour):
    def only(name):
        (call,) = tour.archive.calls(f"shmem_{name}", rank=2)
        return [record.kind for record in call.records], call.attributes

    assert only("set_lock")[0] == ["RMA_ACQUIRE_LOCK"]
    assert only("clear_lock")[0][-1] == "RMA_RELEASE_LOCK"
    assert only("long_wait_until")[0] == ["RMA_WAIT_CHANGE"]
    for name, address in [("set_lock", ("lock", 0)), ("long_put", ("table", 64)),
                          ("putmem", (f"heap({site('block')})", 80))]:
        assert (only(name)[1]["Address"], only(name)[1]["Displacement"]) == address


def test_otf2_makes_symmetric_memory_in_the_start_and_frees_it_in_the_end(tour):
    for name, kind in ("init", "RMA_WIN_CREATE"), ("finalize", "RMA_WIN_DESTROY"):
        windows = [record.window for call in tour.archive.calls(f"shmem_{name}")
                   for record in call.of(kind)]
        assert [(window.name, window.has_events) for window in windows] == [
            ("symmetric memory", True)] * 3


def test_collectives_synchronise_memory_but_a_sync_does_not(tour):
    def has_memory(name):
        (end,) = tour.archive.calls(f"shmem_{name}", rank=0)[0].of("RMA_COLLECTIVE_END")
        return "MEMORY" in str(end.level_of_synchronicity)

    assert all(map(has_memory, ["barrier", "broadcast64", "fcollect32", "long_sum_to_all"]))
    assert not has_memory("sync_all")


def test_a_second_start_and_a_set_that_lacks_the_caller_are_no_collectives(start):
    run = start("stray").wait().run
    assert (counts(run)["shmem_init"], counts(run)["shmem_barrier"]) == (4, 3)
    ends = [(record.call.name, record.location.rank) for record in run.archive.records
            if record.kind == "RMA_COLLECTIVE_END" and record.call.name != "shmem_finalize"]
    assert sorted(ends) == [("shmem_barrier", 0), *(("shmem_init", rank) for rank in range(3))]


def test_viewers_have_an_arrow_for_each_transfer(tour):
    records = [record for record in tour.archive.records
               if record.kind in ("RMA_PUT", "RMA_GET", "RMA_ATOMIC")]
    assert len(records) == 3 * (15 + 60)
    assert len(Paraver(tour).lines) == len(records)
    perfetto = Perfetto(tour)
    assert len(perfetto.flows) == len(records)
    assert perfetto.calls("shmem_long_p", rank=0)[0].args["address"] == "table"


def test_no_value_is_recorded(tour):
    def varint(number):
        rest = varint(number >> 7) if number > 127 else b""
        return bytes([number % 128 + 128 * bool(rest)]) + rest

    raw = (tour.path / "raw/rank-0.events").read_bytes()
    for form in varint(SECRET), varint(2 * SECRET), SECRET.to_bytes(6, "little"):
        assert form not in raw
    assert str(SECRET) not in "".join(tour.dump)


def test_names_stay_with_the_run_when_the_program_is_gone(start, shmem, tmp_path):
    program = tmp_path / "moved"
    program.write_bytes(shmem.compile("openshmem.c").read_bytes())
    program.chmod(0o755)
    run = start("with_mpi", program=program, trace="run").wait().run
    program.unlink()
    assert list(run.path.glob("raw/binaries/*")) == []
    assert dict(calls_of(run))["shmem_long_p"]["address"] == "flag"


def test_the_merger_as_an_mpi_job_finds_the_same(start, delays, shmem, tmp_path):
    execute(["cp", "-a", delays.run.path / "raw", tmp_path / "raw"])
    for options in [], ["--stats"]:
        start(tmp_path, *options, program=shmem.prefix / "bin/mpitrace-merge", trace=None).wait()
    copy = Run(shmem, tmp_path)
    for part in "findings", "displacements":
        assert copy.stats[part] == delays.run.stats[part]
    assert copy.archive.calls("shmem_long_wait_until")[0].attributes["Address"] == "table"


@pytest.mark.parametrize("what, kind, call, cause", [
    ("barrier", "wait_at_collective", "shmem_barrier_all", "late_barrier"),
    ("set_lock", "lock_contention", "shmem_set_lock", "clear"),
    ("test_lock", "lock_contention", "shmem_test_lock", "clear"),
    ("wait_until", "late_update", "shmem_long_wait_until", "release"),
    ("test", "late_update", "shmem_long_test", "increment")])
def test_a_planted_delay_is_found_with_the_pe_and_the_line_that_ended_it(delays, what, kind, call,
                                                                         cause):
    measured = float(dict(map(str.split, delays.stdout.splitlines()))[what])
    (found,) = [finding for finding in delays.run.stats["findings"]
                if (finding["rank"], finding["call"]) == (0, call)
                and finding["cause_site"] == site(cause)]
    assert (found["kind"], found["caused_by"]) == (kind, 1)
    assert found["seconds"] == pytest.approx(measured, rel=0.25)


def test_the_late_pe_is_the_root_cause_and_updates_are_marked_as_inferred(delays, shmem):
    assert delays.run.stats["causes"][0]["rank"] == 1
    screen = " ".join(shmem.mpitrace("stats", delays.run.path, "--all").stdout.split())
    assert (f"in shmem_long_wait_until at {site('wait')} waited for rank 1 to reach shmem_long_put "
            f"at {site('release')} (inferred from the address)") in screen
    assert delays.run.stats["misuse"] == []


def test_the_screen_speaks_of_openshmem_if_the_program_calls_no_mpi(tour, shmem):
    screen = " ".join(shmem.mpitrace("stats", tour.path).stdout.split())
    assert f" {tour.stats['call_count']} OpenSHMEM calls" in screen
    assert "between shmem_init and shmem_finalize was spent in OpenSHMEM" in screen
    assert "MPI" not in screen.replace("(Open MPI)", "").replace("(MPICH)", "")


def test_a_test_of_a_lock_is_a_try_if_it_fails_and_a_request_if_it_succeeds(delays):
    *failed, last = [[record.kind for record in call.records]
                     for call in delays.run.archive.calls("shmem_test_lock")]
    assert failed and all(kinds == ["RMA_TRY_LOCK"] for kinds in failed)
    assert last == ["RMA_REQUEST_LOCK"]


def test_a_cut_that_begins_in_a_wait_for_a_lock_has_one_record_of_getting_it(delays, shmem,
                                                                             tmp_path):
    (wait,) = delays.run.archive.calls("shmem_set_lock", rank=0)
    middle = (wait.enter.time + wait.leave.time) / 2e9
    shmem.mpitrace("merge", delays.run.path, "--from", f"{middle}s", "-o", tmp_path)
    archive = Archive.open(tmp_path / "otf2")
    assert find_faults(archive) == []
    assert len(archive.calls("shmem_set_lock", rank=0)[0].of("RMA_ACQUIRE_LOCK")) == 1


def test_status_names_the_variable_and_the_holder_and_a_kill_loses_nothing(start, shmem):
    def waits():
        now = json.loads(shmem.mpitrace("status", job.run.path, "--json").stdout)
        return [[(thread["call"], wait["to"], wait["ranks"]) for thread in rank["threads"]
                 for wait in thread["waits_for"]] for rank in now["ranks"]]

    with start("hang") as job:
        job.wait_for_output("started", 3)
        wait_until(lambda: waits() == [[("shmem_long_wait_until", "update", [1, 2])],
                                       [("shmem_set_lock", "unlock", [0])],
                                       [("shmem_barrier_all", "join", [0, 1])]])
    screen = shmem.mpitrace("status", job.run.path).stdout
    assert f"in shmem_long_wait_until at {site('stuck')}" in screen
    assert f"for one of ranks 1-2 to update heap({site('flags')})+16" in screen
    assert "for rank 0 to unlock lock" in screen and "held the lock lock, from" in screen
    assert "deadlock: a lock is held by a rank that is itself waiting" in screen
    assert len(job.run.partial_archive.calls("shmem_long_p")) == 3000


@pytest.mark.parametrize("manner, more", [("mpi_first", {"MPI_Init": 3, "shmem_finalize": 3}),
                                          ("", {"shmem_finalize": 3}),
                                          ("no_finalize", {"shmem_barrier_all": 6})])
def test_a_program_of_both_is_one_whole_run(start, shmem, manner, more):
    run = start("with_mpi", manner).wait().run
    assert counts(run) == {name: 3 for name in (
        "shmem_init", "shmem_my_pe", "MPI_Allreduce", "shmem_long_p", "shmem_barrier_all",
        "MPI_Barrier")} | {"shmem_n_pes": 6} | more
    assert run.stats["complete"] and run.stats["misuse"] == []
    assert " MPI calls" in shmem.mpitrace("stats", run.path).stdout
    (end,) = run.archive.calls("MPI_Allreduce", rank=0)[0].of("MPI_COLLECTIVE_END")
    assert (end.communicator.name, end.sent) == ("MPI_COMM_WORLD", 12)


def test_events_after_a_pause_have_the_blocks_and_the_locks_of_that(start):
    run = start("paused").wait().run
    assert dict(calls_of(run))["shmem_long_p"]["address"] == f"heap({site('hidden')})"
    assert counts(run)["shmem_set_lock"] == 3
    assert run.stats["epochs"][0]["lock_held_seconds"] > 0
    assert [len(call.of("RMA_RELEASE_LOCK"))
            for call in run.partial_archive.calls("shmem_clear_lock")] == [1, 1, 1]


@pytest.mark.parametrize("options", [[], ["--mode=summary"], ["--calls=-shmem_*_p"],
                                     ["--keep-last", "1M"]], ids=" ".join)
def test_counts_and_bytes_are_exact_whatever_is_kept(start, options):
    run = start("rounds", ranks=2, trace="run", options=["--format=none", *options]).wait().run
    total = run.totals("shmem_long_p")
    assert (total["count"], total["bytes_sent"]) == (400000, 3200000)
    assert counts(run)["shmem_barrier_all"] == 40
    if "--keep-last" in options:
        assert 0 < run.stats["windows"][0]["puts"] < 400000
        assert run.stats["displacements"][0]["address"] == "table"


def test_a_program_is_told_that_below_does_not_trace_it(start):
    job = start(ranks=1, trace="run", options=["--below"]).wait()
    assert "calls are not traced with --below" in assert_untraced(job, "openshmem uses OpenSHMEM")
