#!/usr/bin/env bash
# Runs conda-forge's h5py, with its parallel HDF5, on one node and on two.
set -euo pipefail
# shellcheck source=shell-linux/mpi/tests/lib.sh
source shell-linux/mpi/tests/lib.sh

conda_env h5py 'h5py=3.16.0=mpi_mpich*' mpi4py=4.1.2 mpich=4.3.2 python=3.12
hdf5=("$TOOLS/h5py/bin/python" "$TESTS/hdf5.py")

on_rondo 3 "${hdf5[@]}" write "$SCRATCH/one.h5"
"${hdf5[@]}" check "$SCRATCH/one.h5"
on_two_nodes "${hdf5[@]}" write "$SCRATCH/two.h5"
"${hdf5[@]}" check "$SCRATCH/two.h5"
