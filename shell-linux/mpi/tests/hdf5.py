#!/usr/bin/env python3
"""`write FILE` fills three datasets through parallel HDF5. `check FILE` reads them without MPI."""

import sys

import h5py  # type: ignore[import-not-found]
import numpy  # type: ignore[import-not-found]

SHAPE = (600, 210)
EXPECTED = numpy.arange(SHAPE[0] * SHAPE[1], dtype="f8").reshape(SHAPE)


def write(path: str) -> None:
    from mpi4py import MPI  # type: ignore[import-not-found]

    world = MPI.COMM_WORLD
    columns = numpy.s_[:, world.rank :: world.size]
    with h5py.File(path, "w", driver="mpio", comm=world) as file:
        file.create_dataset("independent", SHAPE, "f8")[columns] = EXPECTED[columns]
        for name, options in [("collective", {}), ("gzip", {"compression": "gzip"})]:
            dataset = file.create_dataset(name, SHAPE, "f8", **options)
            with dataset.collective:
                dataset[columns] = EXPECTED[columns]
    with h5py.File(path, "r", driver="mpio", comm=world) as file, file["collective"].collective:
        assert (file["collective"][columns] == EXPECTED[columns]).all()


def check(path: str) -> None:
    with h5py.File(path, "r") as file:
        assert sorted(file) == ["collective", "gzip", "independent"]
        assert all((dataset[...] == EXPECTED).all() for dataset in file.values())
        assert file["gzip"].id.get_storage_size() < EXPECTED.nbytes / 2
    print("HDF5 read back three datasets")


{"write": write, "check": check}[sys.argv[1]](sys.argv[2])
