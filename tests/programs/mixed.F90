! The Fortran half of mixed.c. The first call of all in Fortran ignores its status.
#include "bindings.inc"

subroutine fortran_half(rank) bind(c)
  use iso_c_binding
  USE_MPI
  implicit none
  INCLUDE_MPI
  interface
    integer(c_int) function send_from_c(count, tag) bind(c)
      import
      integer(c_int), value :: count, tag
    end function
  end interface
  integer(c_int), value :: rank
  HANDLE(MPI_Request) :: request
  integer :: data(4), ierr

  request = transfer(send_from_c(3 + rank, 5), request)
  call MPI_Recv(data, 4, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &
                MPI_STATUS_IGNORE IERROR)
  call MPI_Wait(request, MPI_STATUS_IGNORE IERROR)
  call MPI_Allreduce(MPI_IN_PLACE, data, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD IERROR)
  if (any(data(1:3) /= [2, 4, 6])) error stop 'MPI_IN_PLACE was taken for a buffer'
end subroutine
