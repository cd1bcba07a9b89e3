! Array sections as buffers of mpi_f08, on three ranks. Each result is compared with what Fortran's own
! assignment gives, over the whole array, so a write outside the section shows.
#define CHECK(condition) call check(condition, __LINE__)
program sections
  use mpi_f08
  implicit none
  type :: particle
    double precision :: mass
    integer :: id, cell(3)
  end type
  type(MPI_Comm) :: world
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: status
  integer, asynchronous :: a(20, 3), b(20, 3), flat(60)
  integer :: expected(20, 3), me, left, right, n, checks = 0
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library

  call MPI_Init()
  world = MPI_COMM_WORLD
  call MPI_Comm_rank(world, me)
  left = mod(me + 2, 3)
  right = mod(me + 1, 3)
  CHECK(MPI_SUBARRAYS_SUPPORTED .and. MPI_ASYNC_PROTECTS_NONBLOCKING)
  call counts()
  call persistent()
  call partitioned()
  call derived_datatypes()
  call long_messages()
#ifndef WITHOUT_COMPONENTS
  call components()
#endif
  call collectives()
  call windows()
  call files()
  call refusals()
  call MPI_Get_library_version(library, n)
  if (me == 0) print '(2a, i0, a)', library(1:5), ' passed ', checks, ' checks'
  call MPI_Finalize()
contains
  subroutine check(holds, line)
    logical, intent(in) :: holds
    integer, intent(in) :: line
    checks = checks + 1
    if (holds) return
    print '(a, i0, a, i0)', 'wrong: sections.F90:', line, ' on rank ', me
    error stop
  end subroutine

  pure function table(rank)
    integer, intent(in) :: rank
    integer :: table(20, 3), n
    table = reshape([(100 * rank + n, n = 1, 60)], [20, 3])
  end function

  subroutine reset()
    a = table(me)
    b = -1
    flat = -1
    expected = -1
  end subroutine

  ! Every count up to the whole section, as the sender and as the receiver.
  subroutine counts()
    integer :: count, got, theirs(20, 3), sent(30)
    theirs = table(left)
    do count = 0, 30
      call reset()
      sent = reshape(theirs(1:20:2, :), [30])
      sent(count + 1:) = -1
      call MPI_Isend(a(1:20:2, :), count, MPI_INTEGER, right, 0, world, requests(1))
      call MPI_Recv(flat, 60, MPI_INTEGER, left, 0, world, status)
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
      call MPI_Get_count(status, MPI_INTEGER, got)
      CHECK(got == count .and. all(flat(1:30) == sent) .and. all(flat(31:) == -1))

      call MPI_Irecv(b(20:1:-2, 3:1:-1), 30, MPI_INTEGER, left, 0, world, requests(1))
      call MPI_Send(a(1:20:2, :), int(count, MPI_COUNT_KIND), MPI_INTEGER, right, 0, world)
      call MPI_Wait(requests(1), status)
      call MPI_Get_count(status, MPI_INTEGER, got)
      expected(20:1:-2, 3:1:-1) = reshape(sent, [10, 3])
      CHECK(got == count .and. all(b == expected))
    end do
    call reset()
    call MPI_Sendrecv_replace(a(3:6, 2:3), 8, MPI_INTEGER, right, 0, left, 0, world, status)
    call MPI_Sendrecv(a(2:1:2, :), 0, MPI_INTEGER, right, 0, b(5:4, :), 0, MPI_INTEGER, left, 0, world, status)
    expected = table(me)
    expected(3:6, 2:3) = theirs(3:6, 2:3)
    CHECK(all(a == expected) .and. all(b == -1))
  end subroutine

  subroutine persistent()
    integer :: round
    call reset()
    call MPI_Send_init(a(7, :), 3, MPI_INTEGER, right, 0, world, requests(1))
    call MPI_Recv_init(b(2:8:3, 2), 3, MPI_INTEGER, left, 0, world, requests(2))
    do round = 1, 3
      a(7, :) = round * me + [1, 2, 3]
      call MPI_Startall(2, requests)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      expected(2:8:3, 2) = round * left + [1, 2, 3]
      CHECK(all(b == expected))
    end do
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  ! A partition is read when it is ready, and is in the section once it has arrived.
  subroutine partitioned()
    integer(MPI_COUNT_KIND), parameter :: ten = 10, five = 5
    integer :: column, theirs(20, 3)
    logical :: flag
    call reset()
    theirs = -table(left)
    call MPI_Psend_init(a(1:20:2, :), 3, ten, MPI_INTEGER, right, 0, world, MPI_INFO_NULL, requests(1))
    call MPI_Precv_init(b(20:1:-2, :), 6, five, MPI_INTEGER, left, 0, world, MPI_INFO_NULL, requests(2))
    call MPI_Startall(2, requests)
    do column = 1, 3
      a(:, column) = -a(:, column)
      call MPI_Pready(column - 1, requests(1))
      flag = .false.
      do while (.not. flag)
        call MPI_Parrived(requests(2), 2 * column - 1, flag)
      end do
      expected(20:1:-2, column) = theirs(1:20:2, column)
      CHECK(all(b(:10, column) == expected(:10, column)))
    end do
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    CHECK(all(b == expected))
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine

  ! A datatype applies to the section as if that were contiguous.
  subroutine derived_datatypes()
    type(MPI_Datatype) :: alternate, triple
    logical :: done
    integer :: round
    call reset()
    call MPI_Type_vector(3, 1, 2, MPI_INTEGER, alternate)
    call MPI_Type_contiguous(3, MPI_INTEGER, triple)
    call MPI_Type_commit(alternate)
    call MPI_Type_commit(triple)
    call MPI_Recv_init(b(1:20:4, 1), 1, alternate, left, 0, world, requests(2))
    call MPI_Send_init(a(1:2, :), 1, triple, right, 0, world, requests(1))
    call MPI_Type_free(alternate)
    do round = 1, 2
      a(1, 1) = round
      call MPI_Startall(2, requests)
      ! What the datatype leaves out is the program's meanwhile.
      b(5, 1) = round
      done = .false.
      do while (.not. done)
        call MPI_Testall(2, requests, done, MPI_STATUSES_IGNORE)
      end do
      expected(1:20:4, 1) = [round, round, 100 * left + 2, -1, 100 * left + 21]
      CHECK(all(b == expected))
    end do
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))

    ! A copy outlives its freed request, and that of a cancelled receive is not stored.
    call MPI_Issend(a(3, :), 1, triple, right, 0, world, requests(1))
    call MPI_Request_free(requests(1))
    call MPI_Irecv(b(3, :), 1, triple, left, 9, world, requests(2))
    call MPI_Cancel(requests(2))
    call MPI_Wait(requests(2), status)
    call MPI_Test_cancelled(status, done)
    call MPI_Barrier(world)
    call MPI_Recv(flat, 3, MPI_INTEGER, left, 0, world, status)
    CHECK(done .and. all(b == expected) .and. all(flat(1:3) == 100 * left + [3, 23, 43]))
    call MPI_Type_free(triple)
  end subroutine

  subroutine long_messages()
    double precision, allocatable, asynchronous :: cube(:, :, :)
    allocate(cube(4, 300, 300))
    cube = me
    cube(1, :, :) = reshape([(n + me, n = 1, 90000)], [300, 300])
    call MPI_Irecv(cube(4, :, :), 90000, MPI_DOUBLE_PRECISION, left, 0, world, requests(1))
    call MPI_Issend(cube(1, :, :), 90000, MPI_DOUBLE_PRECISION, right, 0, world, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    CHECK(all(nint(cube(4, :, :) - cube(1, :, :)) == left - me) .and. all(nint(cube(2:3, :, :)) == me))
  end subroutine

  subroutine components()
    type(particle), asynchronous, target :: particles(5)
    character(4), asynchronous :: words(3)
    integer, pointer :: ids(:)
    integer(MPI_ADDRESS_KIND) :: first, whole
    particles = [(particle(n, 10 * me + n, -1), n = 1, 5)]
    ids => particles%id
    call MPI_Irecv(particles(5:1:-1)%cell(2), 5, MPI_INTEGER, left, 0, world, requests(1))
    call MPI_Barrier(world)
    call MPI_Isend(ids, 5, MPI_INTEGER, right, 0, world, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    CHECK(all(particles%cell(2) == 10 * left + [5, 4, 3, 2, 1]) .and. all(particles%cell(3) == -1))
    particles%mass = me
    call MPI_Allreduce(MPI_IN_PLACE, particles%mass, 5, MPI_DOUBLE_PRECISION, MPI_SUM, world)
    CHECK(all(nint(particles%mass) == 3) .and. all(ids == 10 * me + [1, 2, 3, 4, 5]))
    call MPI_Get_address(particles%id, first)
    call MPI_Get_address(particles, whole)
    CHECK(first - whole == 8)
    words = repeat(achar(97 + me), 4)
    call MPI_Ibcast(words(:)(2:3), 6, MPI_CHARACTER, 0, world, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    CHECK(all(words(:)(2:3) == 'aa') .and. all(words(:)(4:4) == achar(97 + me)))
  end subroutine

  subroutine collectives()
    integer :: round
    call reset()
    call MPI_Alltoall(a(1, :), 1, MPI_INTEGER, b(2, 3:1:-1), 1, MPI_INTEGER, world)
    expected(2, :) = [200, 100, 0] + 20 * me + 1
    call MPI_Iallgather(a(1:3:2, 1), 2, MPI_INTEGER, b(4:6:2, :), 2, MPI_INTEGER, world, requests(1))
    call MPI_Ireduce(a(20, :), b(9, :), 3, MPI_INTEGER, MPI_MAX, 1, world, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    expected(4:6:2, :) = reshape([1, 3, 101, 103, 201, 203], [2, 3])
    if (me == 1) expected(9, :) = [220, 240, 260]
    CHECK(all(b == expected))
    call MPI_Allreduce_init(MPI_IN_PLACE, b(12, :), 3, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, requests(1))
    do round = 1, 2
      b(12, :) = round * [1, 2, me]
      call MPI_Start(requests(1))
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
      expected(12, :) = round * [3, 6, 3]
      CHECK(all(b == expected))
    end do
    call MPI_Request_free(requests(1))
    n = 0
    call MPI_Pack(a(5, :), 3, MPI_INTEGER, flat(1:60:2), 120, n, world)
    CHECK(all(flat(1:5:2) == a(5, :)) .and. flat(2) == -1)
  end subroutine

  subroutine windows()
    type(MPI_Win) :: win
    integer :: code, class
    call reset()
    flat = 0
    call MPI_Win_create(flat, 240_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, world, win)
    call MPI_Win_fence(0, win)
    call MPI_Put(a(2, :), 3, MPI_INTEGER, right, 0_MPI_ADDRESS_KIND, 3, MPI_INTEGER, win)
    call MPI_Accumulate(a(3, 3:1:-1), 3, MPI_INTEGER, right, 3_MPI_ADDRESS_KIND, 3, MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    CHECK(all(flat(1:6) == 100 * left + [2, 22, 42, 43, 23, 3]))
    call MPI_Get(b(1:3:2, :), 6, MPI_INTEGER, right, 0_MPI_ADDRESS_KIND, 6, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    expected(1:3:2, :) = reshape(100 * me + [2, 22, 42, 43, 23, 3], [2, 3])
    call MPI_Get_accumulate(a(1, :), 3, MPI_INTEGER, b(8, :), 3, MPI_INTEGER, right, 0_MPI_ADDRESS_KIND, 3, &
      MPI_INTEGER, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    expected(8, :) = a(2, :)
    CHECK(all(b == expected) .and. all(flat(1:3) == 200 * left + [3, 43, 83]))
    call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
    call MPI_Put(a(2, 1:2), 1, MPI_2INTEGER, right, 0_MPI_ADDRESS_KIND, 1, MPI_2INTEGER, win, code)
    call MPI_Error_class(code, class)
    CHECK(class == MPI_ERR_BUFFER)
    call MPI_Win_free(win)
  end subroutine

  subroutine files()
    type(MPI_File) :: file
    call reset()
    call MPI_File_open(world, 'sections.dat', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
      MPI_INFO_NULL, file)
    call MPI_File_set_view(file, 120_MPI_OFFSET_KIND * me, MPI_INTEGER, MPI_INTEGER, 'external32', MPI_INFO_NULL)
    call MPI_File_write_all(file, a(1:20:2, :), 30, MPI_INTEGER, status)
    call MPI_Get_count(status, MPI_INTEGER, n)
    call MPI_File_iread_at(file, 0_MPI_OFFSET_KIND, b(20:11:-1, :), 30, MPI_INTEGER, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call MPI_File_read_at_all_begin(file, 1_MPI_OFFSET_KIND, b(1, :), 3, MPI_INTEGER)
    call MPI_File_read_at_all_end(file, b(1, :), status)
    expected(20:11:-1, :) = a(1:20:2, :)
    expected(1, :) = a(3:7:2, 1)
    CHECK(n == 30 .and. all(b == expected))
    call MPI_File_close(file)
  end subroutine

  subroutine refusals()
    type(MPI_Win) :: win
    integer :: code, class
    call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN)
    call MPI_Send(a(1, :), 4, MPI_INTEGER, right, 0, world, code)
    call MPI_Error_class(code, class)
    CHECK(class == MPI_ERR_COUNT)
    call MPI_Allreduce(MPI_IN_PLACE, a(1, :), 400, MPI_INTEGER, MPI_SUM, world, code)
    call MPI_Error_class(code, class)
    CHECK(class == MPI_ERR_COUNT)
    call MPI_Iallgather(me, 1, MPI_INTEGER, b(1, 1:2), 1, MPI_INTEGER, world, requests(1), code)
    call MPI_Error_class(code, class)
    CHECK(class == MPI_ERR_COUNT)
    ! Only the root's buffer has to be large enough.
    call MPI_Gather(me, 1, MPI_INTEGER, b(1, 1:merge(3, 2, me == 0)), 1, MPI_INTEGER, 0, world, code)
    CHECK(code == MPI_SUCCESS .and. (me /= 0 .or. all(b(1, :) == [0, 1, 2])))
    n = 0
    call MPI_Pack(a(1, :), 4, MPI_INTEGER, flat, 240, n, world, code)
    call MPI_Error_class(code, class)
    CHECK(class == MPI_ERR_COUNT)
    call MPI_Win_create(a(1, :), 12_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, world, win, code)
    call MPI_Error_class(code, class)
    CHECK(class == MPI_ERR_BUFFER)
  end subroutine
end program
