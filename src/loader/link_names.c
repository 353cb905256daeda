/* Keeps libmpitrace.so among the libraries of a program that is linked with --as-needed.
 *
 * A linker drops a library that defines nothing which the program calls. These definitions are in a
 * section that is never loaded, which gives them the value 0. A linker counts such a symbol, and
 * the dynamic linker passes over it. */

#define LINK_NAME(name) ".globl " #name "\n.type " #name ", %function\n" #name ":\n"

/* clang-format off */
__asm__(".pushsection .mpitrace.link_names, \"\", %progbits\n"
        LINK_NAME(MPI_Init)
        LINK_NAME(MPI_Init_thread)
        LINK_NAME(mpi_init_)
        LINK_NAME(mpi_init_thread_)
        LINK_NAME(mpi_init_f08_)
        LINK_NAME(mpi_init_thread_f08_)
        LINK_NAME(shmem_init)
        LINK_NAME(shmem_init_thread)
        ".byte 0\n"
        ".popsection");
/* clang-format on */
