// Leaves MPI calls by exception and by longjmp, from an error handler, on 1 rank.
#include <csetjmp>
#include <stdexcept>

#include "scenario.h"

static std::jmp_buf landing;
static bool throws;

static void escape(MPI_Comm * /*comm*/, int * /*code*/, ...)
{
    if (throws)
        throw std::runtime_error("from the handler");
    std::longjmp(landing, 1); // NOLINT(cert-err52-cpp)
}

template <typename Call> static void leave(Call call)
{
    try {
        if (setjmp(landing) == 0) { // NOLINT(cert-err52-cpp)
            call();
            CHECK(false);
        }
    } catch (const std::runtime_error &) {
        CHECK(throws);
    }
}

static int leave_a_query(MPI_Comm /*comm*/, int /*key*/, void * /*value*/, void * /*state*/)
{
    leave([] { MPI_Comm_rank(comm, nullptr); });
    return MPI_Barrier(MPI_COMM_SELF);
}

static void leave_each_kind_of_call()
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(escape, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    int flag;
    leave([] { MPI_Send(nullptr, 0, MPI_INT, 99, 1, comm); });
    leave([&] { MPI_Iprobe(99, 1, comm, &flag, MPI_STATUS_IGNORE); });
    leave([] { MPI_Comm_rank(comm, nullptr); });
    MPI_Barrier(comm);

    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave_a_query, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, nullptr);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key);
}

int main()
{
    MPI_Init(nullptr, nullptr);
    throws = true;
    play("exceptions", leave_each_kind_of_call);
    throws = false;
    play("longjmp", leave_each_kind_of_call);
    return MPI_Finalize();
}
