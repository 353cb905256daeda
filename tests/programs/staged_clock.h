/* A clock that moves only when the program says so, and a PMPI layer that lets the program act
 * inside MPI_Iprobe. The tracer goes by this clock under MPITRACE_CLOCK=monotonic. Unless
 * REAL_JIFFIES is set, it also finds no coarse clock, which makes a run the same every time. */
#include <mpi.h>
#include <stdint.h>

enum {
    TAG = 7
};

/* The first call takes over the calling thread's CLOCK_MONOTONIC. Returns the new time. */
uint64_t pass_time(uint64_t nanoseconds);

/* How often that thread has read the clock since. */
uint64_t clock_reads(void);

/* The next MPI_Iprobe calls this. */
extern void (*inside_next_probe)(void);

/* These send three integers to rank 0 with TAG, past the tracer. */
void send_to_self(MPI_Comm comm);
void send_to_self_in_world(void);
