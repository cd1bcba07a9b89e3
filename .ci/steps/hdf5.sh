#!/usr/bin/env bash
# Runs conda-forge's h5py and netCDF4, with their parallel libraries, on one node and on two.
set -euo pipefail
# shellcheck source=shell-linux/mpi/tests/lib.sh
source shell-linux/mpi/tests/lib.sh

conda_env h5py 'h5py=3.16.0=mpi_mpich*' 'netcdf4=1.7.4=mpi_mpich*' mpi4py=4.1.2 mpich=4.3.2 python=3.12
hdf5=("$TOOLS/h5py/bin/python" "$TESTS/hdf5.py")
mkdir "$SCRATCH"/{one,two}

on_rondo 3 "${hdf5[@]}" write "$SCRATCH/one"
on_two_nodes "${hdf5[@]}" write "$SCRATCH/two"
# The check loads MPICH, and no part of Rondo.
for folder in "$SCRATCH"/{one,two}; do
  FI_PROVIDER=tcp FI_TCP_IFACE=lo UCX_TLS=self,sm "${hdf5[@]}" check "$folder"
done
