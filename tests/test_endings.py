"""Ending `mpitrace run` ends the job as ending the bare launcher would."""

import os
import signal

import psutil
import pytest

from harness import is_alive, wait_until


def counting(mpi):
    job = mpi.launch([mpi.command, "run", mpi.compile("signal_counter.c")])
    job.wait_for_output("started")
    wait_until(lambda: len(job.processes()) == 4)  # the command, job, watchdog and witness
    return job


def signals_received(job):
    """Signals that are pending together arrive in order, so the last one comes after any other."""
    job.process.send_signal(signal.SIGRTMAX)
    return [int(line.split()[1]) for line in job.wait().stdout.splitlines()[1:]]


def test_any_signal_to_the_command_reaches_the_job(any_mpi):
    numbers = [signal.SIGINT, signal.SIGALRM, signal.SIGTERM, signal.SIGXCPU, signal.SIGRTMIN]
    with counting(any_mpi) as job:
        for number in numbers:
            job.process.send_signal(number)
        assert signals_received(job) == numbers


def test_a_signal_to_the_process_group_reaches_the_job_once(any_mpi):
    with counting(any_mpi) as job:
        os.killpg(job.process.pid, signal.SIGRTMIN)
        assert signals_received(job) == [signal.SIGRTMIN]


@pytest.mark.parametrize("way", ["timeout", "SIGKILL"])
def test_no_process_of_a_hung_job_stays_behind(mpi, way):
    """`timeout` takes SIGALRM for the end of its time."""
    before = ["timeout", "1h"] if way == "timeout" else []
    with mpi.launch([*before, mpi.command, "run", *mpi.mpirun(2), mpi.compile("hangs.c"),
                     "facing"]) as job:
        job.wait_for_output("started", 2)
        processes = job.processes()
        psutil.Process(job.process.pid).send_signal(signal.SIGALRM if before else signal.SIGKILL)
        assert job.process.wait() == (124 if before else -signal.SIGKILL)
        wait_until(lambda: not any(map(is_alive, processes)), timeout=60)
        assert ("2 ranks of hangs" in job.stderr) == bool(before)
