"""Jobs on a real Slurm of three nodes; slurm.py starts it."""

import json
import re
import shlex
import shutil

import pytest

from harness import ROOT, Run, wait_until
from slurm import NODES, PLUGINS
from victim import assert_totals, ledgers, notes, victim

ORDERS = ["outside", "inside"]


@pytest.fixture(scope="module", autouse=True)
def known_mpi(pytestconfig):
    if pytestconfig.getoption("prefix"):
        pytest.skip("needs Debian's MPIs, which are built for Debian's Slurm")


def traced(mpi, order, launcher, *program, options=()):
    tracer = [mpi.command, "run", *options, "--"]
    words = [*tracer, *launcher] if order == "outside" else [*launcher, *tracer]
    return [str(word) for word in [*words, *program]]


def announced(output):
    """The command that each announcement advises."""
    return [shlex.split(command) for command in re.findall(r"is killed, run: (.*)", output)]


def hosts_of(run):
    ranks = json.loads(run.mpi.mpitrace("status", run.path, "--json").stdout)["ranks"]
    return [rank["host"] for rank in ranks]


def assert_whole(run, ranks=3):
    assert (run.stats["ranks"], run.stats["complete"]) == (ranks, True)
    assert run.totals("MPI_Sendrecv_replace")["bytes_sent"] == 4 * ranks
    assert run.stats["job_id"].isdigit()


def with_variables(slurm, mpi):
    """`env` with what the MPI needs here, for where Slurm is told to pass nothing on."""
    return [shutil.which("env"), *(f"{name}={value}"
                                   for name, value in slurm.environment(mpi).items())]


@pytest.mark.parametrize("order", ORDERS)
def test_a_step_is_one_run_that_is_named_once(slurm, mpi, order):
    job = slurm.run(mpi, traced(mpi, order, slurm.srun(mpi), mpi.compile("ring.c")))
    assert_whole(job.run)
    assert hosts_of(job.run) == NODES
    assert re.fullmatch(r"mpitrace-ring-\d+\.0", job.run.path.name)
    assert announced(job.stderr) == [["mpitrace", "status", str(job.run.path)]]
    assert ("3 ranks of ring" in job.stderr) == (order == "outside")
    assert len(job.run.archive.calls("MPI_Sendrecv_replace")) == 3


def test_names_carry_the_job_the_array_task_and_the_step(slurm, mpi):
    steps = [traced(mpi, order, slurm.srun(mpi, 2, 2), mpi.compile("ring.c")) for order in ORDERS]
    batch = slurm.submit(mpi, "\n".join(map(shlex.join, steps)), "--nodes=2", "--array=4,9").wait()
    assert [run.path.name for run in batch.runs] == [
        f"mpitrace-ring-{batch.number}_{task}.{step}" for task in (4, 9) for step in (0, 1)]
    assert len(announced(batch.output)) == 4
    for run in batch.runs:
        assert_whole(run, 2)


def test_export_none_still_traces_and_lets_nothing_else_through(slurm, mpi):
    """The first two steps have it from sbatch, and the others from srun."""
    program = [*with_variables(slurm, mpi), "/bin/sh", "-c", 'echo "<$SECRET>"; exec "$0"',
               mpi.compile("ring.c")]
    steps = [traced(mpi, order, [*slurm.srun(mpi, 2, 2), *export], *program,
                    options=["--calls=p2p,comm,other", "--format=none"])
             for export, order in [([], "outside"), ([], "inside"), (["--export=NONE"], "outside"),
                                   (["--export", "HOME"], "outside")]]
    batch = slurm.submit(mpi, "\n".join(["export SECRET=1", *map(shlex.join, steps)]), "--nodes=2",
                         "--export=NONE").wait()
    assert re.findall("<.*>", batch.output) == ["<>"] * 8
    assert [run.totals("MPI_Sendrecv_replace")["count"] for run in batch.runs] == [2] * 4


def test_an_export_option_of_the_program_is_left_alone(slurm, any_mpi):
    job = slurm.run(any_mpi, [any_mpi.command, "run", "srun", "-n", 1, "--export=NONE",
                              "/bin/echo", "--export=NONE"])
    assert job.stdout == "--export=NONE\n"


@pytest.mark.parametrize("order", ORDERS)
def test_after_scancel_the_advised_command_explains_the_deadlock(slurm, mpi, order):
    step = traced(mpi, order, slurm.srun(mpi, 2, 2), mpi.compile("hangs.c"), "facing",
                  options=["--dir", "it's stuck"])
    batch = slurm.submit(mpi, shlex.join(step), "--nodes=2")

    def diagnosis():
        now = json.loads(slurm.execute(mpi.command, *advice[1:], "--json").stdout)
        return [(rank["state"], rank["call"]) for rank in now["ranks"]], [
            finding["kind"] for finding in now["findings"]]

    try:
        wait_until(lambda: batch.output.count("started") == 2)
        (advice,) = announced(batch.output)
        wait_until(lambda: diagnosis() == ([("running", "MPI_Recv")] * 2, ["deadlock"]))
    finally:
        slurm.execute("scancel", batch.number)
    batch.wait("CANCELLED")
    assert diagnosis() == ([("dead", "MPI_Recv")] * 2, ["deadlock"])


def test_mpirun_in_an_allocation_makes_one_run(slurm, mpi):
    step = traced(mpi, "outside", mpi.mpirun(3), mpi.compile("ring.c"))
    job = slurm.run(mpi, ["salloc", "--nodes=3", "--ntasks=3", *step])
    assert_whole(job.run)
    assert hosts_of(job.run) == NODES and len(announced(job.stderr)) == 1


def test_the_shell_of_srun_pty_is_no_rank_but_the_tasks_of_its_steps_are(slurm, any_mpi, tmp_path):
    srun = [*slurm.srun(any_mpi, 2, 1), "--overlap"]
    ring = any_mpi.compile("ring.c")
    (tmp_path / "typed").write_text("\n".join(
        shlex.join(traced(any_mpi, order, ["env", *srun], ring)) + f" 2>{order}"
        for order in ORDERS))
    terminal = ("import os, subprocess, sys; _, end = os.openpty(); "
                "sys.exit(subprocess.call(sys.argv[1:], stdin=end, stdout=end))")
    job = slurm.run(any_mpi, ["/usr/bin/python3", "-c", terminal, *srun, "--pty", "sh", "-c",
                              '[ "$SLURM_PROCID" != 0 ] || sh -e typed'], folder=tmp_path)
    assert [(tmp_path / order).read_text().count("2 ranks of ring") for order in ORDERS] == [1, 0]
    assert [run.stats["ranks"] for run in job.runs] == [2, 2]


def test_the_wrong_mpi_option_is_named(slurm, mpi):
    """MPICH then runs a task farm, and Open MPI fails."""
    farm = mpi.flavour == "mpich"
    srun = ["srun", "--mpi=pmix" if farm else "--mpi=pmi2", "--nodes=3"]
    job = slurm.run(mpi, traced(mpi, "outside", srun, mpi.compile("ring.c")), status=None)
    (line,) = [line for line in notes(job) if f"use srun --mpi={PLUGINS[mpi.flavour]}" in line]
    assert ("worlds of one rank each" if farm else "MPI_Init returned on no rank") in line
    if farm:
        assert_whole(job.run)


def test_a_folder_that_the_nodes_do_not_share_is_named(slurm, any_mpi):
    step = traced(any_mpi, "outside", slurm.srun(any_mpi), any_mpi.compile("ring.c"),
                  options=["--dir", slurm.local / "run"])
    assert re.search("nothing was traced: .* is on a disk of login alone",
                     slurm.run(any_mpi, step).stderr)
    assert re.search("ranks 1-2: not traced: only the ranks on n1 wrote to this folder",
                     slurm.submit(any_mpi, shlex.join(step), "--nodes=3").wait().output)


def test_an_export_option_inside_a_script_is_named(slurm, any_mpi, tmp_path):
    (tmp_path / "steps.sh").write_text("# --export=HOME\nsrun --export=NONE /bin/true\n")
    job = slurm.run(any_mpi, [any_mpi.command, "run", "sh", "steps.sh"], folder=tmp_path)
    assert "nothing was traced: '--export=NONE' keeps LD_PRELOAD from the ranks" in job.stderr


@pytest.mark.parametrize("is_killed", [False, True], ids=["finished", "killed"])
def test_the_recipe_for_node_local_disks_gives_one_whole_pack(slurm, mpi, is_killed, tmp_path):
    recipe = re.search(r"```sh\n(#!.*?)```", (ROOT / "docs/scale.md").read_text(), re.S)[1]
    program = " ".join(map(str, victim(mpi, rounds=10**9, nanoseconds=10**6, timer=100, signal=9)))
    recipe = (recipe.replace("--mpi=pmix", f"--mpi={PLUGINS[mpi.flavour]} --kill-on-bad-exit")
              .replace("/tmp/", f"{slurm.local}/")
              .replace("./app", program if is_killed else str(mpi.compile("ring.c"))))
    batch = slurm.submit(mpi, recipe, folder=tmp_path).wait()
    (path,) = tmp_path.glob("*.tar.zst")
    run = Run(mpi, path)
    assert hosts_of(run) == sorted(2 * NODES) and batch.output.count("holds 2 of the run's 6") == 3
    if is_killed:
        assert_totals(run, ledgers(tmp_path))
    else:
        assert_whole(run, 6)
        assert "ring.c:" in mpi.mpitrace("stats", path, "--by", "site").stdout
    for node in NODES:
        slurm.execute("test", "!", "-e", slurm.local / f"mpitrace-{batch.number}", host=node)


def test_the_template_of_the_manual_runs(slurm, mpi, tmp_path):
    template = re.search(r"```sh\n(#!.*?)```", (ROOT / "docs/slurm.md").read_text(), re.S)[1]
    (tmp_path / "app").symlink_to(mpi.compile("ring.c"))
    batch = slurm.submit(mpi, template.replace("--mpi=pmix", f"--mpi={PLUGINS[mpi.flavour]}"),
                         folder=tmp_path).wait()
    run = Run(mpi, tmp_path / f"mpitrace-app-{batch.number}.0")
    assert_whole(run, 4)
    assert (run.path / "report.html").exists() and "4 ranks of " in batch.output
