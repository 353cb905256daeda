#include "wrappers/mpi_p2p_wrappers.h"

/* A truncated receive has still taken its message, though how much arrived is not defined. */
ALWAYS_INLINE void found_end(struct mpi_call *call, const void *found, uint64_t message)
{
    if (unlikely(call->error) && error_class_of(call->error) != ERROR_TRUNCATE) {
        plain_end(call);
        return;
    }
    MPI_Status status = status_at(found, 0);
    int source = peer_of(status.MPI_SOURCE);
    end_with(call,
             (int64_t[]){[RESULT_HANDLE] = (int64_t)message,
                         [RESULT_RECEIVED] = call->error || source < 0 ? 0 : status_bytes(&status),
                         [RESULT_SOURCE] = source,
                         [RESULT_TAG] = tag_of(status.MPI_TAG)},
             FIELD_COUNT);
}

void receive_end(struct mpi_call *call, const void *status)
{
    found_end(call, status, 0);
}

void partitioned_send_begin(struct mpi_call *call, int partitions, int64_t count, MPI_Datatype type,
                            int rank, int tag, MPI_Comm comm)
{
    send_begin(call, (int64_t)((uint64_t)partitions * (uint64_t)count), type, rank, tag, comm);
}

void sendrecv_begin(struct mpi_call *call, int64_t count, MPI_Datatype type, int rank, int tag,
                    int source, int receive_tag, MPI_Comm comm)
{
    begin_with(call, HANDLE(comm),
               (int64_t[]){peer_of(rank), tag, bytes_to(call, rank, count, type), peer_of(source),
                           tag_of(receive_tag)},
               FIELD_COUNT);
}

void exchange_end(struct mpi_call *call, int64_t count, MPI_Datatype type, int source,
                  const void *request)
{
    if (EXCHANGES_HAVE_STATUS || call->error || source == MPI_PROC_NULL) {
        receive_request_end(call, source, request, TRACKED);
        return;
    }
    uint64_t handle = HANDLE(request_at(call, request, 0));
    struct request *exchange = request_track(call, handle, NULL);
    if (exchange) {
        exchange->has_bytes = false;
        exchange->room = count > 0 ? bytes_of(count, datatype_learn(type)) : 0;
    }
    end_with(call,
             (int64_t[]){[RESULT_HANDLE] = (int64_t)handle, [RESULT_VARIABLE] = (intptr_t)request},
             2);
}

static MPI_Message message_in(const struct mpi_call *call, const void *variable)
{
    return FROM_FORTRAN(call->binding, Message, variable, 0) * (const MPI_Message *)variable;
}

void match_end(struct mpi_call *call, const int *flag, const void *message, const void *status)
{
    if (!end_if_failed_poll(call, flag))
        found_end(call, status, call->error || !message ? 0 : HANDLE(message_in(call, message)));
}

void matched_begin(struct mpi_call *call, MPI_Message message)
{
    begin_with(call, 0, (int64_t[]){[ARG_MESSAGE] = (int64_t)HANDLE(message)}, 1);
}

void matched_request_end(struct mpi_call *call, const void *request)
{
    bool from_nobody = (uint64_t)call->base.args[ARG_MESSAGE] == HANDLE(MPI_MESSAGE_NO_PROC);
    receive_request_end(call, from_nobody ? MPI_PROC_NULL : 0, request, TRACKED);
}
