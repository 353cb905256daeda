"""What `make install` and `make dist` give, from a build that is already there."""

import re
import shlex
import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from harness import ROOT, Run, execute
from manual import commands_of, options_in

INSTALLED = """
    bin/mpitrace bin/mpitrace-merge include/mpitrace.f90 include/mpitrace.h lib/libmpitrace.a
    lib/libmpitrace.so lib/libmpitrace_below.so lib/pkgconfig/mpitrace.pc
    share/bash-completion/completions/mpitrace share/doc/mpitrace/LICENSE
    share/doc/mpitrace/docs/install.md share/man/man1/mpitrace.1
    share/mpitrace/paraver/mpi_timeline.cfg share/mpitrace/python/mpitrace.py""".split()
COMPLETION = "share/bash-completion/completions/mpitrace"
FROM_AUTORECONF = re.compile(r"configure|aclocal\.m4|config\.h\.in|build-aux/.*|(.*/)?Makefile\.in")
ARM_LIBC = Path("/usr/aarch64-linux-gnu/include")


@pytest.fixture(scope="module")
def build(any_mpi):
    if not (any_mpi.prefix.parent / "config.status").exists():
        pytest.skip("needs the folder that the installation was built in")
    return any_mpi.prefix.parent


def make(build, *arguments):
    execute(["make", "-C", build, *arguments], timeout=900)


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def staged(build, any_mpi, tmp_path_factory):
    """DESTDIR, and the prefix inside it."""
    stage = tmp_path_factory.mktemp("install") / "the stage"
    make(build, "install", f"DESTDIR={stage}")
    return stage, stage / any_mpi.prefix.relative_to("/")


@pytest.fixture(scope="module")
def moved(staged, any_mpi, tmp_path_factory):
    prefix = shutil.copytree(staged[1], tmp_path_factory.mktemp("install") / "moved here")
    return replace(any_mpi, prefix=prefix)


def test_destdir_gets_every_part_under_the_prefix_and_uninstall_takes_them_away(
        build, staged, tmp_path):
    stage, prefix = staged
    assert set(INSTALLED) <= files_under(prefix)
    assert len(files_under(stage)) == len(files_under(prefix))
    assert files_under(prefix / "share/doc/mpitrace/docs") == files_under(ROOT / "docs")

    copy = shutil.copytree(stage, tmp_path / "a copy", symlinks=True)
    make(build, "uninstall", f"DESTDIR={copy}")
    assert files_under(copy) == set()
    assert list((copy / prefix.relative_to(stage)).rglob("mpitrace*")) == []


def test_a_moved_prefix_traces_merges_and_reports_in_a_folder_with_spaces(moved, tmp_path):
    assert str(moved.library) in moved.mpitrace("info").stdout
    folder = tmp_path / "my runs"
    folder.mkdir()
    moved.run("ring.c", trace="run", options=["--dir", "a run"], folder=folder)
    run = Run(moved, folder / "a run")
    assert len(run.archive.calls("MPI_Sendrecv_replace", rank=1)) == 1
    moved.mpitrace("report", "a run", cwd=folder)
    assert "MPI_Sendrecv_replace" in (run.path / "report.html").read_text()


def test_pkg_config_follows_a_moved_prefix(moved):
    env = {"PKG_CONFIG_PATH": str(moved.prefix / "lib/pkgconfig")}
    flags = shlex.split(execute(["pkg-config", "--cflags", "--libs", "mpitrace"], env=env).stdout)
    assert [Path(flag[2:]).resolve() for flag in flags if flag[:2] in ("-I", "-L")] == [
        moved.prefix / "include", moved.prefix / "lib"]


@pytest.mark.skipif(not shutil.which("modulecmd"), reason="needs Environment Modules")
@pytest.mark.parametrize("copied", [False, True])
def test_the_modulefile_finds_its_prefix(moved, any_mpi, tmp_path, copied):
    modules = moved.prefix / "share/modulefiles"
    if copied:
        modules = shutil.copytree(modules, tmp_path / "site/modules")
    done = execute(["bash", "-ec", 'eval "$(modulecmd bash load mpitrace)"; type -p mpitrace; '
                    "mpitrace run --mode off -- echo started"], env={"MODULEPATH": str(modules)})
    assert done.stdout.splitlines() == [str((any_mpi if copied else moved).command), "started"]
    assert done.stderr == ""


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_the_man_page_has_every_word_of_every_help(moved):
    done = execute(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=999n",
                    moved.prefix / "share/man/man1/mpitrace.1"])
    assert done.stderr == ""
    parts = dict(re.findall(r"^   (\w+)\n((?:(?: {4}.*)?\n)+)", done.stdout, re.M))
    assert list(parts) == commands_of(moved)
    for command, text in parts.items():
        said = re.sub(r"^(Usage|  or):", "", moved.mpitrace(command, "--help").stdout, flags=re.M)
        assert text.replace(", MPITRACE_", " MPITRACE_").split() == said.split()


def completions(mpi, line):
    """What Bash is offered at the end of `mpitrace LINE`."""
    script = """source "$1"; COMP_WORDS=("${@:2}"); COMP_CWORD=$(($# - 2))
                _mpitrace "$2" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    return execute(["bash", "-c", script, "-", mpi.prefix / COMPLETION, mpi.command,
                    *line.split(" ")]).stdout.split()


def test_completion_offers_every_command_and_option(moved):
    commands = commands_of(moved)
    assert completions(moved, "") == [*commands, "--help", "--version"]
    for command in commands:
        assert set(completions(moved, f"{command} --")) == options_in(
            "\n".join(re.findall(r"^ +-.*?(?:  |$)", moved.mpitrace(command, "-h").stdout, re.M)))


@pytest.mark.parametrize("line, offered", [
    ("sta", {"stats", "status"}),
    ("merge first --format p", {"paraver", "perfetto"}),
    ("merge first -f otf2,pa", {"otf2,paraver"}),
    ("merge first --format = ot", {"otf2"}),
    ("run --dir first --no-m", {"--no-merge"}),
    ("run --dir = first --below --no-m", {"--no-merge"}),
    ("run --dir first -- sha256s", {"sha256sum"}),
    ("run --no-merge sha256s", {"sha256sum"}),
    ("run -- mpirun --no-m", set()),
    ("run --dir sha256s", set()),
    ("nonsense --", set()),
])
def test_completion_knows_where_it_is(moved, line, offered):
    assert set(completions(moved, line)) == offered


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a clone, to know what is tracked")
def test_the_tarball_has_what_git_tracks_and_what_autoreconf_makes(build, moved):
    def listed(*options):
        return set(execute(["git", "-c", f"safe.directory={ROOT}", "ls-files", "-z", *options],
                           cwd=ROOT).stdout.split("\0")) - {""}

    make(build, "dist", "GZIP_ENV=--fast")
    tarball = build / ("-".join(moved.mpitrace("--version").stdout.split()) + ".tar.gz")
    with tarfile.open(tarball) as archive:
        shipped = {member.name.split("/", 1)[1] for member in archive if not member.isdir()}
    tarball.unlink()
    assert sorted(listed() - shipped) == [], "name these in a local.mk, or in EXTRA_DIST"
    extra = shipped - listed("--cached", "--others", "--exclude-standard")
    assert [name for name in extra if not FROM_AUTORECONF.fullmatch(name)] == []


def test_the_changelog_and_the_spack_recipe_know_this_version(any_mpi):
    version = any_mpi.mpitrace("--version").stdout.split()[1]
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] == version
    assert f'version("{version}"' in (ROOT / "share/spack/package.py").read_text()


@pytest.mark.skipif(not (shutil.which("clang") and ARM_LIBC.exists()),
                    reason="needs Clang and libc6-dev-arm64-cross")
def test_the_format_and_the_tracer_compile_for_aarch64(build, tmp_path):
    sources = [*ROOT.glob("src/format/*.c"), *ROOT.glob("src/tracer/*.c"),
               *ROOT.glob("src/loader/*.c")]
    execute(["clang", "--target=aarch64-linux-gnu", "-std=c11", "-Wall", "-Werror", "-D_GNU_SOURCE",
             "-I", ROOT / "src", "-I", ROOT / "include", "-I", build, "-isystem", ARM_LIBC,
             "-c", *sources], cwd=tmp_path, timeout=900)
    assert "AArch64" in execute(["readelf", "--file-header", tmp_path / "clock.o"]).stdout
