"""Compiles MPI programs, runs them as real jobs against an installed mpitrace, and reads the runs.

    job = mpi.run("ring.c", "some-argument", ranks=3)
    assert job.run.totals("MPI_Send")["count"] == 3
    assert job.run.archive.calls("MPI_Send", rank=0)[0].records[0].tag == 7
"""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import struct
import subprocess
import tempfile
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil
import pytest

from archive import Archive
from checker import find_faults

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent
PROGRAMS = TESTS / "programs"
TIMEOUT = 300  # seconds; only a hang should reach it, however busy the machine is
CHUNK_HEADER = struct.Struct("<6xH4xI24x")  # its type and its size; see docs/format.md
CHUNKS_OF_SAMPLER = (20, 21, 22)

# Jobs stay on shared memory and loopback. Probing for devices would double their start-up time.
ENVIRONMENTS = {
    "any": {
        "HWLOC_COMPONENTS": "-pci,-opencl,-gl,-linuxio",
        "HWLOC_PLUGINS_PATH": os.devnull,
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    },
    "openmpi": {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_osc": "^ucx",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_oob_tcp_if_include": "lo",  # version 5 refuses its own form of this
        "OMPI_MCA_odls_base_sigkill_timeout": "0",
    },
    "mpich": {
        "HYDRA_IFACE": "lo",
        "UCX_TLS": "self,sm",
        "FI_PROVIDER": "tcp",
        "FI_TCP_IFACE": "lo",
    },
}
LAUNCH_OPTIONS = {"openmpi": ["--oversubscribe", "--bind-to", "none"]}

# Where Open MPI keeps a job's files: concurrent jobs race for the default, killed ones litter it.
SCRATCH_VARIABLES = ["OMPI_MCA_orte_tmpdir_base", "PRTE_MCA_prte_tmpdir_base",
                     "OMPI_MCA_btl_vader_backing_directory", "OMPI_MCA_osc_sm_backing_directory",
                     "OMPI_MCA_osc_rdma_backing_directory"]


def clean_environment():
    return {name: value for name, value in os.environ.items()
            if not name.startswith("MPITRACE_")}


def execute(command, status=0, env=None, timeout=TIMEOUT, **options):
    """Runs a command that starts no job, and asserts its exit status unless `status` is None."""
    command = [str(word) for word in command]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace",
                          env=clean_environment() | (env or {}), timeout=timeout, **options)
    assert status in (None, done.returncode), (
        f"{shlex.join(command)} exited with {done.returncode}\n{done.stdout[-2000:]}{done.stderr}")
    return done


def unshared(*options, trial=("true",)):
    """The words that run a command as the root of new namespaces. Skips the test on a machine where
    `trial` cannot run so."""
    for user in [], ["--map-root-user"]:
        words = ["unshare", *user, *options]
        done = execute([*words, *trial], status=None)
        if done.returncode == 0:
            return words
    pytest.skip(f"needs {shlex.join(done.args)}: {done.stderr.strip()}")


def with_private_mounts():
    return unshared("--mount", trial=["mount", "-t", "tmpfs", "none", tempfile.gettempdir()])


def wait_until(condition, timeout=TIMEOUT):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {timeout} s"
        time.sleep(0.02)
    return value


@dataclass
class Mpi:
    """One MPI, and the mpitrace that is installed for it."""

    name: str
    prefix: Path
    cc: list
    cxx: list
    fc: list
    launcher: list
    cache: Path  # for compiled programs; pytest's workers share it
    folders: Path  # for jobs

    @property
    def command(self):
        return self.prefix / "bin/mpitrace"

    @property
    def library(self):
        return self.prefix / "lib/libmpitrace.so"

    @cached_property
    def shared_library(self):
        """The MPI's own."""
        linked = execute(["ldd", self.compile("ring.c")]).stdout
        return Path(re.search(r"libmpi(?:ch|_abi)?\.so\S* => (\S+)", linked)[1])

    @property
    def tracer(self):
        """What the library loads for this MPI."""
        (path,) = self.prefix.glob(f"lib/mpitrace/{self.shared_library.name}/*/tracer.so")
        return path

    @cached_property
    def macros(self):
        """What mpi.h defines."""
        text = execute([*self.cc, "-E", "-dM", "-x", "c", "-"], input="#include <mpi.h>\n").stdout
        return dict(re.findall(r"^#define (\w+) (.*)", text, re.M))

    @cached_property
    def flavour(self):
        """One of openmpi, mpich and other. Under the standard ABI, only the launcher tells."""
        if "OPEN_MPI" in self.macros:
            return "openmpi"
        if "MPICH_VERSION" in self.macros:
            return "mpich"
        banner = execute([self.launcher[0], "--version"], status=None).stdout
        return "mpich" if "HYDRA" in banner else "openmpi" if "Open MPI" in banner else "other"

    @property
    def version(self):
        """Of the MPI standard: (3, 1)."""
        return int(self.macros["MPI_VERSION"]), int(self.macros["MPI_SUBVERSION"])

    @property
    def environment(self):
        """What every job needs, beyond the caller's own variables."""
        settings = ENVIRONMENTS["any"] | ENVIRONMENTS.get(self.flavour, {})
        if int(self.macros.get("OMPI_MAJOR_VERSION", 0)) >= 5:
            settings["OMPI_MCA_btl"] = "self,sm"
        return settings

    def mpitrace(self, *arguments, **options):
        """Runs the command; see execute()."""
        return execute([self.command, *arguments], **options)

    def compile(self, *sources, flags=(), shared=False):
        """Builds files of tests/programs, once. The first names the result and picks the compiler.

        `flags` come after the sources, so they may name libraries."""
        paths = [PROGRAMS / source for source in sources]
        compiler = {".c": self.cc, ".cpp": self.cxx}.get(paths[0].suffix, self.fc)
        if not compiler:
            pytest.skip(f"no compiler for {paths[0].suffix} files was given")
        if shared:
            return self._make(f"lib{paths[0].stem}.so", compiler, "-shared", "-fPIC", *paths,
                              *flags)
        if self.flavour == "mpich":
            paths.append(self._make("yielding.o", self.cc, "-c", "-fPIC", PROGRAMS / "yielding.c"))
        return self._make(paths[0].stem, compiler, *paths, *flags)

    def _make(self, name, compiler, *arguments):
        command = [*compiler, "-g", "-O0", "-pthread", *arguments]
        folder = self.cache / hashlib.sha256(repr(command).encode()).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        with open(folder / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (folder / name).exists():
                execute([*command, "-o", folder / name], cwd=folder)
        return folder / name

    def mpirun(self, ranks):
        """The launcher's words, up to the program."""
        return [*self.launcher, *LAUNCH_OPTIONS.get(self.flavour, []), "-n", str(ranks)]

    def start(self, program, *arguments, ranks=2, trace="preload", options=(), preload=None,
              **job_options):
        """Starts a job in the background; see launch() for the other options.

        `program` is a source file in tests/programs, or an executable. `trace` is "preload",
        "run" (`mpitrace run OPTIONS` around the launcher), "inside" (it, on each rank) or None.
        `preload` lists the ranks' LD_PRELOAD in full, where the library alone will not do."""
        if isinstance(program, str) and (PROGRAMS / program).is_file():
            program = self.compile(program)
        if preload is None:
            preload = [self.library] if trace == "preload" else []
        tracer = [self.command, "run", *options, "--"]
        return self.launch([
            *(tracer if trace == "run" else []), *self.mpirun(ranks),
            *(["env", "LD_PRELOAD=" + ":".join(map(str, preload))] if preload else []),
            *(tracer if trace == "inside" else []), program, *arguments], **job_options)

    def launch(self, command, env=None, folder=None):
        """Starts any command as a job, with `env` added, in `folder` or else in a new empty one."""
        folder = folder or tempfile.mkdtemp(prefix=f"{self.name}-", dir=self.folders)
        return Job(self, command, self.environment | (env or {}), Path(folder))

    def run(self, *arguments, status=0, timeout=TIMEOUT, **options):
        """Runs a job to its end; see start() and Job.wait()."""
        return self.start(*arguments, **options).wait(status, timeout)


class Job:
    """A running job. Use it in a `with`, so that a failing test leaves no process behind."""

    def __init__(self, mpi, command, env, folder):
        self.mpi, self.folder = mpi, folder
        self.status = None  # until wait()
        self.command = [str(word) for word in command]
        self._scratch = Path(tempfile.mkdtemp(prefix="job-"))  # short, as it holds sockets
        self._outputs = [tempfile.TemporaryFile("ab+") for _ in range(2)]
        env = clean_environment() | dict.fromkeys(SCRATCH_VARIABLES, self._scratch) | env
        self.process = subprocess.Popen(
            self.command, cwd=folder, env={name: str(value) for name, value in env.items()},
            stdin=subprocess.DEVNULL, stdout=self._outputs[0], stderr=self._outputs[1],
            start_new_session=True)
        self._seen = {psutil.Process(self.process.pid)}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _output(self, index):
        descriptor = self._outputs[index].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")

    @property
    def stdout(self):
        """So far."""
        return self._output(0)

    @property
    def stderr(self):
        return self._output(1)

    @property
    def runs(self):
        """The runs under the job's folder that have the default name."""
        return [Run(self.mpi, path) for path in sorted(self.folder.glob("mpitrace-*"))]

    @cached_property
    def run(self):
        """The only one."""
        assert len(self.runs) == 1, f"{len(self.runs)} runs in {self.folder}\n{self.stderr}"
        return self.runs[0]

    def processes(self):
        """The live ones. Those seen here once are still known after their parent has gone."""
        for process in list(self._seen):
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.is_running():
                    self._seen.update(process.children(recursive=True))
        return [process for process in self._seen if is_alive(process)]

    def wait_for_output(self, text, count=1):
        wait_until(lambda: self.process.poll() is not None or self.stdout.count(text) >= count)
        assert self.stdout.count(text) >= count, f"the job ended first\n{self.stdout}{self.stderr}"

    def kill(self, number=signal.SIGKILL):
        """Signals every process of the job. After SIGKILL they are gone when this returns."""
        while processes := self.processes():
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.send_signal(number)
            if number != signal.SIGKILL:
                return
            time.sleep(0.01)
        self.process.wait()

    def wait(self, status=0, timeout=TIMEOUT):
        """Returns the job once it has ended, and asserts its status unless `status` is None."""
        with self:
            try:
                self.status = self.process.wait(timeout)
            except subprocess.TimeoutExpired:
                raise TimeoutError(f"{self} hangs\n{self.stdout[-2000:]}{self.stderr}") from None
        assert status in (None, self.status), (
            f"{self} exited with {self.status}\n{self.stdout[-2000:]}{self.stderr}")
        return self

    def __repr__(self):
        return shlex.join(self.command)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Run:
    """A raw run, as the mpitrace of `mpi` shows it. Each view is made when first asked for."""

    def __init__(self, mpi, path):
        self.mpi, self.path = mpi, Path(path)

    @cached_property
    def stats(self):
        return json.loads(self.mpi.mpitrace("stats", self.path, "--json").stdout)

    def totals(self, name):
        """A call's entry in the stats."""
        (entry,) = [entry for entry in self.stats["calls"] if entry["name"] == name]
        return entry

    @cached_property
    def unsampled(self):
        """A copy of a finished run without what the sampler wrote. However busy the machine was,
        its screen says nothing of cores."""
        copy = Path(tempfile.mkdtemp(dir=self.mpi.folders)) / self.path.name
        shutil.copytree(self.path / "raw", copy / "raw", symlinks=True)
        for file in copy.rglob("*.events"):
            data, kept = memoryview(file.read_bytes()), []
            while data:
                kind, size = CHUNK_HEADER.unpack_from(data)
                end = CHUNK_HEADER.size + size
                kept += [] if kind in CHUNKS_OF_SAMPLER else [data[:end]]
                data = data[end:]
            file.write_bytes(b"".join(kept))
        return Run(self.mpi, copy)

    @cached_property
    def dump(self):
        """Its lines."""
        return self.mpi.mpitrace("dump", self.path).stdout.splitlines()

    @cached_property
    def unchecked_archive(self):
        """Merges the run, unless that has been done."""
        if not (self.path / "otf2/traces.otf2").exists():
            self.mpi.mpitrace("merge", self.path)
        return Archive.open(self.path)

    @cached_property
    def archive(self):
        """The OTF2 archive, which has passed the checker."""
        return self._checked(lenient=False)

    @cached_property
    def partial_archive(self):
        """Likewise, of a run that was killed or partly traced."""
        return self._checked(lenient=True)

    def _checked(self, lenient):
        faults = find_faults(self.unchecked_archive, lenient)
        assert not faults, f"{len(faults)} faults in {self.path}:\n" + "\n".join(faults[:20])
        return self.unchecked_archive
