#include "loader/signals.h"

#include <string.h>

#include "loader/patch.h"

enum {
    SIGACTION,
    SIGNAL,
    SYSV_SIGNAL, /* what signal() is in a program that is compiled as strict ISO C */
    FUNCTION_COUNT
};

static const struct faults_hooks *hooks;
static void *originals[FUNCTION_COUNT];

static int wrap_sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    int result = ((sigaction_function)originals[SIGACTION])(number, action, previous);
    if (number != SIGBUS || result != 0)
        return result;
    if (previous)
        hooks->hide(previous);
    if (action)
        hooks->changed();
    return result;
}

static sighandler_t set_handler(unsigned function, int number, sighandler_t handler)
{
    sighandler_t result =
        ((sighandler_t(*)(int, sighandler_t))originals[function])(number, handler);
    if (number != SIGBUS || result == SIG_ERR)
        return result;
    struct sigaction previous = {.sa_handler = result};
    hooks->hide(&previous);
    hooks->changed();
    return previous.sa_handler;
}

static sighandler_t wrap_signal(int number, sighandler_t handler)
{
    return set_handler(SIGNAL, number, handler);
}

static sighandler_t wrap_sysv_signal(int number, sighandler_t handler)
{
    return set_handler(SYSV_SIGNAL, number, handler);
}

static const struct {
    const char *name;
    void *wrapper;
} functions[FUNCTION_COUNT] = {[SIGACTION] = {"sigaction", (void *)wrap_sigaction},
                               [SIGNAL] = {"signal", (void *)wrap_signal},
                               [SYSV_SIGNAL] = {"__sysv_signal", (void *)wrap_sysv_signal}};

static void redirect_reference(const char *name, void *word, void *patch)
{
    for (unsigned i = 0; i < FUNCTION_COUNT; i++)
        if (originals[i] && strcmp(name, functions[i].name) == 0 &&
            memcmp(word, (void *)&originals[i], sizeof *originals) == 0)
            patch_reference(patch, word, functions[i].wrapper);
}

static bool redirect_references(const struct object *object, void *context)
{
    (void)context;
    struct patch patch = {.object = object};
    object_visit_references(object, redirect_reference, &patch);
    patch_finish(&patch);
    return false;
}

/* A table that cannot be changed needs no message: the tracer also looks at the action itself. */
void signals_redirect(const struct faults_hooks *tracer)
{
    hooks = tracer;
    for (unsigned i = 0; i < FUNCTION_COUNT; i++) {
        struct object object;
        if (!object_defining(functions[i].name, &object))
            continue;
        elf_symbol *symbol = object_symbol(&object, symbol_key(functions[i].name));
        originals[i] = symbol_address(&object, symbol);
        struct patch patch = {.object = &object};
        patch_symbol(&patch, symbol, functions[i].wrapper);
        patch_finish(&patch);
    }
    objects_visit(redirect_references, NULL);
    /* This variable is one of those references, so it is set last. */
    if (originals[SIGACTION])
        *hooks->set_action = (sigaction_function)originals[SIGACTION];
}
