#include "run/places.h"

#include "run/catalog.h"

struct place_of_site {
    const struct location *location;
    const struct site *site;
};

/* What the run's stacks show of one function. Texts of a run are unique, so these compare them by
 * their addresses. */
struct role {
    struct entry entry;
    const char *line, *caller; /* the first label that was seen in it, and in a caller */
    bool has_many_lines, has_many_callers;
};

static struct role *role_of(struct keyed *roles, const struct location *at)
{
    return keyed_get(roles, (uintptr_t)at->owner);
}

static bool differs_from_first(const char **first, const char *label)
{
    *first = *first ? *first : label;
    return *first != label;
}

static void note_stack(struct keyed *roles, const struct location *at)
{
    for (; at; at = at->caller) {
        struct role *role = role_of(roles, at);
        role->has_many_lines |= differs_from_first(&role->line, at->label);
        if (at->caller)
            role->has_many_callers |= differs_from_first(&role->caller, at->caller->label);
    }
}

static const struct location *above_wrappers(struct keyed *roles, const struct location *at)
{
    const struct location *place = at;
    for (; at->caller && !role_of(roles, at)->has_many_lines; at = at->caller)
        if (role_of(roles, at)->has_many_callers)
            place = at->caller;
    return place;
}

static struct place_of_site *find_places(const struct run *run)
{
    struct place_of_site *places = g_new0(struct place_of_site, run->sites->len + 1);
    struct keyed roles = keyed_new(sizeof(struct role));
    FOR_EACH_ITEM (const struct site, site, run->sites)
        if (site->innermost)
            note_stack(&roles, site_location(run, site));
    struct first {
        struct entry entry;
        const struct site *site;
    };
    struct keyed firsts = keyed_new(sizeof(struct first));
    FOR_EACH_ITEM (const struct site, site, run->sites) {
        const struct location *at = above_wrappers(&roles, site_location(run, site));
        struct first *first =
            keyed_get(&firsts, table_key((uintptr_t)at->label, (uintptr_t)at->file));
        first->site = first->site ? first->site : site;
        places[site->id] = (struct place_of_site){at, first->site};
    }
    keyed_free(&firsts);
    keyed_free(&roles);
    return places;
}

static const struct place_of_site *place_of(const struct run *run, const struct site *site)
{
    if (g_once_init_enter(&run->private_->places))
        g_once_init_leave(&run->private_->places, find_places(run));
    return &run->private_->places[site->id];
}

const struct location *place_location(const struct run *run, const struct site *site)
{
    return site ? place_of(run, site)->location : site_location(run, NULL);
}

const struct site *place_site(const struct run *run, const struct site *site)
{
    return site ? place_of(run, site)->site : NULL;
}
