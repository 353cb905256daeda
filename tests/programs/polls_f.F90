! Polls at two sites in turn, by the clock of staged_clock.h, until a message that it sends through
! PMPI has come. It prints its rounds and its reads of the clock.
program polls
  use iso_c_binding, only: c_int64_t
#ifdef F08
  use mpi_f08
#else
  use mpi
#endif
  implicit none
  interface
    integer(c_int64_t) function pass_time(nanoseconds) bind(c)
      import
      integer(c_int64_t), value :: nanoseconds
    end function
    integer(c_int64_t) function clock_reads() bind(c)
      import
    end function
    subroutine send_to_self_in_world() bind(c)
    end subroutine
  end interface
#ifdef F08
  type(MPI_Request) :: requests(2)
#else
  integer :: requests(2)
#endif
  integer :: received(3), which, rounds, ierror
  integer(c_int64_t) :: now
  logical :: done

  call MPI_Init(ierror)
  requests(1) = MPI_REQUEST_NULL
  call MPI_Irecv(received, 3, MPI_INTEGER, 0, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2), ierror)
  rounds = 0
  done = .false.
  do while (.not. done)
    rounds = rounds + 1
    if (rounds == 200003) call send_to_self_in_world()
    now = pass_time(30_c_int64_t)
    call MPI_Iprobe(0, 8, MPI_COMM_WORLD, done, MPI_STATUS_IGNORE, ierror)
    now = pass_time(70_c_int64_t)
    call MPI_Testany(2, requests, which, done, MPI_STATUS_IGNORE, ierror)
  end do
  print *, rounds, clock_reads()
  call MPI_Finalize(ierror)
end program
