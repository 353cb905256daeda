#include "stats/causes/pieces.h"

#include "run/places.h"

struct numbered {
    struct entry entry;
    uint32_t number;
    nanos longest;
};

struct likeness {
    struct code bare;  /* with the lines that make its calls */
    struct code outer; /* with the lines that call their wrappers, whichever call those choose */
    const char *from, *to; /* the functions of those lines */
};

static struct code code_of(const struct stretch *stretch, enum part part)
{
    const struct call_site none = {NO_FUNCTION, 0};
    struct code code = stretch->code;
    if (part != PART_OUTSIDE)
        return (struct code){none, code.before, code.region,
                             part == PART_FLUSH ? CODE_FLUSH : CODE_CALL};
    return code.kind == CODE_STRETCH ? code : (struct code){none, none, 0, code.kind};
}

static uint32_t line_of(const struct run *run, uint32_t number, bool with_callers)
{
    const struct site *site = site_numbered(run, number);
    return site_number(site ? place_site(run, with_callers ? site : site->bare) : NULL);
}

static struct call_site outer_call(const struct run *run, struct call_site call)
{
    bool is_wrapped = place_wrapper(run, site_numbered(run, call.site));
    return (struct call_site){is_wrapped ? 0 : call.function, line_of(run, call.site, true)};
}

static struct likeness likeness_of(const struct run *run, struct code code, struct code bare)
{
    return (struct likeness){
        bare,
        {outer_call(run, code.after), outer_call(run, code.before), code.region, code.kind},
        place_location(run, site_numbered(run, code.after.site))->owner,
        place_location(run, site_numbered(run, code.before.site))->owner};
}

struct pieces pieces_new(const struct wait_log *log)
{
    const struct run *run = log->focus.run;
    size_t count = (size_t)PARTS * log->stretches->len;
    struct pieces pieces = {g_new(uint32_t, count), g_array_new(FALSE, FALSE, sizeof(struct code)),
                            g_new0(nanos, count), g_new0(nanos, count),
                            g_new(struct likeness, count)};
    struct keyed known = keyed_new(sizeof(struct numbered));
    for (uint32_t part = 0; part < count; part++) {
        const struct stretch *stretch = log_stretch(log, part / PARTS);
        struct code code = code_of(stretch, part % PARTS);
        /* A needless flush is a wrapper's own doing, whoever calls that. */
        if (code.kind == CODE_FLUSH)
            code.before.site = line_of(run, code.before.site, false);
        struct code bare = code;
        bare.after.site = line_of(run, code.after.site, false);
        bare.before.site = line_of(run, code.before.site, false);
        struct numbered *piece =
            keyed_get(&known, table_key(code_key(&bare), line_of(run, code.before.site, true)));
        if (known.records->len > pieces.codes->len) {
            piece->number = pieces.codes->len;
            pieces.likenesses[piece->number] = likeness_of(run, code, bare);
            g_array_append_val(pieces.codes, code);
        }
        nanos time = stretch->times[part % PARTS];
        pieces.piece_of[part] = piece->number;
        pieces.times[piece->number] += time;
        if (place_wrapper(run, site_numbered(run, code.before.site)))
            pieces.guessed[piece->number] += stretch->guessed[part % PARTS];
        if (time >= piece->longest) {
            piece->longest = time;
            g_array_index(pieces.codes, struct code, piece->number) = code;
        }
    }
    keyed_free(&known);
    return pieces;
}

void pieces_free(struct pieces *pieces)
{
    g_free(pieces->piece_of);
    g_array_unref(pieces->codes);
    g_free(pieces->times);
    g_free(pieces->guessed);
    g_free(pieces->likenesses);
}

static bool share_a_call(const struct code *one, const struct code *other)
{
    return !memcmp(&one->after, &other->after, sizeof one->after) ||
           !memcmp(&one->before, &other->before, sizeof one->before);
}

/* They share a call, or lead from the same function to the same other one. */
bool pieces_are_alike(const struct pieces *pieces, uint32_t one, uint32_t other)
{
    const struct likeness *a = &pieces->likenesses[one];
    const struct likeness *b = &pieces->likenesses[other];
    return a->bare.kind == CODE_STRETCH && b->bare.kind == CODE_STRETCH &&
           a->bare.region == b->bare.region &&
           (share_a_call(&a->bare, &b->bare) || share_a_call(&a->outer, &b->outer) ||
            (g_str_equal(a->from, b->from) && g_str_equal(a->to, b->to) &&
             !g_str_equal(a->from, a->to)));
}
