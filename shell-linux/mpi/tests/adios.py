#!/usr/bin/env python3
"""`write FOLDER` writes steps of an array through ADIOS2. `check FOLDER` reads them serially."""

import os
import sys

import adios2  # type: ignore[import-not-found]
import numpy  # type: ignore[import-not-found]
from mpi4py import MPI  # type: ignore[import-not-found]

SHAPE = (600, 210)
STEPS = 4
FIRST = numpy.arange(SHAPE[0] * SHAPE[1], dtype="f8").reshape(SHAPE)
# With the defaults, and with one file a node, whose data passes through a shared window.
PARAMETERS = {"default.bp": {}, "gathered.bp": {"AggregationType": "TwoLevelShm", "NumAggregators": "1"}}
WORLD = MPI.COMM_WORLD


def write() -> None:
    begin, end = (SHAPE[0] * rank // WORLD.size for rank in (WORLD.rank, WORLD.rank + 1))
    library = adios2.Adios(WORLD)
    for name, parameters in PARAMETERS.items():
        io = library.declare_io(name)
        io.set_parameters(parameters)
        with adios2.Stream(io, name, "w", WORLD) as stream:
            for step in range(STEPS):
                rows = FIRST[begin:end] * (step + 1)
                stream.begin_step()
                stream.write("heat", rows, SHAPE, [begin, 0], rows.shape)
                stream.end_step()


def check() -> None:
    for name in PARAMETERS:
        # Only the BP5 engine writes this file.
        assert os.path.exists(f"{name}/mmd.0")
        with adios2.Stream(name, "r") as stream:
            steps = [stream.read("heat") for _ in stream.steps()]
        assert numpy.array_equal(steps, [FIRST * (step + 1) for step in range(STEPS)])
    print("read back", *sorted(os.listdir()))


os.chdir(sys.argv[2])
{"write": write, "check": check}[sys.argv[1]]()
