"""Chooses the MPIs to test, and offers them as fixtures.

By default they are Debian's two, with mpitrace installed in build/NAME/prefix. For another, which
`scripts/test --mpicc ...` builds first:

    pytest tests --prefix=DIR --mpicc=mpicc --mpicxx=mpicxx --mpifc=mpifort --mpirun=mpiexec

An empty --mpicxx or --mpifc skips the tests in that language.
"""

import os
import shlex
import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "scenarios", "slurm", "twins", "victim")

from browser import Browser  # noqa: E402
from harness import ROOT, Mpi, Run, execute  # noqa: E402
from slurm import Cluster  # noqa: E402

DEBIAN = ["openmpi", "mpich"]
# These files go first, so that no worker is left with one when the others are done.
LONGEST = {"test_applications", "test_status", "test_kills", "test_report", "test_stats",
           "test_sanitizers"}
TOOLS = {"mpicc": "mpicc", "mpicxx": "mpicxx", "mpifc": "mpif90", "mpirun": "mpirun"}


def pytest_addoption(parser):
    group = parser.getgroup("mpitrace")
    group.addoption("--mpi", action="append", choices=DEBIAN, help="test only this Debian MPI")
    group.addoption("--prefix", help="test the mpitrace installed here, with the tools below")
    group.addoption("--kills", type=int, default=9, help="random kills in each such test")
    group.addoption("--python", action="append", default=[],
                    help="also test the sites of scripts under this interpreter, which has mpi4py")
    for option, default in TOOLS.items():
        group.addoption(f"--{option}", default=default, help=f"with --prefix (default: {default})")


def pytest_configure(config):
    debian = config.getoption("mpi") or DEBIAN
    config.mpi_names = ["custom"] if config.getoption("prefix") else debian
    # The tests of a file share jobs, which each worker would otherwise run again.
    if config.getoption("dist", None) == "load":
        config.option.dist = "loadfile"


def describe(config, name, cache=None, folders=None):
    if name in DEBIAN:
        prefix = ROOT / "build" / name / "prefix"
        tools = [[f"{tool}.{name}"] for tool in TOOLS.values()]
    else:
        prefix = Path(config.getoption("prefix")).resolve()
        tools = [shlex.split(config.getoption(option)) for option in TOOLS]
    return Mpi(name, prefix, *tools, cache, folders)


def pytest_generate_tests(metafunc):
    if "mpi" in metafunc.fixturenames:
        metafunc.parametrize("mpi", metafunc.config.mpi_names, indirect=True, scope="module")


def pytest_collection_modifyitems(config, items):
    """A test marked `only_where(holds=lambda mpi: ...)` does not exist for other MPIs."""
    known = {name: describe(config, name) for name in config.mpi_names}
    items[:] = [item for item in items
                if all(mark.kwargs["holds"](known[item.callspec.params["mpi"]])
                       for mark in item.iter_markers("only_where"))]
    items.sort(key=lambda item: item.path.stem not in LONGEST)


@pytest.fixture(scope="session")
def mpis(pytestconfig, tmp_path_factory):
    """Every MPI under test, by name."""
    base = tmp_path_factory.getbasetemp()
    cache = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "programs"
    found = {}
    for name in pytestconfig.mpi_names:
        found[name] = describe(pytestconfig, name, cache, tmp_path_factory.mktemp("jobs"))
        if not found[name].library.exists():
            pytest.fail(f"{found[name].library} is missing: run scripts/test", pytrace=False)
    return found


@pytest.fixture(scope="module")
def mpi(request, mpis):
    """Each MPI in turn."""
    return mpis[request.param]


@pytest.fixture(scope="session")
def any_mpi(mpis):
    """One of them, for tests that do not depend on which."""
    return next(iter(mpis.values()))


@pytest.fixture(scope="session")
def debian_openmpi(mpis):
    """The MPI that Debian's packaged programs are linked with."""
    if "openmpi" not in mpis:
        pytest.skip("needs Debian's Open MPI")
    return mpis["openmpi"]


@pytest.fixture(scope="session")
def synthetic_writer(any_mpi):
    """It is not installed, so it is made here from the present sources."""
    target, build = "tests/synthetic/write-run", any_mpi.prefix.parent
    if (build / "config.status").exists():
        execute(["flock", build / ".lock", "make", "-C", build, target])
    else:
        build = ROOT / "build/demo"
        execute([ROOT / "scripts/build", build.name, target])
    return build / target


@pytest.fixture(scope="session")
def synthesize(any_mpi, synthetic_writer, tmp_path_factory):
    """Writes a run that never ran: synthesize("ring", ranks=3, killed=True). See synthetic/."""
    def write(pattern, **options):
        folder = tmp_path_factory.mktemp("synthetic") / "run"
        execute([synthetic_writer, pattern, folder, *(
            f"--{name}" if value is True else f"--{name}={value}"
            for name, value in options.items())])
        return Run(any_mpi, folder)
    return write


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium: run scripts/install-packages test")
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture(scope="session")
def slurm(tmp_path_factory):
    """A Slurm cluster of three nodes; see slurm.py."""
    with Cluster(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster
