/* The body of a .prv: states, events and communications, sorted by their first time.
 *
 * Each rank's lines are made in its turn, and sorted a slice at a time. A state or a communication
 * sorts by its start but is known only at its end. So its line is written at the start, with holes
 * of a fixed width that are filled in later. That takes one pass, however long anything lasts. */
#include <stdlib.h>

#include "base/heap.h"
#include "merger/paraver_events.h"
#include "merger/time_text.h"
#include "merger/timeline.h"

enum {
    NUMBER_SIZE = 32, /* with what a put_ function may spoil */
    PLACE_SIZE = 32,

    /* About what the sorter holds for an event, and more for each counter and caller. */
    EVENT_BYTES = 128,
    PAIR_BYTES = 16,
};

struct row {
    /* Any thread reads these. */
    alignas(CACHE_LINE) char place[PLACE_SIZE]; /* ":cpu:application:task:thread:" */
    size_t place_length;
    int row_count; /* of its rank; here, since a sender reads it with the place */

    alignas(CACHE_LINE) enum prv_state state; /* of its last state record */
    nanos state_start;
    struct sorted_hole state_end;
    bool begun, ended, paused;
    bool touched; /* at its rank's present time */
    SLIST_ENTRY(row) next_touched;
    struct prv_thread thread;
    LIST_HEAD(row_epochs, epoch) epochs[2]; /* access and exposure; the latest first */
};

/* How far a rank has been written. */
struct task {
    alignas(CACHE_LINE) nanos now;
    struct row *rows;
    SLIST_HEAD(, row) touched;
    struct heap alarms; /* its begin and the ends of write-outs, which are no events */
};

/* Each share of the ranks has one. The first's sorter takes over the others' lines. */
struct records {
    alignas(CACHE_LINE) struct paraver *paraver;
    struct sorter sorter;
    struct task *tasks; /* of all shares */
    struct row *rows;   /* likewise */

    nanos origin; /* Paraver's time starts at 0, also where a run is cut; others count from here */
    nanos duration;
    nanos *sorted;        /* in the run's time: lines up to here have their place in the file */
    struct time_text now; /* of the lines in hand */
};

static inline struct row *row_of(const struct records *records, int rank, int thread)
{
    return &records->rows[records->paraver->tasks[rank].first_row + MAX(thread, 0)];
}

static inline char *put_now(char *at, const struct records *records)
{
    return put_time(at, &records->now);
}

static inline char *begin_line(struct records *records, char kind, const struct row *row)
{
    char *at = sorter_room(&records->sorter, records->now.time);
    *at++ = kind;
    memcpy(at, row->place, PLACE_SIZE);
    return put_now(at + row->place_length, records);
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

/* The line has its start for an end, and mostly only the last digits of that are wrong. */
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
    char *at = put_text(begin_line(records, '1', row), ":");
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

__attribute__((cold)) static void ring_alarm(struct records *records, struct task *task)
{
    struct row *row = &task->rows[task->alarms.heads[0].reader];
    settle_states(records, task, task->alarms.heads[0].time);
    heap_advance(&task->alarms, NULL, 0);
    time_text_set(&records->now, task->now);
    char *at = begin_line(records, '2', row);
    end_line(records, row->thread.writing_out ? paraver_put_written(at, &row->thread)
                                              : put_pair(at, TYPE_APPLICATION, 1));
    row->begun = true;
    touch(task, row);
}

static void set_alarm(const struct records *records, struct task *task, int thread, nanos time)
{
    heap_push(&task->alarms, (struct head){time - records->origin, thread, task});
}

/* Writes all of the rank's lines that come before an event at `time`. */
static inline void move_to(struct records *records, struct task *task, nanos time)
{
    while (task->alarms.count && task->alarms.heads[0].time <= time)
        ring_alarm(records, task);
    settle_states(records, task, time);
}

__attribute__((cold)) static void take_rank_event(struct task *task, const struct event *event)
{
    for (struct row *row = task->rows; row < task->rows + task->rows->row_count; row++) {
        row->ended = event->kind == EVENT_END;
        row->paused = event->kind == EVENT_PAUSE;
        row->thread.has_reading &= event->kind != EVENT_RESUME;
        touch(task, row);
    }
}

static inline void write_event(void *context, const struct event *event)
{
    struct records *records = context;
    struct task *task = &records->tasks[event->rank];
    move_to(records, task, event->time - records->origin);
    time_text_set(&records->now, task->now);

    struct row *row = &task->rows[event->thread];
    if (event->kind == EVENT_WRITE_OUT) {
        if (row->thread.writing_out)
            return;
        set_alarm(records, task, event->thread, event->end);
    }
    char *pairs = begin_line(records, '2', row);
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
    const struct row *row = row_of(records, rank, 0);
    int threads = row->row_count;
    if (threads == 1) {
        memcpy(at, row->place, PLACE_SIZE);
        return at + row->place_length;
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
    time_text_set(&records->now, arrow->from.time - records->origin);
    char *at = begin_line(records, '3', row_of(records, arrow->from.rank, arrow->from.thread));
    sorter_hole(&records->sorter, &arrow->line, records->sorter.at);
    at = put_now(put_text(at, ":"), records);
    arrow->arrival = (uint8_t)(at - records->sorter.at);
    at = put_arrival(at, records, arrow->to.rank, 0, records->now.time, records->now.time);
    at = put_text(put_number(put_text(at, ":"), arrow->bytes), ":");
    end_line(records, put_signed(at, arrow->window ? -1 - (int64_t)arrow->window->id : arrow->tag));
}

/* The line of one that never arrived becomes a comment. */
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

static uint64_t pack_arrow(const struct arrow *arrow)
{
    return hole_is_sorted(&arrow->line) ? arrow->line.hole.offset << CHAR_BIT | arrow->arrival : 0;
}

static void unpack_arrow(struct arrow *arrow, uint64_t packed)
{
    arrow->line.hole = (struct hole){.offset = packed >> CHAR_BIT};
    arrow->arrival = (uint8_t)packed;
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

static void take_event(void *share, const struct event *event)
{
    timeline_take(share, event, write_event);
}

static void end_share(void *first, void *other)
{
    sorter_absorb(&((struct records *)first)->sorter, &((struct records *)other)->sorter);
}

static void end_turn(void *context, int rank, nanos next)
{
    struct records *records = context;
    move_to(records, &records->tasks[rank], MIN(next - records->origin, records->duration));
}

static bool end_slice(void *context, nanos horizon)
{
    struct records *records = context;
    if (sorter_release(&records->sorter, horizon - records->origin))
        *records->sorted = horizon;
    return !records->sorter.out->file.error;
}

static void begin_task(struct records *records, const struct rank *rank, struct head *alarms)
{
    const struct prv_task *place = &records->paraver->tasks[rank->number];
    struct task *task = &records->tasks[rank->number];
    task->rows = row_of(records, rank->number, 0);
    task->alarms.heads = alarms + place->first_row;
    for (int thread = rank->thread_count; thread--;) {
        struct row *row = &task->rows[thread];
        row->place_length =
            g_snprintf(row->place, sizeof row->place, ":%d:1:%d:%d:", place->first_cpu + thread,
                       rank->number + 1, thread + 1);
        row->row_count = rank->thread_count;
        touch(task, row);
    }
    if (rank->state != RANK_MISSING)
        set_alarm(records, task, 0, rank->begin);
    end_turn(records, rank->number, rank->state != RANK_MISSING ? rank->begin : NO_MORE_EVENTS);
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

static void close_shares(struct records *first, int count)
{
    for (struct records *records = first + 1; records < first + count; records++)
        sorter_close(&records->sorter);
    time_text_set(&first->now, first->duration);
    for (struct row *row = first->rows; row < first->rows + first->paraver->row_count; row++) {
        change_state(first, row, STATE_NONE);
        g_clear_pointer(&row->thread.regions, g_array_unref);
    }
    sorter_close(&first->sorter);
}

void paraver_write_records(struct paraver *paraver, struct output *out)
{
    struct run *run = paraver->run;
    struct shares deal = shares_deal(run, cores_at_hand());
    struct records *shares = new_apart(deal.count, sizeof *shares);
    struct task *tasks = new_apart(run->rank_count, sizeof *tasks);
    struct row *rows = new_apart(paraver->row_count, sizeof *rows);
    g_autofree struct head *alarms = g_new0(struct head, paraver->row_count);
    nanos sorted = run->begin;
    void *contexts[MOST_CORES];
    for (int i = 0; i < deal.count; i++) {
        shares[i] = (struct records){.paraver = paraver,
                                     .tasks = tasks,
                                     .rows = rows,
                                     .origin = run->begin,
                                     .duration = run->end - run->begin,
                                     .sorted = &sorted};
        contexts[i] = &shares[i];
        sorter_open(&shares[i].sorter, out);
        time_text_start(&shares[i].now, shares[i].duration);
        for (int rank = share_first_rank(&deal, i); rank < share_first_rank(&deal, i + 1); rank++)
            begin_task(&shares[i], &run->ranks[rank], alarms);
    }
    const struct timeline_handlers handlers = {
        .event = take_event,
        .turn_ended = end_turn,
        .share_ended = end_share,
        .slice_ended = end_slice,
        .kept_bytes = bytes_of_an_event(run),
        .let_go = &sorted,
        .arrows = {begin_arrow, end_arrow, pack_arrow, unpack_arrow},
        .epochs = {open_epoch, close_epoch}};
    timeline_read(run, &deal, &handlers, contexts);
    close_shares(shares, deal.count);
    free(rows);
    free(tasks);
    free(shares);
}
