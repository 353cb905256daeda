! The Fortran module, and MPI_Pcontrol.
program marks
    use mpi
    use mpitrace
    implicit none
    character(20) :: padded = "solve"
    integer :: error

    call MPI_Init(error)
    call mpitrace_region_begin(padded)
    call mpitrace_value("step", 7)
    call mpitrace_value("step", 2.5)
    call mpitrace_value("step", 4d0)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call mpitrace_region_end("solve")
    call mpitrace_pause()
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call mpitrace_resume()
    call MPI_Pcontrol(0)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Pcontrol(1)
    call MPI_Finalize(error)
    print "(a)", "done"
end program
