"""The command lines of `mpitrace`, as people type them."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess

import pytest

from harness import Run, execute, with_private_mounts
from scenarios import line_of

READERS = ["merge", "stats", "report", "dump"]


@pytest.fixture(scope="module")
def job(mpi):
    return mpi.run("greeting.c", "two words", "--help", "", trace="run")


@pytest.fixture(scope="module")
def ring(synthesize):
    return synthesize("ring", calls=30)


def only_line(done):
    (line,) = done.stderr.splitlines()
    assert line.startswith("mpitrace: ") and not done.stdout
    return line


def test_run_around_the_launcher_traces_merges_and_sums_up(job):
    assert (job.run.path / "otf2/traces.otf2").exists()
    assert job.run.path.name.startswith("mpitrace-greeting-")
    assert job.run.archive.calls("MPI_Recv")[0].records[0].length == 12
    assert "\n2 ranks of greeting" in job.stderr
    assert f"wrote {job.run.path.name}/otf2/traces.otf2" in job.stderr
    assert list(job.folder.iterdir()) == [job.run.path]


def test_the_summary_and_the_report_come_before_the_trace(job):
    places = [job.stderr.index(text) for text in ("2 ranks of", "report.html\n", "traces.otf2\n")]
    assert places == sorted(places)


@pytest.mark.parametrize("formats, made", [
    ("None", []), ("perfetto, paraver\r", [".json", ".prv"])])
def test_run_writes_the_formats_that_are_asked_for(any_mpi, formats, made):
    job = any_mpi.run("greeting.c", trace="run", env={"MPITRACE_FORMAT": formats})
    suffixes = {suffix for path in job.run.path.iterdir() for suffix in path.suffixes}
    assert suffixes & {".html", ".json", ".prv"} == {".html", *made}
    assert not (job.run.path / "otf2").exists() and "2 ranks of greeting" in job.stderr


def test_otf2_that_would_crowd_the_disk_is_written_only_when_asked_for(any_mpi):
    program = any_mpi.compile("endless.c", flags=[f"-I{any_mpi.prefix}/include"])
    run = shlex.join([str(word) for word in [*any_mpi.mpirun(1), program, 20000, "messages"]])
    job = any_mpi.launch([*with_private_mounts(), "sh", "-ec", f"""
        mkdir small; mount -t tmpfs -o size=24m none small; cd small
        "$0" run --dir unasked {run}; ls unasked
        "$0" run --dir asked --format otf2 {run}; du -sk asked/otf2""", any_mpi.command]).wait()
    (estimate,) = re.findall(r"about ([\d.]+).MiB, .* free; to write it: mpitrace merge 'unasked'",
                             job.stderr)
    assert "report.html" in job.stdout.split() and "otf2" not in job.stdout.split()
    assert 1 <= float(estimate) * 1024 / int(job.stdout.split()[-2]) < 1.5


def test_the_program_keeps_its_arguments_and_its_standard_output(job):
    assert job.stdout == "<two words>\n<--help>\n<>\n"


def test_run_inside_the_launcher_only_traces(mpi):
    job = mpi.run("greeting.c", trace="inside", options=["--dir", "inside"])
    assert os.listdir(job.folder / "inside") == ["raw"]
    assert "mpitrace" not in job.stderr
    assert Run(mpi, job.folder / "inside").totals("MPI_Send")["bytes_sent"] == 12


def test_run_exits_as_the_job_did_and_takes_paths_with_spaces(mpi, tmp_path):
    folder = tmp_path / "my work"
    folder.mkdir()
    program = shutil.copy(mpi.compile("greeting.c"), folder / "my program")
    job = mpi.run(program, 3, trace="run", options=["--dir=the runs/no. 1/"], folder=folder,
                  status=3)
    assert Run(mpi, folder / "the runs/no. 1").partial_archive.calls("MPI_Send")
    advice = shlex.split(job.stderr.rpartition("all tables: ")[2].splitlines()[0])
    assert "MPI_Send" in mpi.mpitrace(*advice[1:], cwd=folder).stdout


def test_an_installation_may_be_moved_to_a_path_with_spaces(any_mpi, tmp_path):
    prefix = shutil.copytree(any_mpi.prefix, tmp_path / "new place")
    job = any_mpi.launch([prefix / "bin/mpitrace", "run", "--no-merge", *any_mpi.mpirun(2),
                          any_mpi.compile("greeting.c")]).wait()
    assert sorted(os.listdir(job.run.path)) == ["kept", "raw"]
    assert job.run.stats["complete"]


@pytest.mark.parametrize("script, status", [("exit 5", 5), ("kill -TERM $$", -signal.SIGTERM)])
def test_run_says_when_nothing_was_traced(any_mpi, tmp_path, script, status):
    done = any_mpi.mpitrace("run", "sh", "-c", script, status=status, cwd=tmp_path)
    assert "nothing was traced" in only_line(done)
    assert not os.listdir(tmp_path)


def test_run_exits_as_a_shell_would_if_the_job_cannot_start(any_mpi, tmp_path):
    (tmp_path / "text").touch()
    for program, status, reason in ("./absent", 127, "no such"), ("./text", 126, "denied"):
        line = only_line(any_mpi.mpitrace("run", "--", program, status=status, cwd=tmp_path))
        assert program in line and reason in line


def test_dump_has_a_line_for_each_call_with_its_arguments(job):
    lines = [shlex.split(line) for line in job.run.dump]
    assert [(words[0], words[4]) for words in lines] == [
        (rank, f"MPI_{name}") for rank, middle in (("0", "Send"), ("1", "Recv"))
        for name in ("Init", middle, "Finalize")]
    assert lines[1][5:] == ["comm=MPI_COMM_WORLD", "peer=1", "tag=7", "bytes=12",
                            f"site=greeting.c:{line_of('greeting.c', 'the send')}"]
    assert lines[4][6:11] == ["peer=MPI_ANY_SOURCE", "tag=7", "source=0", "receive_tag=7",
                              "received=12"]
    assert job.mpi.mpitrace("dump", "--rank", " 1", job.run.path).stdout.splitlines() == (
        job.run.dump[3:])


def test_dump_keeps_names_on_their_line_and_off_the_terminal(synthesize):
    (line,) = [line for line in synthesize("mixed", ranks=1, calls=1).dump if "Comm_dup" in line]
    assert r'new_comm="a \"copy\"\x1b[0m"' in line


def test_stats_gives_the_same_figures_as_text_and_as_json(ring):
    assert (ring.stats["ranks"], ring.stats["complete"]) == (2, True)
    totals = ring.totals("MPI_Isend")
    assert (totals["count"], totals["bytes_sent"], totals["bytes_received"]) == (20, 160, 0)
    text = ring.mpi.mpitrace("stats", ring.path).stdout
    assert text.startswith("2 ranks") and "68 MPI calls" in text
    assert re.search(rf"^MPI_Isend +20 +{totals['seconds']:.6f} .* 160 B", text, re.M)


def test_merge_prints_the_path_to_open_and_may_write_elsewhere(ring, tmp_path):
    done = ring.mpi.mpitrace("merge", "--format", " OTF2, ", ring.path, "-o", "a b/c", cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("a b/c/otf2/traces.otf2\n", "")
    assert os.listdir(tmp_path / "a b/c") == ["otf2"]
    execute(["otf2-print", "-Werror", "--silent", tmp_path / done.stdout.strip()])


def test_a_list_may_have_spaces_after_its_commas_without_quotes(ring, tmp_path):
    def typed(line):
        return ring.mpi.mpitrace(*line.replace("RUN", str(ring.path)).split(), cwd=tmp_path).stdout
    assert typed("merge --format OTF2, paraver, -o out RUN --ranks 0, 1") == (
        "out/otf2/traces.otf2\nout/trace.prv\n")
    assert typed("stats RUN --by Rank, size") == typed("stats RUN --by rank,size")
    assert typed("run --calls rma, comm, -Win_flush* printenv MPITRACE_CALLS") == (
        "rma,comm,-Win_flush*\n")


def test_dump_takes_ranks_as_merge_does(synthesize):
    run = synthesize("ring", ranks=5, calls=3)
    chosen = run.mpi.mpitrace("dump", "--ranks", "0-1,", "4", run.path, "-r", "2").stdout
    assert chosen.splitlines() == [line for line in run.dump if line.split()[0] != "3"]
    assert "ranks 0 to 4" in only_line(run.mpi.mpitrace("dump", run.path, "-r", "5", status=2))


@pytest.mark.parametrize("inside", [".", "./", "raw", "raw/rank-1.events", "../run/"])
def test_anything_inside_a_run_names_it(ring, inside):
    done = ring.mpi.mpitrace("stats", "--json", inside, cwd=ring.path)
    assert json.loads(done.stdout) == ring.stats


def test_info_names_the_version_the_mpi_and_the_settings(mpi):
    text = mpi.mpitrace("info", env={"MPITRACE_MODE": "summary"}).stdout
    assert text.startswith(mpi.mpitrace("--version").stdout)
    name = {"openmpi": "Open MPI", "mpich": "MPICH"}.get(mpi.flavour, "MPI")
    assert ("MPI standard ABI" if "MPI_ABI_VERSION" in mpi.macros else name) in text
    assert str(mpi.library.resolve()) in text and "MPITRACE_MODE=summary" in text


def test_every_command_has_help(any_mpi):
    commands = re.findall(r"^  ([a-z]+)  ", any_mpi.mpitrace("--help").stdout, re.M)
    assert {"run", "info", *READERS} <= set(commands)
    for command in commands:
        text = any_mpi.mpitrace(command, "--help").stdout
        assert text.startswith(f"Usage: mpitrace {command}")
        assert text == any_mpi.mpitrace("help", command).stdout


@pytest.mark.parametrize("command", READERS)
def test_a_path_that_is_no_run_gets_one_line(ring, tmp_path, command):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file").touch()
    for path, reason in [("absent\nname", "No such file"), ("", "No such file"),
                         ("empty", "is not a run"), ("file", "is not a run"),
                         (str(ring.path.parent), f"such as '{ring.path}'")]:
        line = only_line(ring.mpi.mpitrace(command, path, status=1, cwd=tmp_path))
        assert repr(path) in line and reason in line
    assert sorted(os.listdir(tmp_path)) == ["empty", "file"] and not os.listdir(tmp_path / "empty")


@pytest.mark.parametrize("words, complaint", [
    ("", "a command is needed: one of run, merge"),
    ("marge RUN", "unknown command 'marge': begin with one of run, merge"),
    ("--jason", "unknown option '--jason'"),
    ("stats RUN --jason", "unknown option '--jason'"),
    ("stats -x RUN", "unknown option '-x'"),
    ("stats --json=yes RUN", "takes no value"),
    ("stats", "needs the folder of a run"),
    ("stats RUN RUN", "name one of them"),
    ("stats my run", "put quotes around"),
    ("merge RUN -o", "needs a value"),
    ("merge RUN --format vampir", "expected otf2"),
    ("dump RUN --rank one", "such as 0-3,8"),
    ("info RUN", "takes no argument"),
    ("run", "needs a command"),
    ("run --quickly true", "unknown option '--quickly'"),
    ("run --format vampir true", "expected otf2, paraver, perfetto, or none"),
    ("run --mode fast true", "expected trace, summary or off"),
])
def test_wrong_usage_gets_one_line_and_status_2(ring, words, complaint):
    arguments = [ring.path if word == "RUN" else word for word in words.split()]
    line = only_line(ring.mpi.mpitrace(*arguments, status=2))
    assert complaint in line and "--help" in line


def test_run_refuses_a_misspelt_setting_before_the_job_starts(any_mpi, tmp_path):
    done = any_mpi.mpitrace("run", "touch", "started", env={"MPITRACE_MOOD": "off"}, status=2,
                            cwd=tmp_path)
    assert "MPITRACE_MOOD" in only_line(done) and not os.listdir(tmp_path)


def test_lost_output_is_a_failure_but_a_closed_pipe_is_not(ring):
    def dump(output):
        return subprocess.run([ring.mpi.command, "dump", ring.path], stdout=output, text=True,
                              stderr=subprocess.PIPE)
    with open("/dev/full", "w") as full:
        done = dump(full)
    assert done.returncode == 1 and "No space left" in only_line(done)
    reading, writing = os.pipe()
    os.close(reading)
    done = dump(writing)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, "")
