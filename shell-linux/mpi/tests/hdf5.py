#!/usr/bin/env python3
"""`write FOLDER` fills files through parallel HDF5 and netCDF. `check FOLDER` reads them serially."""

import os
import sys

import h5py  # type: ignore[import-not-found]
import netCDF4  # type: ignore[import-not-found]
import numpy  # type: ignore[import-not-found]
from mpi4py import MPI  # type: ignore[import-not-found]

SHAPE = (600, 210)
EXPECTED = numpy.arange(SHAPE[0] * SHAPE[1], dtype="f8").reshape(SHAPE)
# The first goes through HDF5, and the second through PnetCDF.
NETCDF_FORMATS = ["NETCDF4", "NETCDF3_64BIT_DATA"]
WORLD = MPI.COMM_WORLD
COLUMNS = numpy.s_[:, WORLD.rank :: WORLD.size]


def write_hdf5() -> None:
    with h5py.File("HDF5", "w", driver="mpio", comm=WORLD) as file:
        file.create_dataset("independent", SHAPE, "f8")[COLUMNS] = EXPECTED[COLUMNS]
        for name, options in [("collective", {}), ("gzip", {"compression": "gzip"})]:
            dataset = file.create_dataset(name, SHAPE, "f8", **options)
            with dataset.collective:
                dataset[COLUMNS] = EXPECTED[COLUMNS]
    with h5py.File("HDF5", "r", driver="mpio", comm=WORLD) as file, file["collective"].collective:
        assert (file["collective"][COLUMNS] == EXPECTED[COLUMNS]).all()


def write_netcdf(kind: str) -> None:
    with netCDF4.Dataset(kind, "w", format=kind, parallel=True, comm=WORLD) as file:
        axes = [file.createDimension("time", None), file.createDimension("x", SHAPE[1])]
        variable = file.createVariable("heat", "f8", axes)
        variable.set_collective(True)
        variable[: SHAPE[0], COLUMNS[1]] = EXPECTED[COLUMNS]


def write() -> None:
    write_hdf5()
    for kind in NETCDF_FORMATS:
        write_netcdf(kind)


def check() -> None:
    with h5py.File("HDF5", "r") as file:
        assert sorted(file) == ["collective", "gzip", "independent"]
        assert all(numpy.array_equal(dataset, EXPECTED) for dataset in file.values())
        assert file["gzip"].id.get_storage_size() < EXPECTED.nbytes / 2
    for kind in NETCDF_FORMATS:
        with netCDF4.Dataset(kind) as file:
            assert file.data_model == kind and numpy.array_equal(file["heat"][:], EXPECTED)
    print("read back", *sorted(os.listdir()))


os.chdir(sys.argv[2])
{"write": write, "check": check}[sys.argv[1]]()
