module processes
  use testing
  implicit none
  private
  public :: test_processes, end_if_spawned
contains
  ! A child tells the root its arguments, between bars.
  subroutine end_if_spawned()
    HANDLE(MPI_Comm) :: parent
    character(40) :: argument, told
    integer :: n
    call MPI_Comm_get_parent(parent, e)
    if (parent == MPI_COMM_NULL) return
    told = '|'
    do n = 1, command_argument_count()
      call get_command_argument(n, argument)
      told = trim(told) // trim(argument) // '|'
    end do
    call MPI_Send(told, len(told), MPI_CHARACTER, 0, 0, parent, e)
    call MPI_Comm_disconnect(parent, e)
    call MPI_Finalize(e)
    stop
  end subroutine

  subroutine hear(children, expected)
    HANDLE(MPI_Comm) :: children
    character(*), intent(in) :: expected(:)
    character(40) :: told
    integer :: n
    do n = 1, merge(size(expected), 0, me == 0)
      call MPI_Recv(told, len(told), MPI_CHARACTER, n - 1, 0, children, MPI_STATUS_IGNORE, e)
      CHECK(told == expected(n))
    end do
    call MPI_Comm_disconnect(children, e)
    CHECK(children == MPI_COMM_NULL)
  end subroutine

  subroutine test_processes()
    HANDLE(MPI_Comm) :: children
    HANDLE(MPI_Info) :: infos(2)
    character(200) :: commands(2)
    character(8) :: arguments(3), rows(2, 3)
    character(MPI_MAX_PORT_NAME) :: port, found
    integer :: codes(2)
    call get_command_argument(0, commands(1))
    commands(2) = ' ' // commands(1)(1:199)
    infos = MPI_INFO_NULL
    ! Only the root's end with a blank one.
    arguments = [character(8) :: ' a b', 'c', merge(' ', 'x', me == 0)]
    codes = -1
    call MPI_Comm_spawn(commands(1), arguments, 2, infos(1), 0, world, children, codes, e)
    CHECK(all(codes == MPI_SUCCESS))
    call hear(children, ['|a b|c|', '|a b|c|'])
    call MPI_Comm_spawn(commands(1), MPI_ARGV_NULL, 1, infos(1), 0, world, children, MPI_ERRCODES_IGNORE, e)
    call hear(children, ['|'])
    rows(1, :) = arguments
    rows(2, :) = [character(8) :: 'd', ' ', 'unused']
    call MPI_Comm_spawn_multiple(2, commands, rows, [1, 1], infos, 0, world, children, codes, e)
    call hear(children, ['|a b|c|', '|d|    '])
    call MPI_Comm_spawn_multiple(2, commands, MPI_ARGVS_NULL, [1, 1], infos, 0, world, children, codes, e)
    call hear(children, ['|', '|'])

    if (me /= 0) return
    call MPI_Open_port(infos(1), port, e)
    call MPI_Publish_name(' service ', infos(1), port, e)
    call MPI_Lookup_name('service', infos(1), found, e)
    CHECK(found == port .and. port /= ' ')
    call MPI_Unpublish_name('service', infos(1), port, e)
    call MPI_Close_port(found, e)
    CHECK(e == MPI_SUCCESS)
  end subroutine
end module
