"""Builds for several MPIs in one prefix."""

import re
import shlex
import shutil
from dataclasses import replace

import pytest

from harness import PROGRAMS, execute
from loading import assert_traced, host, parts
from test_install import files_under, make
from twins import PYTHON
from victim import notes


def install(mpi, prefix, target="install"):
    make(mpi.prefix.parent, target, f"prefix={prefix}")


@pytest.fixture(scope="module")
def prefix(mpis, tmp_path_factory):
    if len(mpis) < 2:
        pytest.skip("needs the builds for both of Debian's MPIs")
    prefix = tmp_path_factory.mktemp("prefix")
    for mpi in mpis.values():
        install(mpi, prefix)
    return prefix


@pytest.fixture(scope="module")
def shared(mpi, prefix):
    return replace(mpi, prefix=prefix)


def listed_mpis(mpi):
    return re.findall(r"^MPI: +(.*)", mpi.mpitrace("info").stdout, re.M)


def assert_ring(job):
    assert job.run.stats["complete"] and job.run.totals("MPI_Sendrecv_replace")["count"] == 2


def test_info_lists_each_build(any_mpi, prefix):
    names = listed_mpis(replace(any_mpi, prefix=prefix))
    assert sorted(name.rsplit(maxsplit=1)[0] for name in names) == ["MPICH", "Open MPI"]


@pytest.mark.parametrize("trace", ["run", "inside", "preload"])
def test_a_program_gets_the_build_for_its_mpi(shared, trace):
    assert_ring(shared.run("ring.c", trace=trace))


def test_so_does_the_view_from_below(shared):
    assert_ring(shared.run("ring.c", trace="inside", options=["--below"]))


def test_mpi4py_is_traced(debian_openmpi, prefix):
    job = replace(debian_openmpi, prefix=prefix).run(PYTHON, PROGRAMS / "with_mpi4py.py",
                                                     trace="run")
    assert job.run.stats["complete"] and job.run.totals("MPI_Recv")["bytes_received"] == 24


@pytest.mark.parametrize("late", [False, True], ids=["linked", "loaded late"])
def test_a_probe_finds_only_what_the_mpi_has(shared, late):
    program = host(shared, *([] if late else ["-Wl,--no-as-needed", parts(shared)]))
    job = shared.run(program, parts(shared), "probe", "start", "sum", "probe", "finish")
    found = int(shared.version >= (4, 0))
    assert job.stdout.count(f"weak {found}, by name {found}\n") == 4
    assert_traced(job)


def test_a_filter_may_name_a_function_that_only_one_mpi_has(mpis, prefix):
    run = replace(mpis["mpich"], prefix=prefix).run("ring.c", trace="inside",
                                                    options=["--calls=-Psend_init"]).run
    assert run.totals("MPI_Sendrecv_replace")["count"] == 2


@pytest.mark.parametrize("form", ["shared", "static"])
def test_each_mpi_links_with_it(mpi, shared, form):
    package = "mpitrace" if form == "shared" else f"mpitrace-{mpi.tracer.parent.name}"
    flags = shlex.split(execute(["pkg-config", "--libs", package],
                                env={"PKG_CONFIG_PATH": f"{shared.prefix}/lib/pkgconfig"}).stdout)
    assert_ring(shared.run(shared.compile("ring.c", flags=flags), trace=None))


def test_the_merger_is_that_of_the_launchers_mpi(mpi, shared, synthesize):
    run = synthesize("ring", ranks=2)
    job = shared.run(shared.prefix / "bin/mpitrace-merge", run.path, trace=None,
                     env={"LD_DEBUG": "libs"})
    assert set(re.findall(r"calling init: \S*/(libmpi\S*)", job.stderr)) == {
        mpi.tracer.parent.parent.name}
    assert (run.path / "otf2/traces.otf2").exists()


def test_of_builds_for_one_soname_the_nearest_version_is_chosen(mpi, tmp_path):
    shutil.copytree(mpi.prefix / "lib", tmp_path / "lib", ignore=shutil.ignore_patterns("*.a"))
    build = tmp_path / mpi.tracer.parent.relative_to(mpi.prefix)
    vendor, version = build.name.rsplit("-", 1)
    if vendor == "mpistandardabi":
        pytest.skip("one build serves every MPI with the standard ABI")
    for name in f"intelmpi-{version}", f"{vendor}-0.9", f"{vendor}-{version[0]}.99", f"{vendor}-99":
        build.with_name(name).mkdir()
    job = mpi.run("ring.c", preload=[tmp_path / "lib/libmpitrace.so"])
    assert not notes(job)
    assert_ring(job)


def test_uninstalling_one_build_leaves_the_other_as_it_would_be_alone(mpi, mpis, prefix, tmp_path):
    copy = shutil.copytree(prefix, tmp_path / "copy", symlinks=True)
    (other,) = [each for each in mpis.values() if each is not mpi]
    install(other, copy, "uninstall")
    install(mpi, tmp_path / "alone")
    assert files_under(copy) == files_under(tmp_path / "alone")
    assert (copy / "lib/libmpitrace.a").resolve().parent.name == mpi.tracer.parent.name
    assert_ring(replace(mpi, prefix=copy).run("ring.c", trace="inside"))
    install(mpi, copy, "uninstall")
    assert files_under(copy) == set()


def test_a_second_build_leaves_the_archives_plain_name_to_the_first(any_mpi, prefix):
    assert (prefix / "lib/libmpitrace.a").resolve().parent.name == any_mpi.tracer.parent.name
