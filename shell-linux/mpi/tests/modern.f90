! Uses the mpi_f08 module, whose sentinels and array descriptors take other paths than mpif.h's.
program modern
  use mpi_f08
  implicit none
  type(MPI_Comm) :: ring
  integer :: rank, size, from(1), table(2, 3), row(3), sources, destinations, length
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
  logical :: weighted

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, size)

  call MPI_Dist_graph_create(MPI_COMM_WORLD, 1, [rank], [1], [mod(rank + 1, size)], &
    MPI_UNWEIGHTED, MPI_INFO_NULL, .false., ring)
  call MPI_Dist_graph_neighbors_count(ring, sources, destinations, weighted)
  call MPI_Neighbor_allgather([rank], 1, MPI_INTEGER, from, 1, MPI_INTEGER, ring)
  if (weighted .or. from(1) /= mod(rank + size - 1, size)) error stop 'wrong ring'

  table = reshape([1, 2, 3, 4, 5, 6], [2, 3])
  call MPI_Sendrecv(table(2, :), 3, MPI_INTEGER, mod(rank + 1, size), 0, &
    row, 3, MPI_INTEGER, from(1), 0, ring, MPI_STATUS_IGNORE)
  call MPI_Allreduce(MPI_IN_PLACE, row, 3, MPI_INTEGER, MPI_SUM, ring)
  if (any(row /= size * [2, 4, 6])) error stop 'wrong row'

  call MPI_Get_library_version(library, length)
  if (rank == 0) print '(2a)', library(1:5), ' under mpi_f08'
  call MPI_Finalize()
end program
