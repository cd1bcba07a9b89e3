"""Prints a line from each rank, once it has seen that Rondo runs it: check.py [kernels]"""

import subprocess
import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
assert MPI.Get_library_version().startswith("Rondo"), MPI.Get_library_version()
total = world.allreduce(world.rank + 1)

if sys.argv[1:] == ["kernels"]:
    # Each is a job of its own, and all are under way at once, as the kernels of notebooks are.
    code = "from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(1), flush=True); input()"
    pipe = subprocess.PIPE
    command = [sys.executable, "-c", code]
    kernels = [subprocess.Popen(command, stdin=pipe, stdout=pipe) for _ in range(2)]
    assert [kernel.stdout and kernel.stdout.readline() for kernel in kernels] == [b"1\n"] * 2
    for kernel in kernels:
        kernel.communicate(b"\n")
        assert kernel.returncode == 0
    world.barrier()

sys.stdout.write(f"{world.rank} of {world.size}: {total}\n")
