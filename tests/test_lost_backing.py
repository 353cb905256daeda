"""A live file that is truncated under a running rank costs one buffer, and not the program."""

import json
import signal

import pytest

from victim import ROUNDS_A_BUFFER, SEND, TAGS, notes, victim

ROUNDS = 3 * ROUNDS_A_BUFFER
RECORDS_OFFSET = 106496


def read(job, command, *options):
    done = job.mpi.mpitrace(command, job.run.path, *options, status=1)
    (line,) = [line for line in done.stderr.splitlines() if "raw/rank-" in line]
    assert "rank-0.live was truncated" in line and "ms are lost" in line
    return done.stdout


def tags_sent(job, rank=0, thread=0):
    tags = [int(tag) for tag, _ in SEND.findall(read(job, "dump", "--rank", rank))]
    return [tag % TAGS for tag in tags if tag // TAGS == thread]


def all_tags(rounds):
    return [i * 4099 % TAGS for i in range(rounds)]


def assert_one_stretch_is_lost(sent, rounds, around):
    """The calls that remain are the program's, in order, and the loss is at most a buffer."""
    expected, lost = all_tags(rounds), rounds - len(sent)
    start = next((i for i, tag in enumerate(sent) if tag != expected[i]), len(sent))
    assert sent == expected[:start] + expected[start + lost:]
    assert 0 < lost <= ROUNDS_A_BUFFER and start <= around <= start + lost


def assert_told(job):
    (note,) = notes(job)
    assert "was truncated" in note and "the program runs on" in note


@pytest.mark.parametrize("bus", ["", "default", "report", "block"])
def test_the_program_goes_on_whatever_it_does_about_the_signal(mpi, bus):
    moment = ROUNDS_A_BUFFER + 100
    job = mpi.run(*victim(mpi, rounds=ROUNDS, truncate=moment, bus=bus))
    assert_told(job)
    assert "bus error" not in job.stdout
    sent = tags_sent(job)
    assert_one_stretch_is_lost(sent, ROUNDS, moment)
    assert tags_sent(job, rank=1) == all_tags(ROUNDS)
    stats = json.loads(read(job, "stats", "--json"))
    counts = {call["name"]: call["count"] for call in stats["calls"]}
    assert not stats["complete"]
    assert (counts["MPI_Send"], counts["MPI_Finalize"]) == (ROUNDS + len(sent), 2)


@pytest.mark.parametrize("how, binding", [("sigaction", "lazy"), ("sigaction", "now"),
                                          ("signal", "lazy"), ("__sysv_signal", "now"),
                                          ("restore", "lazy")])
def test_a_handler_that_is_set_between_two_calls_gets_only_its_own_signal(mpi, tmp_path, how,
                                                                          binding):
    program = mpi.compile("late_handler.c", flags=[f"-Wl,-z,{binding}"])
    job = mpi.run(program, how, ranks=1, env={"MPITRACE_DIR": str(tmp_path / "run")})
    assert "own action 1, handled 1" in job.stdout


@pytest.mark.parametrize("keep", [100, RECORDS_OFFSET + 300, (256 << 10) - 1000])
def test_a_cut_that_zeroes_part_of_a_page_invents_no_call(any_mpi, keep):
    job = any_mpi.run(*victim(any_mpi, rounds=200, truncate=100, keep=keep), ranks=1)
    assert_told(job)
    assert_one_stretch_is_lost(tags_sent(job), 200, 100)


def test_every_thread_loses_at_most_its_buffer(any_mpi):
    job = any_mpi.run(*victim(any_mpi, rounds=ROUNDS, threads=2, truncate=ROUNDS // 2), ranks=1)
    assert_told(job)
    for thread in range(3):
        assert ROUNDS - ROUNDS_A_BUFFER <= len(tags_sent(job, thread=thread)) <= ROUNDS
    read(job, "merge")


def test_in_summary_mode_the_counts_begin_again_and_the_run_says_so(any_mpi):
    job = any_mpi.run(*victim(any_mpi, rounds=300, truncate=100), ranks=1,
                      env={"MPITRACE_MODE": "summary"})
    stats = json.loads(read(job, "stats", "--json"))
    assert [call["count"] for call in stats["calls"] if call["name"] == "MPI_Send"] == [200]


@pytest.mark.parametrize("bus, end", [("", "bus"), ("report", "bus"), ("default", "bus"),
                                      ("default", "sent_bus")])
def test_the_programs_own_bus_error_goes_where_it_would_untraced(mpi, bus, end):
    """Open MPI and MPICH's UCX each print a backtrace."""
    def outcome(trace):
        job = mpi.run(*victim(mpi, rounds=10, bus=bus, end=end), ranks=1, trace=trace, status=None)
        return (job.status, job.stdout.count("bus error of kind 2"),
                "received signal" in job.stderr, "Caught signal" in job.stderr)

    traced = outcome("preload")
    assert traced == outcome(None)
    assert traced[0] % 128 == signal.SIGBUS and traced[1] == (bus == "report")
