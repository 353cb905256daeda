"""One job is one run under each launcher, and a job that leaves no whole run is told why."""

import json
import os
import re

import psutil
import pytest

from harness import Run, execute, unshared, wait_until, with_private_mounts
from test_distributed_merge import assert_analysis_is_that_of_one_process
from victim import notes

# What launchers that are not installed here give each of two ranks.
# One variable has the job's number.
RANKS = {
    "Flux": {"FLUX_TASK_RANK": "{rank}", "FLUX_JOB_SIZE": "2", "FLUX_JOB_ID": "f2",
             "FLUX_JOB_ID_PATH": "/f{job}/f2"},
    "PALS": {"PALS_RANKID": "{rank}", "PALS_APID": "a-{job}"},
    # Slurm's task is Hydra's proxy, of which a node has one.
    "Intel MPI under Slurm": {"PMI_RANK": "{rank}", "PMI_SIZE": "2", "MPI_LOCALNRANKS": "2",
                              "I_MPI_HYDRA_UUID": "u-{job}", "SLURM_JOB_ID": "7",
                              "SLURM_STEP_ID": "0", "SLURM_PROCID": "0",
                              "SLURM_STEP_NUM_TASKS": "1"},
}


def messages(run):
    """(rank, peer, tag) of each exchange of programs/farmed.c."""
    return [tuple(map(int, found)) for found in re.findall(
        r"^ *(\d+) .* MPI_Sendrecv_replace .*?peer=(\d+) tag=(\d+)", "\n".join(run.dump), re.M)]


@pytest.fixture(scope="module")
def mpich(mpis):
    """Without a launcher of its own, a process of MPICH is a world by itself."""
    if "mpich" not in mpis:
        pytest.skip("needs MPICH")
    return mpis["mpich"]


@pytest.mark.parametrize("launcher", RANKS)
def test_two_jobs_of_another_launcher_are_two_runs(mpich, tmp_path, launcher):
    for job, rank in (1, 1), (2, 0), (1, 0), (2, 1):
        env = {name: value.format(job=job, rank=rank) for name, value in RANKS[launcher].items()}
        done = mpich.launch([mpich.command, "run", mpich.compile("farmed.c"), job], env,
                            tmp_path).wait()
        assert "ranks of farmed" not in done.stderr and "rank of farmed" not in done.stderr
    assert sorted(map(messages, done.runs)) == [[(0, 0, job), (1, 1, job)] for job in (1, 2)]


def test_jobs_of_hydra_with_a_pmi_port_are_told_apart(mpich, tmp_path):
    def start(tag):
        return mpich.launch([*mpich.mpirun(2), "-pmi-port", mpich.command, "run",
                             mpich.compile("farmed.c"), tag], folder=tmp_path)
    with start(1) as first, start(2) as second:
        assert not notes(first.wait()) and not notes(second.wait())
    assert sorted(map(messages, first.runs)) == [[(0, 1, tag), (1, 0, tag)] for tag in (1, 2)]
    assert len({mark.name for mark in tmp_path.glob("*/raw/job-*")}) == 2


def test_a_task_farm_of_different_programs_one_after_another_is_one_run(mpich, tmp_path):
    for rank, name in enumerate(["first", "second"]):
        (tmp_path / name).symlink_to(mpich.compile("farmed.c"))
        env = {key: value.format(job=1, rank=rank) for key, value in RANKS["Flux"].items()}
        job = mpich.launch([mpich.command, "run", f"./{name}", 5], env, tmp_path).wait()
    assert (job.run.stats["ranks"], job.run.stats["complete"]) == (2, True)
    assert [call.rank for call in job.run.archive.calls("MPI_Barrier")] == [0, 1]
    assert not any(job.run.stats["waits"].values())
    assert "2 processes were MPI worlds of one rank each" in mpich.mpitrace(
        "stats", job.run.path).stderr


def test_a_task_farm_is_one_to_every_process_that_analyses_it(mpich, tmp_path):
    for rank in range(4):
        env = {key: value.format(job=1, rank=rank) for key, value in RANKS["Flux"].items()}
        job = mpich.launch([mpich.command, "run", mpich.compile("farmed.c"), 5],
                           {**env, "FLUX_JOB_SIZE": "4"}, tmp_path).wait()
    said = assert_analysis_is_that_of_one_process(mpich, job.run.path, 2)
    assert "4 processes were MPI worlds of one rank each" in said


def test_a_launcher_of_another_mpi_is_named(mpich, debian_openmpi):
    job = debian_openmpi.launch([*debian_openmpi.mpirun(2), mpich.command, "run",
                                 mpich.compile("farmed.c"), 3], mpich.environment).wait()
    run = Run(mpich, job.run.path)
    assert messages(run) == [(0, 0, 3), (1, 1, 3)]
    assert "use its own mpirun" in mpich.mpitrace("stats", run.path).stderr


@pytest.fixture(scope="module")
def static_program(tmp_path_factory):
    path = tmp_path_factory.mktemp("static") / "rigid"
    execute(["cc", "-static", "-x", "c", "-", "-o", path], input="int main(void) { return 0; }\n")
    return path


@pytest.mark.parametrize("words, status, cause", [
    ("STATIC", 0, "rigid is linked statically"),
    ("env -u LD_PRELOAD RING", 0, "'env -u LD_PRELOAD' keeps LD_PRELOAD from the ranks"),
    ("env STATIC", 0, "saw no call of MPI_Init; /"),
    ("env LD_PRELOAD=libm.so.6 RING", 0, "the job has 'LD_PRELOAD=libm.so.6'"),
    ("true", 0, "the library saw no call of MPI_Init"),
    ("false", 1, "the job failed with status 1, and the library saw no call of MPI_Init"),
])
def test_nothing_was_traced_gives_the_one_cause(any_mpi, static_program, words, status, cause):
    known = {"STATIC": static_program, "RING": any_mpi.compile("ring.c")}
    job = any_mpi.run(*(known.get(word, word) for word in words.split()),
                      ranks=1, trace="run", status=status)
    (line,) = notes(job)
    assert "nothing was traced: " in line and cause in line
    assert not os.listdir(job.folder)


def test_a_script_that_drops_the_preload_is_quoted(any_mpi, tmp_path):
    (tmp_path / "wrap.sh").write_text('# LD_PRELOAD=x\nunset LD_PRELOAD\nexec "$@"\n')
    job = any_mpi.run("sh", tmp_path / "wrap.sh", any_mpi.compile("ring.c"), ranks=1, trace="run")
    assert "the job has 'unset LD_PRELOAD'" in notes(job)[-1]


def test_a_shared_library_is_not_taken_for_a_static_program(any_mpi):
    job = any_mpi.run("true", any_mpi.compile("ring.c", shared=True), ranks=1, trace="run")
    assert notes(job)[-1].endswith("the library saw no call of MPI_Init")


def test_a_preload_that_the_launcher_sets_joins_the_library(mpi):
    option = (["-x", "LD_PRELOAD=libm.so.6"] if mpi.flavour == "openmpi"
              else ["-genv", "LD_PRELOAD", "libm.so.6"])
    job = mpi.run(*option, "sh", "-c", 'echo "$LD_PRELOAD" "$@"; exec "$0"', mpi.compile("ring.c"),
                  *option, ranks=1, trace="run")
    assert f"libmpitrace.so:libm.so.6 {' '.join(option)}\n" in job.stdout
    assert job.run.stats["complete"]


@pytest.mark.parametrize("script, said", [
    ('MPITRACE_DIR=own "$0"', "wrote own/"),
    ('"$0"; mv mpitrace-* moved', "wrote moved/"),
    ('MPITRACE_DIR=far/own "$0"', "the job has 'MPITRACE_DIR=far/own': look for it there"),
    ('"$COMMAND" run --dir far/own "$0"', "unless it is elsewhere or was removed"),
    ('mpitrace run --dir far/own "$0"', "the job has '--dir far/own'"),
    ('"$0"; rm -r mpitrace-*', "unless it is elsewhere or was removed"),
])
def test_a_run_that_is_not_where_it_was_expected_is_not_denied(any_mpi, script, said):
    env = {"COMMAND": any_mpi.command, "PATH": f"{any_mpi.command.parent}:{os.environ['PATH']}"}
    job = any_mpi.run("sh", "-c", script, any_mpi.compile("ring.c"), ranks=1, trace="run", env=env)
    assert said in notes(job)[-1]


@pytest.mark.parametrize("make", [lambda path: path.touch(), lambda path: path.symlink_to("no/ne")],
                         ids=["file", "dangling link"])
def test_a_dir_that_is_no_folder_is_named(any_mpi, tmp_path, make):
    make(tmp_path / "run")
    job = any_mpi.run("ring.c", ranks=1, trace="run", options=["--dir", tmp_path / "run"])
    assert f"nothing was traced: {tmp_path}/run is not a folder" in notes(job)[-1]


def test_a_disk_that_is_full_from_the_start_is_named(any_mpi, tmp_path):
    script = 'mount -t tmpfs -o size=64k none "$0"; head -c 64k /dev/zero >"$0/fill"; exec "$@"'
    job = any_mpi.launch([*with_private_mounts(), "sh", "-c", script, tmp_path, any_mpi.command,
                          "run", "--dir", tmp_path / "run", *any_mpi.mpirun(1),
                          any_mpi.compile("ring.c")]).wait()
    assert f"nothing was traced: the disk of {tmp_path}/run is full" in notes(job)[-1]


def test_the_cause_that_a_rank_gives_is_the_one_that_the_command_gives(any_mpi, tmp_path):
    (tmp_path / "hidden.c").write_text(
        "#include <mpi.h>\nint main(void) { PMPI_Init(0, 0); return PMPI_Finalize(); }\n")
    job = any_mpi.run(any_mpi.compile(tmp_path / "hidden.c"), ranks=1, trace="run")
    of_rank, of_command = (line.removeprefix("mpitrace: ") for line in notes(job))
    assert of_command == "nothing was traced: hidden started MPI past MPI_Init"
    assert "past MPI_Init" in of_rank and not os.listdir(job.folder)


def test_a_rank_beside_traced_ones_is_said_to_lack_the_library(any_mpi):
    ring = any_mpi.compile("ring.c")
    job = any_mpi.run(ring, ":", "-n", 1, "env", "-u", "LD_PRELOAD", ring, ranks=1, trace="run")
    assert re.search("rank 1: not traced: .* did not load the library or did not see", job.stderr)


def test_status_gives_a_process_id_that_its_reader_can_use(mpich):
    container = unshared("--pid", "--fork", "--mount-proc")
    with mpich.launch([*container, *mpich.mpirun(2), mpich.command, "run",
                       mpich.compile("hangs.c"), "facing"]) as job:
        job.wait_for_output("started", 2)
        status = [mpich.command, "status", job.run.path, "--json"]
        here = wait_until(lambda: json.loads(execute(status).stdout)["ranks"])
        assert [(psutil.Process(rank["pid"]).name(), rank["pid_namespace"]) for rank in here] == [
            ("hangs", None)] * 2
        namespace = os.stat(f"/proc/{here[0]['pid']}/ns/pid").st_ino
        elsewhere = json.loads(execute([*container, *status]).stdout)["ranks"]
        assert [rank["pid_namespace"] for rank in elsewhere] == [namespace] * 2
