module collectives
  use testing
  implicit none
  private
  public :: test_collectives
contains
  subroutine test_collectives()
    call movement()
    call reductions()
    call own_operation()
#if STANDARD >= 41
    call sized_types()
  end subroutine

  subroutine sized_types()
    integer(16) :: long(1)
    logical(2) :: truths(2)
    long = 2_16**100 * me
    call MPI_Allreduce(MPI_IN_PLACE, long, 1, MPI_INTEGER16, MPI_SUM, world, e)
    truths = [me == 1, .false.]
    call MPI_Allreduce(MPI_IN_PLACE, truths, 2, MPI_LOGICAL2, MPI_LOR, world, e)
    CHECK(long(1) == 3 * 2_16**100 .and. truths(1) .and. .not. truths(2))
#endif
  end subroutine

  subroutine movement()
    HANDLE(MPI_Datatype) :: types(3)
    HANDLE(MPI_Request) :: request
    integer, KEPT :: three(3)
    integer :: six(6), one
    three = -1
    three(me + 1) = 10 * me
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, three, 1, MPI_INTEGER, world, e)
    CHECK(all(three == [0, 10, 20]))
    call MPI_Gatherv([me, me, me], me + 1, MPI_INTEGER, six, [1, 2, 3], [5, 3, 0], MPI_INTEGER, 1, world, e)
    if (me == 1) CHECK(all(six == [2, 2, 2, 1, 1, 0]))
    one = 0
    if (me == 0) call MPI_Scatter(three, 1, MPI_INTEGER, MPI_IN_PLACE, 1, MPI_INTEGER, 0, world, e)
    if (me /= 0) call MPI_Scatter(three, 1, MPI_INTEGER, one, 1, MPI_INTEGER, 0, world, e)
    CHECK(one == 10 * me)
    types = MPI_INTEGER
    call MPI_Alltoallw(me + [0, 10, 20], [1, 1, 1], [0, 4, 8], types, three, [1, 1, 1], [8, 4, 0], types, world, e)
    CHECK(all(three == 10 * me + [2, 1, 0]))
    call MPI_Ibcast(three, 3, MPI_INTEGER, 2, world, request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    CHECK(all(three == [22, 21, 20]))
#if STANDARD >= 40
    call MPI_Allreduce_init(MPI_IN_PLACE, three, 3, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, request, e)
    do one = 1, 2
      call MPI_Start(request, e)
      call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    end do
    CHECK(all(three == 9 * [22, 21, 20]))
    call MPI_Request_free(request, e)
#endif
  end subroutine

  subroutine reductions()
    logical :: truths(3), results(3)
    double precision :: located(2)
    complex :: z
    integer :: total
    truths = [.true., me == 1, .false.]
    call MPI_Allreduce(truths, results, 3, MPI_LOGICAL, MPI_LAND, world, e)
    CHECK(all(results .eqv. [.true., .false., .false.]))
    call MPI_Allreduce(truths, results, 3, MPI_LOGICAL, MPI_LXOR, world, e)
    CHECK(all(results .eqv. [.true., .true., .false.]))
    located = [-abs(me - 1), me]
    call MPI_Allreduce(MPI_IN_PLACE, located, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, world, e)
    CHECK(all(nint(located) == [0, 1]))
    call MPI_Reduce((0.0, 2.0), z, 1, MPI_COMPLEX, MPI_PROD, 0, world, e)
    if (me == 0) CHECK(abs(z - (0.0, -8.0)) < 1e-6)
    call MPI_Scan(me + 1, total, 1, MPI_INTEGER, MPI_PROD, world, e)
    CHECK(total == max(1, me * (me + 1)))
    call MPI_Reduce_scatter([1, 2, 3], total, [1, 1, 1], MPI_INTEGER, MPI_SUM, world, e)
    CHECK(total == 3 * (me + 1))
  end subroutine

  subroutine own_operation()
    HANDLE(MPI_Op) :: op
    integer :: maps(2, 2)
    logical :: commutes
    call MPI_Op_create(compose, .false., op, e)
    call MPI_Op_commutative(op, commutes, e)
    maps = reshape([10, me + 1, 1, 1], [2, 2])
    call MPI_Allreduce(MPI_IN_PLACE, maps, 2, MPI_2INTEGER, op, world, e)
    CHECK(.not. commutes .and. all(maps(:, 1) == [1000, 321]) .and. all(maps(:, 2) == [1, 3]))
    call MPI_Op_free(op, e)
    CHECK(op == MPI_OP_NULL)
  end subroutine

  ! Composes maps x -> a x + b, so the order of the ranks shows.
#if BINDING == 2008
  subroutine compose(from, to, count, datatype)
    type(c_ptr), value :: from, to
    integer :: count
    type(MPI_Datatype) :: datatype
    integer, pointer :: first(:, :), second(:, :)
    call c_f_pointer(from, first, [2, count])
    call c_f_pointer(to, second, [2, count])
#else
  subroutine compose(first, second, count, datatype)
    integer :: count, datatype, first(2, count), second(2, count)
#endif
    if (datatype /= MPI_2INTEGER) error stop 'the operation got another datatype'
    second(2, :) = first(1, :) * second(2, :) + first(2, :)
    second(1, :) = first(1, :) * second(1, :)
  end subroutine
end module
