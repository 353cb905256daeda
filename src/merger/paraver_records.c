/* The body of a .prv: states, events and communications, sorted by their first time.
 *
 * A state or a communication sorts by its start but is known only at its end. So its line is
 * written at the start, with holes of a fixed width that are filled in later. That keeps the order
 * in one pass, however long anything lasts. */
#include "merger/arrows.h"
#include "merger/epochs.h"
#include "merger/paraver_events.h"
#include "reader/heap.h"
#include "reader/stream.h"

enum {
    NUMBER_SIZE = 32, /* with what a put_ function may spoil */
    PLACE_SIZE = 32,
    STRETCH = 100000000 /* within one, times differ only in their last 8 digits */
};

struct row {
    char place[PLACE_SIZE]; /* ":cpu:application:task:thread:" */
    size_t place_length;
    enum prv_state state; /* of its last state record */
    struct hole state_end;
    bool begun, ended, paused;
    bool touched; /* at the present time */
    struct prv_thread thread;
    LIST_HEAD(row_epochs, epoch) epochs[2]; /* access and exposure; the latest first */
};

struct records {
    struct paraver *paraver;
    struct output *out;
    struct row *rows;

    nanos origin; /* Paraver's time starts at 0, also where a run is cut; others count from here */
    nanos now;
    nanos stretch; /* its start, if times have more than 8 digits; else far from any time */
    int time_width;
    char padded_now[2 * NUMBER_SIZE];
    int zeros;        /* in front of it */
    nanos next_digit; /* when there will be one fewer */

    struct row **touched;
    size_t touched_count;
    struct heap alarms; /* the begins of ranks and the ends of write-outs, which are no events */
};

static int width_of(uint64_t number)
{
    char text[NUMBER_SIZE];
    return (int)(put_number(text, number) - text);
}

static inline struct row *row_of(const struct records *records, int rank, int thread)
{
    return &records->rows[records->paraver->tasks[rank].first_row + MAX(thread, 0)];
}

/* Copying a fixed size is quicker. */
static inline char *put_now(char *at, const struct records *records)
{
    memcpy(at, records->padded_now + records->zeros, NUMBER_SIZE);
    return at + records->time_width - records->zeros;
}

static inline char *begin_line(struct records *records, char kind, const struct row *row)
{
    char *at = output_room(records->out);
    *at++ = kind;
    memcpy(at, row->place, PLACE_SIZE);
    return put_now(at + row->place_length, records);
}

static inline void end_line(struct records *records, char *at)
{
    *at = '\n';
    records->out->at = at + 1;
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

static inline void change_state(struct records *records, struct row *row, enum prv_state state)
{
    if (state == row->state)
        return;
    if (row->state != STATE_NONE)
        output_fill(records->out, row->state_end, records->padded_now, records->time_width);
    row->state = state;
    if (state == STATE_NONE)
        return;
    char *at = put_text(begin_line(records, '1', row), ":");
    row->state_end = output_hole(records->out, at);
    end_line(records, put_number(put_text(at + records->time_width, ":"), state));
}

static inline void touch(struct records *records, struct row *row)
{
    if (!row->touched)
        records->touched[records->touched_count++] = row;
    row->touched = true;
}

static void set_stretch(struct records *records, nanos time)
{
    records->stretch = records->time_width > 8 ? time - time % STRETCH : UINT64_MAX - STRETCH;
    put_padded(records->padded_now, time, records->time_width);
}

static inline void set_now(struct records *records, nanos time)
{
    records->now = time;
    if (G_LIKELY(time - records->stretch < STRETCH))
        put_spread(records->padded_now + records->time_width - 8,
                   spread_digits(time - records->stretch), 8);
    else
        set_stretch(records, time);
    for (; records->zeros && time >= records->next_digit; records->next_digit *= 10)
        records->zeros--;
}

/* States are settled only when time moves on, so that none is empty. */
static inline void move_to(struct records *records, nanos time)
{
    if (time <= records->now)
        return;
    for (size_t i = 0; i < records->touched_count; i++) {
        struct row *row = records->touched[i];
        row->touched = false;
        change_state(records, row, state_of(row));
    }
    records->touched_count = 0;
    set_now(records, time);
}

static void ring_alarm(struct records *records)
{
    struct row *row = &records->rows[records->alarms.heads[0].reader];
    move_to(records, records->alarms.heads[0].time);
    heap_advance(&records->alarms, NULL, 0);
    char *at = begin_line(records, '2', row);
    end_line(records, row->thread.writing_out ? paraver_put_written(at, &row->thread)
                                              : put_pair(at, TYPE_APPLICATION, 1));
    row->begun = true;
    touch(records, row);
}

static void set_alarm(struct records *records, struct row *row, nanos time)
{
    heap_push(&records->alarms, (struct head){time - records->origin, row - records->rows, row});
}

static void take_rank_event(struct records *records, const struct event *event)
{
    for (int i = 0; i < records->paraver->run->ranks[event->rank].thread_count; i++) {
        struct row *row = row_of(records, event->rank, i);
        row->ended = event->kind == EVENT_END;
        row->paused = event->kind == EVENT_PAUSE;
        row->thread.has_reading &= event->kind != EVENT_RESUME;
        touch(records, row);
    }
}

static inline void write_event(struct records *records, const struct event *event)
{
    nanos time = event->time - records->origin;
    while (records->alarms.count && records->alarms.heads[0].time <= time)
        ring_alarm(records);
    move_to(records, time);

    struct row *row = row_of(records, event->rank, event->thread);
    if (event->kind == EVENT_WRITE_OUT) {
        if (row->thread.writing_out)
            return;
        set_alarm(records, row, event->end);
    }
    char *pairs = begin_line(records, '2', row);
    char *end = paraver_put_event(pairs, records->paraver, &row->thread, event);
    if (end > pairs)
        end_line(records, end);
    row->begun = true;
    touch(records, row);
    if (event->kind == EVENT_PAUSE || event->kind == EVENT_RESUME || event->kind == EVENT_END)
        take_rank_event(records, event);
}

/* The receiving row, in as many bytes whichever thread it turns out to be. */
static inline char *put_receiver(char *at, const struct records *records, int rank, int thread)
{
    int threads = records->paraver->run->ranks[rank].thread_count;
    if (threads == 1) {
        const struct row *row = row_of(records, rank, 0);
        memcpy(at, row->place, PLACE_SIZE);
        return at + row->place_length;
    }
    int cpu = records->paraver->tasks[rank].first_cpu;
    at = put_padded(put_text(at, ":"), cpu + thread, width_of(cpu + threads - 1));
    at = put_number(put_text(at, ":1:"), rank + 1);
    return put_text(put_padded(put_text(at, ":"), thread + 1, width_of(threads)), ":");
}

static inline char *put_padded_time(char *at, const struct records *records, nanos time)
{
    if (time != records->now)
        return put_padded(at, time, records->time_width);
    memcpy(at, records->padded_now, NUMBER_SIZE);
    return at + records->time_width;
}

static inline char *put_arrival(char *at, const struct records *records, int rank, int thread,
                                nanos logical, nanos physical)
{
    at = put_padded_time(put_receiver(at, records, rank, MAX(thread, 0)), records, logical);
    return put_padded_time(put_text(at, ":"), records, physical);
}

/* MPI's tags are never negative, so those of transfers can tell their windows. */
static void begin_arrow(void *context, struct arrow *arrow)
{
    struct records *records = context;
    char *at = begin_line(records, '3', row_of(records, arrow->from.rank, arrow->from.thread));
    arrow->holes[0] = output_hole(records->out, records->out->at);
    at = put_now(put_text(at, ":"), records);
    arrow->holes[1] = output_hole(records->out, at);
    at = put_arrival(at, records, arrow->to.rank, 0, records->now, records->now);
    at = put_text(put_number(put_text(at, ":"), arrow->bytes), ":");
    end_line(records, put_signed(at, arrow->window ? -1 - (int64_t)arrow->window->id : arrow->tag));
}

/* The line of one that never arrived becomes a comment. */
static void end_arrow(void *context, const struct arrow *arrow, bool arrived)
{
    struct records *records = context;
    if (!arrived) {
        output_fill(records->out, arrow->holes[0], "#", 1);
        return;
    }
    char text[PLACE_SIZE + 2 * NUMBER_SIZE];
    const struct arrow_end *to = &arrow->to;
    nanos logical = arrow->window ? to->time : to->called;
    char *end = put_arrival(text, records, to->rank, to->thread, logical - records->origin,
                            to->time - records->origin);
    output_fill(records->out, arrow->holes[1], text, end - text);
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
    char *at = begin_line(records, '2', row_of(records, changed->rank, changed->thread));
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

static void set_up_rows(struct records *records)
{
    const struct run *run = records->paraver->run;
    for (int rank = 0; rank < run->rank_count; rank++) {
        for (int thread = 0; thread < run->ranks[rank].thread_count; thread++) {
            struct row *row = row_of(records, rank, thread);
            row->place_length =
                g_snprintf(row->place, sizeof row->place,
                           ":%d:1:%d:%d:", records->paraver->tasks[rank].first_cpu + thread,
                           rank + 1, thread + 1);
            touch(records, row);
        }
        if (run->ranks[rank].state != RANK_MISSING)
            set_alarm(records, row_of(records, rank, 0), run->ranks[rank].begin);
    }
}

static void write_stream(struct records *records)
{
    struct run *run = records->paraver->run;
    struct stream *stream = stream_open(run);
    struct arrows *arrows =
        arrows_new(run, &(struct arrow_handlers){begin_arrow, end_arrow}, records);
    struct epoch_finder *epochs =
        epochs_new(run, &(struct epoch_handlers){open_epoch, close_epoch}, records);
    for (const struct event *event; !records->out->error && (event = stream_next(stream));) {
        write_event(records, event);
        epochs_feed(epochs, event);
        arrows_feed(arrows, event);
    }
    epochs_free(epochs);
    arrows_finish(arrows);
    stream_close(stream);
}

void paraver_write_records(struct paraver *paraver, struct output *out)
{
    const struct run *run = paraver->run;
    size_t rows = paraver->row_count;
    nanos duration = run->end - run->begin;
    struct records records = {.paraver = paraver,
                              .out = out,
                              .origin = run->begin,
                              .rows = g_new0(struct row, rows),
                              .time_width = width_of(duration),
                              .zeros = width_of(duration) - 1,
                              .next_digit = 10,
                              .touched = g_new(struct row *, rows),
                              .alarms.heads = g_new(struct head, rows + run->rank_count)};
    set_stretch(&records, 0);
    set_up_rows(&records);
    write_stream(&records);
    move_to(&records, duration);
    for (struct row *row = records.rows; row < records.rows + rows; row++) {
        change_state(&records, row, STATE_NONE);
        g_clear_pointer(&row->thread.regions, g_array_unref);
    }
    g_free(records.alarms.heads);
    g_free(records.touched);
    g_free(records.rows);
}
