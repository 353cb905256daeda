#include "stats/causes/words.h"

#include <inttypes.h>

#include "replay/describe.h"
#include "run/places.h"
#include "run/rank_list.h"
#include "stats/sheet/terminal.h"

enum {
    NOTHING_FRACTION = 50, /* so small a part of a time is none of it */
    NEWS_FRACTION = 10,    /* two gains that differ by less than this part are not both told */
};

const char *code_kind_name(enum code_kind kind)
{
    static const char *const names[] = {[CODE_STRETCH] = "stretch",
                                        [CODE_CALL] = "call",
                                        [CODE_FLUSH] = "empty_flush",
                                        [CODE_WRITE_OUT] = "write_out",
                                        [CODE_PAUSE] = "pause"};
    return names[kind];
}

const char *call_site_label(const struct run *run, struct call_site call)
{
    if (call.function == NO_FUNCTION)
        return NULL;
    return call.site ? place_location(run, site_numbered(run, call.site))->label
                     : function_numbered(run, call.function)->info.name;
}

const char *activity_name(enum excess_kind activity)
{
    static const char *const names[EXCESS_KINDS] = {[EXCESS_COMPUTING] = "computing",
                                                    [EXCESS_ASLEEP] = "asleep",
                                                    [EXCESS_IN_KERNEL] = "kernel",
                                                    [EXCESS_OFF_CORE] = "off_core"};
    return names[activity];
}

static void region_append(GString *out, const struct run *run, uint32_t region)
{
    if (!region)
        return;
    text_append(g_string_append(out, ", in region '"), region_name(run, region));
    g_string_append_c(out, '\'');
}

static void owner_append(GString *out, const struct location *at)
{
    text_append(out, at->owner);
    g_string_append(out, at->function ? "()" : "");
}

/* Where both ends lie in one function, only the second names it. */
static void stretch_append(GString *out, const struct run *run, const struct code *code)
{
    const char *after = call_site_label(run, code->after);
    const char *owners[] = {place_owner(run, site_numbered(run, code->after.site)),
                            place_owner(run, site_numbered(run, code->before.site))};
    if (after && code->after.site && code->after.function == code->before.function &&
        g_str_equal(after, call_site_label(run, code->before))) {
        text_append(g_string_append(out, "between one call at "), after);
        aside_append(out, owners[1]);
        g_string_append(out, " and the next");
        return;
    }
    if (after) {
        text_append(g_string_append(out, "between "), after);
        aside_append(out, owners[0] == owners[1] ? NULL : owners[0]);
    }
    text_append(g_string_append(out, after ? " and " : "before "),
                call_site_label(run, code->before));
    aside_append(out, owners[1]);
}

void code_append(GString *out, const struct run *run, const struct code *code)
{
    if (code->kind == CODE_WRITE_OUT) {
        g_string_append(out, "in the tracer's writing of its buffer");
    } else if (code->kind == CODE_STRETCH) {
        stretch_append(out, run, code);
    } else {
        g_string_append(out, code->kind == CODE_FLUSH ? "in a needless " : "in ");
        text_append_at(out, function_numbered(run, code->before.function)->info.name, run,
                       site_numbered(run, code->before.site));
    }
    region_append(out, run, code->region);
}

/* Appends "in radiation(), before MPI_Allreduce in pressure() at solver.c:88". */
static void function_append(GString *out, const struct run *run, const struct cause *cause)
{
    struct call_site before = cause->code.before;
    const struct location *place = place_location(run, site_numbered(run, before.site));
    g_string_append(out,
                    cause->has_other_functions ? "in several functions, above all in " : "in ");
    owner_append(out, cause->function);
    text_append(g_string_append(out, ", before "),
                function_numbered(run, before.function)->info.name);
    if (place->function)
        owner_append(g_string_append(out, " in "), place);
    if (before.site)
        text_append(g_string_append(out, " at "), place->label);
    region_append(out, run, cause->code.region);
}

void cause_place_append(GString *out, const struct run *run, const struct cause *cause)
{
    if (cause->function)
        function_append(out, run, cause);
    else
        code_append(out, run, &cause->code);
}

/* Rounds to two or three digits, as a prediction should be. */
static void about_append(GString *out, nanos time)
{
    const nanos millisecond = 1000 * 1000;
    if (time >= millisecond && time < 9950 * 1000)
        g_string_append_printf(out, "%.1f ms", (double)time / (double)millisecond);
    else
        time_append(out, time);
}

static void gain_append(GString *out, nanos gain, nanos length)
{
    about_append(out, gain);
    double share = (double)gain / (double)MAX(length, 1);
    if (length)
        g_string_append_printf(out, " (%.*f%%)", share < 0.0995 ? 1 : 0, 100 * share);
}

static void gains_append(GString *out, const struct run *run, const struct causes *causes,
                         nanos gain, nanos shared, nanos length)
{
    g_string_append(out, run_omissions(run) & OMITTED_OLD ? "the kept span" : "the job");
    g_string_append(out, causes->doubts ? " would end about " : " would end ");
    gain_append(out, gain, length);
    g_string_append(out, " sooner");
    if (gain - MIN(shared, gain) > gain / NEWS_FRACTION)
        gain_append(g_string_append(out, "; with that work shared by all ranks, "), shared, length);
    g_string_append_c(out, '.');
}

static void difference_append(GString *out, const struct run *run, const struct cause *cause)
{
    bool is_one = cause->ranks->len == 1;
    const char *subject = is_one ? " It" : " They";
    if (cause->difference == DIFFERENCE_LONGER) {
        g_string_append(out, cause->moves ? " One or another" : subject);
        static const char *const verbs[2][3] = {{" took ", " takes ", " take "},
                                                {" computed ", " computes ", " compute "}};
        int form = cause->count == 1 ? 0 : is_one || cause->moves ? 1 : 2;
        g_string_append(out, verbs[cause->activity == EXCESS_COMPUTING][form]);
        about_append(out, cause->longer);
        g_string_append(out, " longer than the others ");
    } else if (cause->difference == DIFFERENCE_IN_TURN) {
        g_string_append(out, " They are equally quick, but take turns ");
    } else if (cause->difference == DIFFERENCE_LOCKED) {
        g_string_append(out, " They take turns, since each holds a lock ");
    } else if (cause->difference == DIFFERENCE_UNKNOWN) {
        g_string_append_printf(out, "%s %s slow ", subject, is_one ? "is" : "are");
    } else {
        g_string_append_printf(out, "%s spends ", is_one ? subject : " Each");
        about_append(out, cause->longer);
        g_string_append(out, cause->difference == DIFFERENCE_MORE ? " more than the others " : " ");
    }
    cause_place_append(out, run, cause);
    g_string_append(out, cause->caller_is_estimate ? PLACE_ESTIMATE_MARK : "");
    if (cause->activity == EXCESS_ASLEEP || cause->activity == EXCESS_IN_KERNEL)
        g_string_append(out, cause->activity == EXCESS_ASLEEP ? ", asleep or in I/O"
                                                              : ", in the kernel");
    if (cause->difference == DIFFERENCE_MORE)
        g_string_append(out, ", by getting there more often");
    else if (cause->difference == DIFFERENCE_ALONE && cause->code.kind <= CODE_CALL)
        g_string_append(out, ", where no other rank goes");
    g_string_append_c(out, '.');
}

/* Returns where it ends. */
static size_t lead_append(GString *out, const GArray *ranks, nanos time)
{
    size_t start = out->len;
    rank_list_append(out, ranks);
    out->str[start] = g_ascii_toupper(out->str[start]);
    about_append(g_string_append(out, " caused "), time);
    return g_string_append(out, " of waiting")->len;
}

size_t cause_append(GString *out, const struct run *run, const struct causes *causes,
                    const struct cause *cause, nanos length)
{
    size_t first_end = lead_append(out, cause->ranks, cause->time);
    if (cause->time - cause->direct <= cause->time / NOTHING_FRACTION) {
        g_string_append(out, ".");
    } else {
        about_append(g_string_append(out, ", "), cause->direct);
        g_string_append(out, " of it directly.");
    }
    if (cause->activity == EXCESS_OFF_CORE) {
        code_append(g_string_append(out, " Lack of a core would explain that, so the code "), run,
                    &cause->code);
        g_string_append(out, cause->code.region ? ", is not blamed." : " is not blamed.");
        return first_end;
    }
    difference_append(out, run, cause);
    if (cause->difference == DIFFERENCE_UNKNOWN || cause->difference == DIFFERENCE_IN_TURN)
        return first_end;
    nanos excess = cause_excess(cause);
    bool is_locked = cause->difference == DIFFERENCE_LOCKED;
    if (is_locked || cause->gain > excess / NOTHING_FRACTION)
        gains_append(
            g_string_append(out, is_locked ? " Without waits for locks, " : " Without that, "), run,
            causes, cause->gain, cause->shared_gain, length);
    else if (cause->critical <= excess / NOTHING_FRACTION)
        g_string_append(out, " That is off the critical path, so fixing it gains nothing.");
    else
        g_string_append(out, " Other ranks are as late, so fixing only that gains nothing.");
    return first_end;
}

size_t diffuse_append(GString *out, const struct run *run, const struct causes *causes)
{
    const struct diffuse *diffuse = &causes->diffuse;
    if (!diffuse->time)
        return 0;
    size_t first_end = lead_append(out, causes->diffuse_ranks, diffuse->time);
    g_string_append_printf(out,
                           " over %" PRIu32 " stretches, so %s more work throughout, or a slower "
                           "core. Check how the work is divided. The largest part, %.0f%%, came "
                           "before calls in ",
                           diffuse->stretches,
                           causes->diffuse_ranks->len == 1 ? "it has" : "each has",
                           100 * (double)diffuse->in_function / (double)diffuse->time);
    text_append(out, place_location(run, site_numbered(run, diffuse->site))->owner);
    if (causes->diffuse_function)
        text_append(g_string_append(out, ". The extra computing is largest in "),
                    causes->diffuse_function->owner);
    g_string_append_c(out, '.');
    return first_end;
}

void causes_append_together(GString *out, const struct run *run, const struct causes *causes,
                            nanos length)
{
    guint count = MIN(causes->list->len, MOST_REPLAYED);
    nanos best = 0;
    for (guint i = 0; i < count; i++) {
        const struct cause *cause = &g_array_index(causes->list, struct cause, i);
        if (cause->activity == EXCESS_OFF_CORE)
            return;
        best = MAX(best, cause->gain);
    }
    if (causes->gain <= best + MAX(best, length / NEWS_FRACTION) / NEWS_FRACTION)
        return;
    if (count == 2)
        g_string_append(out, "Without both of the largest causes, ");
    else
        g_string_append_printf(out, "Without the %u largest causes, ", count);
    gains_append(out, run, causes, causes->gain, causes->shared_gain, length);
}

const char *causes_doubt(const struct causes *causes)
{
    return causes->doubts & DOUBT_LOCKS        ? "locks could be granted in another order"
           : causes->doubts & DOUBT_WILDCARDS  ? "wildcards could match other messages"
           : causes->doubts & DOUBT_PROGRESS   ? "ranks could return to MPI at other times"
           : causes->doubts & DOUBT_THREADS    ? "waits between a rank's threads are not seen"
           : causes->doubts & DOUBT_UNRECORDED ? "some calls were not recorded"
                                               : NULL;
}
