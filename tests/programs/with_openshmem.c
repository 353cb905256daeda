/* A program of OpenSHMEM, which it starts only if it is given an argument. */
#include <shmem.h>

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1)
        shmem_init();
    return 0;
}
