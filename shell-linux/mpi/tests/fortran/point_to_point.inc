module point_to_point
  use testing
  implicit none
  private
  public :: test_point_to_point
  integer :: cancellations = 0, releases = 0
contains
  subroutine test_point_to_point()
    call blocking()
    call completion()
    call probes()
    call buffered()
    call generalized()
#if STANDARD >= 41
    call partitioned()
  end subroutine

  ! Partitions are numbered from 0, as in C.
  subroutine partitioned()
    HANDLE(MPI_Request) :: requests(2)
    integer, KEPT :: sent(12), got(12)
    integer :: n
    logical :: flag
    call MPI_Psend_init(sent, 6, 2_wide, MPI_INTEGER, right, 3, world, MPI_INFO_NULL, requests(1), e)
    call MPI_Precv_init(got, 2, 6_wide, MPI_INTEGER, left, 3, world, MPI_INFO_NULL, requests(2), e)
    call MPI_Startall(2, requests, e)
    call MPI_Parrived(requests(2), 1, flag, e)
    CHECK(.not. flag)
    call MPI_Barrier(world, e)
    sent = [(100 * me + n, n = 1, 12)]
    call MPI_Pready_range(1, 2, requests(1), e)
    call MPI_Pready_list(3, [5, 3, 4], requests(1), e)
    call MPI_Pready(0, requests(1), e)
    do while (.not. flag)
      call MPI_Parrived(requests(2), 1, flag, e)
    end do
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    CHECK(all(got == [(100 * left + n, n = 1, 12)]))
    call MPI_Request_free(requests(1), e)
    call MPI_Request_free(requests(2), e)
#endif
  end subroutine

  subroutine blocking()
    STATUS_OF(status)
    integer :: got(4), count
    character(5) :: word
    logical :: truths(2)
    call MPI_Sendrecv([me, 7], 2, MPI_INTEGER, right, 5, got, 4, MPI_INTEGER, &
      MPI_ANY_SOURCE, MPI_ANY_TAG, world, status, e)
    call MPI_Get_count(status, MPI_INTEGER, count, e)
    CHECK(count == 2 .and. all(got(1:2) == [left, 7]))
    CHECK(FIELD(status, MPI_SOURCE) == left .and. FIELD(status, MPI_TAG) == 5)
    call MPI_Barrier(world, e)
    word = 'rank' // achar(48 + me)
    call MPI_Sendrecv_replace(word, 5, MPI_CHARACTER, right, 0, left, 0, world, MPI_STATUS_IGNORE, e)
    CHECK(word(1:4) == 'rank' .and. word(5:5) == achar(48 + left))
    truths = [me == 0, me /= 0]
    call MPI_Sendrecv_replace(truths, 2, MPI_LOGICAL, right, 0, left, 0, world, MPI_STATUS_IGNORE, e)
    CHECK(all(truths .eqv. [left == 0, left /= 0]))
    call MPI_Recv(got, 1, MPI_INTEGER, MPI_PROC_NULL, 0, world, status, e)
    CHECK(FIELD(status, MPI_SOURCE) == MPI_PROC_NULL .and. FIELD(status, MPI_TAG) == MPI_ANY_TAG)
    ! The sentinel was not written as a status.
    CHECK(FIELD(MPI_STATUS_IGNORE, MPI_SOURCE) == 0)
  end subroutine

  subroutine completion()
    HANDLE(MPI_Request) :: requests(3)
    STATUS_OF(status)
    STATUSES_OF(statuses, 3)
    integer, KEPT :: got(2), sent
    integer :: index, indices(3), count, round
    logical :: flag
    requests = MPI_REQUEST_NULL
    call MPI_Waitany(3, requests, index, status, e)
    call MPI_Testsome(3, requests, count, indices, statuses, e)
    CHECK(index == MPI_UNDEFINED .and. count == MPI_UNDEFINED)

    call MPI_Irecv(got(1), 1, MPI_INTEGER, left, 1, world, requests(2), e)
    call MPI_Irecv(got(2), 1, MPI_INTEGER, left, 2, world, requests(3), e)
    call MPI_Testany(3, requests, index, flag, status, e)
    CHECK(.not. flag .and. index == MPI_UNDEFINED)
    call MPI_Barrier(world, e)
    call MPI_Rsend(20 + me, 1, MPI_INTEGER, right, 2, world, e)
    call MPI_Waitany(3, requests, index, status, e)
    CHECK(index == 3 .and. requests(3) == MPI_REQUEST_NULL .and. requests(2) /= MPI_REQUEST_NULL)
    call MPI_Barrier(world, e)
    call MPI_Ssend(10 + me, 1, MPI_INTEGER, right, 1, world, e)
    call MPI_Waitsome(3, requests, count, indices, statuses, e)
#ifndef WITHOUT_SYNC_REG
    call MPI_F_sync_reg(got)
#endif
    CHECK(count == 1 .and. indices(1) == 2 .and. FIELD_AT(statuses, 1, MPI_TAG) == 1)
    CHECK(all(got == [10, 20] + left))

    call MPI_Send_init(sent, 1, MPI_INTEGER, right, 3, world, requests(1), e)
    call MPI_Recv_init(got, 1, MPI_INTEGER, left, 3, world, requests(2), e)
    do round = 1, 2
      sent = round * 100 + me
      call MPI_Startall(2, requests, e)
      if (round == 1) call MPI_Waitall(2, requests, statuses, e)
      if (round == 2) call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
      CHECK(got(1) == round * 100 + left .and. FIELD_AT(statuses, 2, MPI_SOURCE) == left)
    end do
    CHECK(FIELD_AT(MPI_STATUSES_IGNORE, 1, MPI_TAG) == 0)
    call MPI_Request_free(requests(1), e)
    call MPI_Request_free(requests(2), e)

    call MPI_Irecv(got, 1, MPI_INTEGER, left, 99, world, requests(2), e)
    call MPI_Cancel(requests(2), e)
#if STANDARD >= 41
    call MPI_Request_get_status_any(3, requests, index, flag, status, e)
    CHECK(flag .and. index == 2)
#endif
    call MPI_Wait(requests(2), status, e)
    call MPI_Test_cancelled(status, flag, e)
    CHECK(flag)
  end subroutine

  subroutine probes()
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Message) :: message
    STATUS_OF(status)
    double precision, KEPT :: sent(3)
    double precision :: got(3)
    logical :: flag
    sent = me + [0.5d0, 1.5d0, 2.5d0]
    call MPI_Isend(sent, 3, MPI_DOUBLE_PRECISION, right, 8, world, request, e)
    call MPI_Probe(left, MPI_ANY_TAG, world, status, e)
    call MPI_Iprobe(left, 9, world, flag, MPI_STATUS_IGNORE, e)
    CHECK(FIELD(status, MPI_TAG) == 8 .and. .not. flag)
    call MPI_Improbe(left, 8, world, flag, message, status, e)
    call MPI_Mrecv(got, 3, MPI_DOUBLE_PRECISION, message, status, e)
    CHECK(flag .and. message == MPI_MESSAGE_NULL .and. all(nint(2 * got) == 2 * left + [1, 3, 5]))
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  end subroutine

  subroutine buffered()
    character, KEPT, target :: room(400 + MPI_BSEND_OVERHEAD)
    integer :: got, bytes
#if BINDING == 2008
    type(c_ptr) :: address
    character, pointer :: first
#else
    integer :: address(2)
    address = 7
#endif
    call MPI_Buffer_attach(room, size(room), e)
    call MPI_Bsend(me, 1, MPI_INTEGER, right, 0, world, e)
    call MPI_Recv(got, 1, MPI_INTEGER, left, 0, world, MPI_STATUS_IGNORE, e)
    call MPI_Buffer_detach(address, bytes, e)
    CHECK(got == left .and. bytes == size(room))
#if BINDING == 2008
    call c_f_pointer(address, first)
    CHECK(associated(first, room(1)))
#else
    CHECK(all(address == 7))
#endif
#if STANDARD >= 41
    call MPI_Comm_attach_buffer(world, MPI_BUFFER_AUTOMATIC, 0, e)
    call MPI_Bsend(room, size(room), MPI_CHARACTER, right, 0, world, e)
    call MPI_Recv(room, size(room), MPI_CHARACTER, left, 0, world, MPI_STATUS_IGNORE, e)
    call MPI_Comm_detach_buffer(world, address, bytes, e)
    CHECK(e == MPI_SUCCESS)
#endif
  end subroutine

  subroutine generalized()
    HANDLE(MPI_Request) :: request
    STATUS_OF(status)
    integer(aint) :: state
    integer :: count
    state = 6
    call MPI_Grequest_start(query, release, cancel, state, request, e)
    call MPI_Cancel(request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e)
    call MPI_Get_count(status, MPI_REAL, count, e)
    CHECK(count == 6 .and. FIELD(status, MPI_TAG) == 11 .and. cancellations == 6 .and. releases == 6)
  end subroutine

  subroutine query(state, status, error)
    integer(aint) :: state
    STATUS_OF(status)
    integer :: error
    FIELD(status, MPI_TAG) = 11
    call MPI_Status_set_cancelled(status, .false., error)
    call MPI_Status_set_elements(status, MPI_REAL, int(state), error)
  end subroutine

  subroutine release(state, error)
    integer(aint) :: state
    integer :: error
    releases = releases + int(state)
    error = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, error)
    integer(aint) :: state
    logical :: complete
    integer :: error
    if (.not. complete) cancellations = cancellations + int(state)
    error = MPI_SUCCESS
  end subroutine
end module
