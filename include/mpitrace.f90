! Marks that a Fortran program puts in its own trace: regions, values, pause and resume.
!
! Compile this file with the program. It finds the tracer when the program runs; where there is
! none, each subroutine does nothing. mpitrace.h describes them. Trailing blanks are not part of a
! name.
module mpitrace
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: mpitrace_region_begin, mpitrace_region_end, mpitrace_value
    public :: mpitrace_pause, mpitrace_resume

    interface mpitrace_value
        module procedure double_value, float_value, int32_value, int64_value
    end interface

    ! As enum mpitrace_request.
    enum, bind(c)
        enumerator :: to_begin, to_end, to_sample, to_pause, to_resume
    end enum

    abstract interface
        subroutine entry_function(what, name, length, sample) bind(c)
            import :: c_int, c_char, c_size_t, c_double
            integer(c_int), value :: what
            character(kind=c_char), intent(in) :: name(*)
            integer(c_size_t), value :: length
            real(c_double), value :: sample
        end subroutine
    end interface

    interface
        type(c_ptr) function dlsym(library, name) bind(c, name="dlsym")
            import :: c_ptr, c_char
            type(c_ptr), value :: library
            character(kind=c_char), intent(in) :: name(*)
        end function
    end interface

    ! 0 until it has been looked for, and -1 if there is none. One word, so that threads may race.
    integer(c_intptr_t), volatile, save :: entry_address = 0

contains

    ! Recursive, so that no compiler shares its variables among threads.
    recursive subroutine request(what, name, sample)
        integer(c_int), intent(in) :: what
        character(*), intent(in) :: name
        real(c_double), intent(in) :: sample
        integer(c_intptr_t) :: address
        type(c_funptr), pointer :: variable
        procedure(entry_function), pointer :: tracer

        address = entry_address
        if (address == 0) then
            address = transfer(dlsym(c_null_ptr, "mpitrace_entry" // c_null_char), address)
            if (address == 0) address = -1
            entry_address = address
        end if
        if (address == -1) return
        call c_f_pointer(transfer(address, c_null_ptr), variable)
        call c_f_procpointer(variable, tracer)
        call tracer(what, name, int(len_trim(name), c_size_t), sample)
    end subroutine

    recursive subroutine mpitrace_region_begin(name)
        character(*), intent(in) :: name
        call request(to_begin, name, 0.0_c_double)
    end subroutine

    recursive subroutine mpitrace_region_end(name)
        character(*), intent(in) :: name
        call request(to_end, name, 0.0_c_double)
    end subroutine

    recursive subroutine double_value(name, sample)
        character(*), intent(in) :: name
        real(c_double), intent(in) :: sample
        call request(to_sample, name, sample)
    end subroutine

    recursive subroutine float_value(name, sample)
        character(*), intent(in) :: name
        real(c_float), intent(in) :: sample
        call request(to_sample, name, real(sample, c_double))
    end subroutine

    recursive subroutine int32_value(name, sample)
        character(*), intent(in) :: name
        integer(c_int32_t), intent(in) :: sample
        call request(to_sample, name, real(sample, c_double))
    end subroutine

    recursive subroutine int64_value(name, sample)
        character(*), intent(in) :: name
        integer(c_int64_t), intent(in) :: sample
        call request(to_sample, name, real(sample, c_double))
    end subroutine

    recursive subroutine mpitrace_pause()
        call request(to_pause, "", 0.0_c_double)
    end subroutine

    recursive subroutine mpitrace_resume()
        call request(to_resume, "", 0.0_c_double)
    end subroutine

end module
