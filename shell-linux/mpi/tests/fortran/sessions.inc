module sessions
  use testing
  implicit none
  private
  public :: test_sessions
  HANDLE(MPI_Session) :: heard_of
  integer :: heard = 0
contains
  subroutine hear(session, code)
    HANDLE(MPI_Session) :: session
    integer :: code
    heard_of = session
    heard = class_of(code)
  end subroutine

  ! It runs before, beside and after the world model.
  subroutine test_sessions()
    HANDLE(MPI_Session) :: session
    HANDLE(MPI_Errhandler) :: handler
    HANDLE(MPI_Info) :: info
    HANDLE(MPI_Group) :: group
    HANDLE(MPI_Comm) :: comm
    character(MPI_MAX_PSET_NAME_LEN) :: name
    character(30) :: value
    integer, KEPT :: room(100)
    integer :: length, number, rank, ranks
    logical :: flag

    call MPI_Session_create_errhandler(hear, handler, e)
    call MPI_Info_create(info, e)
    call MPI_Info_set(info, 'thread_level', 'MPI_THREAD_SINGLE', e)
    call MPI_Session_init(info, handler, session, e)
    call MPI_Info_free(info, e)
    call MPI_Errhandler_free(handler, e)
    call MPI_Session_get_info(session, info, e)
    call MPI_Info_get(info, 'thread_level', len(value), value, flag, e)
    CHECK(flag .and. value == 'MPI_THREAD_SINGLE')
    call MPI_Info_free(info, e)
    heard = 0
    call MPI_Session_call_errhandler(session, MPI_ERR_OTHER, e)
    CHECK(heard == MPI_ERR_OTHER .and. heard_of == session)

    call MPI_Session_get_num_psets(session, MPI_INFO_NULL, number, e)
    length = len(name)
    call MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, length, name, e)
    CHECK(number == 3 .and. name == 'mpi://WORLD')
    call MPI_Session_get_pset_info(session, name, info, e)
    call MPI_Info_get(info, 'mpi_size', len(value), value, flag, e)
    call MPI_Info_free(info, e)
    CHECK(flag)
    read (value, *) ranks
    call MPI_Group_from_session_pset(session, name, group, e)
    call MPI_Comm_create_from_group(group, 'a label', MPI_INFO_NULL, MPI_ERRORS_RETURN, comm, e)
    call MPI_Group_free(group, e)

    call MPI_Comm_rank(comm, rank, e)
    call MPI_Comm_size(comm, number, e)
    CHECK(number == ranks)
    call MPI_Session_attach_buffer(session, room, 400, e)
    call MPI_Bsend(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 0, comm, e)
    CHECK(e == MPI_SUCCESS)
    call MPI_Recv(number, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE, e)
    CHECK(number == mod(rank + ranks - 1, ranks))
    call MPI_Session_flush_buffer(session, e)
    call MPI_Comm_free(comm, e)
    call MPI_Session_finalize(session, e)
    CHECK(e == MPI_SUCCESS .and. session == MPI_SESSION_NULL)
  end subroutine
end module
