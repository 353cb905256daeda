/* Turns a call's raw values into its named fields, as its shape says. */
#include "replay/thread.h"

static inline void find_subject(struct open_call *open_call, struct source *source, uint64_t handle,
                                uint64_t ticks)
{
    struct call *call = &open_call->call;
    enum object_kind kind = shape_traits[call->function->info.shape].subject;
    open_call->subject = open_call->created = NULL;
    if (kind == OBJECT_KIND_COUNT)
        return;
    const struct binding **recent =
        &open_call->recent[handle * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
    const struct binding *subject = *recent;
    if (!subject || !binding_is(subject, kind, handle, ticks))
        subject = *recent = objects_find(source->objects, kind, handle, ticks);
    open_call->subject = subject;
    if (unlikely(!subject)) {
        if (open_call->has_results && !shape_has(call->function->info.shape, TRAIT_ANY_SUBJECT))
            source->met_unknown_handle = true;
    } else if (kind == OBJECT_COMM) {
        call->comm = subject->comm;
    } else if (kind == OBJECT_WINDOW) {
        call->window = subject->window;
    } else {
        call->file = subject->file;
    }
}

static void find_created(struct open_call *open_call, const struct source *source,
                         enum object_kind kind, uint64_t begin, uint64_t end)
{
    const struct binding *created =
        objects_find(source->objects, kind, (uint64_t)open_call->results[RESULT_CREATED], end);
    if (!open_call->has_results || !created || created->created < begin)
        return;
    open_call->created = created;
    if (kind == OBJECT_COMM)
        open_call->call.new_comm = created->comm;
    else if (kind == OBJECT_WINDOW)
        open_call->call.window = created->window;
    else
        open_call->call.file = created->file;
}

static inline void set_peer(struct open_call *open_call, int rank, enum call_field role,
                            int64_t peer)
{
    open_call->call.has |= role;
    open_call->call.peer = binding_peer(open_call->subject, rank, peer);
    open_call->call.local_peer = (int)peer;
}

static inline void set_bytes(struct open_call *open_call)
{
    open_call->call.has |= HAS_BYTES;
    open_call->call.bytes = (uint64_t)open_call->args[ARG_BYTES];
}

static inline void set_displacement(struct open_call *open_call, enum call_field role)
{
    open_call->call.has |= role;
    open_call->call.displacement = open_call->args[ARG_DISPLACEMENT];
}

static void set_address(struct open_call *open_call, const struct source *source)
{
    open_call->call.has |= HAS_ADDRESS;
    open_call->call.displacement =
        symmetric_displacement(&source->symmetric, (uint64_t)open_call->args[ARG_ADDRESS]);
}

static inline void set_assertion(struct open_call *open_call)
{
    open_call->call.has |= HAS_ASSERTION;
    open_call->call.assertion = (uint64_t)open_call->args[ARG_ASSERTION] % ASSERT_LIMIT;
}

static inline void set_received(struct open_call *open_call, int64_t bytes)
{
    open_call->call.has |= HAS_RECEIVED;
    open_call->call.received = (uint64_t)bytes;
}

static inline void set_source(struct open_call *open_call, int rank, int64_t source, int64_t tag)
{
    open_call->call.has |= HAS_SOURCE;
    open_call->call.source = binding_peer(open_call->subject, rank, source);
    open_call->call.receive_tag = (int)tag;
}

static inline bool has_status(const struct open_call *open_call)
{
    unsigned mode = open_call->call.function->info.mode;
    return open_call->has_results && (mode == MODE_BLOCKING || mode == MODE_POLL);
}

static inline void resolve_message(struct open_call *open_call, int rank, enum shape shape)
{
    const int64_t *args = open_call->args;
    const int64_t *results = open_call->results;
    if (shape != SHAPE_RECEIVE_MATCHED) {
        set_peer(open_call, rank, HAS_PEER | HAS_TAG, args[ARG_PEER]);
        open_call->call.tag = (int)args[ARG_TAG];
    }
    if (shape == SHAPE_SEND || shape == SHAPE_SENDRECV)
        set_bytes(open_call);
    if (shape == SHAPE_SENDRECV)
        set_source(open_call, rank, args[ARG_SOURCE], args[ARG_RECEIVE_TAG]);
    if (shape != SHAPE_SEND && has_status(open_call)) {
        set_source(open_call, rank, results[RESULT_SOURCE], results[RESULT_TAG]);
        set_received(open_call, results[RESULT_RECEIVED]);
    }
}

static inline void resolve_collective(struct open_call *open_call, int rank)
{
    unsigned variant = open_call->call.function->info.variant;
    if (collective_has_root(variant))
        set_peer(open_call, rank, HAS_ROOT, open_call->args[ARG_PEER]);
    if (variant == VARIANT_ALLOCATE) {
        set_bytes(open_call);
    } else if (open_call->has_results && collective_flows[variant] != FLOW_BARRIER) {
        open_call->call.has |= HAS_BYTES;
        open_call->call.bytes = (uint64_t)open_call->results[RESULT_SENT];
        set_received(open_call, open_call->results[RESULT_RECEIVED]);
    }
}

static inline void resolve_atomic(struct open_call *open_call)
{
    struct call *call = &open_call->call;
    uint64_t op = (uint64_t)open_call->args[ARG_OPERATION] % 256;
    uint64_t datatype = (uint64_t)open_call->args[ARG_OPERATION] / 256;
    call->has |= HAS_DATATYPE;
    call->datatype = datatype < DATATYPE_LIMIT ? datatype : DATATYPE_DERIVED;
    if (call->function->info.variant != VARIANT_COMPARE_AND_SWAP || op == ATOMIC_COMPARE_SWAP) {
        call->has |= HAS_OPERATOR;
        call->op = op < OPERATOR_LIMIT ? op : OPERATOR_OTHER;
    }
    if (call->function->info.variant != VARIANT_ACCUMULATE)
        set_received(open_call, open_call->args[ARG_FETCHED]);
}

static void resolve_file_access(struct open_call *open_call, enum shape shape)
{
    struct call *call = &open_call->call;
    if (shape == SHAPE_FILE_SEEK) {
        uint64_t whence = (uint64_t)open_call->args[ARG_WHENCE];
        set_displacement(open_call, HAS_OFFSET | HAS_WHENCE);
        call->whence = MIN(whence, WHENCE_END);
        call->position = open_call->has_results ? open_call->results[RESULT_POSITION] : 0;
        return;
    }
    if (shape != SHAPE_FILE_SPLIT_END) {
        set_bytes(open_call);
        set_displacement(open_call, open_call->args[ARG_OFFSET] >= 0 ? HAS_OFFSET : 0);
    }
    if (has_status(open_call) || (shape == SHAPE_FILE_SPLIT_END && open_call->has_results))
        set_received(open_call, open_call->results[RESULT_RECEIVED]);
}

static inline bool took_effect(const struct call *call)
{
    if (likely(!call->error))
        return call->count && !call->failed_poll;
    return takes_effect_despite(call->error, &call->function->info);
}

void call_resolve(struct open_call *open_call, struct source *source, uint64_t handle,
                  uint64_t begin, uint64_t end)
{
    struct call *call = &open_call->call;
    const struct function_info *info = &call->function->info;
    const int64_t *args = open_call->args;
    int rank = source->rank->number;
    open_call->effective = took_effect(call);
    open_call->has_results = open_call->effective && !call->unfinished;
    call->peer = call->local_peer = call->source = PEER_NONE;
    find_subject(open_call, source, handle, begin);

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
        resolve_message(open_call, rank, info->shape);
        break;
    case SHAPE_COLLECTIVE:
        resolve_collective(open_call, rank);
        if (collective_flows[info->variant] == FLOW_NEIGHBORS)
            call->group = source_lookup(source->groups, (uint64_t)args[ARG_NEIGHBORS]);
        break;
    case SHAPE_COMM_CREATE:
        find_created(open_call, source, OBJECT_COMM, begin, end);
        break;
    case SHAPE_WIN_CREATE:
        find_created(open_call, source, OBJECT_WINDOW, begin, end);
        if (info->variant != VARIANT_DYNAMIC) {
            set_bytes(open_call);
            call->has |= HAS_UNIT;
            call->unit = (int)args[ARG_UNIT];
        }
        break;
    case SHAPE_WIN_ATTACH:
        set_bytes(open_call);
        set_displacement(open_call, HAS_DISPLACEMENT);
        break;
    case SHAPE_WIN_DETACH:
        set_displacement(open_call, HAS_DISPLACEMENT);
        break;
    case SHAPE_ATOMIC:
        resolve_atomic(open_call);
        /* fall through */
    case SHAPE_PUT:
    case SHAPE_GET:
        set_peer(open_call, rank, HAS_TARGET, args[ARG_PEER]);
        set_bytes(open_call);
        if (likely(!is_symmetric(call->window))) {
            set_displacement(open_call, HAS_DISPLACEMENT);
            break;
        }
        set_address(open_call, source);
        call->has |= info->variant == VARIANT_STRIDED ? HAS_STRIDE : 0;
        call->stride = call->has & HAS_STRIDE ? (int)CLAMP(args[ARG_STRIDE], INT_MIN, INT_MAX) : 1;
        break;
    case SHAPE_SET_LOCK:
    case SHAPE_CLEAR_LOCK:
        call->exclusive = true;
        call->peer = call->local_peer = PEER_ALL;
        /* fall through */
    case SHAPE_WAIT_UNTIL:
        set_address(open_call, source);
        break;
    case SHAPE_LOCK:
        set_assertion(open_call);
        call->has |= HAS_LOCK_TYPE;
        call->exclusive = info->variant != VARIANT_ALL && args[ARG_EXCLUSIVE] == 1;
        /* fall through */
    case SHAPE_UNLOCK:
    case SHAPE_FLUSH:
    case SHAPE_FLUSH_LOCAL:
        set_peer(open_call, rank, HAS_TARGET,
                 info->variant == VARIANT_ALL ? PEER_ALL : args[ARG_PEER]);
        break;
    case SHAPE_ACCESS_BEGIN:
    case SHAPE_EXPOSURE_BEGIN:
        call->group = source_lookup(source->groups, (uint64_t)args[ARG_GROUP]);
        /* fall through */
    case SHAPE_FENCE:
        set_assertion(open_call);
        break;
    case SHAPE_FILE_OPEN:
        find_created(open_call, source, OBJECT_FILE, begin, end);
        break;
    case SHAPE_FILE_DELETE:
        call->path = source_lookup(source->texts, (uint64_t)args[ARG_TEXT]);
        break;
    case SHAPE_FILE_SEEK:
    case SHAPE_FILE_READ:
    case SHAPE_FILE_WRITE:
    case SHAPE_FILE_SPLIT_END:
        resolve_file_access(open_call, info->shape);
        break;
    default:
        break;
    }
}
