// Leaves MPI calls by exception and by longjmp, from an error handler, on 1 rank.
#include <csetjmp>
#include <initializer_list>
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

static MPI_Request awaited;

static void send_and_wait(int count)
{
    int sent[5] = {};
    MPI_Send(sent, count, MPI_INT, 0, count, comm);
    if (count == 5)
        MPI_Cancel(&awaited); // too late
    MPI_Wait(&awaited, MPI_STATUS_IGNORE);
}

static void finish_inside(MPI_Comm * /*comm*/, int * /*code*/, ...)
{
    static int count = 4;
    send_and_wait(count++);
}

static void carry_on(MPI_Comm * /*comm*/, int * /*code*/, ...)
{
}

// MPI refuses the second request, and so does not wait for the first.
static void wait_in_vain(MPI_Comm_errhandler_function *function)
{
    static int received[5];
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(function, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Irecv(received, 5, MPI_INT, 0, MPI_ANY_TAG, comm, &awaited);
    MPI_Request requests[] = {awaited, MPI_Request()};
#if OMPI_MAJOR_VERSION >= 5 || defined(MPI_ABI_VERSION)
    const int count = -1; // These crash on an invalid request, traced or not.
#else
    const int count = 2;
#endif
#if MPICH_NUMVERSION >= 40200000 || defined(MPI_ABI_VERSION)
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE); // It returns success once a handler has run.
#else
    CHECK(MPI_Waitall(count, requests, MPI_STATUSES_IGNORE) != MPI_SUCCESS);
#endif
    CHECK(requests[0] != MPI_REQUEST_NULL);
}

static void leave_a_wait()
{
    for (int count : {1, 2}) {
        throws = count == 1;
        leave([] { wait_in_vain(escape); });
        send_and_wait(count);
    }
    wait_in_vain(carry_on);
    send_and_wait(3);
    wait_in_vain(finish_inside);
    wait_in_vain(finish_inside);
}

int main()
{
    MPI_Init(nullptr, nullptr);
    throws = true;
    play("exceptions", leave_each_kind_of_call);
    throws = false;
    play("longjmp", leave_each_kind_of_call);
    PLAY(leave_a_wait);
    return MPI_Finalize();
}
