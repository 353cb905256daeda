"""Unmodified programs from Debian: NWChem, and OpenCoarrays' own tests."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from checker import find_faults
from harness import ROOT, TESTS, execute

TRANSFERS = {"MPI_Put", "MPI_Get", "MPI_Accumulate", "MPI_Get_accumulate", "MPI_Fetch_and_op",
             "MPI_Compare_and_swap"}
# name: images, and a call that the test is sure to make. Choose tests that synchronise before their
# first transfer: a late image may otherwise set a coarray's initial value after another's put.
COARRAY_TESTS = {
    "atomics": (4, "MPI_Fetch_and_op"),
    "allocatable_p2p_event_post": (4, "MPI_Accumulate"),
    "strided_sendget": (3, "MPI_Put"),
    "strided_get": (2, "MPI_Get"),
    "register_alloc_comp_2": (2, "MPI_Win_attach"),
    "teams_coarray_get": (4, "MPI_Comm_split"),
}


@pytest.fixture(scope="module")
def shim(debian_openmpi):
    return debian_openmpi.compile("counting_shim.c", shared=True)


def read_counts(job, ranks):
    """Each rank's count of one-sided calls, by counting_shim.c. Only the count from the same job is
    exact: OpenCoarrays' loops wait on one another, and NWChem flushes more when it runs slowly."""
    return [{name: int(count) for name, count in map(str.split, path.read_text().splitlines())}
            for path in (job.folder / f"counts.{rank}" for rank in range(ranks))]


def assert_holds(archive, counts):
    """The archive has just the counted calls, and each transfer has both completions."""
    for rank, expected in enumerate(counts):
        traced = Counter(call.name for call in archive.calls(rank=rank))
        assert {name: traced[name] for name in expected} == expected
    transfers = sum(expected[name] for expected in counts for name in TRANSFERS)
    records = Counter(record.kind for record in archive.records)
    assert records["RMA_PUT"] + records["RMA_GET"] + records["RMA_ATOMIC"] == transfers
    assert records["RMA_OP_COMPLETE_NON_BLOCKING"] == records["RMA_OP_COMPLETE_REMOTE"] == transfers


def energy(job):
    return float(re.search(r"Total CCSD\(T\) energy: +(\S+)", job.stdout)[1])


NWCHEM = ["nwchem.openmpi", TESTS / "workloads/water.nw"]


@pytest.fixture(scope="module")
def untraced_energy(debian_openmpi):
    return energy(debian_openmpi.run(*NWCHEM, trace=None))


def assert_like_untraced(job, untraced_energy):
    """Returns each rank's flushes, as the shim counted them."""
    assert energy(job) == pytest.approx(untraced_energy, abs=1e-6)
    assert job.run.stats["complete"]
    flushes = [count["MPI_Win_flush_all"] for count in read_counts(job, 2)]
    assert job.run.totals("MPI_Win_flush_all")["count"] == sum(flushes) > 160_000
    return flushes


def test_nwchem_keeps_its_energy_and_its_archive_is_whole(debian_openmpi, shim, untraced_energy):
    job = debian_openmpi.run(*NWCHEM, trace="run", env={"LD_PRELOAD": str(shim)})
    flushes = assert_like_untraced(job, untraced_energy)
    assert (job.run.path / "otf2/traces.otf2").exists()
    assert [len(job.run.archive.calls("MPI_Win_flush_all", rank)) for rank in (0, 1)] == flushes
    assert job.run.archive.properties["OTF2::MPI_COMMUNICATION_COMPLETE"] == "true"


def test_nwchem_gives_the_same_when_preloaded_by_hand(debian_openmpi, shim, untraced_energy):
    job = debian_openmpi.run(*NWCHEM, preload=[debian_openmpi.library, shim])
    flushes = assert_like_untraced(job, untraced_energy)
    anchor = debian_openmpi.mpitrace("merge", job.run.path).stdout.strip()
    # The checker takes a minute over these four million records, which once is enough.
    count = 'otf2-print -Werror -L $0 "$1" | grep -c "^ENTER.*MPI_Win_flush_all"'
    assert [int(execute(["bash", "-o", "pipefail", "-c", count, rank, anchor]).stdout)
            for rank in (0, 1)] == flushes


def test_nwchem_keeps_its_energy_with_no_layer_below(debian_openmpi, untraced_energy):
    job = debian_openmpi.run(*NWCHEM)
    assert energy(job) == pytest.approx(untraced_energy, abs=1e-6)
    assert job.run.stats["complete"]
    assert job.run.totals("MPI_Win_flush_all")["count"] > 160_000


@pytest.mark.parametrize("name", COARRAY_TESTS)
def test_an_opencoarrays_test_passes_and_each_of_its_calls_is_traced(debian_openmpi, shim, name):
    (program,) = Path("/usr/lib").glob(f"*/open-coarrays/openmpi/bin/OpenCoarrays-*-tests/{name}")
    images, call = COARRAY_TESTS[name]
    job = debian_openmpi.run(program, ranks=images, preload=[debian_openmpi.library, shim])
    assert "test passed" in job.stdout.lower()
    archive = job.run.unchecked_archive
    # At its end each image tells the others so, with a message that they do not receive.
    assert [fault for fault in find_faults(archive) if "with tag 424242" not in fault] == []
    assert archive.calls(call)
    assert_holds(archive, read_counts(job, images))


def test_the_finding_of_a_contended_coarray_atomic_names_its_line_of_fortran(debian_openmpi):
    source = ROOT / "examples/coarray_counter.f90"
    (line,) = [number for number, text in enumerate(source.read_text().splitlines(), 1)
               if "atomic_fetch_add" in text]
    program = replace(debian_openmpi, fc=["caf.openmpi"]).compile(source)
    job = debian_openmpi.run(program, ranks=3)
    assert job.run.totals("MPI_Fetch_and_op")["count"] == int(job.stdout.split()[0])
    spot = next(spot for spot in job.run.stats["hot_spots"] if spot["kind"] == "lock_contention")
    assert spot["site"] == f"coarray_counter.f90:{line}"
