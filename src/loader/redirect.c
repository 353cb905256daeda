#include "loader/redirect.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "loader/causes.h"
#include "loader/patch.h"

struct redirection {
    struct symbol_key key;
    const struct entry_point *entry_point;
    void *_Atomic original; /* NULL until a definition has been found */
};

static struct redirect_scope scope;
static struct redirection *redirections; /* sorted by name */
static size_t redirection_count;
static unsigned long long objects_seen;
static struct hiding_layer hiding_layer;
static _Atomic bool has_layer; /* that wrappers forward to */
static const char *_Atomic bypassing_object;

/* A bit for the second letter of each name that is redirected, by the first. That turns away nearly
 * all of a process's other names at once. */
static uint32_t beginnings[UCHAR_MAX + 1];

static uint32_t second_letter_of(const char *name)
{
    return name[0] ? UINT32_C(1) << (unsigned char)name[1] % 32 : 0;
}

static void add(const char *name, const struct entry_point *entry_point)
{
    beginnings[(unsigned char)name[0]] |= second_letter_of(name);
    redirections[redirection_count++] = (struct redirection){symbol_key(name), entry_point, NULL};
}

static bool is_c(const struct entry_point *entry_point)
{
    return entry_point->name[0] == 'M' && !entry_point->alias_of;
}

bool redirect_start(const struct plugin *plugin, const struct redirect_scope *new_scope)
{
    scope = *new_scope;
    const struct entry_point *first = plugin->entry_points;
    const struct entry_point *end = first + plugin->entry_point_count;
    redirections = calloc((scope.below ? 2 : 1) * plugin->entry_point_count, sizeof *redirections);
    if (!redirections)
        return false;
    /* From below, a Fortran call is seen when the bindings make it in C. */
    for (const struct entry_point *entry_point = first; entry_point < end; entry_point++)
        if (!scope.below || is_c(entry_point))
            add(entry_point->name, entry_point);
    for (const struct entry_point *entry_point = first; entry_point < end; entry_point++)
        if (scope.below && is_c(entry_point))
            add(entry_point->profiling_name, entry_point);
    return true;
}

static int compare_name(const void *name, const void *redirection)
{
    return strcmp(name, ((const struct redirection *)redirection)->key.name);
}

static struct redirection *redirection_of(const char *name)
{
    if (!(beginnings[(unsigned char)name[0]] & second_letter_of(name)))
        return NULL;
    return bsearch(name, redirections, redirection_count, sizeof *redirections, compare_name);
}

void *redirect_original(const char *name)
{
    const struct redirection *found = redirection_of(name);
    if (found && scope.below)
        found = redirection_of(found->entry_point->profiling_name);
    return found ? found->original : NULL;
}

static bool is_mpi(const struct object *object)
{
    return object->dynamic == scope.mpi.dynamic;
}

/* A library that was loaded privately, and not for this MPI, may have stubs of the same names. */
static bool may_forward_to(const struct object *object)
{
    if (is_mpi(object) || scope.below)
        return is_mpi(object);
    return object->position < scope.global_count || object_needs(object, scope.mpi.soname);
}

static void note_bypass(const struct object *object)
{
    if (!bypassing_object)
        bypassing_object = strdup(object_name(object));
}

static void note_hiding_layer(const struct object *object, const char *function)
{
    note_bypass(object);
    bool is_init = strcmp(function, "MPI_Init") == 0 || strcmp(function, "MPI_Init_thread") == 0;
    if (hiding_layer.hides_init || (hiding_layer.object && !is_init))
        return;
    hiding_layer =
        (struct hiding_layer){strdup(object_name(object)), function, !object->position, is_init};
}

static void finish(struct patch *patch)
{
    int error = patch_finish(patch);
    if (!error)
        return;
    note_bypass(patch->object);
    causes_tell_unpatched(patch->object, error);
}

static bool redirect_definitions(const struct object *object, void *context)
{
    (void)context;
    if (!may_forward_to(object))
        return false;
    struct patch patch = {.object = object};
    for (struct redirection *each = redirections; each < redirections + redirection_count; each++) {
        const struct entry_point *entry_point = each->entry_point;
        elf_symbol *symbol = each->original ? NULL : object_symbol(object, each->key);
        /* A function called mpi_init, with no mpi_init_ beside it, is not Fortran's. */
        if (!symbol || (entry_point->alias_of && !object_address(object, entry_point->alias_of)))
            continue;
        if (object->position < scope.loader_position && !is_mpi(object) &&
            !object_address(object, entry_point->profiling_name)) {
            if (object->position < scope.global_count)
                note_hiding_layer(object, each->key.name);
            continue;
        }
        if (is_c(entry_point) && !is_mpi(object))
            has_layer = true;
        each->original = symbol_address(object, symbol);
        patch_symbol(&patch, symbol, entry_point->wrapper);
    }
    finish(&patch);
    return false;
}

static void redirect_reference(const char *name, void *word, void *patch)
{
    const struct redirection *redirection = redirection_of(name);
    void *original = redirection ? redirection->original : NULL;
    if (original && memcmp(word, (void *)&original, sizeof original) == 0)
        patch_reference(patch, word, redirection->entry_point->wrapper);
}

static bool redirect_references(const struct object *object, void *context)
{
    (void)context;
    struct patch patch = {.object = object};
    object_visit_references(object, redirect_reference, &patch);
    finish(&patch);
    return false;
}

static void check_reference(const char *name, void *word, void *object)
{
    const struct redirection *redirection = redirection_of(name);
    if (!redirection || !redirection->original)
        return;
    void *target;
    memcpy((void *)&target, word, sizeof target);
    if (object_holds(&scope.mpi, target))
        note_bypass(object);
}

static bool check_references(const struct object *object, void *context)
{
    (void)context;
    struct object checked = *object;
    if (!is_mpi(object))
        object_visit_references(object, check_reference, &checked);
    return false;
}

/* A reference that is bound lazily shows where it leads only after its first call. */
const char *redirect_bypassing_object(void)
{
    if (has_layer && !bypassing_object)
        objects_visit(check_references, NULL);
    return bypassing_object;
}

void redirect_new_objects(void)
{
    unsigned first_new;
    if (!objects_find_new(&objects_seen, &first_new))
        return;
    objects_visit_from(first_new, redirect_definitions, NULL);
    objects_visit_from(first_new, redirect_references, NULL);
    if (has_layer)
        objects_visit_from(first_new, check_references, NULL);
}

bool redirect_leads_to(const struct object *object)
{
    if (!may_forward_to(object))
        return false;
    for (size_t i = 0; i < redirection_count; i++)
        if (redirections[i].original && object_symbol(object, redirections[i].key) &&
            object_holds(object, redirections[i].original))
            return true;
    return false;
}

struct hiding_layer redirect_hiding_layer(void)
{
    return hiding_layer;
}
