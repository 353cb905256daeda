"""One-sided calls, from programs/one_sided.c, on each of an MPI's implementations of them."""

import functools
import re

import pytest

from scenarios import assert_story, named, scenario, story

# Open MPI's components, with the kinds of window that each offers besides allocated ones.
COMPONENTS = {"rdma": ["create", "dynamic"], "pt2pt": ["create", "dynamic"], "sm": ["shared"]}
ALL_KINDS = ["create", "dynamic", "shared"]


def pytest_generate_tests(metafunc):
    """Runs a test on each implementation that offers the kind of window in its name."""
    if "setting" not in metafunc.fixturenames:
        return
    needs = re.findall(r"^test_an?_(create|dynamic|shared)d?_window", metafunc.function.__name__)
    settings = [(name, component) for name in metafunc.config.mpi_names
                for component in (COMPONENTS if name == "openmpi" else [None])
                if set(needs) <= set(COMPONENTS.get(component, ALL_KINDS))]
    metafunc.parametrize("setting", settings, ids=["-".join(filter(None, s)) for s in settings])


@pytest.fixture(scope="module")
def run_once(mpis):
    @functools.cache
    def run(name, component, trace="preload"):
        return mpis[name].run("one_sided.c", *COMPONENTS.get(component, ALL_KINDS), trace=trace,
                              env={"OMPI_MCA_osc": component} if component else {})
    return run


@pytest.fixture
def job(run_once, setting):
    return run_once(*setting)


@pytest.fixture
def calls(job):
    return lambda name, rank=0: scenario(job.run.archive, name, rank)


def attribute(calls, name):
    """Its values, over the calls that have it."""
    return [call.attributes[name] for call in calls if name in call.attributes]


def window_of(calls):
    return named(calls, "MPI_Win_allocate")[0].records[1].window


def assert_lifetime(calls, making, made, freed):
    """Returns the window's size and displacement unit."""
    (create,), (free,) = named(calls, making), named(calls, "MPI_Win_free")
    for call, kind, operation in (create, "RMA_WIN_CREATE", made), (free, "RMA_WIN_DESTROY", freed):
        begin, record, end = call.records
        assert (begin.kind, record.kind, end.operation) == ("RMA_COLLECTIVE_BEGIN", kind, operation)
        assert record.window is end.window is create.records[1].window
    return create.attributes.get("Size"), create.attributes.get("Unit")


def test_an_allocated_window_has_each_ranks_size_and_unit(calls):
    for rank, expected in enumerate([(64, 2), (96, 8)]):
        assert assert_lifetime(calls("allocated", rank), "MPI_Win_allocate",
                               "CREATE_HANDLE_AND_ALLOCATE",
                               "DESTROY_HANDLE_AND_DEALLOCATE") == expected


def test_a_window_is_one_on_all_ranks_and_has_its_last_name(job, calls):
    window = job.run.archive.window('halo "north", <b>')
    assert window.comm.name == "scenario allocated"
    assert [window_of(calls("allocated", rank)) for rank in (0, 1)] == [window] * 2


def test_a_created_window_may_be_empty_on_a_rank(calls):
    for rank, expected in enumerate([(0, 8), (128, 8)]):
        assert assert_lifetime(calls("created", rank), "MPI_Win_create", "CREATE_HANDLE",
                               "DESTROY_HANDLE") == expected
    assert attribute(named(calls("created"), "MPI_Put"), "Displacement") == [3]


def test_a_shared_window_shows_its_synchronisation(calls):
    assert assert_lifetime(calls("shared", 1), "MPI_Win_allocate_shared",
                           "CREATE_HANDLE_AND_ALLOCATE",
                           "DESTROY_HANDLE_AND_DEALLOCATE") == (128, 4)
    assert_story([call for call in calls("shared", 1) if call.name != "MPI_Win_shared_query"], """
        Win_lock_all: lock all SHARED
        Win_sync: MEMORY at 1
        Win_sync: MEMORY at 1
        Win_unlock_all: unlock all""")


def test_a_dynamic_window_shows_attached_memory_and_whole_addresses(job, calls):
    address = int(re.search(r"attached at (\d+)", job.stdout)[1])
    target = calls("dynamic", 1)
    assert_lifetime(target, "MPI_Win_create_dynamic", "CREATE_HANDLE", "DESTROY_HANDLE")
    attachments = named(target, "MPI_Win_attach", "MPI_Win_detach")
    assert attribute(attachments, "Displacement") == [address, address]
    assert attribute(attachments, "Size") == [48]
    assert attribute(calls("dynamic"), "Displacement") == [address + 8]


def test_an_unlock_completes_the_transfers_to_its_target(calls):
    assert_story(calls("locks"), """
        Win_lock: lock 1 EXCLUSIVE
        Win_lock: lock 0 SHARED
        Put: #1 to 1, 8 B
        Get: #2 from 0, 12 B
        Get: #3 from 1, 16 B
        Win_unlock: L1; R1; L3; R3; unlock 1
        Win_unlock: L2; R2; unlock 0""")
    assert attribute(calls("locks"), "Displacement") == [5, 10, 20]
    assert_story(calls("locks", rank=1), "")


def test_assertions_are_kept(calls):
    assert attribute(calls("locks"), "Assertion") == ["0", "NOCHECK"]
    assert attribute(calls("flushes"), "Assertion") == ["NOCHECK"]
    assert attribute(calls("fences"), "Assertion") == [
        "NOPRECEDE", "NOSTORE|NOPUT", "0", "NOSUCCEED"]
    assert attribute(calls("post_and_start"), "Assertion") == ["NOCHECK|NOSTORE", "NOCHECK"]


def test_a_flush_completes_its_target_and_flush_all_the_window(calls):
    assert_story(calls("flushes"), """
        Win_lock_all: lock all SHARED
        Put: #1 to 0, 4 B
        Put: #2 to 1, 8 B
        Win_flush: L2; R2
        Win_flush
        Put: #3 to 1, 12 B
        Win_flush_all: L1; R1; L3; R3
        Win_flush_all
        Win_sync: MEMORY at 0
        Put: #4 to 1, 16 B
        Win_unlock_all: L4; R4; unlock all""")


def test_a_local_flush_completes_gets_but_puts_only_locally(calls):
    assert_story(calls("local_flushes"), """
        Win_lock_all: lock all SHARED
        Put: #1 to 1, 4 B
        Get: #2 from 1, 4 B
        Put: #3 to 0, 4 B
        Win_flush_local: L1; L2; R2
        Put: #4 to 1, 4 B
        Get: #5 from 0, 4 B
        Win_flush_local_all: L3; L4; L5; R5
        Win_flush_local_all
        Win_flush: R3
        Win_unlock_all: R1; R4; unlock all""")


@pytest.mark.parametrize("name, targets", [("flushes", [1, 1]), ("local_flushes", [1, 0])])
def test_even_an_empty_flush_names_its_window_and_target(calls, name, targets):
    window = window_of(calls(name))
    flushes = [call for call in calls(name) if call.name.startswith("MPI_Win_flush")]
    assert attribute(flushes, "Window") == [window] * 4
    assert attribute(flushes, "Target") == targets


def test_a_flush_leaves_other_windows_alone(calls):
    assert_story(calls("two_windows"), """
        Win_lock_all: lock all SHARED
        Win_lock_all: lock all SHARED
        Put: #1 to 1, 4 B
        Put: #2 to 1, 8 B
        Win_flush_all: L2; R2
        Win_unlock_all: unlock all
        Win_unlock_all: L1; R1; unlock all""")
    puts = named(calls("two_windows"), "MPI_Put")
    assert [put.records[0].window.name for put in puts] == ["first", "second"]


def test_a_fence_completes_the_epoch_before_it(calls):
    for rank in 0, 1:
        assert_story(calls("fences", rank), f"""
            Win_fence: begin; BARRIER PROCESS+MEMORY
            Put: #1 to {1 - rank}, 8 B
            Get: #2 from {1 - rank}, 4 B
            Win_fence: begin; L1; R1; L2; R2; BARRIER PROCESS+MEMORY
            Win_fence: begin; BARRIER PROCESS+MEMORY
            Win_fence: begin; BARRIER PROCESS+MEMORY""")


def test_targets_are_ranks_of_the_window_and_groups_hold_world_ranks(calls):
    assert_story(calls("reversed_ranks"), """
        Win_lock: lock 0 EXCLUSIVE
        Get: #1 from 0, 4 B
        Win_unlock: L1; R1; unlock 0
        Win_start: PROCESS with [1]
        Put: #2 to 0, 4 B
        Win_complete: L2; PROCESS+MEMORY with [1]""")
    (get,) = named(calls("reversed_ranks"), "MPI_Get")
    assert get.records[0].window.comm.members == (1, 0)


def test_complete_finishes_puts_only_locally_and_wait_finishes_none(calls):
    assert_story(calls("post_and_start"), """
        Win_post: PROCESS with [1]
        Win_start: PROCESS with [1]
        Put: #1 to 1, 8 B
        Get: #2 from 1, 12 B
        Win_complete: L1; L2; R2; PROCESS+MEMORY with [1]
        Win_wait: PROCESS+MEMORY with [1]""")
    assert_story(calls("post_and_start", rank=1), """
        Win_post: PROCESS with [0]
        Win_start: PROCESS with [0]
        Put: #1 to 0, 8 B
        Get: #2 from 0, 12 B
        Win_wait: PROCESS+MEMORY with [0]
        Win_complete: L1; L2; R2; PROCESS+MEMORY with [0]""")


def test_only_a_successful_win_test_ends_the_exposure(calls):
    post, *failures, success = story(calls("tested_exposure", rank=1))
    assert post == "Win_post: PROCESS with [0]"
    assert set(failures) == {"Win_test: NONE with [0]"}
    assert success == "Win_test: PROCESS+MEMORY with [0]"


def test_an_epoch_may_have_an_empty_group(calls):
    assert_story(calls("empty_groups"), """
        Win_post: PROCESS with []
        Win_start: PROCESS with []
        Win_complete: PROCESS+MEMORY with []
        Win_wait: PROCESS+MEMORY with []""")


def test_a_wait_or_test_completes_its_own_request_locally(calls):
    assert_story(calls("requests"), """
        Win_lock_all: lock all SHARED
        Rput: #1 to 1, 4 B
        Rget: #2 from 1, 8 B
        Raccumulate: #3 ACCUMULATE at 1, 12 B out, 0 B back
        Rget_accumulate: #4 FETCH_AND_ACCUMULATE at 1, 16 B out, 16 B back
        Wait: L2; R2
        Test: L1
        Waitall: L3; L4
        Win_flush: R1; R3; R4
        Win_unlock_all: unlock all""")
    assert attribute(calls("requests"), "Displacement") == [0, 2, 4, 8]
    assert attribute(calls("requests"), "Operator") == ["MPI_SUM", "MPI_MAX"]


def test_a_wait_after_a_flush_or_unlock_completes_nothing(calls):
    assert_story(calls("late_waits"), """
        Win_lock: lock 1 SHARED
        Rput: #1 to 1, 4 B
        Win_flush: L1; R1
        Rput: #2 to 1, 8 B
        Wait
        Win_flush_local: L2
        Wait
        Rget: #3 from 1, 12 B
        Win_unlock: R2; L3; R3; unlock 1
        Wait""")


def test_a_derived_type_counts_its_size_and_not_its_extent(calls):
    assert_story(calls("derived_types"), """
        Win_lock: lock 1 SHARED
        Put: #1 to 1, 48 B
        Get: #2 from 1, 24 B
        Accumulate: #3 ACCUMULATE at 1, 24 B out, 0 B back
        Win_flush: L1; R1; L2; R2; L3; R3
        Put: #4 to 1, 40 B
        Win_unlock: L4; R4; unlock 1""")


def test_a_null_target_makes_no_transfer_but_an_empty_put_does(calls):
    assert_story(calls("nothing_moved"), """
        Win_lock_all: lock all SHARED
        Put
        Get
        Fetch_and_op
        Rput
        Wait
        Put: #1 to 1, 0 B
        Win_unlock_all: L1; R1; unlock all""")


def test_atomics_have_their_bytes_each_way_and_their_datatype(calls):
    assert_story(calls("atomics"), """
        Win_lock: lock 1 SHARED
        Accumulate: #1 ACCUMULATE at 1, 16 B out, 0 B back
        Get_accumulate: #2 FETCH_AND_ACCUMULATE at 1, 12 B out, 12 B back
        Get_accumulate: #3 FETCH_AND_ACCUMULATE at 1, 0 B out, 8 B back
        Get_accumulate: #4 FETCH_AND_ACCUMULATE at 1, 0 B out, 8 B back
        Fetch_and_op: #5 FETCH_AND_ACCUMULATE at 1, 8 B out, 8 B back
        Fetch_and_op: #6 FETCH_AND_ACCUMULATE at 1, 0 B out, 4 B back
        Compare_and_swap: #7 COMPARE_AND_SWAP at 1, 4 B out, 4 B back
        Win_flush_local: L1; L2; L3; L4; L5; L6; L7
        Win_unlock: R1; R2; R3; R4; R5; R6; R7; unlock 1""")
    assert attribute(calls("atomics"), "Displacement") == [0, 4, 8, 10, 12, 14, 16]
    assert attribute(calls("atomics"), "Datatype") == [
        "MPI_DOUBLE", "MPI_INT", "MPI_INT", "MPI_INT", "MPI_UINT64_T", "MPI_INT", "MPI_INT"]


def test_every_operator_is_named(calls):
    names = "NO_OP REPLACE SUM PROD MIN MAX LAND LOR LXOR BAND BOR BXOR".split()
    assert attribute(calls("operators"), "Operator") == [f"MPI_{name}" for name in names]


def test_a_failed_call_has_its_error_and_does_nothing(calls):
    assert_story(calls("failures"), """
        Win_lock
        Win_lock: lock 1 SHARED
        Put: #1 to 1, 4 B
        Put
        Get
        Put
        Accumulate
        Rput
        Win_unlock
        Win_unlock: L1; R1; unlock 1""")
    assert attribute(calls("failures"), "Error") == [
        f"MPI_ERR_{name}" for name in "RANK RANK COUNT TYPE OP RANK RANK".split()]


def test_errors_come_back_as_they_do_untraced(job, run_once, setting):
    traced, untraced = [re.findall(r"error class \d+", each.stdout)
                        for each in (job, run_once(*setting, trace=None))]
    assert len(traced) == 7 and traced == untraced


def test_totals_count_every_call_but_only_bytes_that_moved(job):
    assert job.run.stats["complete"]
    for name, expected in {
        "MPI_Rput": (5, 4 + 4 + 8, 0),
        "MPI_Rget": (2, 0, 8 + 12),
        "MPI_Accumulate": (3, 24 + 16, 0),
        "MPI_Get_accumulate": (3, 12, 12 + 8 + 8),
        "MPI_Fetch_and_op": (15, 8 + 11 * 4, 8 + 4 + 12 * 4),
        "MPI_Compare_and_swap": (1, 4, 4),
    }.items():
        totals = job.run.totals(name)
        assert (totals["count"], totals["bytes_sent"], totals["bytes_received"]) == expected, name


def test_thousands_of_windows_stay_apart(mpi):
    archive = mpi.run("many_windows.c", ranks=1).run.archive
    assert len(archive.windows) == 3000
    puts = [call.records[0] for call in archive.calls("MPI_Put")]
    assert [(put.window.name, put.bytes) for put in puts] == [
        (str(number), number % 1000 % 16) for number in range(3000)]
