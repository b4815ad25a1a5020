"""Starts ranks on this machine, with MPI's traffic on shared memory and loopback alone."""

import contextlib
import os
import subprocess

from command import PYTHON

SETTINGS = {
    "pml": "ob1",
    "btl": "self,vader",
    "btl_vader_single_copy_mechanism": "none",  # A container may forbid reading another process's memory.
    "oob_tcp_if_include": "lo",
    "plm": "isolated",  # It needs no ssh.
    "mpi_yield_when_idle": "1",
    "rmaps_base_oversubscribe": "1",
    "hwloc_base_binding_policy": "none",
    "odls_base_sigkill_timeout": "0",
}
ENVIRONMENT = {
    **{f"OMPI_MCA_{name}": value for name, value in SETTINGS.items()},
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


@contextlib.contextmanager
def started(count, *command, **options):
    """The running `mpirun`, which passes a request to end on to its ranks."""
    arguments = ["mpirun", "-n", *map(str, (count, *command))]
    environment = os.environ | PYTHON["env"] | ENVIRONMENT
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, env=environment, text=True, **pipes, **options) as job:
        try:
            yield job
        finally:
            job.terminate()


def on_ranks(count, *command, succeeds=True, **options):
    """What the job prints on stdout and on stderr."""
    with started(count, *command, **options) as job:
        printed, errors = job.communicate(timeout=300)  # Only a deadlock takes that long.
    assert (job.returncode == 0) == succeeds, errors
    return printed, errors
