"""The ways into a program: linked, loaded late, and through `mpitrace run`."""

import shlex

import pytest

from harness import PROGRAMS, Run, execute, unshared
from scenarios import story
from twins import BINDINGS, PLUG_IN_HOST, PYTHON, assert_mixed, assert_same_calls, compile_fortran
from victim import notes

# Stands in for ssh: drops the options and the host, and runs the rest here with a login's bare
# environment. The tests' own settings for the MPI play the part of a profile.
AGENT = """#!/bin/sh
while case $1 in -*) true ;; *) false ;; esac; do shift; done
echo "$1" >>"$0.log"
scratch=$0.$1
mkdir -p "$scratch"
shift
exec env -i PATH="$PATH" HOME="$HOME" LD_LIBRARY_PATH="$LD_LIBRARY_PATH" TMPDIR="$scratch" \\
    {profile} sh -c "cd /; $*"
"""


def pkg_config(mpi, *options):
    return shlex.split(execute(["pkg-config", *options, "--libs", "mpitrace"],
                               env={"PKG_CONFIG_PATH": str(mpi.prefix / "lib/pkgconfig")}).stdout)


def link_flags(mpi, form):
    if form == "shared":
        return ["-Wl,--as-needed", *pkg_config(mpi)]
    return ["-Wl,-Bstatic", *pkg_config(mpi, "--static"), "-Wl,-Bdynamic"]


def needed(program):
    return execute(["readelf", "--dynamic", program]).stdout


def assert_ring(run, ranks=2):
    assert (run.stats["ranks"], run.stats["complete"]) == (ranks, True)
    assert story(run.archive.calls("MPI_Sendrecv_replace", rank=0)) == [
        f"Sendrecv_replace: to 1 tag 0, 4 B; from {ranks - 1} tag 0, 4 B"]


@pytest.fixture(scope="module")
def preloaded(mpi):
    return mpi.run("bindings.c").run


@pytest.mark.parametrize("form", ["shared", "static"])
def test_c_links_with_it_even_if_it_uses_the_same_names(mpi, form, preloaded):
    program = mpi.compile("bindings.c", "namesakes.c", flags=["-rdynamic", *link_flags(mpi, form)])
    assert ("[libmpitrace.so]" in needed(program)) == (form == "shared")
    assert_same_calls(mpi.run(program, trace=None).run, preloaded)


@pytest.mark.parametrize("binding, form", [
    ("mpi", "shared"), ("mpif.h", "static"), ("mpi_f08", "static")])
def test_fortran_links_with_it(mpi, binding, form, preloaded):
    program = compile_fortran(mpi, binding, "bindings.F90", flags=link_flags(mpi, form))
    assert_same_calls(mpi.run(program, trace=None).run, preloaded)


@pytest.mark.parametrize("binding", BINDINGS)
def test_the_constants_of_fortran_stay_the_programs(mpi, binding):
    program = compile_fortran(mpi, binding, "mixed.F90", "mixed.c", flags=link_flags(mpi, "shared"))
    assert_mixed(mpi.run(program, trace=None).run)


def test_and_those_of_a_plug_in_stay_its_own(mpi):
    plug_in = compile_fortran(mpi, "mpif.h", "mixed.F90", "mixed.c", shared=True,
                              flags=link_flags(mpi, "shared"))
    assert_mixed(mpi.run(*PLUG_IN_HOST, plug_in, trace=None).run)


def test_a_plain_l_option_is_enough_before_or_after_the_mpi(mpi):
    flags = ["-Wl,--as-needed", f"-L{mpi.library.parent}", f"-Wl,-rpath,{mpi.library.parent}"]
    for libraries in ["-lmpitrace"], [mpi.shared_library, "-Wl,--no-as-needed", "-lmpitrace"]:
        assert_ring(mpi.run(mpi.compile("ring.c", flags=[*flags, *libraries]), trace=None).run)


def test_a_program_that_has_it_linked_in_may_also_preload_it(mpi, preloaded):
    program = compile_fortran(mpi, "mpif.h", "bindings.F90", flags=link_flags(mpi, "static"))
    job = mpi.run(program)
    assert not notes(job)
    assert_same_calls(job.run, preloaded)


@pytest.mark.only_where(holds=lambda mpi: mpi.name == "mpich")
@pytest.mark.parametrize("binding", ["mpif.h", "mpi_f08"])
def test_the_mpi_may_be_static_too(mpi, binding, preloaded):
    program = compile_fortran(mpi, binding, "bindings.F90", flags=[
        "-Wl,--as-needed", *link_flags(mpi, "static"), "-l:libmpichfort.a", "-l:libmpich.a",
        "-l:libhwloc.so.15", "-l:libucp.so.0", "-l:libucs.so.0"])
    assert "libmpi" not in needed(program)
    assert_same_calls(mpi.run(program, trace=None).run, preloaded)


def test_a_plug_in_may_load_mpi_late_and_privately(mpi):
    assert_ring(mpi.run(*PLUG_IN_HOST, mpi.compile("ring.c", shared=True)).run)


def test_a_program_that_looks_functions_up_by_name_may_load_it_in_place_of_mpi(mpi):
    host = ("import ctypes, sys; mpi = ctypes.CDLL(sys.argv[1], ctypes.RTLD_LOCAL); "
            "mpi.MPI_Init(None, None); mpi.MPI_Wtime(); mpi.MPI_Finalize()")
    run = mpi.run(PYTHON, "-c", host, mpi.library, trace=None).run
    assert [call.name for call in run.archive.calls()] == 2 * ["MPI_Init", "MPI_Finalize"]


@pytest.mark.only_where(holds=lambda mpi: mpi.name == "openmpi")
def test_mpi4py_is_traced(mpi):
    run = mpi.run(PYTHON, PROGRAMS / "with_mpi4py.py").run
    assert run.stats["complete"]
    assert story(run.archive.calls("MPI_Recv")) == ["Recv: from 0 tag 1, 24 B"]
    assert [call.records[0].tag for call in run.archive.calls("MPI_Mrecv")] == [2]


def test_run_inside_the_launcher_only_traces(mpi):
    job = mpi.run("ring.c", trace="inside")
    assert job.stderr == ""
    assert not (job.run.path / "otf2").exists()
    assert_ring(job.run)


def network_for_daemons(mpi):
    """Those of Open MPI 5 will not use loopback, so they get a network that leads nowhere."""
    if int(mpi.macros.get("OMPI_MAJOR_VERSION", 0)) < 5:
        return []
    wired = ["sh", "-c", "ip link set lo up && ip link add near up type veth peer name far && "
             'ip link set far up && ip address add 192.0.2.1/24 dev near && exec "$@"', "-"]
    return [*unshared("--net", trial=[*wired, "true"]), *wired]


def test_run_outside_the_launcher_reaches_ranks_on_other_hosts(mpi, tmp_path_factory):
    agent = tmp_path_factory.mktemp("a") / "agent"
    hosts = "127.0.0.2,127.0.0.3"
    profile = mpi.environment | {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    agent.write_text(AGENT.format(profile=shlex.join(map("=".join, profile.items()))))
    agent.chmod(0o755)
    remote = {"OMPI_MCA_plm_rsh_agent": agent, "PRTE_MCA_plm_ssh_agent": agent,
              "OMPI_MCA_plm_rsh_no_tree_spawn": 1, "PRTE_MCA_plm_ssh_no_tree_spawn": 1,
              "HYDRA_LAUNCHER": "ssh", "HYDRA_LAUNCHER_EXEC": agent}
    job = mpi.launch([*network_for_daemons(mpi), mpi.command, "run", "--dir", "the run", "--",
                      *mpi.mpirun(2), "-host", hosts, mpi.compile("ring.c")],
                     env=profile | remote).wait()
    assert sorted(agent.with_suffix(".log").read_text().split()) == hosts.split(",")
    assert "traces.otf2" in job.stderr
    assert_ring(Run(mpi, job.folder / "the run"))
