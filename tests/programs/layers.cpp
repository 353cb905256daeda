// A solver above a layer of wrappers, on 2 ranks. Rank 1 is late in Pressure::solve, and rank 0
// in smooth. Then two functions call the layer in a tight loop, in which few calls can have a
// stack.
#include <ctime>
#include <unistd.h>

#include <mpi.h>

static int rank;

namespace layer
{
template <typename Value> struct Sum {
    static void in_place(Value *values, int count)
    {
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); /* sum */
    }
};

void share(int count)
{
    static char bytes[8];
    MPI_Bcast(bytes, count, MPI_CHAR, 0, MPI_COMM_SELF); /* share */
}
} // namespace layer

template <int Size> struct Pressure {
    double values[Size] = {};
    void solve()
    {
        usleep(rank ? 30000 : 1000);
        layer::Sum<double>::in_place(values, Size); /* solve */
    }
};

static void check()
{
    double residual = 0;
    usleep(1000);
    layer::Sum<double>::in_place(&residual, 1);
    layer::Sum<double>::in_place(&residual, 1);
}

static void assemble()
{
    usleep(60000);
    layer::share(0); /* assemble */
}

static void relax(clock_t duration)
{
    for (clock_t end = clock() + duration; clock() < end;)
        for (volatile int i = 0; i < 100000; i++) {
        }
}

static void smooth()
{
    relax(rank ? 0 : CLOCKS_PER_SEC / 25);
    layer::share(0); /* smooth */
}

static void often()
{
    layer::share(1);
}

static void seldom()
{
    layer::share(8);
}

int main()
{
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    Pressure<4> pressure;
    for (int step = 0; step < 10; step++) {
        pressure.solve();
        check();
    }
    for (int step = 0; step < 6; step++) {
        layer::share(0);
        assemble();
        smooth();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int i = 0; i < 100000; i++) {
        often();
        if (i % 4 == 0)
            seldom();
    }
    MPI_Finalize();
}
