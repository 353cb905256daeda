"""A real Slurm on this machine: a login host and three nodes, each in namespaces of its own.

    def test_something(slurm, mpi):
        job = slurm.run(mpi, [*slurm.srun(mpi, ranks=3), mpi.command, "run", "./app"])
        batch = slurm.submit(mpi, "srun ./app", "--nodes=3").wait()

The hosts are joined by a bridge that has no way out, and resolve only each other's names. They
share the machine's files, except that each has its own /run, /dev/shm and `Cluster.local`. Each
has a monotonic clock of its own. When the test process ends, however it does,
the kernel ends every process of the cluster.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from harness import Run, execute, wait_until

LOGIN = "login"
NODES = ["n1", "n2", "n3"]
ADDRESSES = {host: f"10.91.0.{number}" for number, host in enumerate([LOGIN, *NODES], 1)}
OWN = ["--net", "--uts", "--mount", "--time"]  # namespaces of each host
SHARED = ["--pid", "--ipc"]  # and of the whole cluster
PROGRAMS = ["slurmctld", "slurmd", "srun", "munged", "ip", "nsenter", "unshare"]
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"

# The --mpi of srun that each MPI starts with.
PLUGINS = {"openmpi": "pmix", "mpich": "pmi2"}

# MPICH over UCX's TCP now and then hangs in MPI_Finalize, so its ranks talk through System V shared
# memory. That is why the hosts share their IPC and PID namespaces.
BETWEEN_NODES = {
    "openmpi": {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "eth0",
                "OMPI_MCA_oob_tcp_if_include": "eth0", "OMPI_MCA_osc": "pt2pt",
                "OMPI_MCA_hwloc_base_binding_policy": "none",
                "OMPI_MCA_orte_tmpdir_base": "/run"},
    "mpich": {"UCX_TLS": "self,sysv", "HYDRA_IFACE": "eth0"},
}

# With proctrack/pgid, scancel ends what a batch script has started, as it does on a real cluster.
CONFIGURATION = """\
ClusterName=mpitrace
SlurmctldHost=login
SlurmUser=root
StateSaveLocation=/run/slurmctld
SlurmdSpoolDir=/run/slurmd
SlurmctldLogFile={logs}/login.log
SlurmdLogFile={logs}/%n.log
TmpFS=/run
MailProg=/bin/true
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=n[1-3] CPUs=8
PartitionName=all Nodes=ALL Default=YES State=UP
"""

# The first process of a host. It reaps orphans until its standard input is closed.
BOOT = """
hostname "$1"
ip link set lo up
mount -t sysfs sysfs /sys
for folder in /run /dev/shm "$2/local"; do mount -t tmpfs tmpfs "$folder"; done
mkdir /run/munge /run/slurmctld /run/slurmd
for name in hosts nsswitch.conf slurm; do mount --bind "$2/etc/$name" "/etc/$name"; done
echo up
cat
exit
"""


def why_not():
    """Why this machine cannot hold the cluster, or None."""
    if absent := [name for name in PROGRAMS if not shutil.which(name, path=SYSTEM_PATH)]:
        return f"needs {', '.join(absent)}: install slurm-wlm and iproute2"
    if os.geteuid() != 0:
        return "needs root, to start Slurm's daemons in namespaces"
    trial = execute(["unshare", *OWN, *SHARED, "--fork", "--mount-proc",
                     "ip", "link", "add", "type", "veth"], status=None, env={"PATH": SYSTEM_PATH})
    return f"needs namespaces and veth: {trial.stderr.strip()}" if trial.returncode else None


class Cluster:
    """Use it in a `with`, or through the fixture `slurm`."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.local = self.folder / "local"  # a folder that no two hosts share
        self._holders, self._first_process = [], {}

    def __enter__(self):
        if reason := why_not():
            pytest.skip(f"Slurm {reason}")
        try:
            self._write_files()
            for host in ADDRESSES:
                self._boot(host)
                self._connect(host)
            self._start_daemons()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for holder in reversed(self._holders):
            holder.communicate()

    def _write_files(self):
        etc = self.folder / "etc"
        for folder in etc / "slurm", self.local:
            folder.mkdir(parents=True)
        (etc / "hosts").write_text("127.0.0.1 localhost\n" + "".join(
            f"{address} {host}\n" for host, address in ADDRESSES.items()))
        (etc / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        (etc / "slurm/slurm.conf").write_text(CONFIGURATION.format(logs=self.folder))
        (etc / "slurm/cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (etc / "munge.key").touch(0o600)
        (etc / "munge.key").write_bytes(os.urandom(64))

    def _boot(self, host):
        unshare = (["unshare", *SHARED] if host == LOGIN else
                   ["nsenter", f"--target={self._first_process[LOGIN]}", *SHARED, "unshare"])
        holder = subprocess.Popen(
            [*unshare, *OWN, f"--monotonic={1000 * len(self._holders)}", "--fork",
             "--mount-proc", "sh", "-ec", BOOT, "sh", host, self.folder],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"PATH": SYSTEM_PATH}, text=True)
        self._holders.append(holder)
        assert holder.stdout.readline() == "up\n", f"{host} did not start"
        first = next(process for process in psutil.Process(holder.pid).children(recursive=True)
                     if process.name() == "sh")
        self._first_process[host] = first.pid

    def _connect(self, host):
        def configure(where, *commands):
            execute(["nsenter", f"--target={self._first_process[where]}", "--net", "ip", "-batch",
                     "-"], input="\n".join(commands) + "\n", env={"PATH": SYSTEM_PATH})

        if host == LOGIN:
            configure(LOGIN, "link add eth0 type bridge")
        else:
            configure(LOGIN, f"link add to-{host} up master eth0 type veth "
                             f"peer name eth0 netns {self._first_process[host]}")
        configure(host, f"address add {ADDRESSES[host]}/24 dev eth0", "link set eth0 up")

    def _start_daemons(self):
        for host in ADDRESSES:
            self.execute("munged", "--force", f"--key-file={self.folder}/etc/munge.key",
                         "--log-file=/run/munge/log", "--seed-file=/run/munge/seed", host=host,
                         env={"PATH": SYSTEM_PATH})
            self.execute("slurmctld" if host == LOGIN else "slurmd", host=host,
                         env={"PATH": SYSTEM_PATH})
        wait_until(lambda: self.execute("sinfo", "--noheader", "--states=idle",
                                        "--format=%D").stdout == f"{len(NODES)}\n")

    def on(self, host, folder):
        """The words that run a command on a host. No Slurm setting of this machine gets there."""
        foreign = [name for name in os.environ if name.startswith(("SLURM", "SBATCH_", "SRUN_"))]
        return ["nsenter", f"--target={self._first_process[host]}", *OWN, *SHARED,
                "env", *(f"--unset={name}" for name in foreign), f"--chdir={folder}"]

    def execute(self, *command, host=LOGIN, folder="/", **options):
        """Runs a command that starts no job; see harness.execute()."""
        return execute([*self.on(host, folder), *command], **options)

    def srun(self, mpi, ranks=3, nodes=3):
        """The words of srun, up to the program."""
        return ["srun", f"--mpi={PLUGINS[mpi.flavour]}", f"--nodes={nodes}", f"--ntasks={ranks}"]

    def environment(self, mpi):
        """What a job of this MPI needs here."""
        return mpi.environment | BETWEEN_NODES[mpi.flavour]

    def start(self, mpi, command, env=None, folder=None):
        """Starts a command on the login host as a harness.Job, in `folder` or a new empty one."""
        folder = folder or tempfile.mkdtemp(prefix=f"{mpi.name}-", dir=mpi.folders)
        return mpi.launch([*self.on(LOGIN, folder), *command], self.environment(mpi) | (env or {}),
                          folder)

    def run(self, mpi, command, status=0, **options):
        return self.start(mpi, command, **options).wait(status)

    def submit(self, mpi, script, *options, folder=None):
        """Hands a script to sbatch. It finds mpitrace in PATH, unless it is given no variables."""
        text = script if script.startswith("#!") else f"#!/bin/sh -e\n{script}\n"
        folder = Path(folder or tempfile.mkdtemp(prefix=f"{mpi.name}-", dir=mpi.folders))
        (folder / "job.sh").write_text(text)
        done = self.run(mpi, ["sbatch", "--parsable", *options, "job.sh"], folder=folder,
                        env={"PATH": f"{mpi.command.parent}:{os.environ['PATH']}"})
        return Batch(self, mpi, int(done.stdout), folder)


class Batch:
    """A job of sbatch."""

    def __init__(self, cluster, mpi, number, folder):
        self.cluster, self.mpi, self.number, self.folder = cluster, mpi, number, folder

    @property
    def output(self):
        """So far, of all tasks of an array."""
        return "".join(path.read_text() for path in sorted(self.folder.glob("slurm-*.out")))

    @property
    def runs(self):
        return [Run(self.mpi, path) for path in sorted(self.folder.glob("mpitrace-*"))]

    def wait(self, state="COMPLETED"):
        """Returns the job once it has ended, and asserts that it ended in that state."""
        def final_states():
            states = set(self.cluster.execute("squeue", "--noheader", "--states=all", "--format=%T",
                                              f"--jobs={self.number}").stdout.split())
            return not states & {"PENDING", "CONFIGURING", "RUNNING", "COMPLETING"} and states

        assert wait_until(final_states) == {state}, self.output
        return self
