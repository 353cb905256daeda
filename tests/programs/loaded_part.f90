! A part of a job that another language has started, for loading_host.c to call.
subroutine sum_in_place() bind(c)
    use mpi
    implicit none
    integer :: ranks(1), error
    ranks = 1
    call MPI_Allreduce(MPI_IN_PLACE, ranks, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
    print '(a, i0)', 'sum ', ranks(1)
end subroutine
