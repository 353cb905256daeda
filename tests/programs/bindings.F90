! The twin of bindings.c, on 2 ranks. Define F08 or MODULE for those bindings; the default is mpif.h.
#include "bindings.inc"

module callbacks
  USE_MPI
  implicit none
  INCLUDE_MPI
contains
  subroutine check(holds, line)
    logical :: holds
    integer :: line
    if (holds) return
    print *, 'not true in line', line
    error stop 1
  end subroutine

  subroutine on_delete(comm, key, value, state, ierr)
    HANDLE(MPI_Comm) :: comm
    integer :: key, ierr
    integer(MPI_ADDRESS_KIND) :: value, state
    call check(value == 77, __LINE__)
    call MPI_Barrier(MPI_COMM_SELF, ierr)
  end subroutine
end module

program bindings
  use callbacks
  use iso_c_binding
  implicit none
  HANDLE(MPI_Comm) :: comm
  integer :: rank, other, provided, ierr, length
  character(MPI_MAX_OBJECT_NAME) :: name

  call MPI_Init_thread(MPI_THREAD_SINGLE, provided IERROR)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank IERROR)
  other = 1 - rank
  call MPI_Comm_dup(MPI_COMM_WORLD, comm IERROR)
  call MPI_Comm_set_name(comm, 'the twins   ' IERROR)
  call MPI_Comm_get_name(comm, name, length IERROR)
  call check(name == 'the twins', __LINE__)
  call MPI_Pcontrol(1)
  call messages
  call requests
  call collectives
  call one_sided
  call files
  call errors_and_callbacks
  call MPI_Finalize(ierr)

contains
  subroutine messages
    integer :: data(8), i
    STATUS(status)
    HANDLE(MPI_Message) :: message
    data = [(i, i = 1, 8)]
    if (rank == 0) then
      call MPI_Send(data, 3, MPI_INTEGER, 1, 1, comm IERROR)
      call MPI_Ssend(data(2:8:2), 4, MPI_INTEGER, 1, 2, comm IERROR)
      call MPI_Send(data, 5, MPI_INTEGER, 1, 3, comm IERROR)
    else
      call MPI_Recv(data, 8, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE IERROR)
      call MPI_Recv(data(1:7:2), 4, MPI_INTEGER, 0, MPI_ANY_TAG, comm, status IERROR)
      call check(all(data == [2, 2, 4, 4, 6, 6, 8, 8]) .and. TAG_OF(status) == 2, __LINE__)
      call MPI_Mprobe(0, 3, comm, message, MPI_STATUS_IGNORE IERROR)
      call MPI_Mrecv(data, 8, MPI_INTEGER, message, MPI_STATUS_IGNORE IERROR)
    end if
    call MPI_Send(data, 1, MPI_INTEGER, MPI_PROC_NULL, 4, comm IERROR)
  end subroutine

  ! The second of three requests is a receive that has its message.
  subroutine post_second(list, tag)
    HANDLE(MPI_Request) :: list(3)
    integer :: tag
    integer, save, asynchronous :: in(9), out(9)
    list = MPI_REQUEST_NULL
    call MPI_Irecv(in, 9, MPI_INTEGER, other, tag, comm, list(2) IERROR)
    call MPI_Send(out, tag - 10, MPI_INTEGER, other, tag, comm IERROR)
  end subroutine

  subroutine requests
    HANDLE(MPI_Request) :: list(3)
    integer, asynchronous :: in(2), out(2)
    integer :: which, count, indices(3)
    logical :: done
    call post_second(list, 11)
    call MPI_Waitany(3, list, which, MPI_STATUS_IGNORE IERROR)
    call post_second(list, 12)
    call MPI_Waitsome(3, list, count, indices, MPI_STATUSES_IGNORE IERROR)
    print '(a, 3i2)', 'indices', which, count, indices(1)
    call post_second(list, 13)
    done = .false.
    do while (.not. done)
      call MPI_Testany(3, list, which, done, MPI_STATUS_IGNORE IERROR)
    end do
    call post_second(list, 14)
    count = 0
    do while (count == 0)
      call MPI_Testsome(3, list, count, indices, MPI_STATUSES_IGNORE IERROR)
    end do
    call post_second(list, 15)
    done = .false.
    do while (.not. done)
      call MPI_Test(list(2), done, MPI_STATUS_IGNORE IERROR)
    end do

    call MPI_Recv_init(in, 2, MPI_INTEGER, other, 16, comm, list(1) IERROR)
    call MPI_Send_init(out, 2, MPI_INTEGER, other, 16, comm, list(2) IERROR)
    call MPI_Startall(2, list IERROR)
    call MPI_Waitall(2, list, MPI_STATUSES_IGNORE IERROR)
    call MPI_Request_free(list(1) IERROR)
    call MPI_Request_free(list(2) IERROR)

    call MPI_Irecv(in, 2, MPI_INTEGER, other, 17, comm, list(1) IERROR)
    call MPI_Cancel(list(1) IERROR)
    call MPI_Wait(list(1), MPI_STATUS_IGNORE IERROR)
  end subroutine

  subroutine collectives
    integer, volatile :: data(4), out(4)
    integer(MPI_ADDRESS_KIND) :: address(1)
    HANDLE(MPI_Datatype) :: absolute, types(2)
    HANDLE(MPI_Request) :: request
    data = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, data, 4, MPI_INTEGER, MPI_SUM, comm IERROR)
    call check(all(data == 3), __LINE__)
    data = rank
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, 2, MPI_INTEGER, comm IERROR)
    call check(all(data == [0, 0, 1, 1]), __LINE__)
    types = MPI_INTEGER
    call MPI_Alltoallw(data, [1, 1], [0, 4], types, out, [1, 1], [0, 4], types, comm IERROR)

    data = rank + 5
    call MPI_Get_address(data, address(1) IERROR)
    call MPI_Type_create_hindexed(1, [3], address, MPI_INTEGER, absolute IERROR)
    call MPI_Type_commit(absolute IERROR)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, comm IERROR)
    call check(data(3) == 6, __LINE__)
    call MPI_Type_free(absolute IERROR)
    call MPI_Ibarrier(comm, request IERROR)
    call MPI_Wait(request, MPI_STATUS_IGNORE IERROR)
  end subroutine

  subroutine one_sided
    integer(MPI_ADDRESS_KIND), parameter :: bytes = 64, at = 2
    HANDLE(MPI_Win) :: window
    HANDLE(MPI_Group) :: world, peer
    ADDRESS :: base
    integer, pointer, volatile :: memory(:)
    integer, asynchronous :: data(3), old
    data = 7
    call MPI_Win_allocate(bytes, 4, MPI_INFO_NULL, comm, base, window IERROR)
    call c_f_pointer(transfer(base, c_null_ptr), memory, [16])
    call MPI_Win_set_name(window, 'a window ' IERROR)
    call MPI_Win_fence(MPI_MODE_NOPRECEDE, window IERROR)
    call MPI_Put(data, 3, MPI_INTEGER, other, at, 3, MPI_INTEGER, window IERROR)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, window IERROR)
    call check(memory(3) == 7, __LINE__)
    call MPI_Barrier(comm IERROR)

    call MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, window IERROR)
    call MPI_Fetch_and_op(data, old, MPI_INTEGER, other, at, MPI_SUM, window IERROR)
    call MPI_Win_flush(other, window IERROR)
    call MPI_Win_unlock(other, window IERROR)
    call MPI_Barrier(comm IERROR)

    call MPI_Comm_group(comm, world IERROR)
    call MPI_Group_incl(world, 1, [other], peer IERROR)
    call MPI_Win_post(peer, 0, window IERROR)
    call MPI_Win_start(peer, 0, window IERROR)
    call MPI_Get(data, 2, MPI_INTEGER, other, at, 2, MPI_INTEGER, window IERROR)
    call MPI_Win_complete(window IERROR)
    call MPI_Win_wait(window IERROR)
    call MPI_Win_free(window IERROR)

    call MPI_Alloc_mem(bytes, MPI_INFO_NULL, base IERROR)
    call c_f_pointer(transfer(base, c_null_ptr), memory, [16])
    call MPI_Free_mem(memory IERROR)
  end subroutine

  subroutine files
    HANDLE(MPI_File) :: file
    HANDLE(MPI_Request) :: request
    character(40) :: path = 'twin data'
    integer(MPI_OFFSET_KIND) :: offset
    integer, asynchronous :: data(4)
    offset = 16 * rank
    call MPI_File_open(comm, path, MPI_MODE_CREATE + MPI_MODE_RDWR, MPI_INFO_NULL, file IERROR)
    call MPI_File_write_at_all(file, offset, data, 4, MPI_INTEGER, MPI_STATUS_IGNORE IERROR)
    call MPI_File_seek(file, offset, MPI_SEEK_SET IERROR)
    call MPI_File_iread(file, data, 3, MPI_INTEGER, request IERROR)
    call MPI_Wait(request, MPI_STATUS_IGNORE IERROR)
    call MPI_File_close(file IERROR)
    call MPI_Barrier(comm IERROR)
    if (rank == 0) call MPI_File_delete(path, MPI_INFO_NULL IERROR)
  end subroutine

  subroutine errors_and_callbacks
    integer(MPI_ADDRESS_KIND), parameter :: state = 0, value = 77
    integer :: data(1), key, class
    call MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN IERROR)
    call MPI_Send(data, 1, MPI_INTEGER, 1, -5, comm IERROR)
    call MPI_Send(data, 1, MPI_INTEGER, 1, -5, comm, ierr)
    call MPI_Error_class(ierr + 0, class IERROR)
    call check(class == MPI_ERR_TAG, __LINE__)

    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, key, state IERROR)
    call MPI_Comm_set_attr(comm, key, value IERROR)
    call MPI_Comm_free(comm IERROR)
  end subroutine
end program
