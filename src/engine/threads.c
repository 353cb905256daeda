/* The exchange between the threads of one process, which read each other's mail in place. */
#include <sched.h>
#include <stdatomic.h>

#include "engine/exchange.h"

enum {
    /* A slice can take less time than waking a thread does, so a thread yields so often first. */
    YIELDS = 200
};

struct crew {
    GMutex lock;
    GCond all_arrived;
    int arrived;
    _Atomic uint64_t swaps;
    struct tally running, result;
    /* By worker, for even and odd swaps: one may be filled while the other is still read. */
    const struct mailbox **boxes[2];
    void (*work)(struct exchange *exchange, void *context);
    void *context;
};

struct thread {
    struct exchange exchange;
    struct crew *crew;
    const struct mailbox **received;
    GThread *handle;
};

static const struct mailbox *const *swap(struct exchange *exchange, const struct mail *mail,
                                         const int *first_boxes, struct tally *tally)
{
    struct thread *thread = (struct thread *)exchange;
    struct crew *crew = thread->crew;
    g_mutex_lock(&crew->lock);
    uint64_t number = crew->swaps;
    crew->boxes[number % 2][exchange->worker] = mail->boxes;
    if (!crew->arrived++)
        crew->running = (struct tally){.least = UINT64_MAX};
    tally_add(&crew->running, tally);
    if (crew->arrived == exchange->workers) {
        crew->result = crew->running;
        crew->arrived = 0;
        crew->swaps++;
        g_cond_broadcast(&crew->all_arrived);
    }
    g_mutex_unlock(&crew->lock);
    for (int i = 0; i < YIELDS && crew->swaps == number; i++)
        sched_yield();
    if (crew->swaps == number) {
        g_mutex_lock(&crew->lock);
        while (crew->swaps == number)
            g_cond_wait(&crew->all_arrived, &crew->lock);
        g_mutex_unlock(&crew->lock);
    }
    *tally = crew->result;
    for (int sender = 0; sender < exchange->workers; sender++)
        thread->received[sender] = crew->boxes[number % 2][sender] + first_boxes[exchange->worker];
    return thread->received;
}

/* The lock is held until it is known how many threads there are. */
static void *serve(void *data)
{
    struct thread *thread = data;
    g_mutex_lock(&thread->crew->lock);
    g_mutex_unlock(&thread->crew->lock);
    thread->crew->work(&thread->exchange, thread->crew->context);
    return NULL;
}

void threads_run(int most, void (*work)(struct exchange *exchange, void *context), void *context)
{
    g_autofree const struct mailbox **lists =
        g_new(const struct mailbox *, (size_t)most *(most + 2));
    g_autofree struct thread *threads = g_new0(struct thread, most);
    struct crew crew = {.boxes = {lists, lists + most}, .work = work, .context = context};
    g_mutex_init(&crew.lock);
    g_cond_init(&crew.all_arrived);
    g_mutex_lock(&crew.lock);
    int count = 0;
    for (; count < most; count++) {
        struct thread *thread = &threads[count];
        *thread = (struct thread){
            {.worker = count, .swap = swap}, &crew, .received = lists + (size_t)most * (count + 2)};
        if (count && !(thread->handle = g_thread_try_new("worker", serve, thread, NULL)))
            break;
    }
    for (int i = 0; i < count; i++)
        threads[i].exchange.workers = count;
    g_mutex_unlock(&crew.lock);
    work(&threads[0].exchange, context);
    for (int i = 1; i < count; i++)
        g_thread_join(threads[i].handle);
    g_cond_clear(&crew.all_arrived);
    g_mutex_clear(&crew.lock);
}

/* The call fails only if there are more cores than a set holds. */
int cores_at_hand(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}
