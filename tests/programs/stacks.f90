! Calls MPI from a module's procedure and from an internal one.
module halo
  use mpi
  implicit none
contains
  subroutine exchange()
    integer :: error
    call MPI_Barrier(MPI_COMM_WORLD, error) ! exchange
  end subroutine
end module

program solver
  use halo
  implicit none
  integer :: error
  call MPI_Init(error)
  call step() ! solver
  call MPI_Finalize(error)
contains
  subroutine step()
    call exchange() ! step
  end subroutine
end program
