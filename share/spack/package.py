"""A Spack recipe. It has not been run; docs/install.md says how to use it."""

import os

from spack.package import (  # type: ignore[import]
    AutotoolsPackage, depends_on, license, variant, version)


class Mpitrace(AutotoolsPackage):  # type: ignore[misc]
    """An MPI tracer for slow and hung jobs, with one-sided communication as its speciality."""

    # The tarball of `make dist`, in the folder where Spack is run, or in a mirror.
    url = f"file://{os.getcwd()}/mpitrace-0.2.0.tar.gz"
    manual_download = True

    license("BSD-3-Clause")
    version("0.2.0")

    variant("mpi", default=True, description="Trace jobs, and not only read their runs")
    variant("fortran", default=True, when="+mpi", description="Trace Fortran programs")
    variant("papi", default=True, when="+mpi", description="Read counters")

    depends_on("c", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("pkgconfig", type="build")
    depends_on("python@3.9:", type="build", when="+mpi")
    depends_on("elfutils")
    depends_on("glib@2.56:")
    depends_on("jansson")
    depends_on("zstd@1.4:")
    depends_on("otf2@3:")
    depends_on("xxhash@0.8:")
    depends_on("zlib-api")
    depends_on("mpi", when="+mpi")
    depends_on("papi", when="+papi")

    def configure_args(self) -> list[str]:
        spec = self.spec
        arguments = [f"--with-otf2={spec['otf2'].prefix}"]
        if spec.satisfies("~mpi"):
            return [*arguments, "--without-mpi"]
        arguments.append(f"MPICC={spec['mpi'].mpicc}")
        if spec.satisfies("+fortran"):
            arguments.append(f"MPIFC={spec['mpi'].mpifc}")
        arguments += self.enable_or_disable("fortran")
        arguments += self.with_or_without("papi", activation_value="prefix")
        return arguments
