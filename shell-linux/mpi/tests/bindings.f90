! Uses what MPICH's Fortran library asks of the C library: its sentinels, and its kinds of callback.
! It includes mpif.h because MPICH's module files fit only the compiler that made them.
module callbacks
  implicit none
  include 'mpif.h'
  integer :: errors = 0, deletions = 0
contains
  subroutine affine(in, inout, count, datatype)
    integer :: count, datatype, in(2, count), inout(2, count)
    inout(2, :) = in(1, :) * inout(2, :) + in(2, :)
    inout(1, :) = in(1, :) * inout(1, :)
  end subroutine

  subroutine count_error(comm, code)
    integer :: comm, code, class, error
    call MPI_Error_class(code, class, error)
    if (class == MPI_ERR_RANK) errors = errors + 1
  end subroutine

  subroutine double_value(comm, key, extra, in, out, flag, error)
    integer :: comm, key, error
    integer(MPI_ADDRESS_KIND) :: extra, in, out
    logical :: flag
    out = 2 * in + extra
    flag = .true.
    error = MPI_SUCCESS
  end subroutine

  subroutine count_deletion(comm, key, value, extra, error)
    integer :: comm, key, error
    integer(MPI_ADDRESS_KIND) :: value, extra
    deletions = deletions + 1
    error = MPI_SUCCESS
  end subroutine

  subroutine query(extra, status, error)
    integer(MPI_ADDRESS_KIND) :: extra
    integer :: status(MPI_STATUS_SIZE), error
    status(MPI_TAG) = int(extra)
    error = MPI_SUCCESS
  end subroutine

  subroutine release(extra, error)
    integer(MPI_ADDRESS_KIND) :: extra
    integer :: error
    deletions = deletions + int(extra)
    error = MPI_SUCCESS
  end subroutine
end module

program bindings
  use callbacks
  implicit none
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
  integer :: e, length, rank, size, op, handler, key, copy, request, got, window, keys(5), i
  integer, volatile :: cells(2) = 0
  integer :: pair(2), status(MPI_STATUS_SIZE)
  integer(MPI_ADDRESS_KIND) :: value, bound, described(5), extra = 7
  logical :: found, all_true

  call MPI_Init(e)
  call MPI_Get_library_version(library, length, e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, size, e)

  call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, request, e)
  call MPI_Send(rank + 40, 1, MPI_INTEGER, mod(rank + 1, size), 5, MPI_COMM_WORLD, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)

  pair = [2, rank + 1]
  call MPI_Op_create(affine, .false., op, e)
  call MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2INTEGER, op, MPI_COMM_WORLD, e)
  call MPI_Op_free(op, e)
  call MPI_Allreduce(rank >= 0, all_true, 1, MPI_LOGICAL, MPI_LAND, MPI_COMM_WORLD, e)

  call MPI_Comm_create_keyval(double_value, count_deletion, key, extra, e)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 100_MPI_ADDRESS_KIND, e)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, e)
  call MPI_Comm_get_attr(copy, key, value, found, e)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, bound, found, e)

  call MPI_Comm_create_errhandler(count_error, handler, e)
  call MPI_Comm_set_errhandler(copy, handler, e)
  call MPI_Send(rank, 1, MPI_INTEGER, size, 0, copy, e)
  call MPI_Comm_free(copy, e)

  ! MPICH would copy it to a communicator inside the window.
  call MPI_Comm_delete_attr(MPI_COMM_WORLD, key, e)
  call MPI_Win_create(cells, 8_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, window, e)
  call MPI_Win_create_keyval(double_value, count_deletion, key, extra, e)
  call MPI_Win_set_attr(window, key, 55_MPI_ADDRESS_KIND, e)
  keys = [key, MPI_WIN_SIZE, MPI_WIN_DISP_UNIT, MPI_WIN_CREATE_FLAVOR, MPI_WIN_BASE]
  do i = 1, 5
    call MPI_Win_get_attr(window, keys(i), described(i), found, e)
  end do
  described(5) = described(5) - loc(cells)
  call MPI_Win_create_errhandler(count_error, handler, e)
  call MPI_Win_set_errhandler(window, handler, e)
  call MPI_Win_fence(0, window, e)
  call MPI_Put(got, 1, MPI_INTEGER, size, 1_MPI_ADDRESS_KIND, 1, MPI_INTEGER, window, e)
  call MPI_Accumulate(got, 1, MPI_INTEGER, 0, 1_MPI_ADDRESS_KIND, 1, MPI_INTEGER, MPI_SUM, window, e)
  call MPI_Win_fence(0, window, e)
  call MPI_Win_free(window, e)

  call MPI_Grequest_start(query, release, release, extra, request, e)
  call MPI_Grequest_complete(request, e)
  call MPI_Wait(request, status, e)

  if (rank == 0) then
    print '(a)', library(1:5)
    print '(*(g0, 1x))', got, pair, all_true, value, found, bound >= 32767 .and. bound <= huge(1), &
      errors, deletions, status(MPI_TAG), described, cells
  end if
  call MPI_Finalize(e)
end program
