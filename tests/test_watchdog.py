"""The watchdog of `mpitrace run`, on real jobs. The tests drive its clock, so minutes pass at once,
and only when the job is in the state that is tested; see programs/pretended_time.c."""

import json
import os
import shlex
import signal

import psutil
import pytest

from harness import Run, wait_until, with_private_mounts

TIMEOUT = ["--hang-timeout", "1m"]
ENDED = "no rank has completed an MPI call for 1 min 00 s, so the job is ended"
DEADLOCK = "Deadlock: ranks 0-1 each wait to receive, and none sends."
RANK = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"


def stalls(mpi, *arguments, ranks=2, wrapper=()):
    return [*mpi.mpirun(ranks), *wrapper, mpi.compile("stalls.c"), *arguments]


def watched(mpi, command, options=TIMEOUT, env=None, wrapper=()):
    clock = mpi.compile("pretended_time.c", shared=True)
    return mpi.launch([*wrapper, mpi.command, "run", "--format", "none", *options, "--", *command],
                      env={"LD_PRELOAD": clock} | (env or {}))


def advance(job, seconds):
    """Returns once the watchdog has lived through them, or the job has ended."""
    job.processes()
    link = job.folder / "advance"
    link.symlink_to(str(seconds))
    wait_until(lambda: not link.is_symlink() or job.process.poll() is not None)


def await_receives(job, count, run=None):
    def receiving():
        shown = json.loads(job.mpi.mpitrace("status", (run or job.run).path, "--json").stdout)
        return sum(rank["call"] == "MPI_Recv" for rank in shown["ranks"])
    wait_until(lambda: receiving() == count)


def release(job):
    (job.folder / "release").touch()
    return job.wait()


def assert_ended_for_hanging(job):
    assert job.process.wait(60) == 124 and job.processes() == []
    assert job.stderr.count(ENDED) == 1


def ranks_of(job):
    return [process for process in job.processes() if process.name() == "stalls"]


def in_own_mounts(command, ranks):
    """The words that have the ranks in the shell pattern `ranks` run `command` first."""
    return [*with_private_mounts(), "sh", "-ec",
            f'case {RANK} in {ranks}) {command};; esac; exec "$@"', "sh"]


def on_another_host(tmp_path, ranks):
    (tmp_path / "boot_id").write_text("another\n")
    return in_own_mounts(f"mount --bind {tmp_path}/boot_id /proc/sys/kernel/random/boot_id", ranks)


@pytest.mark.parametrize("ranks", [2, 3], ids=["all", "one rank computes"])
def test_a_deadlock_is_printed_once_after_a_minute_and_has_a_length_after_a_kill(mpi, ranks):
    with watched(mpi, stalls(mpi, "deadlock", ranks=ranks), options=[]) as job:
        job.wait_for_output("ready", ranks)
        await_receives(job, 2)
        advance(job, 55)
        assert "eadlock" not in job.stderr
        advance(job, 10)
        assert "has been deadlocked for" in job.stderr and "in MPI_Recv at stalls.c:" in job.stderr
        advance(job, 535)
        assert job.stderr.count(DEADLOCK) == 1 and len(ranks_of(job)) == ranks
    assert job.run.stats["seconds"] >= 600
    assert job.run.totals("MPI_Recv")["seconds"] >= 2 * 600
    assert "dead. The job took" in mpi.mpitrace("status", job.run.path).stdout


def test_a_long_wait_that_is_no_deadlock_is_passed_over_in_silence(mpi):
    with watched(mpi, stalls(mpi, "one_computes"), options=[]) as job:
        job.wait_for_output("ready", 2)
        advance(job, 600)
        assert job.stderr == ""
        assert release(job).run.stats["seconds"] < 600


def test_the_timeout_diagnoses_a_deadlock_ends_the_job_and_writes_the_report(mpi):
    with watched(mpi, stalls(mpi, "deadlock"), options=["--hang-timeout=30s"]) as job:
        job.wait_for_output("ready", 2)
        await_receives(job, 2)
        advance(job, 29)
        assert job.stderr == ""
        advance(job, 3)
        assert job.process.wait(60) == 124 and job.processes() == []
    diagnosis, summary = job.stderr.split("2 ranks of stalls")
    assert "for 30.0 s, so the job is ended" in diagnosis and DEADLOCK in diagnosis
    assert "computing" not in diagnosis and "not known" not in summary
    assert "Deadlock" in (job.run.path / "report.html").read_text()
    assert job.run.stats["seconds"] >= 30


def test_the_timeout_works_on_the_real_clock_and_from_the_environment(mpi):
    job = mpi.run("stalls.c", "deadlock", trace="run", env={"MPITRACE_HANG_TIMEOUT": " 300 MS\r"},
                  status=124)
    assert "so the job is ended" in job.stderr


@pytest.mark.parametrize("scenario, words", [
    ("computes", "No rank was in MPI: ranks 0-1 were only computing"),
    ("one_computes", "This may be no hang: rank 1 was only computing")])
def test_the_diagnosis_says_if_ranks_were_only_computing(any_mpi, scenario, words):
    with watched(any_mpi, stalls(any_mpi, scenario)) as job:
        job.wait_for_output("ready", 2)
        await_receives(job, scenario == "one_computes")
        advance(job, 70)
        assert_ended_for_hanging(job)
    assert words in job.stderr


@pytest.mark.parametrize("arguments, options", [
    (["polls"], []), (["polls_widely"], []), (["polls"], ["--mode=summary"]),
    (["polls", "paused"], [])], ids=str)
def test_failed_polls_are_no_progress(any_mpi, arguments, options):
    with watched(any_mpi, stalls(any_mpi, *arguments), [*TIMEOUT, *options]) as job:
        job.wait_for_output("ready", 2)
        for _ in range(7):  # Each takes real time, in which the ranks poll on.
            advance(job, 10)
            if job.process.poll() is not None:
                break
        assert_ended_for_hanging(job)


@pytest.mark.parametrize("arguments, options, ranks", [
    ([], [], 2), ([], [], 10), (["paused"], [], 2), ([], ["--mode=summary"], 2),
    ([], ["--calls=-Barrier"], 2), ([], ["--max-size=1"], 2), ([], ["--keep-last=64K"], 2)],
    ids=str)
def test_a_job_goes_on_while_any_rank_completes_calls(any_mpi, arguments, options, ranks):
    job = watched(any_mpi, stalls(any_mpi, "one_crawls", *arguments, ranks=ranks),
                  [*TIMEOUT, *options]).wait()
    assert job.run.totals("MPI_Barrier")["count"] == 30 and "hang-timeout" not in job.stderr


def test_work_before_mpi_init_and_after_mpi_finalize_is_no_hang(mpi):
    program = mpi.compile("stalls.c")
    for command, count in [
            ([*stalls(mpi, "none", ranks=1), ":", "-n", "1", program, "starts_late"], 1),
            (stalls(mpi, "ends_late"), 2)]:
        with watched(mpi, command) as job:
            job.wait_for_output("ready", count)
            wait_until(lambda: list(job.folder.glob("mpitrace-*/raw/rank-0.events")))
            advance(job, 600)
            assert "hang-timeout" not in release(job).stderr


def test_time_in_which_a_rank_is_stopped_does_not_count(any_mpi):
    with watched(any_mpi, stalls(any_mpi, "computes")) as job:
        job.wait_for_output("ready", 2)
        rank = ranks_of(job)[0]
        rank.suspend()
        wait_until(lambda: rank.status() == psutil.STATUS_STOPPED)
        advance(job, 600)
        rank.resume()
        advance(job, 45)
        assert job.stderr == ""
        advance(job, 30)
        assert_ended_for_hanging(job)


def test_each_launch_of_a_script_is_watched_and_the_time_between_them_is_not(mpi):
    killed, hung = (shlex.join(map(str, stalls(mpi, scenario)))
                    for scenario in ("computes", "deadlock"))
    script = (f"{killed}; echo between; until [ -e next ]; do sleep 0.01; done; {hung}; "
              "echo went on")
    with watched(mpi, ["sh", "-c", script], ["--dir", "run", *TIMEOUT]) as job:
        job.wait_for_output("ready", 2)
        advance(job, 20)
        ranks_of(job)[0].kill()  # The launcher ends the other.
        job.wait_for_output("between")
        advance(job, 600)
        (job.folder / "next").touch()
        job.wait_for_output("ready", 4)
        await_receives(job, 2, Run(mpi, job.folder / "run-2"))
        advance(job, 75)
        assert_ended_for_hanging(job)
    assert "went on" not in job.stdout and "run-2: 2 ranks: 2 running" in job.stderr
    assert 20 <= Run(mpi, job.folder / "run").stats["seconds"] < 600


def test_a_hang_is_seen_after_more_launches_than_a_process_may_open_files(any_mpi):
    """Copies of the first run stand for the others."""
    short, hung = (shlex.join(map(str, stalls(any_mpi, scenario, ranks=1)))
                   for scenario in ("none", "computes"))
    script = f"ulimit -Sn 1024; {short}; for i in $(seq 3 40); do cp -r run run-$i; done; {hung}"
    with watched(any_mpi, ["sh", "-c", script], ["--dir", "run", "--no-merge", *TIMEOUT],
                 wrapper=["prlimit", "--nofile=32:"]) as job:
        job.wait_for_output("ready")
        advance(job, 70)
        assert_ended_for_hanging(job)


def test_a_launch_that_stands_still_is_not_ended_beside_one_that_progresses(any_mpi):
    idle, busy = (shlex.join(map(str, stalls(any_mpi, scenario, ranks=1)))
                  for scenario in ("computes", "one_crawls"))
    script = f"{idle} | (read ready; {busy}; touch release)"
    assert len(watched(any_mpi, ["sh", "-c", script]).wait().runs) == 2


def test_ranks_that_ignore_sigterm_are_killed(any_mpi):
    command = ["sh", "-c", 'trap "" TERM; "$@"; sleep 1000', "sh", *stalls(any_mpi, "computes")]
    with watched(any_mpi, command) as job:
        job.wait_for_output("ready", 2)
        advance(job, 70)
        assert_ended_for_hanging(job)


def test_a_rank_on_another_host_gets_time_for_its_calls_to_show(any_mpi, tmp_path):
    command = stalls(any_mpi, "computes", wrapper=on_another_host(tmp_path, "1"))
    with watched(any_mpi, command) as job:
        job.wait_for_output("ready", 2)
        advance(job, 170)
        assert job.stderr == ""
        advance(job, 30)
        assert_ended_for_hanging(job)


def test_with_no_rank_on_this_host_only_a_certain_deadlock_is_ended(any_mpi, tmp_path):
    wrapper = on_another_host(tmp_path, "*")
    with watched(any_mpi, stalls(any_mpi, "computes", wrapper=wrapper)) as job:
        job.wait_for_output("ready", 2)
        advance(job, 1000)
        assert release(job).stderr.count("no rank runs on this host") == 1
    with watched(any_mpi, stalls(any_mpi, "deadlock", wrapper=wrapper)) as job:
        job.wait_for_output("ready", 2)
        await_receives(job, 2)
        advance(job, 200)
        assert_ended_for_hanging(job)


def test_a_job_with_a_rank_that_cannot_be_seen_is_never_ended(any_mpi, tmp_path):
    local_disk = in_own_mounts(f"mount -t tmpfs none {tmp_path}", "1")
    with watched(any_mpi, stalls(any_mpi, "computes", wrapper=local_disk),
                 ["--dir", tmp_path / "run", *TIMEOUT]) as job:
        job.wait_for_output("ready", 2)
        advance(job, 1000)
        assert release(job).stderr.count("cannot be seen from here") == 1


def test_the_job_outlives_its_watchdog(any_mpi):
    with watched(any_mpi, stalls(any_mpi, "computes")) as job:
        job.wait_for_output("ready", 2)
        (watchdog,) = [child for child in psutil.Process(job.process.pid).children()
                       if child.name() == "mpitrace"]
        os.kill(watchdog.pid, signal.SIGKILL)
        assert release(job).run.stats["complete"]


def test_inside_the_launcher_the_timeout_is_said_to_have_no_effect(any_mpi):
    job = any_mpi.run("stalls.c", "none", trace="inside", options=TIMEOUT)
    assert job.stderr.count("--hang-timeout has no effect here") == 1


@pytest.mark.parametrize("time, status", [
    ("off", 0), ("0", 0), ("1.5 Hours", 0), ("soon", 2), ("-1", 2), ("10:00", 2), ("nan", 2)])
def test_a_timeout_that_is_no_time_is_refused(any_mpi, time, status, tmp_path):
    done = any_mpi.mpitrace("run", f"--hang-timeout={time}", "--", "true", status=status,
                            cwd=tmp_path)
    assert ("expected a time, such as 90s" in done.stderr) == bool(status)
