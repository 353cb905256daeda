! Polls a request in vain and then to its end, again and again. Each next one has the same Fortran
! handle, and is another object in C, as receives and sends take turns.
program polling
  use mpi
  implicit none
  integer :: request, round, poll, ierror, sent(20) = 0, received(20)
  logical :: done
  call MPI_Init(ierror)
  do round = 1, 20
    call MPI_Irecv(received, 20, MPI_INTEGER, 0, round, MPI_COMM_SELF, request, ierror)
    do poll = 1, 3
      call MPI_Test(request, done, MPI_STATUS_IGNORE, ierror)
    end do
    call MPI_Send(sent, round, MPI_INTEGER, 0, round, MPI_COMM_SELF, ierror)
    call finish(mod(round, 2) == 0)

    call MPI_Issend(sent, round, MPI_INTEGER, 0, round, MPI_COMM_SELF, request, ierror)
    call MPI_Test(request, done, MPI_STATUS_IGNORE, ierror)
    call MPI_Recv(received, 20, MPI_INTEGER, 0, round, MPI_COMM_SELF, MPI_STATUS_IGNORE, ierror)
    call finish(mod(round, 3) == 0)
  end do
  call MPI_Finalize(ierror)
contains
  subroutine finish(waits)
    logical, intent(in) :: waits
    if (waits) call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
    do while (request /= MPI_REQUEST_NULL)
      call MPI_Test(request, done, MPI_STATUS_IGNORE, ierror)
    end do
  end subroutine
end program
