! Checks every chapter of the standard on three ranks, in one of the three bindings.
!
!   -DBINDING=77, 90 or 2008    mpif.h, mpi or mpi_f08
!   -DSTANDARD=31, 40 or 41     what the header and the modules have, if they are another MPI's
!   -DWITHOUT_...               what that MPI lacks besides
#ifndef STANDARD
#define STANDARD 41
#endif

#if BINDING == 2008
#define HANDLE(kind) type(kind)
#define NUMBER(handle) handle%MPI_VAL
#define STATUS_OF(name) type(MPI_Status) :: name
#define STATUSES_OF(name, n) type(MPI_Status) :: name(n)
#define FIELD(status, field) status%field
#define FIELD_AT(statuses, n, field) statuses(n)%field
#else
#define HANDLE(kind) integer
#define NUMBER(handle) handle
#define STATUS_OF(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES_OF(name, n) integer :: name(MPI_STATUS_SIZE, n)
#define FIELD(status, field) status(field)
#define FIELD_AT(statuses, n, field) statuses(field, n)
#endif
! flang passes nothing ASYNCHRONOUS to a subroutine that has no interface.
#if BINDING == 77
#define KEPT save
#else
#define KEPT asynchronous
#endif
#define CHECK(condition) call check(condition, __LINE__)

module testing
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_int, c_ptr
#if BINDING == 2008
  use mpi_f08
#elif BINDING == 90
  use mpi
#endif
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
  integer, parameter :: aint = MPI_ADDRESS_KIND, offset = MPI_OFFSET_KIND, wide = MPI_COUNT_KIND
  HANDLE(MPI_Comm) :: world
  ! This rank, and its neighbours in a ring.
  integer :: me, left, right
  integer :: e = 0, checks = 0
  character(20) :: chapter
contains
  subroutine check(holds, line)
    logical, intent(in) :: holds
    integer, intent(in) :: line
    checks = checks + 1
    if (holds) return
    print '(3a, i0, a, i0)', 'wrong: ', trim(chapter), '.inc:', line, ' on rank ', me
    error stop
  end subroutine

  integer function class_of(code)
    integer, intent(in) :: code
    integer :: error
    call MPI_Error_class(code, class_of, error)
  end function
end module

#include "point_to_point.inc"
#include "datatypes.inc"
#include "collectives.inc"
#include "communicators.inc"
#include "attributes.inc"
#include "topologies.inc"
#include "environment.inc"
#include "windows.inc"
#include "files.inc"
#include "processes.inc"
#include "languages.inc"
#if STANDARD >= 41
#include "sessions.inc"
#endif
#if BINDING == 2008 && STANDARD >= 40
#include "large_counts.inc"
#endif

#define RUN(name, tests) chapter = name; call tests(); call MPI_Barrier(world, e)
program chapters
  use testing
  use point_to_point
  use datatypes
  use collectives
  use communicators
  use attributes
  use topologies
  use environment
  use windows
  use files
  use processes
  use languages
#if STANDARD >= 41
  use sessions
#endif
#if BINDING == 2008 && STANDARD >= 40
  use large_counts
#endif
  implicit none
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: library
  integer :: provided, ranks, length
  logical :: flag

#if STANDARD >= 41
  chapter = 'sessions'
  call test_sessions()
#endif
  chapter = 'chapters'
  call MPI_Initialized(flag, e)
  CHECK(.not. flag)
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, e)
  world = MPI_COMM_WORLD
  call MPI_Comm_rank(world, me, e)
  call end_if_spawned()
  call PMPI_Comm_size(world, ranks, e)
  CHECK(ranks == 3 .and. provided >= MPI_THREAD_FUNNELED .and. e == MPI_SUCCESS)
  left = mod(me + 2, 3)
  right = mod(me + 1, 3)

  RUN('point_to_point', test_point_to_point)
  RUN('datatypes', test_datatypes)
  RUN('collectives', test_collectives)
  RUN('communicators', test_communicators)
  RUN('attributes', test_attributes)
  RUN('topologies', test_topologies)
  RUN('environment', test_environment)
  RUN('windows', test_windows)
  RUN('files', test_files)
  RUN('processes', test_processes)
  RUN('languages', test_languages)
#if STANDARD >= 41
  RUN('sessions', test_sessions)
#endif
#if BINDING == 2008 && STANDARD >= 40
  RUN('large_counts', test_large_counts)
#endif

  call MPI_Get_library_version(library, length, e)
  call MPI_Finalize(e)
  call MPI_Finalized(flag, e)
  CHECK(flag)
#if STANDARD >= 41
  chapter = 'sessions'
  call test_sessions()
#endif
  if (me == 0) print '(2a, i0, a)', library(1:5), ' passed ', checks, ' checks'
end program
