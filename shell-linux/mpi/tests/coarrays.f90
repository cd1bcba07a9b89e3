! Gets, puts, locks, atomics, events and a sum on coarrays, each compared with its closed form.
program coarrays
  use iso_fortran_env
  implicit none
  integer, parameter :: n = 20000, rounds = 25
  type :: ragged
    integer, allocatable :: values(:)
  end type
  real(real64), allocatable :: field(:)[:], copy(:)
  type(ragged) :: list[*]
  type(lock_type) :: guard[*]
  type(event_type) :: arrived[*]
  integer(atomic_int_kind) :: visits[*], visited
  integer :: table(4, 6)[*], counter[*], me, images, next, previous, total, i

  me = this_image()
  images = num_images()
  next = mod(me, images) + 1
  previous = mod(me + images - 2, images) + 1
  allocate (field(n)[*], list%values(me + 2))
  field = [(me * n + i, i = 1, n)]
  list%values = me
  table = 0
  counter = 0
  call atomic_define(visits, 0)
  sync all

  allocate (copy(n))
  copy(:) = field(:)[next]
  if (any(copy /= [(next * n + i, i = 1, n)])) error stop 'wrong get'
  if (list[next]%values(next + 2) /= next) error stop 'wrong component'

  table(2, 1:5:2)[next] = [me, 2 * me, 3 * me]
  event post (arrived[next])
  event wait (arrived)
  if (any(table(2, 1:5:2) /= previous * [1, 2, 3]) .or. sum(table) /= 6 * previous) error stop 'wrong put'

  do i = 1, rounds
    lock (guard[1])
    counter[1] = counter[1] + 1
    unlock (guard[1])
    call atomic_add(visits[1], me)
  end do
  sync all
  if (counter[1] /= rounds * images) error stop 'wrong count'
  total = me
  call co_sum(total)
  if (total /= images * (images + 1) / 2) error stop 'wrong sum'
  call atomic_ref(visited, visits[1])
  if (visited /= rounds * total) error stop 'wrong atomics'
  if (me == 1) print '(a, i0, a)', 'coarrays are right on ', images, ' images'
end program
