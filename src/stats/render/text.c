/* The analysis as text: the one screen, the whole verdict, and tables. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "replay/describe.h"
#include "run/rank_list.h"
#include "stats/causes/words.h"
#include "stats/render/render.h"
#include "stats/sheet/terminal.h"
#include "stats/waits/words.h"

/* How the screen's lines are shared out. What a part does not use goes to the table of calls. */
enum {
    SCREEN_LINES = 23, /* the prompt takes one more */
    CAUSE_LINES = 8,
    MINOR_FRACTION = 10, /* of the first cause; a smaller one would only distract from that */
    SPOT_LINES = 4, /* that the causes leave, unless the warning of shared cores has taken them */
    MISUSE_LINES = 3,
    UNJUDGED_LINES = 3,
    FEWEST_CALLS = 3,
    MOST_CALLS = 10,
    MOST_SPOTS = 3,
    MOST_KINDS = 3,
    COUNTER_ROWS = 2, /* outside MPI and inside */
    INDENT = 2,
};

/* Communication efficiency from which its factors are not worth a line. */
#define SPLIT_BELOW 0.95

static size_t lines_in(const GString *text)
{
    size_t count = 0;
    for (const char *at = text->str; (at = strchr(at, '\n')); at++)
        count++;
    return count;
}

static size_t lines_left(size_t room, size_t used)
{
    return room - MIN(used, room);
}

/* Appends "1 rank" or "1,234 ranks", in any locale. */
static void count_append(GString *out, uint64_t count, const char *noun)
{
    size_t start = out->len;
    g_string_append_printf(out, "%" PRIu64, count);
    for (size_t at = out->len; at > start + 3; at -= 3)
        g_string_insert_c(out, (gssize)at - 3, ',');
    g_string_append_printf(out, " %s%s", noun, plural(count));
}

static void percent_append(GString *out, const char *before, double share, bool colour)
{
    size_t start = g_string_append(out, before)->len;
    g_string_append_printf(out, "%.*f%%", share < 0.0995 ? 1 : 0, 100 * share);
    emphasise(out, start, EMPHASIS_BOLD, colour);
}

/* Every time on the screen is a share of the same base, unless old events were dropped. */
static double share_of(const struct profile *profile, nanos time)
{
    return profile->kept_base ? (double)time / (double)profile->kept_base : 0;
}

static bool mixes_spans(const struct profile *profile)
{
    return run_omissions(profile->run) & OMITTED_OLD && focus_is_all(&profile->focus);
}

static void notes_append(GString *out, char **notes)
{
    for (; notes && *notes; notes++) {
        g_autoptr(GString) note = g_string_new(NULL);
        text_append(note, *notes);
        paragraph_append(out, note->str, 0);
    }
}

static bool is_summary(const struct run *run)
{
    for (int rank = 0; rank < run->rank_count; rank++)
        if (!(run->ranks[rank].omissions & OMITTED_SUMMARY))
            return false;
    return true;
}

/* Says in a word what an incomplete run lacks. What its user chose to leave out is no mishap. */
static const char *shortfall(const struct run *run)
{
    const unsigned mishaps = OMITTED_WRITE_FAILED | OMITTED_DISK_LIMIT | OMITTED_THREADS |
                             OMITTED_BYPASS | OMITTED_EARLY_MARKS | OMITTED_FUNCTIONS;
    unsigned omissions = run_omissions(run);
    bool sound = true;
    for (const struct rank *rank = run->ranks; rank < run->ranks + run->rank_count; rank++)
        sound &= rank->state == RANK_FINISHED && !rank->damaged;
    if (!sound || !omissions || omissions & mishaps)
        return " (incomplete run)";
    if (omissions == OMITTED_OLD)
        return " (the newest were kept)";
    return is_summary(run) ? " (totals only)" : " (some only counted)";
}

static void run_append(GString *out, const struct profile *profile, bool colour)
{
    const struct run *run = profile->run;
    g_autoptr(GString) line = g_string_new(NULL);
    count_append(line, (uint64_t)run->rank_count, "rank");
    if (profile->program)
        text_append(g_string_append(line, " of "), profile->program);
    count_append(g_string_append(line, " on "), run->hosts->len, "host");
    time_append(g_string_append(line, ": "), run->end);
    count_append(g_string_append(line, ", "), profile->call_count, profile->words->call);
    focus_append(line, &profile->focus);
    g_string_append(line, run_is_complete(run) ? "" : shortfall(run));
    emphasise(line, 0, EMPHASIS_BOLD, colour);
    paragraph_append(out, line->str, INDENT);
}

/* Appends " (late senders 40%, others 2.0%)", with at most `most` kinds by name. */
static void kinds_append(GString *out, const struct profile *profile, size_t most)
{
    const double least = 0.0005; /* less would be shown as 0.0% */
    const GPtrArray *kinds = profile->sheets[BY_WAIT].items;
    nanos rest = profile->split.waiting;
    size_t shown = 0;
    for (; shown < MIN(kinds->len, most); shown++) {
        const nanos *total = kinds->pdata[shown];
        if (share_of(profile, *total) < least)
            break;
        g_string_append(g_string_append(out, shown ? ", " : " ("),
                        wait_kind_words(total - profile->diagnosis->findings->totals));
        percent_append(out, " ", share_of(profile, *total), false);
        rest -= *total;
    }
    if (shown && share_of(profile, rest) >= least)
        percent_append(out, ", others ", share_of(profile, rest), false);
    g_string_append(out, shown ? ")" : "");
}

static void parts_append(GString *out, GString *text, const struct profile *profile, bool brief,
                         bool colour)
{
    const struct time_split *split = &profile->split;
    percent_append(text, " ", share_of(profile, split->waiting), colour);
    kinds_append(g_string_append(text, " waiting"), profile, brief ? MOST_KINDS : WAIT_KINDS);
    percent_append(text, ", ", share_of(profile, split->not_waiting), colour);
    percent_append(text, " not waiting, ", share_of(profile, split->not_judged), colour);
    paragraph_append(out, g_string_append(text, " not judged.")->str, INDENT);
}

static void span_append(GString *out, const struct profile *profile)
{
    const struct interface_words *words = profile->words;
    if (!focus_is_all(&profile->focus))
        g_string_append(out, " of that part");
    else if (profile->efficiency.unfinished)
        g_string_append_printf(out, " from %s to the last record", words->init);
    else
        g_string_append_printf(out, " between %s and %s", words->init, words->finalize);
}

static void whole_job_append(GString *out, const struct profile *profile, bool colour)
{
    const struct efficiency *efficiency = &profile->efficiency;
    percent_append(out, "Whole job: ", (double)efficiency->mpi / (double)profile->base, colour);
    time_append(g_string_append(out, " of the "), efficiency->time);
    span_append(out, profile);
    g_string_append_printf(out, " was spent in %s.\n", profile->words->name);
}

static void kept_span_append(GString *out, const struct profile *profile, bool brief, bool colour)
{
    if (!mixes_spans(profile))
        return;
    const struct run *run = profile->run;
    nanos longest = run->end - run->kept_from;
    nanos shortest = run->end - run->all_kept_from;
    g_autoptr(GString) text = g_string_new("Kept span (the last ");
    time_append(text, shortest);
    if (longest - shortest > longest / 10) {
        time_append(g_string_append(text, " to "), longest);
        g_string_append(text, ", by rank");
    }
    g_string_append(text, "), which all waits and causes below are of:");
    parts_append(out, text, profile, brief, colour);
}

static void split_append(GString *out, const struct profile *profile, bool brief, bool colour)
{
    const struct efficiency *efficiency = &profile->efficiency;
    const struct time_split *split = &profile->split;
    g_autoptr(GString) text = g_string_new(NULL);
    if (efficiency->unknown) {
        time_append(g_string_append(text, "Percentages are of the "), efficiency->time);
        span_append(text, profile);
        g_string_append_printf(text, ". Of that, the time in %s was", profile->words->name);
    } else {
        percent_append(out, "", share_of(profile, efficiency->mpi), colour);
        time_append(g_string_append(out, " of the "), efficiency->time);
        span_append(out, profile);
        g_string_append_printf(out, " was spent in %s:\n", profile->words->name);
        bool has_threads =
            share_of(profile, split->all) > share_of(profile, efficiency->mpi) + 0.005;
        g_string_append(text, has_threads ? "  with other threads' calls," : " ");
    }
    parts_append(out, text, profile, brief, colour);
}

static void threads_append(GString *out, const struct profile *profile, bool colour)
{
    const struct sampled *sampled = &profile->sampled;
    const struct thread_verdict *threads = &sampled->threads;
    g_autoptr(GString) text = g_string_new(NULL);
    if (!isnan(threads->efficiency)) {
        percent_append(text, "Thread efficiency ", threads->efficiency, colour);
        g_string_append_printf(
            text, ": with up to %d a rank, threads were idle for %.0f%% of the time outside %s. ",
            threads->most, 100 * (1 - threads->efficiency), profile->words->name);
    }
    if (threads->unmeasured) {
        count_append(text, (uint64_t)threads->unmeasured, "thread");
        g_string_append(text, " went unmeasured, for lack of samples, and may have been idle. ");
    }
    g_string_append(text, sampled->refusal ? sampled->refusal : "");
    if (text->len)
        paragraph_append(out, g_strchomp(text->str), INDENT);
}

static bool blames_code(const struct causes *causes)
{
    FOR_EACH (const struct cause, cause, causes->list)
        if (cause->activity != EXCESS_OFF_CORE)
            return true;
    return false;
}

/* Appends a paragraph whose first `lead` bytes are bold, and returns its number of lines. */
static size_t led_append(GString *out, GString *text, size_t lead, bool colour)
{
    size_t before = lines_in(out);
    g_autofree char *rest = g_strdup(text->str + lead);
    emphasise(g_string_truncate(text, lead), 0, EMPHASIS_BOLD, colour);
    paragraph_append(out, g_string_append(text, rest)->str, INDENT);
    return lines_in(out) - before;
}

/* Appends the causes that have room, and at least the first. Unless there is room for all, it
 * leaves out those that lack of a core would explain. Returns how many are not shown. */
static size_t causes_append(GString *out, const struct profile *profile, size_t room, bool colour)
{
    const struct causes *causes = profile->causes;
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GString) end = g_string_new(NULL);
    if (blames_code(causes) && causes_doubt(causes))
        g_string_printf(end, "Gains are estimates, since %s.\n", causes_doubt(causes));
    bool is_brief = room != SIZE_MAX;
    room = lines_left(room, lines_in(end));
    size_t diffuse = diffuse_append(g_string_truncate(text, 0), profile->run, causes);
    if (diffuse && !(is_brief && profile->sampled.cores.heading))
        room = lines_left(room, led_append(out, text, diffuse, colour));
    guint shown = 0;
    const struct cause *first = (const void *)causes->list->data;
    FOR_EACH (const struct cause, cause, causes->list) {
        if (is_brief && cause->activity == EXCESS_OFF_CORE)
            continue;
        if (room < CAUSE_LINES && cause->time < first->time / MINOR_FRACTION)
            break;
        g_autoptr(GString) lines = g_string_new(NULL);
        size_t lead = cause_append(g_string_truncate(text, 0), profile->run, causes, cause,
                                   profile_job_time(profile));
        led_append(lines, text, lead, colour);
        if (shown && lines_in(lines) > room)
            break;
        g_string_append(out, lines->str);
        room = lines_left(room, lines_in(lines));
        shown++;
    }
    g_autoptr(GString) together = g_string_new(NULL);
    causes_append_together(g_string_truncate(text, 0), profile->run, causes,
                           profile_job_time(profile));
    if (text->len && shown > 1)
        paragraph_append(together, text->str, INDENT);
    g_string_append(out, lines_in(together) <= room ? together->str : "");
    g_string_append(g_string_append(out, end->str),
                    shown || diffuse || profile->sampled.cores.heading ? "\n" : "");
    return causes->list->len - shown;
}

/* A job that waits for its disks, or sleeps between polls, would otherwise get a clean bill. Any
 * sleep that could have been inside MPI or a pause is left out. */
static void sleep_append(GString *out, const struct profile *profile, bool colour)
{
    const struct efficiency *efficiency = &profile->efficiency;
    nanos asleep = excess(profile->sampled.cores.asleep,
                          efficiency->mpi + efficiency->paused * (nanos)efficiency->ranks);
    if (asleep <= profile->base / 2 || !focus_is_all(&profile->focus) || mixes_spans(profile) ||
        blames_code(profile->causes) || !isnan(profile->sampled.threads.efficiency))
        return;
    g_string_append_printf(out, "Ranks were asleep or in I/O outside %s", profile->words->name);
    percent_append(out, " for ", MIN(share_of(profile, asleep), 1), colour);
    g_string_append(out, " of the time, which counts as useful.\n");
}

static void efficiency_append(GString *out, const struct profile *profile, bool brief, bool colour)
{
    const struct efficiency *efficiency = &profile->efficiency;
    if (efficiency->unknown)
        paragraph_append(out, efficiency->unknown, INDENT);
    if (mixes_spans(profile) && !efficiency->unknown)
        whole_job_append(out, profile, colour);
    else if (!mixes_spans(profile) && profile->base)
        split_append(out, profile, brief, colour);
    if (!efficiency->unknown) {
        percent_append(out, "Parallel efficiency ", efficiency->parallel, colour);
        percent_append(out, " = load balance ", efficiency->load_balance, colour);
        percent_append(out, " x communication efficiency ", efficiency->communication, colour);
        if (efficiency->transfer > 0 && efficiency->communication < SPLIT_BELOW) {
            percent_append(out, ",\n  which is serialisation ", efficiency->serialization, colour);
            percent_append(out, " x transfer ", efficiency->transfer, colour);
        }
        notes_append(g_string_append(out, ".\n"), efficiency->notes);
        if (efficiency->early_ends)
            paragraph_append(out, efficiency->early_ends, INDENT);
        sleep_append(out, profile, colour);
    }
    threads_append(out, profile, colour);
    if (profile->slowdown.text)
        paragraph_append(out, profile->slowdown.text, INDENT);
    g_autofree char *clocks = run_describe_alignment(profile->run);
    if (clocks)
        paragraph_append(out, clocks, 0);
}

static void advice_append(GString *out, const char *advice, bool colour)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%*sTry: %c%s", INDENT, "", g_ascii_tolower(*advice), advice + 1);
    emphasise(text, INDENT, EMPHASIS_TINT, colour);
    paragraph_append(out, text->str, INDENT);
}

static void hang_append(GString *out, const struct profile *profile, bool colour)
{
    if (!profile_ends_in_hang(profile))
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    percent_append(text, "Calls that have not returned hold ",
                   share_of(profile, profile->diagnosis->unjudged.time), false);
    emphasise(g_string_append(text, " of the time."), 0, EMPHASIS_WARNING, colour);
    paragraph_append(out, g_string_append(text, " 'mpitrace status' says whom they wait for.")->str,
                     INDENT);
}

/* Shared cores stretch every other time, so they come before the causes. */
static void cores_append(GString *out, const struct core_verdict *cores, bool colour)
{
    if (!cores->heading)
        return;
    g_autoptr(GString) text = g_string_append_c(g_string_new(cores->heading), ':');
    emphasise(text, 0, EMPHASIS_WARNING, colour);
    g_string_append_printf(text, " %s. That distorts every other time.", cores->text);
    paragraph_append(out, text->str, INDENT);
    advice_append(out, cores->advice, colour);
}

static void spot_append(GString *out, const struct profile *profile, const struct hot_spot *spot,
                        const char *advice, bool colour)
{
    g_autoptr(GString) text = g_string_new(wait_kind_words(spot->kind));
    *text->str = g_ascii_toupper(*text->str);
    time_append(g_string_append(text, " cost "), spot->time);
    percent_append(text, " (", share_of(profile, spot->time), false);
    g_string_append(text, " of the time):");
    emphasise(text, 0, EMPHASIS_BOLD, colour);
    hot_spot_append(g_string_append_c(text, ' '), profile->run, spot);
    paragraph_append(out, g_string_append_c(text, '.')->str, INDENT);
    if (advice)
        advice_append(out, advice, colour);
}

/* Appends hot spots, the first even if it has no room, unless a cause has been named. Returns how
 * many are not shown. */
static size_t spots_append(GString *out, const struct profile *profile, size_t most, size_t room,
                           bool colour)
{
    const struct findings *findings = profile->diagnosis->findings;
    if (is_summary(profile->run)) {
        g_string_append(out, "To learn why ranks waited, run again with --mode trace.\n");
    } else if (!findings->spots->len && !profile->split.unexplained) {
        g_string_append(out, run_is_complete(profile->run) ? "No wait"
                                                           : "Of the waits that were judged, none");
        time_append(g_string_append(out, " cost "), findings->least);
        g_string_append(out, " or more at one call.\n");
    }
    bool has_cause = profile->causes->list->len || profile->sampled.cores.heading;
    /* Advice on the code would mislead, if the waits may all be for ranks without a core. */
    bool is_of_cores = profile->causes->list->len && !blames_code(profile->causes);
    g_autoptr(GHashTable) advised = g_hash_table_new(NULL, NULL);
    size_t shown = 0;
    for (; shown < MIN(findings->spots->len, most); shown++) {
        const struct hot_spot *spot = findings->spots->pdata[shown];
        g_autoptr(GString) text = g_string_new(NULL);
        gpointer advice = (gpointer)wait_advice(spot->kind, spot->function);
        spot_append(text, profile, spot,
                    !is_of_cores && g_hash_table_add(advised, advice) ? advice : NULL, colour);
        if ((shown || has_cause) && lines_in(text) > room)
            break;
        g_string_append(out, text->str);
        room = lines_left(room, lines_in(text));
    }
    return findings->spots->len - shown;
}

/* Appends each sentence that has room, and at least the first, after the label. Returns how many
 * are not shown. */
static size_t labelled_append(GString *out, const char *label, char **sentences, size_t room,
                              enum emphasis emphasis, bool colour)
{
    char **sentence = sentences;
    for (; sentence && *sentence; sentence++) {
        g_autoptr(GString) text = g_string_new(label);
        g_autoptr(GString) lines = g_string_new(NULL);
        emphasise(text, 0, emphasis, colour);
        g_string_append_printf(text, " %s.", *sentence);
        paragraph_append(lines, text->str, INDENT);
        if (sentence > sentences && lines_in(lines) > room)
            break;
        g_string_append(out, lines->str);
        room = lines_left(room, lines_in(lines));
    }
    return sentence ? g_strv_length(sentence) : 0;
}

/* Appends the time that waits do not explain, misuse, and what was not judged. Returns how many
 * sentences are not shown. */
static size_t warnings_append(GString *out, const struct profile *profile, bool brief, bool colour)
{
    if (profile->split.unexplained && !is_summary(profile->run))
        paragraph_append(out, profile->split.unexplained, INDENT);
    const GPtrArray *misuses = profile->diagnosis->misuses;
    g_auto(GStrv) sentences = g_new0(char *, misuses->len + 1);
    for (guint i = 0; i < misuses->len; i++)
        sentences[i] = misuse_sentence(profile->run, misuses->pdata[i]);
    g_auto(GStrv) unjudged = diagnosis_unjudged(profile->diagnosis);
    size_t hidden = labelled_append(out, "Misuse:", sentences, brief ? MISUSE_LINES : SIZE_MAX,
                                    EMPHASIS_WARNING, colour);
    return hidden + labelled_append(out, "Not judged:", unjudged, brief ? UNJUDGED_LINES : SIZE_MAX,
                                    EMPHASIS_BOLD, colour);
}

void render_verdict_part(GString *out, const struct profile *profile, enum verdict_part part,
                         bool colour)
{
    switch (part) {
    case VERDICT_RUN:
        run_append(out, profile, colour);
        break;
    case VERDICT_PREFACE:
        kept_span_append(out, profile, false, colour);
        hang_append(out, profile, colour);
        cores_append(out, &profile->sampled.cores, colour);
        break;
    case VERDICT_CAUSES:
        causes_append(out, profile, SIZE_MAX, colour);
        break;
    case VERDICT_EFFICIENCY:
        efficiency_append(out, profile, false, colour);
        break;
    case VERDICT_SPOTS:
        spots_append(g_string_append_c(out, '\n'), profile, SIZE_MAX, SIZE_MAX, colour);
        break;
    default:
        warnings_append(out, profile, false, colour);
    }
}

void render_verdict(GString *out, const struct profile *profile, bool colour)
{
    for (int part = 0; part < VERDICT_PARTS; part++)
        render_verdict_part(out, profile, part, colour);
}

/* The path is quoted only where a shell needs that. */
static void path_append(GString *out, const char *path)
{
    g_autofree char *valid = g_utf8_make_valid(path, -1);
    g_autofree char *quoted = g_shell_quote(valid);
    bool is_plain = !path[strspn(path, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+-./_")];
    text_append(g_string_append(out, *path == '-' ? "./" : ""), is_plain ? path : quoted);
}

static void more_append(GString *out, const struct focus *focus, const char *path, size_t hidden,
                        bool colour)
{
    size_t start = out->len;
    g_string_append(out, "For ");
    if (hidden)
        count_append(out, hidden, "more finding");
    g_string_append(out, hidden ? " and all tables" : "all tables");
    path_append(g_string_append(out, ": mpitrace stats "), path);
    focus_append_options(out, focus);
    emphasise(g_string_append(out, " --all"), start, EMPHASIS_FAINT, colour);
    g_string_append_c(out, '\n');
}

void render_screen(GString *out, const struct profile *profile, const char *path, bool colour)
{
    struct text_style style = {colour, .brief = true};
    g_autoptr(GString) top = g_string_new(NULL);
    g_autoptr(GString) warnings = g_string_new(NULL);
    g_autoptr(GString) counters = g_string_new(NULL);
    g_autoptr(GString) efficiency = g_string_new(NULL);
    run_append(top, profile, colour);
    kept_span_append(top, profile, true, colour);
    hang_append(top, profile, colour);
    cores_append(top, &profile->sampled.cores, colour);
    efficiency_append(efficiency, profile, true, colour);
    g_string_append_c(efficiency, '\n');
    size_t hidden = warnings_append(warnings, profile, true, colour);
    g_string_append(warnings, mixes_spans(profile) ? "\nWhole job:\n" : "\n");
    const struct sheet *counted = &profile->sheets[BY_COUNTER];
    if (counted->items->len) {
        sheet_text(g_string_append_c(counters, '\n'), counted, COUNTER_ROWS, style);
        notes_append(counters, counted->notes);
    }

    /* The calls' heading and the last line take one each. */
    size_t room = lines_left(SCREEN_LINES, lines_in(warnings) + lines_in(counters) + 2);
    size_t taken = lines_in(top) + lines_in(efficiency) + FEWEST_CALLS +
                   (profile->sampled.cores.heading ? 0 : SPOT_LINES);
    g_autoptr(GString) causes = g_string_new(NULL);
    size_t unnamed =
        causes_append(causes, profile, MIN(lines_left(room, taken), CAUSE_LINES), colour);
    bool fits = !profile->sampled.cores.heading ||
                lines_in(top) + lines_in(causes) + lines_in(efficiency) < room;
    g_string_append(top, fits ? causes->str : "");
    hidden += fits ? unnamed : profile->causes->list->len;
    g_string_append(top, efficiency->str);
    hidden += spots_append(top, profile, MOST_SPOTS, lines_left(room, lines_in(top) + FEWEST_CALLS),
                           colour);
    if (g_str_has_suffix(top->str, "\n\n") && *warnings->str == '\n')
        g_string_truncate(top, top->len - 1);
    g_string_append(g_string_append(out, top->str), warnings->str);
    room = lines_left(room, lines_in(top));
    sheet_text(out, &profile->top_calls, CLAMP(room, 1, MOST_CALLS), style);
    more_append(g_string_append(out, counters->str), &profile->focus, path, hidden, colour);
}

void render_counts(GString *out, const struct call_counts *counts, bool colour)
{
    const struct run *run = counts->run;
    struct profile known = {.run = run,
                            .focus = focus_on_all(run),
                            .program = run_program(run),
                            .words = interface_words(run, counts->calls_mpi),
                            .call_count = counts->call_count};
    run_append(out, &known, colour);
    if (counts->share_read < 1)
        g_string_append_printf(out, "Counts and times are estimated from %.2g%% of the events.\n",
                               MIN(100 * counts->share_read, 99));
    sheet_text(g_string_append_c(out, '\n'), &counts->top_calls, MOST_CALLS,
               (struct text_style){colour, .brief = true});
}

void render_table(GString *out, const struct sheet *sheet, bool colour)
{
    size_t start = g_string_append(out, out->len ? "\n" : "")->len;
    emphasise(g_string_append(out, sheet->title), start, EMPHASIS_TINT, colour);
    g_string_append(out, sheet->items->len ? "\n" : ": none\n");
    if (sheet->items->len)
        sheet_text(out, sheet, SIZE_MAX, (struct text_style){colour, .brief = false});
    notes_append(out, sheet->notes);
}
