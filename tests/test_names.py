"""A run keeps its function names and source lines, whatever becomes of the program."""

import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PROGRAMS, Run, execute, with_private_mounts
from test_callers import LEAF, at, is_offset, split_off
from victim import victim

MIB = 1 << 20


def install(mpi, folder, source="stacks.c", name="app", padding=0, **options):
    """A copy of the program that a test may replace."""
    folder.mkdir(exist_ok=True)
    program = shutil.copy(mpi.compile(source, **options), folder / name)
    os.truncate(program, program.stat().st_size + padding)
    return program


def write_over(program, mpi):
    """As cp does it: the file stays the same one, so a hard link to it changes too."""
    program.write_bytes(mpi.compile("ring.c").read_bytes())


def places(run, call="MPI_Bcast", before=()):
    done = execute([*before, run.mpi.command, "stats", run.path, "--json", "--by", "site"])
    return {(row["function"], row["site"]) for row in json.loads(done.stdout)["sites"]
            if row["call"] == call}


def saved(run):
    """The size of each binary that the library has put into the run."""
    return {path: path.stat().st_size for path in sorted(run.path.glob("raw/binaries/*"))}


def kept_names(run):
    """The files with the program's names. A library has one too, if a sample fell in it."""
    return [path for path in run.path.glob("kept/symbols-*") if b"stacks.c" in path.read_bytes()]


def flip_a_letter_of(name, path):
    data = path.read_bytes()
    assert name in data
    path.write_bytes(data.replace(name, name.capitalize()))


@pytest.fixture(scope="module")
def unread(any_mpi, tmp_path_factory):
    """A run that no command has opened, whose program is gone."""
    program = install(any_mpi, tmp_path_factory.mktemp("bin"))
    run = any_mpi.run(program).run
    program.unlink()
    return run


@pytest.fixture
def run(unread, tmp_path):
    """That run, as if on another machine."""
    return Run(unread.mpi, shutil.copytree(unread.path, tmp_path / "moved"))


@pytest.mark.parametrize("trace, options, copies", [
    ("preload", [], 1), ("inside", [], 1), ("run", [], 0), ("run", ["--no-merge"], 0)])
def test_names_outlive_the_program_however_it_was_traced(mpi, tmp_path, trace, options, copies):
    program = install(mpi, tmp_path)
    run = mpi.run(program, ranks=3, trace=trace, options=options).run
    write_over(program, mpi)
    assert len(saved(run)) == copies
    assert places(run) == {LEAF}
    assert not (run.path / "raw/binaries").exists()
    assert places(run) == {LEAF}
    assert mpi.mpitrace("dump", run.path).stderr == ""


def test_a_linked_program_without_a_build_id_keeps_its_names(any_mpi, tmp_path):
    program = install(any_mpi, tmp_path,
                      flags=[any_mpi.prefix / "lib/libmpitrace.a", "-ldl", "-Wl,--build-id=none"])
    run = any_mpi.run(program, trace=None).run
    write_over(program, any_mpi)
    assert places(run) == places(run) == {LEAF}


def test_a_killed_job_keeps_its_names(any_mpi, tmp_path):
    source, *arguments = victim(any_mpi, rounds=5, end="kill")
    program = shutil.copy(source, tmp_path / "app")
    run = any_mpi.run(program, *arguments, ranks=1, status=None).run
    program.unlink()
    ((_, site),) = places(run, "MPI_Send")
    number = int(site.removeprefix("victim.c:"))
    assert "MPI_Send(" in (PROGRAMS / "victim.c").read_text().splitlines()[number - 1]
    assert not run.stats["complete"]


def test_a_library_that_only_another_rank_loads_keeps_its_names(any_mpi, tmp_path):
    plugins = [install(any_mpi, tmp_path, "plugin.c", f"{n}.so", flags=[f"-DSECOND={n}"],
                       shared=True) for n in (0, 1)]
    host = ["env", f"LD_PRELOAD={any_mpi.library}",
            any_mpi.compile("plugin_host.c", flags=["-ldl"])]
    run = any_mpi.launch([*any_mpi.mpirun(1), *host, plugins[0],
                          ":", "-n", 1, *host, plugins[1]]).wait().run
    for plugin in plugins:
        plugin.unlink()
    assert places(run, "MPI_Barrier") == {("plugin", at("plugin.c", "first")),
                                          ("plugin", at("plugin.c", "second"))}


@pytest.mark.parametrize("options", [[], ["join"]])
def test_a_library_with_a_relative_path_keeps_its_names_after_chdir(any_mpi, tmp_path, options):
    """The new folder has another library of the same name."""
    plugins = [install(any_mpi, tmp_path / f"case {n}", "plugin.c", "plugin.so",
                       flags=[f"-DSECOND={n}"], shared=True) for n in (0, 1)]
    host = any_mpi.compile("plugin_leaver.c", flags=["-ldl"])
    run = any_mpi.run(host, *(plugin.parent for plugin in plugins), *options, ranks=1).run
    plugins[0].unlink()
    assert places(run, "MPI_Barrier") == {("plugin", at("plugin.c", "first"))}


@pytest.mark.parametrize("place", [".", ".debug"])
def test_a_separate_debug_file_is_kept_too(any_mpi, tmp_path, place):
    program, debug_file = install(any_mpi, tmp_path), tmp_path / place / "app.debug"
    debug_file.parent.mkdir(exist_ok=True)
    split_off(program, debug_file)
    run = any_mpi.run(program).run
    for path in program, debug_file:
        write_over(path, any_mpi)
    assert places(run) == {LEAF} and not saved(run)


def test_system_libraries_are_not_copied(any_mpi):
    run = any_mpi.run("stacks.c", ranks=1, env={"MPITRACE_CALLERS": 32}).run
    assert list(saved(run).values()) == [any_mpi.compile("stacks.c").stat().st_size + 8]


def test_other_ranks_only_look_whether_the_binary_is_there(mpi, tmp_path):
    program = [f"LD_PRELOAD={mpi.library}", mpi.compile("stacks.c")]
    mpi.launch([*mpi.mpirun(1), "env", *program, ":", "-n", 1,
                "strace", "-o", tmp_path / "log", "-e", "trace=%file", "env", *program]).wait()
    calls = re.findall(r"^(\w+)\(.*binaries", (tmp_path / "log").read_text(), re.M)
    assert calls in (["faccessat"], ["faccessat2"])


def test_a_large_program_is_linked_and_not_copied(any_mpi, tmp_path):
    program = install(any_mpi, tmp_path, padding=100 * MIB)
    run = any_mpi.run(program, ranks=1).run
    copy, link = saved(run)
    assert copy.stat().st_size == 0 and link.samefile(program)
    program.unlink()
    assert places(run) == {LEAF} and not saved(run)


def test_a_linked_program_that_is_written_over_gives_no_wrong_line(any_mpi, tmp_path):
    program = install(any_mpi, tmp_path, padding=100 * MIB)
    run = any_mpi.run(program, ranks=1).run
    write_over(program, any_mpi)
    ((function, site),) = places(run)
    assert function is None and is_offset(site)


def test_a_copy_never_crowds_a_small_disk(any_mpi, tmp_path):
    program = install(any_mpi, tmp_path, padding=2 * MIB)
    script = 'mkdir disk && mount -t tmpfs -o size=32m none disk && "$@" && cp -r disk/run .'
    job = any_mpi.launch([*with_private_mounts(), "sh", "-c", script, "sh", *any_mpi.mpirun(1),
                          "env", f"LD_PRELOAD={any_mpi.library}", "MPITRACE_DIR=disk/run", program])
    run = Run(any_mpi, job.wait().folder / "run")
    assert list(saved(run).values()) == [0]
    assert places(run) == {LEAF} and run.stats["complete"]


def test_a_limit_on_file_sizes_does_not_end_the_job(any_mpi, tmp_path):
    program = install(any_mpi, tmp_path, padding=40 * MIB)
    job = any_mpi.run("prlimit", f"--fsize={30 * MIB}", program, ranks=1)
    program.unlink()
    assert job.stderr == "" and places(job.run) == {LEAF}


def test_a_folder_s_name_may_be_latin_1(any_mpi, tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    folder.mkdir()
    shutil.copy(PROGRAMS / "stacks.c", folder)
    execute([*any_mpi.cc, "-g", "stacks.c", "-o", "app"], cwd=folder)
    run = any_mpi.run(folder / "app", ranks=1, folder=folder).run
    shutil.rmtree(run.path / "raw/binaries")
    assert places(run) == {LEAF}
    (folder / "app").unlink()
    assert places(run) == {LEAF}
    shutil.rmtree(run.path / "kept")
    assert "caf\ufffd/app is gone" in any_mpi.mpitrace("dump", run.path).stderr


def test_a_second_command_opens_no_binary(run, tmp_path):
    def binaries_tried():
        assert places(run, before=["strace", "-f", "-o", tmp_path / "log"]) == {LEAF}
        return re.findall(r'/app"|open\w*\(.*/binaries/', (tmp_path / "log").read_text())

    assert binaries_tried() != []
    assert binaries_tried() == []


def test_a_read_only_run_has_its_names(run):
    script = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    assert places(run, before=[*with_private_mounts(), "sh", "-c", script, run.path]) == {LEAF}
    assert os.listdir(run.path) == ["raw"] and len(saved(run)) == 1


def test_a_damaged_copy_is_not_believed(run):
    flip_a_letter_of(b"leaf", *saved(run))
    ((function, site),) = places(run)
    assert function is None and is_offset(site)


def test_damaged_names_are_not_believed_and_are_resolved_again(run):
    assert places(run) == {LEAF}
    flip_a_letter_of(b"leaf", *kept_names(run))
    ((function, site),) = places(run)
    assert function is None and is_offset(site)
    run.mpi.mpitrace("dump", run.path, "--binaries", run.mpi.compile("stacks.c"))
    assert places(run) == {LEAF}


def test_names_from_an_earlier_run_in_the_folder_are_not_believed(any_mpi, tmp_path):
    run = Run(any_mpi, tmp_path / "run")
    for name in "earlier", "current":
        shutil.rmtree(run.path / "raw", ignore_errors=True)
        program = install(any_mpi, tmp_path, flags=["-Wl,--build-id=none", f"-Dleaf={name}"])
        any_mpi.run(program, ranks=1, env={"MPITRACE_DIR": run.path})
        assert places(run) == {(name, LEAF[1])}


def test_commands_that_run_at_once_all_have_the_names(run):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(places, [run] * 8)) == [{LEAF}] * 8
    assert len(kept_names(run)) == 1 and not list(run.path.glob("kept/.*"))


@pytest.mark.parametrize("flags, has_lines", [
    ("-O2 -g", True), ("-gdwarf-4", True), ("-O1", False)])
def test_each_of_many_sites_has_its_own_function_and_line(any_mpi, tmp_path, flags, has_lines):
    numbers = range(2, 102)
    (tmp_path / "many.c").write_text("\n".join([
        "#include <mpi.h>",
        *(f"__attribute__((noinline)) int f{n}(void) {{ return {n} + MPI_Barrier(MPI_COMM_SELF); }}"
          for n in numbers),
        "int main(void) { MPI_Init(0, 0);", *(f"f{n}();" for n in numbers), "MPI_Finalize(); }"]))
    execute([*any_mpi.cc, *flags.split(), "many.c", "-o", "app"], cwd=tmp_path)
    found = places(any_mpi.run(tmp_path / "app", ranks=1).run, "MPI_Barrier")
    assert {(function, None if is_offset(site) else site) for function, site in found} == {
        (f"f{n}", f"many.c:{n}" if has_lines else None) for n in numbers}
