! The regular loops of patterns.c, through `use mpi`, for a lone rank.
module patterns
  use iso_c_binding, only: c_int, c_long
  use mpi
  implicit none
  integer(c_long) :: sent = 1, received, i
  integer :: ierror
contains
  subroutine f_flush_all(rounds, window, comm) bind(c)
    integer(c_long), value :: rounds
    integer(c_int), value :: window, comm
    do i = 1, rounds
      call MPI_Win_flush_all(window, ierror)
    end do
  end subroutine

  subroutine f_put_flush(rounds, window, comm) bind(c)
    integer(c_long), value :: rounds
    integer(c_int), value :: window, comm
    do i = 1, rounds
      call MPI_Put(sent, 1, MPI_INTEGER8, 0, iand(i, 63_c_long), 1, MPI_INTEGER8, window, ierror)
      call MPI_Win_flush(0, window, ierror)
    end do
  end subroutine

  subroutine f_lock_fetch_unlock(rounds, window, comm) bind(c)
    integer(c_long), value :: rounds
    integer(c_int), value :: window, comm
    do i = 1, rounds
      call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window, ierror)
      call MPI_Fetch_and_op(sent, received, MPI_INTEGER8, 0, 0_c_long, MPI_SUM, window, ierror)
      call MPI_Win_unlock(0, window, ierror)
    end do
  end subroutine

  subroutine f_irecv_isend_waitall(rounds, window, comm) bind(c)
    integer(c_long), value :: rounds
    integer(c_int), value :: window, comm
    integer :: requests(2), statuses(MPI_STATUS_SIZE, 2)
    do i = 1, rounds
      call MPI_Irecv(received, 1, MPI_INTEGER8, 0, 0, comm, requests(1), ierror)
      call MPI_Isend(sent, 1, MPI_INTEGER8, 0, 0, comm, requests(2), ierror)
      call MPI_Waitall(2, requests, statuses, ierror)
    end do
  end subroutine

  subroutine f_allreduce(rounds, window, comm) bind(c)
    integer(c_long), value :: rounds
    integer(c_int), value :: window, comm
    do i = 1, rounds
      call MPI_Allreduce(sent, received, 1, MPI_INTEGER8, MPI_SUM, comm, ierror)
    end do
  end subroutine

  subroutine f_failed_iprobe(rounds, window, comm) bind(c)
    integer(c_long), value :: rounds
    integer(c_int), value :: window, comm
    logical :: found
    do i = 1, rounds
      call MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, found, MPI_STATUS_IGNORE, ierror)
    end do
    call MPI_Barrier(comm, ierror)
  end subroutine

  subroutine f_failed_testany(rounds, window, comm) bind(c)
    integer(c_long), value :: rounds
    integer(c_int), value :: window, comm
    integer :: requests(1), which
    logical :: done
    call MPI_Irecv(received, 1, MPI_INTEGER8, 0, 0, comm, requests(1), ierror)
    do i = 1, rounds
      call MPI_Testany(1, requests, which, done, MPI_STATUS_IGNORE, ierror)
    end do
    call MPI_Cancel(requests(1), ierror)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, ierror)
  end subroutine

  subroutine f_failed_test(rounds, window, comm) bind(c)
    integer(c_long), value :: rounds
    integer(c_int), value :: window, comm
    integer :: request
    logical :: done
    call MPI_Irecv(received, 1, MPI_INTEGER8, 0, 0, comm, request, ierror)
    do i = 1, rounds
      call MPI_Test(request, done, MPI_STATUS_IGNORE, ierror)
    end do
    call MPI_Cancel(request, ierror)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierror)
  end subroutine

  subroutine f_failed_in_turn(rounds, window, comm) bind(c)
    integer(c_long), value :: rounds
    integer(c_int), value :: window, comm
    integer :: requests(2)
    logical :: done
    call MPI_Irecv(received, 1, MPI_INTEGER8, 0, 0, comm, requests(1), ierror)
    call MPI_Irecv(received, 1, MPI_INTEGER8, 0, 0, comm, requests(2), ierror)
    do i = 1, rounds
      call MPI_Test(requests(1), done, MPI_STATUS_IGNORE, ierror)
      call MPI_Test(requests(2), done, MPI_STATUS_IGNORE, ierror)
      call MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, done, MPI_STATUS_IGNORE, ierror)
    end do
    call MPI_Cancel(requests(1), ierror)
    call MPI_Cancel(requests(2), ierror)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
  end subroutine
end module
