/* Every way to send and receive a message, on 2 ranks. Rank 0 sends unless both do. */
#include "scenario.h"

static char out[256], in[8][256];

static void send(int bytes, int tag)
{
    MPI_Send(out, bytes, MPI_CHAR, 1, tag, comm);
}

static void post(int tag, MPI_Request *request)
{
    MPI_Irecv(in[tag % 8], sizeof *in, MPI_CHAR, 0, tag, comm, request);
}

static void send_modes(void)
{
    MPI_Request request[8];
    for (int tag = 0; rank == 1 && tag < 8; tag++)
        post(tag, &request[tag]);
    untraced_barrier();
    if (rank == 1) {
        MPI_Waitall(8, request, MPI_STATUSES_IGNORE);
        return;
    }
    MPI_Send(out, 1, MPI_CHAR, 1, 0, comm);
    MPI_Bsend(out, 2, MPI_CHAR, 1, 1, comm);
    MPI_Ssend(out, 3, MPI_CHAR, 1, 2, comm);
    MPI_Rsend(out, 4, MPI_CHAR, 1, 3, comm);
    MPI_Isend(out, 5, MPI_CHAR, 1, 4, comm, &request[0]);
    MPI_Ibsend(out, 6, MPI_CHAR, 1, 5, comm, &request[1]);
    MPI_Issend(out, 7, MPI_CHAR, 1, 6, comm, &request[2]);
    MPI_Irsend(out, 8, MPI_CHAR, 1, 7, comm, &request[3]);
    MPI_Waitall(4, request, MPI_STATUSES_IGNORE);
}

static void wildcards(void)
{
    MPI_Status status;
    MPI_Request request;
    if (rank == 0) {
        send(3, 11);
        send(0, 12);
        send(5, 13);
        return;
    }
    MPI_Recv(in, 99, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &status);
    CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == 11);
    MPI_Recv(in, 99, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    MPI_Irecv(in, 99, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Three ints go out of a type with gaps, and fill one and a half of the receiver's type. */
static void derived_types(void)
{
    MPI_Datatype type;
    MPI_Request request;
    MPI_Type_vector(3 - rank, 1, 4, MPI_INT, &type);
    MPI_Type_commit(&type);
    if (rank == 0)
        MPI_Isend(out, 1, type, 1, 0, comm, &request);
    else
        MPI_Irecv(in, 2, type, 0, 0, comm, &request);
    MPI_Type_free(&type);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void exchanges(void)
{
    MPI_Sendrecv(out, 2 + rank, MPI_CHAR, 1 - rank, 20 + rank, in, 99, MPI_CHAR, MPI_ANY_SOURCE,
                 MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(in, 2, MPI_INT, 1 - rank, 22, 1 - rank, 22, comm, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 4, MPI_CHAR, rank ? MPI_PROC_NULL : 1, 23, in, 99, MPI_CHAR,
                 rank ? 0 : MPI_PROC_NULL, 23, comm, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 5, MPI_CHAR, 0, 24, in, 99, MPI_CHAR, 0, 24, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
}

enum {
    FORMS = 8
};

/* Finishes request[2] with one form of Wait or Test. The others are null or inactive. */
static void finish(int form, MPI_Request request[3], MPI_Status *statuses)
{
    MPI_Status *status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses;
    int done = 0;
    int index[3] = {2};
    if (form == 0)
        MPI_Wait(&request[2], status);
    if (form == 1)
        MPI_Waitall(3, request, statuses);
    if (form == 2)
        MPI_Waitany(3, request, index, status);
    if (form == 3)
        MPI_Waitsome(3, request, &done, index, statuses);
    while (form == 4 && !done)
        MPI_Test(&request[2], &done, status);
    while (form == 5 && !done)
        MPI_Testall(3, request, &done, statuses);
    while (form == 6 && !done)
        MPI_Testany(3, request, index, &done, status);
    while (form == 7 && !done)
        MPI_Testsome(3, request, &done, index, statuses);
    CHECK(index[0] == 2);
}

/* Each form with statuses, then each without. Message i has the tag i and i + 1 bytes. */
static void completions(void)
{
    MPI_Status statuses[3];
    for (int i = 0; i < 2 * FORMS; i++) {
        MPI_Request request[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        if (rank == 0)
            MPI_Isend(out, i + 1, MPI_CHAR, 1, i, comm, &request[2]);
        else
            post(i, &request[2]);
        finish(i % FORMS, request, i < FORMS ? statuses : MPI_STATUSES_IGNORE);
        CHECK(request[2] == MPI_REQUEST_NULL);
        CHECK(rank == 0 || i >= FORMS || statuses[i == 1 || i == 5 ? 2 : 0].MPI_TAG == i);
    }
}

static void persistent_completions(void)
{
    MPI_Status statuses[3];
    MPI_Request request[3] = {MPI_REQUEST_NULL};
    MPI_Recv_init(in, 1, MPI_CHAR, 0, 99, comm, &request[1]);
    if (rank == 0)
        MPI_Send_init(out, 6, MPI_CHAR, 1, 30, comm, &request[2]);
    else
        MPI_Recv_init(in, 99, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request[2]);
    for (int i = 0; i < 2 * FORMS; i++) {
        MPI_Start(&request[2]);
        finish(i % FORMS, request, i < FORMS ? statuses : MPI_STATUSES_IGNORE);
    }
    MPI_Wait(&request[2], MPI_STATUS_IGNORE);
    MPI_Request_free(&request[1]);
    MPI_Request_free(&request[2]);
}

static void persistent_modes(void)
{
    MPI_Request request[3];
    if (rank == 0) {
        untraced_barrier();
        MPI_Bsend_init(out, 1, MPI_CHAR, 1, 0, comm, &request[0]);
        MPI_Ssend_init(out, 2, MPI_CHAR, 1, 1, comm, &request[1]);
        MPI_Rsend_init(out, 3, MPI_CHAR, 1, 2, comm, &request[2]);
        MPI_Startall(3, request);
    } else {
        for (int tag = 0; tag < 3; tag++)
            MPI_Recv_init(in[tag], 99, MPI_CHAR, 0, tag, comm, &request[tag]);
        MPI_Startall(3, request);
        untraced_barrier();
    }
    MPI_Waitall(3, request, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 3; i++)
        MPI_Request_free(&request[i]);
}

/* Of three receives, the first has no message until the other two are done. */
static void partial_completions(void)
{
    MPI_Request request[3];
    int count;
    int index[3];
    if (rank == 0) {
        send(2, 1);
        send(3, 2);
        untraced_barrier();
        send(1, 0);
        return;
    }
    for (int tag = 0; tag < 3; tag++)
        post(tag, &request[tag]);
    for (int i = 1; i < 3; i++)
        for (int done = 0; !done;)
            PMPI_Request_get_status(request[i], &done, MPI_STATUS_IGNORE);
    MPI_Testall(3, request, &count, MPI_STATUSES_IGNORE);
    CHECK(!count);
    MPI_Waitsome(3, request, &count, index, MPI_STATUSES_IGNORE);
    CHECK(count == 2);
    untraced_barrier();
    MPI_Waitany(3, request, index, MPI_STATUS_IGNORE);
    MPI_Waitany(3, request, index, MPI_STATUS_IGNORE);
    CHECK(index[0] == MPI_UNDEFINED);
}

static void peeked(void)
{
    MPI_Request request;
    if (rank == 0) {
        send(4, 1);
        return;
    }
    post(1, &request);
    for (int done = 0; !done;)
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void cancelled(void)
{
    MPI_Request request;
    MPI_Status status;
    int flag;
    if (rank == 0) {
        send(4, 2);
        return;
    }
    post(1, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Probe(0, 2, comm, MPI_STATUS_IGNORE);
    post(2, &request);
    MPI_Cancel(&request); /* too late */
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(!flag);
}

static void freed(void)
{
    MPI_Request request;
    if (rank == 0) {
        MPI_Issend(out, 4, MPI_CHAR, 1, 1, comm, &request);
        MPI_Request_free(&request);
    }
    untraced_barrier();
    if (rank == 1)
        MPI_Recv(in, 99, MPI_CHAR, 0, 1, comm, MPI_STATUS_IGNORE);
}

/* The messages are received in the opposite order to their probes. */
static void matched_probes(void)
{
    MPI_Message message[2];
    MPI_Request request;
    if (rank == 0) {
        send(3, 1);
        send(5, 2);
        return;
    }
    MPI_Mprobe(MPI_ANY_SOURCE, 1, comm, &message[0], MPI_STATUS_IGNORE);
    for (int found = 0; !found;)
        MPI_Improbe(0, MPI_ANY_TAG, comm, &found, &message[1], MPI_STATUS_IGNORE);
    MPI_Imrecv(in[1], 99, MPI_CHAR, &message[1], &request);
    MPI_Mrecv(in[0], 99, MPI_CHAR, &message[0], MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Small sends are complete at once, and MPIs give all of them one handle. */
static void shared_handles(void)
{
    MPI_Request request[4];
    for (int tag = 0; rank == 1 && tag < 3; tag++)
        MPI_Recv(in, 99, MPI_CHAR, 0, tag, comm, MPI_STATUS_IGNORE);
    if (rank == 1)
        return;
    MPI_Isend(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, comm, &request[3]);
    for (int tag = 0; tag < 3; tag++)
        MPI_Isend(out, tag + 1, MPI_CHAR, 1, tag, comm, &request[tag]);
    MPI_Wait(&request[1], MPI_STATUS_IGNORE);
    MPI_Wait(&request[3], MPI_STATUS_IGNORE);
    MPI_Wait(&request[2], MPI_STATUS_IGNORE);
    MPI_Wait(&request[0], MPI_STATUS_IGNORE);
}

/* Requests of each kind follow one another through one variable, and are finished as copies. */
static void recycled_handles(void)
{
    for (int i = 0; i < 50; i++) {
        MPI_Request request;
        if (i % 2 == rank)
            MPI_Issend(out, i, MPI_CHAR, 1 - rank, i, comm, &request);
        else
            MPI_Irecv(in, 99, MPI_CHAR, 1 - rank, i, comm, &request);
        MPI_Request copy = request;
        MPI_Wait(&copy, MPI_STATUS_IGNORE);
    }
}

static void null_peers(void)
{
    MPI_Request request[3];
    MPI_Message message;
    MPI_Send(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, comm);
    MPI_Recv(in, 1, MPI_CHAR, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE);
    MPI_Isend(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, comm, &request[0]);
    MPI_Irecv(in, 1, MPI_CHAR, MPI_PROC_NULL, 0, comm, &request[1]);
    MPI_Recv_init(in, 1, MPI_CHAR, MPI_PROC_NULL, 0, comm, &request[2]);
    MPI_Start(&request[2]);
    MPI_Waitall(3, request, MPI_STATUSES_IGNORE);
    MPI_Request_free(&request[2]);
    MPI_Mprobe(MPI_PROC_NULL, 0, comm, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 1, MPI_CHAR, &message, MPI_STATUS_IGNORE);
}

static void failures(void)
{
    MPI_Request request;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK(error_class(MPI_Send(out, 1, MPI_CHAR, 99, 0, comm)) == MPI_ERR_RANK);
    CHECK(error_class(MPI_Isend(out, 1, MPI_DATATYPE_NULL, 0, 0, comm, &request)) == MPI_ERR_TYPE);
    CHECK(error_class(MPI_Recv(in, -1, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE)) == MPI_ERR_COUNT);
    CHECK(error_class(MPI_Bcast(in, 1, MPI_CHAR, 99, comm)) == MPI_ERR_ROOT);
}

int main(int argc, char **argv)
{
    static char buffer[4096];
    MPI_Init(&argc, &argv);
    MPI_Buffer_attach(buffer, sizeof buffer);
    PLAY(send_modes);
    PLAY(wildcards);
    PLAY(derived_types);
    PLAY(exchanges);
    PLAY(completions);
    PLAY(persistent_completions);
    PLAY(persistent_modes);
    PLAY(partial_completions);
    PLAY(peeked);
    PLAY(cancelled);
    PLAY(freed);
    PLAY(matched_probes);
    PLAY(shared_handles);
    PLAY(recycled_handles);
    PLAY(null_peers);
    PLAY(failures);
    return MPI_Finalize();
}
