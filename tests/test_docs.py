"""The manual's commands run, its options and variables exist, and its links lead somewhere.

manual.py says how to mark a block that cannot run here."""

import os
import re
import shlex
import shutil

import pytest

from harness import PROGRAMS, ROOT, execute
from manual import PAGES, anchors_of, blocks_of, commands_of, options_in, prose_of, spans_of

# Commands in running text or in a table are run too, if they are whole.
WHOLE = re.compile(r"(mpitrace|mpirun|mpiexec|mpicc) (?!.*(\[|\.\.\.|srun)).*\b(app|RUN)\b")
STORED_RUN = re.compile(r"(?<![\w/-])(RUN|first|mpitrace-\w+-\d+)\b")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def sittings():
    """A page's blocks run one after another in one folder. Other commands stand alone."""
    found = {page.name: [block.script for block in blocks_of(page) if block.runs] for page in PAGES}
    found |= {span: [span] for page in PAGES for span in filter(WHOLE.match, spans_of(page))}
    return [pytest.param(scripts, id=name) for name, scripts in found.items() if scripts]


class Reader:
    """Has what the pages take for granted: an MPI, mpitrace, a program and a run."""

    def __init__(self, mpi, home, run):
        self.mpi, self.home, self.run = mpi, home, run
        # A job is cut down to 4 ranks.
        launcher = ('[ "$1" = -n ] && [ "$2" -gt 4 ] && shift 2 && set -- -n 4 "$@"\n'
                    f"exec {shlex.join(mpi.mpirun(1)[:-2])}")
        (home / "bin").mkdir()
        for name, start in {"mpirun": launcher, "mpiexec": launcher, "less": "cat",
                            "mpicc": shlex.join(mpi.cc), "python3": "/usr/bin/python3"}.items():
            (home / "bin" / name).write_text(f'#!/bin/sh\n{start} "$@"\n')
            (home / "bin" / name).chmod(0o755)
        (home / "prefix").symlink_to(mpi.prefix)

        desk = home / "desk"
        (desk / "build").mkdir(parents=True)
        for name in "demo", "openmpi":
            (desk / "build" / name).symlink_to(mpi.prefix.parent)
        shutil.copytree(ROOT / "examples", desk / "examples")
        shutil.copy(PROGRAMS / "ring.c", desk / "app.c")
        shutil.copy(PROGRAMS / "scenario.h", desk)
        (desk / "app.py").write_text("from mpi4py import MPI\nMPI.COMM_WORLD.Barrier()\n")
        execute([*mpi.cc, "-g", "-c", "app.c"], cwd=desk)
        execute([*mpi.cc, "-o", "app", "app.o"], cwd=desk)

    def follows(self, scripts, folder):
        shutil.copytree(self.home / "desk", folder, symlinks=True)
        for script in scripts:
            for name in set(STORED_RUN.findall(script)) - set(re.findall(r"--dir (\S+)", script)):
                if not (folder / name).exists():
                    shutil.copytree(self.run, folder / name)
            runs = set(folder.glob("*/raw"))
            job = self.types(script, folder)
            assert job.status == 0, f"{script}\n{job.stderr}\nIf it cannot run here, see manual.py"
            if re.search(r"mpitrace run|LD_PRELOAD=", script):
                assert set(folder.glob("*/raw")) > runs, f"{script}\ntraced nothing\n{job.stderr}"

    def types(self, script, folder):
        prefix = self.home / "prefix"
        script = re.sub(r"\bPREFIX\b", str(prefix), re.sub(r" \[-.*?\]", "", script))
        return self.mpi.launch(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            folder=folder, env={"PATH": f"{self.home}/bin:{prefix}/bin:{os.environ['PATH']}",
                                "PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}).wait(status=None)


@pytest.fixture(scope="module")
def reader(debian_openmpi, synthesize, tmp_path_factory):
    run = synthesize("mixed", ranks=9, calls=200, gap=20_000_000).path
    return Reader(debian_openmpi, tmp_path_factory.mktemp("reader"), run)


@pytest.mark.parametrize("scripts", sittings())
def test_the_commands_of_the_manual_run(reader, scripts, tmp_path):
    reader.follows(scripts, tmp_path / "desk")


def test_the_example_in_each_help_runs(reader, tmp_path):
    for command in ["", *commands_of(reader.mpi)]:
        text = reader.mpi.mpitrace(*command.split(), "--help").stdout
        example = re.search(r"^Example.*:\n((?:  .*\n)+)", text, re.M)
        assert example, f"the help of {command} has no example"
        reader.follows([example[1]], tmp_path / f"desk-{command}")


@pytest.fixture(scope="module")
def options(any_mpi, synthetic_writer):
    """Those of each of the project's programs, by the word that the pages call it by."""
    def of(*command):
        done = execute([*command, "--help"], status=None, env=any_mpi.environment)
        return options_in(done.stdout + done.stderr)

    known = {command: of(any_mpi.command, command) for command in commands_of(any_mpi)}
    known["mpitrace"] = of(any_mpi.command)
    known["mpitrace-merge"] = options_in(any_mpi.launch(
        [*any_mpi.mpirun(1), any_mpi.prefix / "bin/mpitrace-merge", "--help"]).wait().stdout)
    known["write-run"] = of(synthetic_writer)
    known["configure"] = {re.sub(r"^--(with(out)?|enable|disable)-", f"--{switch}-", option)
                          for option in of(ROOT / "configure")
                          for switch in (("with", "without") if option.startswith("--with")
                                         else ("enable", "disable"))}
    # The comment that a script opens with is its help.
    for script in ROOT.glob("scripts/*"):
        known[f"scripts/{script.name}"] = options_in(script.read_text().split("\nsource ")[0])
    known["bench/run"] = of(ROOT / "bench/run")
    return known


def unknown_options(code, known):
    """An option is held against the last program named before it, and else against them all."""
    unknown = []
    for piece in re.split(r"\||&&|;|\$\(|\)| -- |\n", re.sub(r" #.*", "", code)):
        words = piece.replace("[", " ").split()
        allowed = set().union(*known.values()) if words and words[0][0] == "-" else None
        for before, word in zip(["mpitrace", *words], words):
            name = word if word in known else os.path.basename(word)
            if name in known and (os.path.basename(before) == "mpitrace" or "/" in word
                                  or name.startswith("mpitrace")):
                allowed = known[name]
            elif allowed is not None:
                unknown += [option for option in options_in(word)
                            if option not in allowed and not word.endswith("...")]
    return unknown


def test_an_option_is_held_against_its_own_command(options):
    assert unknown_options("mpirun --any 4 bin/mpitrace stats RUN --json --format x | sort --some\n"
                           "--jason\n../configure --without-papi --with-pappy", options) == [
        "--format", "--jason", "--with-pappy"]


@each_page
def test_the_options_of_a_page_exist(page, options):
    code = [*spans_of(page), *(block.script for block in blocks_of(page))]
    assert {text: found for text in code if (found := unknown_options(text, options))} == {}


def test_the_options_of_the_man_page_and_the_spack_recipe_exist(options):
    man = (ROOT / "share/man/mpitrace.1.in").read_text().replace("\\-", "-")
    assert set() < options_in(man) <= options["mpitrace"] | options["mpitrace-merge"]
    assert set() < options_in((ROOT / "share/spack/package.py").read_text()) <= options["configure"]


@each_page
def test_the_variables_and_files_that_a_page_names_exist(page, any_mpi):
    text = page.read_text()
    known = any_mpi.mpitrace("run", "--help").stdout + (ROOT / "share/modulefile.in").read_text()
    assert {name for name in re.findall(r"\bMPITRACE_[A-Z_]+", text) if name not in known} == set()
    paths = re.findall(r"(?<![\w/.])(?:src|tests|scripts|bench|examples|m4)/[\w/.*-]*[\w*]", text)
    assert {path for path in paths if not any(ROOT.glob(path))
            and not any(ROOT.glob(f"build/*/{path}"))} == set()


def links_of(page):
    """Each as a file and a heading in it."""
    for target in re.findall(r"\]\(([^):]+)\)", prose_of(page)):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


@each_page
def test_the_links_of_a_page_resolve(page):
    assert [f"{path}#{anchor}" for path, anchor in links_of(page)
            if not path.exists() or anchor and anchor not in anchors_of(path)] == []


def test_the_readme_lists_every_page():
    assert set(ROOT.glob("docs/*.md")) - {path for path, _ in links_of(PAGES[0])} == set()
