/* Turns a call's raw values into its named fields, as its shape says. */
#include "replay/thread.h"

static inline void find_subject(struct frame *frame, struct source *source, uint64_t handle,
                                uint64_t ticks)
{
    struct call *call = &frame->call;
    enum object_kind kind = shape_traits[call->function->info.shape].subject;
    frame->subject = frame->created = NULL;
    if (kind == OBJECT_KIND_COUNT)
        return;
    const struct binding *subject = frame->recent;
    if (!subject || !binding_is(subject, kind, handle, ticks))
        subject = frame->recent = objects_find(source->objects, kind, handle, ticks);
    frame->subject = subject;
    if (unlikely(!subject)) {
        if (frame->has_results && !shape_has(call->function->info.shape, TRAIT_ANY_SUBJECT))
            source->met_unknown_handle = true;
    } else if (kind == OBJECT_COMM) {
        call->comm = subject->comm;
    } else if (kind == OBJECT_WINDOW) {
        call->window = subject->window;
    } else {
        call->file = subject->file;
    }
}

static void find_created(struct frame *frame, const struct source *source, enum object_kind kind,
                         uint64_t begin, uint64_t end)
{
    const struct binding *created =
        objects_find(source->objects, kind, (uint64_t)frame->results[RESULT_CREATED], end);
    if (!frame->has_results || !created || created->created < begin)
        return;
    frame->created = created;
    if (kind == OBJECT_COMM)
        frame->call.new_comm = created->comm;
    else if (kind == OBJECT_WINDOW)
        frame->call.window = created->window;
    else
        frame->call.file = created->file;
}

static inline void set_peer(struct frame *frame, int rank, enum call_field role, int64_t peer)
{
    frame->call.has |= role;
    frame->call.peer = binding_peer(frame->subject, rank, peer);
    frame->call.local_peer = (int)peer;
}

static inline void set_bytes(struct frame *frame)
{
    frame->call.has |= HAS_BYTES;
    frame->call.bytes = (uint64_t)frame->args[ARG_BYTES];
}

static inline void set_displacement(struct frame *frame, enum call_field role)
{
    frame->call.has |= role;
    frame->call.displacement = frame->args[ARG_DISPLACEMENT];
}

static inline void set_assertion(struct frame *frame)
{
    frame->call.has |= HAS_ASSERTION;
    frame->call.assertion = (uint64_t)frame->args[ARG_ASSERTION] % ASSERT_LIMIT;
}

static inline void set_received(struct frame *frame, int64_t bytes)
{
    frame->call.has |= HAS_RECEIVED;
    frame->call.received = (uint64_t)bytes;
}

static inline void set_source(struct frame *frame, int rank, int64_t source, int64_t tag)
{
    frame->call.has |= HAS_SOURCE;
    frame->call.source = binding_peer(frame->subject, rank, source);
    frame->call.receive_tag = (int)tag;
}

static inline bool has_status(const struct frame *frame)
{
    unsigned mode = frame->call.function->info.mode;
    return frame->has_results && (mode == MODE_BLOCKING || mode == MODE_POLL);
}

static inline void resolve_message(struct frame *frame, int rank, enum shape shape)
{
    const int64_t *args = frame->args;
    const int64_t *results = frame->results;
    if (shape != SHAPE_RECEIVE_MATCHED) {
        set_peer(frame, rank, HAS_PEER | HAS_TAG, args[ARG_PEER]);
        frame->call.tag = (int)args[ARG_TAG];
    }
    if (shape == SHAPE_SEND || shape == SHAPE_SENDRECV)
        set_bytes(frame);
    if (shape == SHAPE_SENDRECV)
        set_source(frame, rank, args[ARG_SOURCE], args[ARG_RECEIVE_TAG]);
    if (shape != SHAPE_SEND && has_status(frame)) {
        set_source(frame, rank, results[RESULT_SOURCE], results[RESULT_TAG]);
        set_received(frame, results[RESULT_RECEIVED]);
    }
}

static inline void resolve_collective(struct frame *frame, int rank)
{
    unsigned variant = frame->call.function->info.variant;
    if (collective_has_root(variant))
        set_peer(frame, rank, HAS_ROOT, frame->args[ARG_PEER]);
    if (frame->has_results && variant != VARIANT_BARRIER) {
        frame->call.has |= HAS_BYTES;
        frame->call.bytes = (uint64_t)frame->results[RESULT_SENT];
        set_received(frame, frame->results[RESULT_RECEIVED]);
    }
}

static inline void resolve_atomic(struct frame *frame)
{
    struct call *call = &frame->call;
    uint64_t op = (uint64_t)frame->args[ARG_OPERATION] % 256;
    uint64_t datatype = (uint64_t)frame->args[ARG_OPERATION] / 256;
    call->has |= HAS_DATATYPE;
    call->datatype = datatype < DATATYPE_LIMIT ? datatype : DATATYPE_DERIVED;
    if (call->function->info.variant != VARIANT_COMPARE_AND_SWAP) {
        call->has |= HAS_OPERATOR;
        call->op = op < OPERATOR_LIMIT ? op : OPERATOR_OTHER;
    }
    if (call->function->info.variant != VARIANT_ACCUMULATE)
        set_received(frame, frame->args[ARG_FETCHED]);
}

static void resolve_file_access(struct frame *frame, enum shape shape)
{
    struct call *call = &frame->call;
    if (shape == SHAPE_FILE_SEEK) {
        uint64_t whence = (uint64_t)frame->args[ARG_WHENCE];
        set_displacement(frame, HAS_OFFSET | HAS_WHENCE);
        call->whence = MIN(whence, WHENCE_END);
        call->position = frame->has_results ? frame->results[RESULT_POSITION] : 0;
        return;
    }
    if (shape != SHAPE_FILE_SPLIT_END) {
        set_bytes(frame);
        set_displacement(frame, frame->args[ARG_OFFSET] >= 0 ? HAS_OFFSET : 0);
    }
    if (has_status(frame) || (shape == SHAPE_FILE_SPLIT_END && frame->has_results))
        set_received(frame, frame->results[RESULT_RECEIVED]);
}

/* A truncated receive fails, and still takes its message. */
static inline bool took_effect(const struct call *call)
{
    unsigned shape = call->function->info.shape;
    if (likely(!call->error))
        return call->count && !call->failed_poll;
    return call->error == ERROR_TRUNCATE && call->function->info.mode == MODE_BLOCKING &&
           (shape == SHAPE_RECEIVE || shape == SHAPE_SENDRECV || shape == SHAPE_RECEIVE_MATCHED);
}

void frame_resolve(struct frame *frame, struct source *source, uint64_t handle, uint64_t begin,
                   uint64_t end)
{
    struct call *call = &frame->call;
    const struct function_info *info = &call->function->info;
    const int64_t *args = frame->args;
    int rank = source->rank->number;
    frame->effective = took_effect(call);
    frame->has_results = frame->effective && !call->unfinished;
    call->peer = call->local_peer = call->source = PEER_NONE;
    find_subject(frame, source, handle, begin);

    switch ((enum shape)info->shape) {
    case SHAPE_ABORT:
        call->has |= HAS_CODE;
        call->code = (int)args[ARG_CODE];
        break;
    case SHAPE_SEND:
    case SHAPE_RECEIVE:
    case SHAPE_SENDRECV:
    case SHAPE_PROBE:
    case SHAPE_MATCH:
    case SHAPE_RECEIVE_MATCHED:
        resolve_message(frame, rank, info->shape);
        break;
    case SHAPE_COLLECTIVE:
        resolve_collective(frame, rank);
        if (collective_flows[info->variant] == FLOW_NEIGHBORS)
            call->group = source_lookup(source->groups, (uint64_t)args[ARG_NEIGHBORS]);
        break;
    case SHAPE_COMM_CREATE:
        find_created(frame, source, OBJECT_COMM, begin, end);
        break;
    case SHAPE_WIN_CREATE:
        find_created(frame, source, OBJECT_WINDOW, begin, end);
        if (info->variant != VARIANT_DYNAMIC) {
            set_bytes(frame);
            call->has |= HAS_UNIT;
            call->unit = (int)args[ARG_UNIT];
        }
        break;
    case SHAPE_WIN_ATTACH:
        set_bytes(frame);
        set_displacement(frame, HAS_DISPLACEMENT);
        break;
    case SHAPE_WIN_DETACH:
        set_displacement(frame, HAS_DISPLACEMENT);
        break;
    case SHAPE_ATOMIC:
        resolve_atomic(frame);
        /* fall through */
    case SHAPE_PUT:
    case SHAPE_GET:
        set_peer(frame, rank, HAS_TARGET, args[ARG_PEER]);
        set_displacement(frame, HAS_DISPLACEMENT);
        set_bytes(frame);
        break;
    case SHAPE_LOCK:
        set_assertion(frame);
        call->has |= HAS_LOCK_TYPE;
        call->exclusive = info->variant != VARIANT_ALL && args[ARG_EXCLUSIVE] == 1;
        /* fall through */
    case SHAPE_UNLOCK:
    case SHAPE_FLUSH:
    case SHAPE_FLUSH_LOCAL:
        set_peer(frame, rank, HAS_TARGET, info->variant == VARIANT_ALL ? PEER_ALL : args[ARG_PEER]);
        break;
    case SHAPE_ACCESS_BEGIN:
    case SHAPE_EXPOSURE_BEGIN:
        call->group = source_lookup(source->groups, (uint64_t)args[ARG_GROUP]);
        /* fall through */
    case SHAPE_FENCE:
        set_assertion(frame);
        break;
    case SHAPE_FILE_OPEN:
        find_created(frame, source, OBJECT_FILE, begin, end);
        break;
    case SHAPE_FILE_DELETE:
        call->path = source_lookup(source->texts, (uint64_t)args[ARG_TEXT]);
        break;
    case SHAPE_FILE_SEEK:
    case SHAPE_FILE_READ:
    case SHAPE_FILE_WRITE:
    case SHAPE_FILE_SPLIT_END:
        resolve_file_access(frame, info->shape);
        break;
    default:
        break;
    }
}
