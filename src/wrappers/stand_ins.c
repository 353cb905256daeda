#include "wrappers/stand_ins.h"

struct stand_in stand_in_for(const struct mpi_call *call, const int64_t *results, unsigned count)
{
    struct stand_in stand_in = {
        .origin = call->base.origin, .handle = call->base.handle, .function = call->base.function};
    memcpy(stand_in.args, call->base.args, sizeof stand_in.args);
    for (unsigned i = 0; i < count; i++)
        stand_in.results[i] = results[i];
    return stand_in;
}

void stand_in_write(struct recorder *recorder, const struct stand_in *call, uint64_t count,
                    uint64_t time)
{
    if (tracer_detours & DETOUR_STOPPED || !recorder_make_room(recorder))
        return;
    struct encoder *encoder = &recorder->encoder;
    if (call->request) {
        encoder_item(encoder, call_slot(recorder, ITEM_STARTED, call->origin, 0),
                     (int64_t[]){(int64_t)call->request, 0}, 2);
    } else {
        encoder_item(encoder, call_slot(recorder, ITEM_ARGUMENTS, call->origin, call->handle),
                     call->args, FIELD_COUNT);
        encoder_item(encoder, call_slot(recorder, ITEM_RESULTS, call->origin, 0), call->results,
                     FIELD_COUNT);
    }
    encoder_mark(encoder, MARK_UNRECORDED, call->function, (double)count, time);
    recorder_commit(recorder);
}

void stand_in_end_items(const struct mpi_call *call)
{
    struct recorder *recorder = call->base.recorder;
    if (!recorder_has_uncommitted(recorder))
        return;
    /* Another thread may have written the start of one of these requests since the call returned,
     * so the mark has the present time. */
    encoder_mark(&recorder->encoder, MARK_UNRECORDED, call->base.function, 0, clock_ticks());
    recorder_commit(recorder);
}

void tallies_write(struct tallies *tallies, struct recorder *recorder, uint64_t time)
{
    for (const struct tally *tally = tallies->list; tally < tallies->list + tallies->count;
         tally++) {
        struct stand_in call = {.function = tally->function,
                                .handle = tally->handle,
                                .args = {[ARG_PEER] = tally->peer, [ARG_TAG] = tally->tag}};
        if (tally->function == FUNCTION_Start)
            call.request = tally->handle;
        stand_in_write(recorder, &call, tally->count, time);
        tallies->places[tally->place] = 0;
    }
    tallies->count = 0;
}

void tallies_add(struct tallies *tallies, const struct mpi_call *call, uint32_t function,
                 uint64_t handle, int64_t peer, int64_t tag)
{
    if (tallies->count == MAX_TALLIES)
        tallies_write(tallies, call->base.recorder, call->base.end);
    uint32_t at = slot_hash(function, handle, (uint64_t)peer << 32 | (uint32_t)tag) % TALLY_PLACES;
    for (; tallies->places[at]; at = (at + 1) % TALLY_PLACES) {
        struct tally *known = &tallies->list[tallies->places[at] - 1];
        if (known->handle == handle && known->function == function && known->peer == peer &&
            known->tag == tag) {
            known->count++;
            return;
        }
    }
    tallies->list[tallies->count++] = (struct tally){handle, 1, function, (int)peer, (int)tag, at};
    tallies->places[at] = (uint16_t)tallies->count;
}
