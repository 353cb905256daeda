! Fortran coarrays that contend for one atomic: for half a second, all images draw numbers from a
! counter on the first. OpenCoarrays takes an exclusive lock for each, so they wait for each other.
!
!     caf -g -o coarray_counter coarray_counter.f90
!     mpitrace run -- cafrun -n 2 ./coarray_counter
program coarray_counter
  use, intrinsic :: iso_fortran_env, only: atomic_int_kind, int64
  implicit none
  integer(atomic_int_kind) :: next_number[*], number
  integer(int64) :: start, now, rate
  integer :: drawn

  if (this_image() == 1) call atomic_define(next_number, 0)
  sync all

  drawn = 0
  call system_clock(start, rate)
  now = start
  do while (now - start < rate / 2)
    call atomic_fetch_add(next_number[1], 1, number)
    drawn = drawn + 1
    call system_clock(now)
  end do

  call co_sum(drawn)
  if (this_image() == 1) print '(i0, a)', drawn, ' numbers were drawn'
end program
