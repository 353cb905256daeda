#include "tracer/tracer.h"

#include <limits.h>
#include <pthread.h>
#include <unistd.h>

#include "config.h"
#include "settings/settings.h"
#include "tracer/announce.h"
#include "tracer/binaries.h"
#include "tracer/callers.h"
#include "tracer/clock.h"
#include "tracer/folder.h"
#include "tracer/jiffies.h"
#include "tracer/keep_last.h"
#include "tracer/recorder.h"
#include "tracer/sampler.h"
#include "tracer/store.h"
#include "tracer/system.h"
#include "tracer/volume.h"

_Atomic unsigned tracer_detours;
const struct function_info *tracer_functions;

static struct settings settings;
static struct process_definition process;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool started;
static bool speaks;      /* for the job, about what all ranks have in common */
static bool placed;      /* its world rank is written */
static unsigned openers; /* MPI_Init and sessions that are not finalized */

static void stay_silent(const char *message, void *context)
{
    (void)message;
    (void)context;
}

static void complain(const char *message, void *context)
{
    (void)context;
    system_say("%s; going on with the default", message);
}

static void switch_off(void)
{
    tracer_detours |= DETOUR_OFF;
}

/* Once the buffers are in a file a child shares them, and must not write to them. Before that, it
 * may be the one that starts MPI. */
static void in_forked_child(void)
{
    if (started)
        switch_off();
}

void tracer_setup(const struct function_info *functions, size_t count, const char *mpi)
{
    settings_read(&settings, stay_silent, NULL);
    clock_setup(settings.monotonic);
    tracer_functions = functions;
    volume_setup(&settings, count);
    keep_last_setup(settings.mode == TRACE_EVENTS ? settings.keep_last : 0, count);
    process = (struct process_definition){.mpi = mpi,
                                          .tracer = PACKAGE_VERSION,
                                          .cycle_counter = clock_is_cycle_counter,
                                          .origin = clock_anchor()};
    if (settings.mode == TRACE_OFF || !recorders_setup()) {
        switch_off();
        return;
    }
    jiffies_setup();
    pthread_atfork(NULL, NULL, in_forked_child);
    store_define(CHUNK_FUNCTIONS, 0,
                 &(struct functions_definition){count, (struct function_info *)functions});
    if (settings.mode == TRACE_SUMMARY)
        tracer_leave_out(OMITTED_SUMMARY);
    else if (settings.counters)
        counters_setup(settings.counters, recorder_acquire());
    callers_setup(settings.callers);
}

static void write_anchor(void)
{
    struct anchor_definition anchor = clock_anchor();
    store_define(CHUNK_ANCHOR, 0, &anchor);
}

static void report_features(void)
{
    if (settings.counters && settings.mode == TRACE_SUMMARY)
        system_say("no counters are read: they belong to events, and summary mode has none");
    counters_report(false);
}

static void start(const struct job *job)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);

    struct process_definition whole = process;
    whole.job = job->key;
    whole.rank = job->rank;
    whole.size = job->size;
    whole.pid = (uint64_t)getpid();
    whole.host = host;
    whole.boot_id = job_boot_id();
    whole.program = system_program();
    whole.launcher = job->launcher;
    whole.batch_job = job->batch_id;
    whole.local_size = (uint64_t)job->local_size;
    whole.pid_namespace = job_pid_namespace();

    started = true;
    settings_read(&settings, job->rank == 0 ? complain : stay_silent, NULL);
    speaks = job->rank == 0;
    if (speaks)
        report_features();
    if (speaks && volume_complaint())
        complain(volume_complaint(), NULL);
    write_anchor();
    if (!store_open(job, settings.dir, &whole)) {
        switch_off();
    } else if (speaks) {
        announce_run(folder_path());
        /* The others look only after MPI_Init, and so seldom race for a binary. */
        binaries_start(process.origin.realtime);
    }
}

void tracer_before_init(void)
{
    struct job job;
    SHIELDED(&lock);
    if (started) {
        /* After an earlier session, the events file is no longer the whole story. */
        store_note_finalized(false);
        write_anchor();
    } else if (job_from_launcher(&job)) {
        start(&job);
    }
    if (!openers)
        sampler_before_init();
}

void tracer_after_init(int rank, int size)
{
    SHIELDED(&lock);
    if (!started) {
        struct job job;
        job_from_world(&job, rank, size);
        start(&job);
    }
    store_after_init(rank, size);
    if (!(tracer_detours & DETOUR_OFF))
        binaries_start(process.origin.realtime);
    if (!placed)
        placed = store_define(CHUNK_WORLD, 0, &(struct world_definition){rank, size});
    write_anchor();
    store_note_finalized(false);
    if (!openers++ && !(tracer_detours & DETOUR_OFF))
        sampler_start(settings_sampling_rate(&settings));
}

static void save_everything(void)
{
    store_note_finalized(true);
    write_anchor();
    if (recorders_save())
        store_note_whole();
}

void tracer_after_finalize(void)
{
    SHIELDED(&lock);
    if (openers && --openers == 0) {
        sampler_stop();
        save_everything();
    }
    if (speaks && !openers)
        counters_report(true);
}

/* Nothing depends on this running: it only adds what came after MPI_Finalize and tidies up. */
__attribute__((destructor)) static void at_exit(void)
{
    if (!placed || openers || tracer_detours & DETOUR_OFF)
        return;
    save_everything();
    switch_off();
    store_close();
}

void tracer_leave_out(enum omission reason)
{
    store_note_omission(reason);
    tracer_detours |= reason;
}
