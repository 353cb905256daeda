/* The body of a .prv: states, events and communications, sorted by their first time.
 *
 * Each rank's lines are made in its turn, and sorted a slice at a time. A state or a communication
 * sorts by its start but is known only at its end. So its line is written at the start, with holes
 * of a fixed width that are filled in later. That takes one pass, however long anything lasts. */
#include "base/heap.h"
#include "merger/overlay.h"
#include "merger/paraver.h"
#include "merger/time_text.h"

enum {
    NUMBER_SIZE = 32, /* with what a put_ function may spoil */

    /* About what the sorter holds for an event, and more for each counter and caller. */
    EVENT_BYTES = 128,
    PAIR_BYTES = 16,
};

struct row {
    struct prv_place place;
    enum prv_state state; /* of its last state record */
    nanos state_start;
    struct sorted_hole state_end;
    bool begun, ended, paused;
    bool touched; /* its state may have changed at its rank's present time */
    SLIST_ENTRY(row) next_touched;
    struct prv_thread thread;
    LIST_HEAD(row_epochs, epoch) epochs[2]; /* access and exposure; the latest first */
};

/* How far a rank has been written. */
struct task {
    nanos now;
    struct row *rows;
    int row_count;
    SLIST_HEAD(, row) touched;
    struct heap marks; /* the lines to come that have no event: its begin, and ends of write-outs */
};

/* A worker's state. The first one's sorter takes over the lines of the others. */
struct records {
    struct overlay overlay;
    struct paraver *paraver;
    struct sorter sorter;
    struct task *tasks; /* of its own ranks */
    struct sample_feed samples;

    nanos origin; /* Paraver's time starts at 0, also where a run is cut; others count from here */
    nanos duration;
    struct time_text now; /* of the lines in hand */
    guint path_events;    /* how many the first worker has written: two for each segment */
};

static inline struct task *task_of(const struct records *records, int rank)
{
    return &records->tasks[rank - records->overlay.worker.first_rank];
}

static inline struct row *row_of(const struct records *records, int rank, int thread)
{
    return &task_of(records, rank)->rows[thread];
}

static inline char *put_now(char *at, const struct records *records)
{
    return put_time(at, &records->now);
}

static inline char *begin_line(struct records *records, char kind, const struct prv_place *place)
{
    char *at = sorter_room(&records->sorter, records->now.time);
    *at++ = kind;
    memcpy(at, place->text, PLACE_SIZE);
    return put_now(at + place->length, records);
}

static inline void end_line(struct records *records, char *at)
{
    *at = '\n';
    records->sorter.at = at + 1;
}

static inline enum prv_state state_of(const struct row *row)
{
    const struct prv_thread *thread = &row->thread;
    if (!row->begun || row->ended)
        return row->ended ? STATE_NONE : STATE_NOT_CREATED;
    if (thread->writing_out)
        return STATE_IO;
    if (thread->depth)
        return thread->calls[thread->depth - 1]->state;
    return row->paused ? STATE_PAUSED : STATE_RUNNING;
}

/* The line was written with its start as its end, so mostly only the last digits must change. */
static inline void end_state(struct records *records, struct row *row)
{
    const struct time_text *now = &records->now;
    size_t head = now->padded_width - TIME_TAIL;
    sorter_fill(&records->sorter, &row->state_end, head, now->tail, TIME_TAIL);
    if (G_UNLIKELY(row->state_start < now->stretch))
        output_fill(records->sorter.out, row->state_end.hole, 0, now->head, head);
}

static inline void change_state(struct records *records, struct row *row, enum prv_state state)
{
    if (state == row->state)
        return;
    if (row->state != STATE_NONE)
        end_state(records, row);
    row->state = state;
    if (state == STATE_NONE)
        return;
    char *at = put_text(begin_line(records, '1', &row->place), ":");
    sorter_hole(&records->sorter, &row->state_end, at);
    row->state_start = records->now.time;
    at = put_text(put_padded_time(at, &records->now), ":");
    end_line(records, put_number(at, state));
}

static inline void touch(struct task *task, struct row *row)
{
    if (!row->touched)
        SLIST_INSERT_HEAD(&task->touched, row, next_touched);
    row->touched = true;
}

/* States are settled only when time moves on, so that none is empty. */
static inline void settle_states(struct records *records, struct task *task, nanos time)
{
    if (time <= task->now)
        return;
    for (struct row *row = SLIST_FIRST(&task->touched); row; row = SLIST_NEXT(row, next_touched)) {
        row->touched = false;
        time_text_set(&records->now, task->now);
        change_state(records, row, state_of(row));
    }
    SLIST_INIT(&task->touched);
    task->now = time;
}

__attribute__((cold)) static void write_mark(struct records *records, struct task *task)
{
    struct row *row = &task->rows[task->marks.heads[0].reader];
    settle_states(records, task, task->marks.heads[0].time);
    heap_advance(&task->marks, NULL, 0);
    time_text_set(&records->now, task->now);
    char *at = begin_line(records, '2', &row->place);
    end_line(records, row->thread.writing_out ? paraver_put_written(at, &row->thread)
                                              : put_pair(at, TYPE_APPLICATION, 1));
    row->begun = true;
    touch(task, row);
}

static void add_mark(const struct records *records, struct task *task, int thread, nanos time)
{
    heap_push(&task->marks, (struct head){time - records->origin, thread, task});
}

/* Writes all of the rank's lines that come before an event at `time`. */
static inline void move_to(struct records *records, struct task *task, nanos time)
{
    while (task->marks.count && task->marks.heads[0].time <= time)
        write_mark(records, task);
    settle_states(records, task, time);
}

__attribute__((cold)) static void take_rank_event(struct task *task, const struct event *event)
{
    for (struct row *row = task->rows; row < task->rows + task->row_count; row++) {
        row->ended = event->kind == EVENT_END;
        row->paused = event->kind == EVENT_PAUSE;
        row->thread.has_reading &= event->kind != EVENT_RESUME;
        touch(task, row);
    }
}

static inline void write_event(struct records *records, const struct event *event)
{
    struct task *task = task_of(records, event->rank);
    move_to(records, task, event->time - records->origin);
    time_text_set(&records->now, task->now);

    struct row *row = &task->rows[event->thread];
    if (event->kind == EVENT_WRITE_OUT) {
        if (row->thread.writing_out)
            return;
        add_mark(records, task, event->thread, event->end);
    }
    char *pairs = begin_line(records, '2', &row->place);
    char *end = paraver_put_event(pairs, records->paraver, &row->thread, event);
    if (end > pairs)
        end_line(records, end);
    row->begun = true;
    touch(task, row);
    if (event->kind == EVENT_PAUSE || event->kind == EVENT_RESUME || event->kind == EVENT_END)
        take_rank_event(task, event);
}

/* The receiving row, in as many bytes whichever thread it turns out to be. */
static inline char *put_receiver(char *at, const struct records *records, int rank, int thread)
{
    int threads = records->paraver->tasks[rank].thread_count;
    if (threads == 1) {
        const struct prv_place *place = &records->paraver->tasks[rank].place;
        memcpy(at, place->text, PLACE_SIZE);
        return at + place->length;
    }
    int cpu = records->paraver->tasks[rank].first_cpu;
    at = put_padded(put_text(at, ":"), cpu + thread, width_of(cpu + threads - 1));
    at = put_number(put_text(at, ":1:"), rank + 1);
    return put_text(put_padded(put_text(at, ":"), thread + 1, width_of(threads)), ":");
}

static inline char *put_arrival(char *at, const struct records *records, int rank, int thread,
                                nanos logical, nanos physical)
{
    at = put_other_time(put_receiver(at, records, rank, MAX(thread, 0)), &records->now, logical);
    return put_other_time(put_text(at, ":"), &records->now, physical);
}

/* MPI's tags are never negative, so those of transfers can tell their windows. */
static void begin_arrow(void *context, struct arrow *arrow)
{
    struct records *records = context;
    const struct arrow_end *from = &arrow->from;
    time_text_set(&records->now, from->time - records->origin);
    char *at = begin_line(records, '3',
                          from->thread == THREAD_OF_TARGET
                              ? &records->paraver->tasks[from->rank].place
                              : &row_of(records, from->rank, from->thread)->place);
    sorter_hole(&records->sorter, &arrow->line, records->sorter.at);
    at = put_now(put_text(at, ":"), records);
    arrow->arrival = (uint8_t)(at - records->sorter.at);
    at = put_arrival(at, records, arrow->to.rank, 0, records->now.time, records->now.time);
    at = put_text(put_number(put_text(at, ":"), arrow->bytes), ":");
    end_line(records, put_signed(at, arrow->window ? -1 - (int64_t)arrow->window->id : arrow->tag));
}

/* The line of an arrow that never arrived becomes a comment. */
static void end_arrow(void *context, struct arrow *arrow, bool arrived)
{
    struct records *records = context;
    if (!arrived) {
        sorter_fill(&records->sorter, &arrow->line, 0, "#", 1);
        return;
    }
    char text[PLACE_SIZE + 2 * NUMBER_SIZE];
    const struct arrow_end *to = &arrow->to;
    nanos logical = arrow->window ? to->time : to->called;
    char *end = put_arrival(text, records, to->rank, to->thread, logical - records->origin,
                            to->time - records->origin);
    sorter_fill(&records->sorter, &arrow->line, arrow->arrival, text, end - text);
}

static struct row_epochs *list_of(const struct records *records, const struct epoch *epoch)
{
    return &row_of(records, epoch->rank, epoch->thread)->epochs[epoch->kind == EPOCH_EXPOSURE];
}

/* A row shows the latest of the epochs that its thread has open. */
static void show_epoch(struct records *records, const struct epoch *changed)
{
    const struct epoch *epoch = LIST_FIRST(list_of(records, changed));
    int64_t window = epoch ? epoch->window->id + 1 : 0;
    char *at = begin_line(records, '2', &row_of(records, changed->rank, changed->thread)->place);
    if (changed->kind == EPOCH_EXPOSURE) {
        at = put_pair(at, TYPE_EXPOSED_WINDOW, window);
    } else {
        at = put_pair(put_pair(at, TYPE_EPOCH, epoch ? epoch->kind : 0), TYPE_EPOCH_WINDOW, window);
        at = put_pair(at, TYPE_EPOCH_TARGET,
                      epoch ? paraver_target(records->paraver->run, epoch->target) : 0);
    }
    end_line(records, at);
}

static void open_epoch(void *context, struct epoch *epoch, nanos time)
{
    (void)time;
    struct row_epochs *list = list_of(context, epoch);
    LIST_INSERT_HEAD(list, epoch, link);
    show_epoch(context, epoch);
}

static void close_epoch(void *context, struct epoch *epoch, nanos time, bool left_open)
{
    (void)time, (void)left_open;
    bool shown = LIST_FIRST(list_of(context, epoch)) == epoch;
    LIST_REMOVE(epoch, link);
    if (shown)
        show_epoch(context, epoch);
}

static void write_sample(void *state, const struct sample *sample)
{
    struct records *records = state;
    struct task *task = task_of(records, sample->rank);
    if (sample->in_mpi)
        return;
    move_to(records, task, sample->time - records->origin);
    time_text_set(&records->now, task->now);
    const guint *values = records->paraver->sample_values[sample->code->id];
    char *at = begin_line(records, '2', &task->rows[sample->thread].place);
    end_line(records, put_pair(put_pair(at, TYPE_SAMPLE, values[0]), TYPE_SAMPLE_LINE, values[1]));
}

static void take_event(void *state, const struct event *event)
{
    struct records *records = state;
    sample_feed_follow(&records->samples, event);
    write_event(records, event);
    overlay_take_event(&records->overlay, event);
}

static void end_turn(void *state, int rank, nanos next)
{
    struct records *records = state;
    struct task *task = task_of(records, rank);
    if (next != NO_MORE_EVENTS)
        sample_feed_until(&records->samples, rank, next);
    move_to(records, task, MIN(next - records->origin, records->duration));
    for (int thread = 0; next == NO_MORE_EVENTS && thread < task->row_count; thread++) {
        time_text_set(&records->now, records->duration);
        change_state(records, &task->rows[thread], STATE_NONE);
    }
}

static void collect(void *first, void *other)
{
    sorter_absorb(&((struct records *)first)->sorter, &((struct records *)other)->sorter);
}

static void write_path_until(struct records *records, nanos due)
{
    const GArray *path = records->paraver->reading->path;
    for (; records->path_events < 2 * path->len; records->path_events++) {
        const struct path_segment *segment =
            &g_array_index(path, struct path_segment, records->path_events / 2);
        bool begins = records->path_events % 2 == 0;
        nanos time = (begins ? segment->begin : segment->end) - records->origin;
        if (time >= due)
            return;
        struct prv_place place =
            paraver_place(records->paraver, segment->rank, (int)segment->thread);
        time_text_set(&records->now, time);
        end_line(records, put_pair(begin_line(records, '2', &place), TYPE_CRITICAL_PATH, begins));
    }
}

static bool end_slice(void *state, nanos horizon)
{
    struct records *records = state;
    nanos due = horizon == NO_MORE_EVENTS ? UINT64_MAX : horizon - records->origin;
    if (!records->overlay.worker.number) {
        write_path_until(records, due);
        if (sorter_release(&records->sorter, due))
            records->paraver->sorted = horizon;
    }
    return !records->paraver->out->file.error;
}

static const nanos *spill_until(void *state)
{
    return &((struct records *)state)->paraver->sorted;
}

static void begin_task(struct records *records, int rank)
{
    const struct reading *reading = records->paraver->reading;
    struct task *task = task_of(records, rank);
    task->row_count = records->paraver->tasks[rank].thread_count;
    task->rows = g_new0(struct row, task->row_count);
    task->marks.heads = g_new0(struct head, task->row_count);
    for (int thread = task->row_count; thread--;) {
        task->rows[thread].place = paraver_place(records->paraver, rank, thread);
        touch(task, &task->rows[thread]);
    }
    nanos begin = NO_MORE_EVENTS;
    if (view_shows(reading->run, reading->view, rank)) {
        begin = view_clip(reading->view, reading->run->ranks[rank].begin);
        add_mark(records, task, 0, begin);
    }
    end_turn(records, rank, begin);
}

static void *open_records(void *context, const struct worker *worker)
{
    static const struct overlay_handlers handlers = {begin_arrow, end_arrow, open_epoch,
                                                     close_epoch};
    struct paraver *paraver = context;
    const struct reading *reading = paraver->reading;
    struct records *records = g_new(struct records, 1);
    *records = (struct records){.overlay = overlay_new(reading, worker, &handlers),
                                .paraver = paraver,
                                .tasks = g_new0(struct task, worker->end_rank - worker->first_rank),
                                .origin = reading->view->cut.from,
                                .duration = reading->view->cut.to - reading->view->cut.from};
    static const struct sample_handlers sample_handlers = {write_sample, NULL};
    records->samples = sample_feed_new(reading->run, reading->view, worker->first_rank,
                                       worker->end_rank, &sample_handlers, records);
    sorter_open(&records->sorter, paraver->out);
    time_text_start(&records->now, records->duration);
    for (int rank = worker->first_rank; rank < worker->end_rank; rank++)
        begin_task(records, rank);
    return records;
}

static void close_records(void *state)
{
    struct records *records = state;
    const struct worker *worker = &records->overlay.worker;
    for (int rank = worker->first_rank; rank < worker->end_rank; rank++) {
        struct task *task = task_of(records, rank);
        for (int thread = 0; thread < task->row_count; thread++)
            g_clear_pointer(&task->rows[thread].thread.regions, g_array_unref);
        g_free(task->rows);
        g_free(task->marks.heads);
    }
    g_free(records->tasks);
    sample_feed_free(&records->samples);
    overlay_free(&records->overlay);
    sorter_close(&records->sorter);
    g_free(records);
}

static size_t bytes_of_an_event(const struct run *run)
{
    size_t most_callers = 0;
    for (guint id = 0; id < run->sites->len; id++) {
        size_t callers = 0;
        for (const struct site *site = run->sites->pdata[id]; site; site = site->caller)
            callers++;
        most_callers = MAX(most_callers, callers);
    }
    return EVENT_BYTES + PAIR_BYTES * (run->counters->len + most_callers);
}

void paraver_write_records(struct paraver *paraver, struct output *out)
{
    static const struct pass_type type = {
        .open = open_records,
        .close = close_records,
        .event = take_event,
        .sync = {.topics = SYNC_MESSAGES, .edge = arrows_take_edge},
        .end_turn = end_turn,
        .collect = collect,
        .end_slice = end_slice,
        .event_bytes = bytes_of_an_event,
        .spill_until = spill_until};
    paraver->out = out;
    paraver->sorted = paraver->reading->view->cut.from;
    struct pass pass = {.type = &type, .context = paraver};
    engine_run(paraver->reading, &pass, 1);
    close_records(pass.result);
}
