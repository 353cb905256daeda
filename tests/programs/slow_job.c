/* Makes a call a minute for an hour and is killed. The hour is simulated: link with -rdynamic. */
#include <mpi.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static _Atomic long minutes;

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    tp->tv_sec += clock_id == CLOCK_MONOTONIC ? 60 * minutes : 0;
    return result;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    for (int i = 0; i < 60; i++) {
        minutes++;
        MPI_Barrier(MPI_COMM_SELF);
    }
    return raise(SIGKILL);
}
