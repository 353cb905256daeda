/* Notes why calls are missing, stops the recording of events, and tells the user. */
#include <string.h>

#include "settings/size_text.h"
#include "tracer/folder.h"
#include "tracer/space.h"
#include "tracer/store_state.h"
#include "tracer/system.h"
#include "tracer/tracer.h"

/* The tokens by which each kind of trouble is told once a job. */
#define TOLD_WRITE ".told-write"
#define TOLD_SPACE ".told-space"
#define TOLD_LOSS ".told-loss"
#define TOLD_KEEP ".told-keep"

/* The first buffer has copies of these for readers. It may lose them at any moment. */
static _Atomic uint64_t omissions;
static int write_errno;

void store_note_omission(enum omission omission)
{
    omissions |= omission;
    store.buffers[0]->header.omissions |= omission;
}

void trouble_note_errno(int error)
{
    store.buffers[0]->header.write_errno = (uint64_t)(write_errno = error);
}

void store_note_whole(void)
{
    store_define(CHUNK_CLOSE, 0, &(struct close_definition){omissions, (uint64_t)write_errno});
}

void trouble_tell(const char *action, const char *reason, const char *outcome)
{
    if (folder_take_turn_to_speak(TOLD_WRITE))
        system_say("cannot %s %s: %s; the program runs on%s", action, folder_path(), reason,
                   outcome);
}

void trouble_stop_at_error(int error)
{
    if (omissions & OMITTED_WRITE_FAILED)
        return;
    trouble_note_errno(error);
    tracer_leave_out(OMITTED_WRITE_FAILED);
    trouble_tell("write to", strerror(error),
                 ", and a rank that meets this only counts its calls from then on");
}

void trouble_stop_at_disk_limit(void)
{
    if (omissions & OMITTED_DISK_LIMIT)
        return;
    tracer_leave_out(OMITTED_DISK_LIMIT);
    if (folder_take_turn_to_speak(TOLD_SPACE))
        system_say("%s may take at most %s, a quarter of the disk space that was free; the program "
                   "runs on, and a rank that has used up its part only counts its calls from then "
                   "on (set MPITRACE_DIR to choose a larger disk)",
                   folder_path(), size_text(space_limit()).text);
}

void trouble_stop_at_kept_size(void)
{
    if (omissions & OMITTED_MAX_SIZE)
        return;
    tracer_leave_out(OMITTED_MAX_SIZE);
    if (folder_take_turn_to_speak(TOLD_KEEP))
        system_say("a rank cannot drop old events within %s, since its names, totals and open "
                   "operations need over half of that, or it has lost records; the program runs "
                   "on, and that rank only counts its calls from then on (raise "
                   "MPITRACE_KEEP_LAST)",
                   size_text(store.kept_size).text);
}

void trouble_tell_loss(void)
{
    if (folder_take_turn_to_speak(TOLD_LOSS))
        system_say("a live file in %s was truncated, or lost its pages to a quota or an eviction, "
                   "and with them its rank's latest calls; the program runs on and is traced, but "
                   "a kill would lose that rank's last calls too",
                   folder_path());
}
