! The least that shows a Fortran program to have run on its own MPI.
program layered
    use mpi
    implicit none
    integer :: rank, total, error
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Allreduce(rank + 1, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    if (total == 3) print '(a, i0, a)', 'rank ', rank, ' is right'
    call MPI_Finalize(error)
end program
