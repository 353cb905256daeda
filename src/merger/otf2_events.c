/* The pass that writes events as OTF2 records: calls with their attributes, regions, values and
 * pauses. It needs no edges, so a worker writes one whole rank after another. */
#include "merger/otf2_events.h"

struct rank_writer {
    struct archive *archive;
    int rank;
    struct timeline *timelines; /* one for each thread; NULL between two ranks */
    GHashTable *places;         /* this rank's, in each group that was asked about */
    struct sample_feed samples;
};

static uint32_t use_text(struct archive *archive, enum text_use use, const struct text *text)
{
    if (!archive->text_used[use][text->id])
        archive->text_used[use][text->id] = true;
    return otf2_text_ref(archive->run, use, text->id);
}

__attribute__((noinline)) static void write_metric(struct timeline *t, const struct event *event)
{
    guint count = t->counter_count;
    if (!event->counters) {
        t->archive->counters_missing = true;
        return;
    }
    OTF2_Type types[MAX_COUNTERS];
    OTF2_MetricValue values[MAX_COUNTERS];
    for (guint i = 0; i < count; i++) {
        types[i] = OTF2_TYPE_INT64;
        values[i].signed_int = event->counters[i];
    }
    OTF2_EvtWriter_Metric(AT(t), METRIC_COUNTERS, count, types, values);
}

static inline void write_counters(struct timeline *t, const struct event *event)
{
    if (t->counter_count)
        write_metric(t, event);
}

static void add_window_and_target(struct timeline *t, const struct call *call)
{
    if (call->window)
        OTF2_AttributeList_AddRmaWinRef(t->attributes, ATTRIBUTE_WINDOW, call->window->id);
    if (call->has & HAS_TARGET && call->local_peer >= 0)
        OTF2_AttributeList_AddUint32(t->attributes, ATTRIBUTE_TARGET, call->local_peer);
    if (call->has & HAS_DISPLACEMENT)
        OTF2_AttributeList_AddInt64(t->attributes, ATTRIBUTE_DISPLACEMENT, call->displacement);
}

/* What the records of a call that failed or hung would have said. */
__attribute__((cold)) static void add_intent(struct timeline *t, const struct call *call)
{
    add_window_and_target(t, call);
    if (call->comm)
        OTF2_AttributeList_AddCommRef(t->attributes, ATTRIBUTE_COMM, call->comm->id);
    if (call->has & (HAS_PEER | HAS_ROOT) && call->local_peer >= 0)
        OTF2_AttributeList_AddUint32(t->attributes, ATTRIBUTE_PEER, call->local_peer);
    if (call->has & HAS_TAG)
        OTF2_AttributeList_AddInt32(t->attributes, ATTRIBUTE_TAG, call->tag);
    if (call->has & HAS_DATATYPE)
        otf2_add_atomic(t, call->op, call->datatype);
}

__attribute__((noinline)) static void add_address(struct timeline *t, const struct call *call)
{
    struct symmetric_name address =
        symmetric_name(t->archive->run, call->displacement, call->block);
    gpointer string = g_hash_table_lookup(t->archive->addresses, address.name);
    OTF2_AttributeList_AddStringRef(t->attributes, ATTRIBUTE_ADDRESS, GPOINTER_TO_UINT(string));
    OTF2_AttributeList_AddInt64(t->attributes, ATTRIBUTE_DISPLACEMENT, address.offset);
}

static void add_arguments(struct timeline *t, const struct call *call)
{
    unsigned shape = call->function->info.shape;
    /* Most calls have a site, and OTF2's typed function would cost each one more call. */
    if (call->site)
        OTF2_AttributeList_AddAttribute(
            t->attributes, ATTRIBUTE_SITE, OTF2_TYPE_SOURCE_CODE_LOCATION,
            (OTF2_AttributeValue){.sourceCodeLocationRef = call->site->id});
    const struct site *stack = call_recorded_stack(call);
    if (stack && stack->caller)
        OTF2_AttributeList_AddStringRef(t->attributes, ATTRIBUTE_STACK,
                                        t->archive->stacks[stack->id]);
    if (call->error || call->unfinished)
        add_intent(t, call);
    else if (shape == SHAPE_FLUSH || shape == SHAPE_FLUSH_LOCAL || shape == SHAPE_WIN_ATTACH ||
             shape == SHAPE_WIN_DETACH || shape == SHAPE_WIN_OTHER)
        add_window_and_target(t, call);

    bool has_size = shape == SHAPE_WIN_ATTACH || call->function->info.variant == VARIANT_ALLOCATE;
    if (!(call->has & (HAS_ASSERTION | HAS_UNIT | HAS_CODE | HAS_ADDRESS)) && !has_size)
        return;
    if (call->has & HAS_ADDRESS)
        add_address(t, call);
    if (call->has & HAS_ASSERTION)
        OTF2_AttributeList_AddStringRef(t->attributes, ATTRIBUTE_ASSERTION,
                                        t->archive->assertions[call->assertion % ASSERT_LIMIT]);
    if (call->has & HAS_BYTES && (shape == SHAPE_WIN_CREATE || has_size))
        OTF2_AttributeList_AddUint64(t->attributes, ATTRIBUTE_SIZE, call->bytes);
    if (call->has & HAS_UNIT)
        OTF2_AttributeList_AddInt32(t->attributes, ATTRIBUTE_UNIT, call->unit);
    if (call->has & HAS_CODE)
        OTF2_AttributeList_AddInt32(t->attributes, ATTRIBUTE_CODE, call->code);
}

static void add_outcome(struct timeline *t, const struct call *call)
{
    if (call->error)
        OTF2_AttributeList_AddStringRef(
            t->attributes, ATTRIBUTE_ERROR,
            t->archive->errors[call->error < ERROR_LIMIT ? call->error : ERROR_OTHER]);
    if (call->unfinished)
        otf2_add_flag(t, ATTRIBUTE_UNFINISHED);
    if (call->failed_poll)
        OTF2_AttributeList_AddUint64(t->attributes, ATTRIBUTE_POLLS, call->count);
}

__attribute__((noinline)) static uint32_t place_in(struct rank_writer *writer,
                                                   const struct group *group)
{
    gpointer known = NULL;
    if (!group || g_hash_table_lookup_extended(writer->places, group, NULL, &known))
        return GPOINTER_TO_UINT(known);
    int place = 0;
    while (place < group->size - 1 && group->members[place] != writer->rank)
        place++;
    g_hash_table_insert(writer->places, (gpointer)group, GINT_TO_POINTER(place));
    return place;
}

/* The records of calls that succeed without starting or finishing anything. */
static void write_effect(struct rank_writer *writer, struct timeline *t, const struct call *call)
{
    static const OTF2_IoSeekOption whences[] = {OTF2_IO_SEEK_FROM_START, OTF2_IO_SEEK_FROM_CURRENT,
                                                OTF2_IO_SEEK_FROM_END};
    unsigned shape = call->function->info.shape;
    if (shape == SHAPE_WIN_SYNC && call->window && !call->window->comm->foreign)
        OTF2_EvtWriter_RmaSync(AT(t), call->window->id, place_in(writer, call->window->comm->group),
                               OTF2_RMA_SYNC_TYPE_MEMORY);
    else if (shape == SHAPE_SET_LOCK && call->window && call->failed_poll)
        OTF2_EvtWriter_RmaTryLock(AT(t), call->window->id, OTF2_UNDEFINED_UINT32,
                                  (uint64_t)call->displacement, OTF2_LOCK_EXCLUSIVE);
    else if (shape == SHAPE_SET_LOCK && call->window && call->function->info.mode != MODE_POLL)
        OTF2_EvtWriter_RmaAcquireLock(AT(t), call->window->id, OTF2_UNDEFINED_UINT32,
                                      (uint64_t)call->displacement, OTF2_LOCK_EXCLUSIVE);
    else if (shape == SHAPE_FILE_SEEK && call->file)
        OTF2_EvtWriter_IoSeek(AT(t), call->file->id, call->displacement, whences[call->whence],
                              call->position);
    else if (shape == SHAPE_FILE_DELETE && call->path)
        OTF2_EvtWriter_IoDeleteFile(AT(t), IO_PARADIGM_MPI,
                                    use_text(t->archive, TEXT_PATH, call->path));
}

/* As in Score-P's archives, a wait has its record as it begins, and shmem_set_lock as it ends. */
__attribute__((noinline)) static void enter_with_address(struct timeline *t,
                                                         const struct event *event)
{
    const struct call *call = event->call;
    const struct function_info *info = &call->function->info;
    if (info->shape == SHAPE_WAIT_UNTIL && call->window && !call->failed_poll)
        OTF2_EvtWriter_RmaWaitChange(AT(t), call->window->id);
    else if (info->shape != SHAPE_SET_LOCK || info->mode == MODE_POLL)
        otf2_write_actions(t, event);
}

static void write_enter(struct timeline *t, const struct event *event)
{
    write_counters(t, event);
    add_arguments(t, event->call);
    OTF2_EvtWriter_Enter(AT(t), event->call->function->id);
    t->depth++;
    if (G_UNLIKELY(event->call->has & HAS_ADDRESS))
        enter_with_address(t, event);
    else if (event->action_count)
        otf2_write_actions(t, event);
}

static void write_leave(struct rank_writer *writer, struct timeline *t, const struct event *event)
{
    const struct call *call = event->call;
    if (event->action_count)
        otf2_write_actions(t, event);
    else if (!call->error && !call->unfinished)
        write_effect(writer, t, call);
    if (t->collective_count)
        otf2_end_collective(t);
    t->depth--;
    write_counters(t, event);
    add_outcome(t, call);
    OTF2_EvtWriter_Leave(AT(t), call->function->id);
}

/* A pause is one of all the rank's threads. */
static void write_switch(struct rank_writer *writer, const struct event *event)
{
    for (int thread = 0; thread < otf2_thread_count(writer->archive, writer->rank); thread++) {
        struct timeline *t = &writer->timelines[thread];
        t->now = MAX(t->now, event->time);
        OTF2_EvtWriter_MeasurementOnOff(AT(t), event->kind == EVENT_PAUSE ? OTF2_MEASUREMENT_OFF
                                                                          : OTF2_MEASUREMENT_ON);
    }
}

__attribute__((noinline)) static void write_other(struct rank_writer *writer, struct timeline *t,
                                                  const struct event *event)
{
    switch (event->kind) {
    case EVENT_ENTER:
    case EVENT_LEAVE:
        break;
    case EVENT_WRITE_OUT:
        OTF2_EvtWriter_BufferFlush(AT(t), MAX(t->now, event->end));
        t->now = MAX(t->now, event->end);
        break;
    case EVENT_REGION_ENTER:
        write_counters(t, event);
        OTF2_EvtWriter_Enter(AT(t), use_text(t->archive, TEXT_REGION, event->text));
        break;
    case EVENT_REGION_LEAVE:
        write_counters(t, event);
        if (event->unbalanced)
            otf2_add_flag(t, ATTRIBUTE_UNFINISHED);
        OTF2_EvtWriter_Leave(AT(t), use_text(t->archive, TEXT_REGION, event->text));
        break;
    case EVENT_VALUE:
        OTF2_EvtWriter_Metric(AT(t), use_text(t->archive, TEXT_VALUE, event->text), 1,
                              &(OTF2_Type){OTF2_TYPE_DOUBLE},
                              &(OTF2_MetricValue){.floating_point = event->value});
        break;
    case EVENT_PAUSE:
    case EVENT_RESUME:
        write_switch(writer, event);
        break;
    case EVENT_UNRECORDED:
    case EVENT_BACKLOG:
    case EVENT_END:
        t->depth++;
        otf2_write_actions(t, event);
        otf2_end_collective(t);
        t->depth--;
        break;
    }
}

__attribute__((noinline)) static void open_rank(struct rank_writer *writer, int rank)
{
    struct archive *archive = writer->archive;
    int threads = otf2_thread_count(archive, rank);
    writer->rank = rank;
    writer->timelines = g_new0(struct timeline, threads);
    g_hash_table_remove_all(writer->places);
    for (int i = 0; i < threads; i++)
        writer->timelines[i] = (struct timeline){
            .archive = archive,
            .writer = OTF2_Archive_GetEvtWriter(archive->otf2, otf2_location(rank, i)),
            .attributes = OTF2_AttributeList_New(),
            .counter_count = MIN(archive->run->counters->len, MAX_COUNTERS),
        };
    if (archive->failure || !view_shows(archive->run, archive->view, rank))
        return;
    struct timeline *first = writer->timelines;
    first->now = view_clip(archive->view, archive->run->ranks[rank].begin);
    OTF2_EvtWriter_ProgramBegin(AT(first), archive->programs[rank], 0, NULL);
}

static void close_rank(void *state, int rank, nanos next)
{
    struct rank_writer *writer = state;
    struct archive *archive = writer->archive;
    g_assert(next == NO_MORE_EVENTS);
    if (!writer->timelines)
        open_rank(writer, rank);
    g_autofree struct timeline *timelines = g_steal_pointer(&writer->timelines);
    if (!archive->failure && view_shows(archive->run, archive->view, rank)) {
        timelines->now =
            MAX(timelines->now, view_clip(archive->view, archive->run->ranks[rank].end));
        OTF2_EvtWriter_ProgramEnd(AT(timelines), OTF2_UNDEFINED_INT64);
    }
    for (int i = 0; i < otf2_thread_count(archive, rank); i++) {
        if (!archive->failure) {
            OTF2_EvtWriter_GetNumberOfEvents(timelines[i].writer, &archive->event_counts[rank][i]);
            OTF2_Archive_CloseEvtWriter(archive->otf2, timelines[i].writer);
        }
        OTF2_AttributeList_Delete(timelines[i].attributes);
    }
}

/* A sample has one frame, which counts as newly entered. */
static void write_sample(void *state, const struct sample *sample)
{
    const uint32_t unwind_distance = 2;
    struct timeline *t = &((struct rank_writer *)state)->timelines[sample->thread];
    if (sample->in_mpi)
        return;
    t->now = MAX(t->now, sample->time);
    OTF2_EvtWriter_CallingContextSample(AT(t), sample->code->id, unwind_distance, SAMPLING_TIMER);
}

static void write_event(void *state, const struct event *event)
{
    struct rank_writer *writer = state;
    if (G_UNLIKELY(!writer->timelines))
        open_rank(writer, event->rank);
    if (G_UNLIKELY(writer->archive->failure))
        return;
    sample_feed_follow(&writer->samples, event);
    struct timeline *t = &writer->timelines[event->thread];
    t->now = MAX(t->now, event->time);
    if (event->kind == EVENT_ENTER)
        write_enter(t, event);
    else if (event->kind == EVENT_LEAVE)
        write_leave(writer, t, event);
    else
        write_other(writer, t, event);
}

/* A rank that has no events gets no turn, but needs its empty file. */
static void *open_writer(void *context, const struct worker *worker)
{
    struct archive *archive = context;
    struct rank_writer *writer = g_new(struct rank_writer, 1);
    *writer = (struct rank_writer){.archive = archive, .places = g_hash_table_new(NULL, NULL)};
    static const struct sample_handlers handlers = {write_sample, NULL};
    writer->samples = sample_feed_new(archive->run, archive->view, worker->first_rank,
                                      worker->end_rank, &handlers, writer);
    if (archive->reading->processes) {
        archive->first_rank = worker->first_rank;
        archive->end_rank = worker->end_rank;
    }
    for (int rank = worker->first_rank; rank < worker->end_rank; rank++)
        if (!view_shows(archive->run, archive->view, rank))
            close_rank(writer, rank, NO_MORE_EVENTS);
    return writer;
}

static void close_writer(void *state)
{
    sample_feed_free(&((struct rank_writer *)state)->samples);
    g_hash_table_unref(((struct rank_writer *)state)->places);
    g_free(state);
}

void otf2_write_events(struct archive *archive)
{
    static const struct pass_type type = {
        .open = open_writer, .close = close_writer, .event = write_event, .end_turn = close_rank};
    struct pass pass = {.type = &type, .context = archive};
    engine_run(archive->reading, &pass, 1);
    g_clear_pointer(&pass.result, close_writer);
}
