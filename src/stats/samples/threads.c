/* Thread efficiency: the share of the time outside MPI in which a rank's threads did work. */
#include <math.h>

#include "run/rank_list.h"
#include "stats/samples/sums.h"

enum {
    /* Of the rank's time, less its waiting for a core. A thread that runs for less, and is not
     * OpenMP's, only stands by. */
    WORKING_FRACTION = 50,
    LEAST_WORKING_NS = 10 * 1000 * 1000,
    UNSEEN_FRACTION = 10,
    FEWEST_SAMPLES = 10, /* of all threads, for an efficiency to mean anything */
};

struct thread_totals {
    struct thread_verdict verdict;
    nanos useful, offered;
};

static void add_rank(struct thread_totals *totals, const struct rank_sums *rank)
{
    struct task_sums main = main_task(rank);
    nanos least =
        MAX(excess(rank->times.watched, main.off_core) / WORKING_FRACTION, LEAST_WORKING_NS);
    int threads = 0;
    int unmeasured = 0;
    nanos useful = 0;
    FOR_EACH (const struct task_sums, task, rank->tasks) {
        if (threads && !task->idle && task->of_program < least)
            continue;
        unmeasured += threads && task->sampled < task->of_program / 2;
        threads++;
        /* A thread has run for a moment before it is found. */
        useful += scaled(task->useful, task->of_program, task->sampled);
        totals->verdict.idle += task->idle;
    }
    /* A thread without samples also leaves its last interval unseen. */
    unmeasured =
        MAX(unmeasured, rank->times.unseen > MAX(rank->times.watched / UNSEEN_FRACTION, least));
    totals->verdict.most = MAX(totals->verdict.most, threads);
    totals->verdict.unmeasured += unmeasured;
    if (!main.sampled || unmeasured)
        return;
    /* Time in which there was no core to be had is not held against the threads. */
    nanos offered = threads * scaled(MIN(rank->times.outside, rank->times.watched), main.on_core,
                                     main.on_core + main.off_core);
    totals->offered += offered;
    totals->useful += MIN(useful, offered);
}

struct thread_verdict threads_judge(const struct sample_sums *sums, int first, int end)
{
    struct thread_totals totals = {0};
    nanos period = 0;
    for (int rank = first; rank < end; rank++) {
        add_rank(&totals, &sums->ranks[rank]);
        period = MAX(period, sums->focus.run->ranks[rank].sampling.period);
    }
    bool is_known = totals.verdict.most > 1 && totals.offered > FEWEST_SAMPLES * period;
    totals.verdict.efficiency = is_known ? (double)totals.useful / (double)totals.offered : NAN;
    return totals.verdict;
}
