/* On one rank: argv[1] rounds of calls that never repeat their arguments, with handles made and
 * freed on the way. Prints the peak memory, in KiB, after a tenth of them and at the end. */
#include <string.h>

#include "scenario.h"

static void print_peak(void)
{
    char line[256];
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(status != NULL);
    while (fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            printf("%ld\n", strtol(line + 6, NULL, 10));
    fclose(status);
}

int main(int argc, char **argv)
{
    static char out[64], in[64];
    MPI_Init(&argc, &argv);
    long rounds = strtol(argv[1], NULL, 10);
    for (long i = 0; i < rounds; i++) {
        MPI_Request request[2];
        MPI_Datatype type;
        int tag = (int)(i * 7919 % 32749);
        if (i % 100 == 0)
            MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Type_contiguous((int)(i % 64), MPI_CHAR, &type);
        MPI_Type_commit(&type);
        MPI_Irecv(in, sizeof in, MPI_CHAR, 0, tag, comm, &request[0]);
        MPI_Isend(out, 1, type, 0, tag, comm, &request[1]);
        MPI_Waitall(2, request, MPI_STATUSES_IGNORE);
        MPI_Type_free(&type);
        if (i % 100 == 99)
            MPI_Comm_free(&comm);
        if (i == rounds / 10 || i == rounds - 1)
            print_peak();
    }
    return MPI_Finalize();
}
