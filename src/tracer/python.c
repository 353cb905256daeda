#include "tracer/python.h"

#include <stdlib.h>
#include <string.h>

#include "tracer/cache.h"
#include "tracer/cpython.h"
#include "tracer/ids.h"
#include "tracer/system.h"

enum {
    MOST_BINDINGS = 4
};

/* What `lines` holds for a place, beside the id of its line. */
#define IS_KNOWN ((uint64_t)1 << 32)
#define IS_HIDDEN ((uint64_t)1 << 33)

_Atomic bool python_is_present;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct module interpreter, bindings[MOST_BINDINGS];
static _Atomic unsigned binding_count;
static struct cache lines; /* by cpython_key() */

bool python_is_binding(const void *address)
{
    for (unsigned i = 0, count = binding_count; i < count; i++)
        if (module_holds(&bindings[i], (uintptr_t)address))
            return true;
    return false;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Returns the length of the package's folder, with its slash, if the module is mpi4py's. */
static size_t mpi4py_folder(const struct module *module)
{
    const char *found = strstr(module->name, "/mpi4py/MPI.");
    return found ? (size_t)(found - module->name) + strlen("/mpi4py/") : 0;
}

static bool may_be_python(const struct module *module)
{
    const char *name = basename(module->name[0] ? module->name : system_program());
    return mpi4py_folder(module) || starts_with(name, "python") || starts_with(name, "libpython") ||
           strstr(name, ".cpython-") || strstr(name, ".abi3.");
}

/* This holds no lock while it asks the dynamic linker, whose own lock another thread may hold. */
static void attach(void)
{
    static _Atomic bool is_taken;
    if (atomic_exchange(&is_taken, true))
        return;
    uintptr_t address = cpython_attach();
    python_is_present = address && module_at(address, &interpreter);
    is_taken = python_is_present;
}

bool python_learn_module(const struct module *module)
{
    /* Calls through ctypes and cffi return to libffi. */
    bool is_binding = mpi4py_folder(module) || starts_with(basename(module->name), "libffi");
    if (is_binding || may_be_python(module))
        attach();
    if (!is_binding || !python_is_present)
        return false;
    SHIELDED(&lock);
    for (unsigned i = 0; i < binding_count; i++)
        if (bindings[i].start == module->start)
            return true;
    if (binding_count == MOST_BINDINGS)
        return false;
    bindings[binding_count] = *module;
    binding_count++;
    return true;
}

/* Whether the file is mpi4py's own, or only imports modules or starts scripts and threads. */
static bool is_hidden(const char *file)
{
    for (unsigned i = 0; i < binding_count; i++) {
        size_t length = mpi4py_folder(&bindings[i]);
        if (length && strncmp(file, bindings[i].name, length) == 0)
            return true;
    }
    const char *name = basename(file);
    const char *folder = name > file ? memrchr(file, '/', (size_t)(name - file - 1)) : NULL;
    return starts_with(file, "<frozen ") ||
           (folder && starts_with(folder, "/python3.") &&
            (strcmp(name, "threading.py") == 0 || strcmp(name, "runpy.py") == 0));
}

static __attribute__((cold, noinline)) uint64_t learn(struct python_place place, uint64_t key)
{
    SHIELDED(NULL);
    uint64_t known = IS_KNOWN;
    unsigned line = cpython_line(place);
    char *file = cpython_file(place);
    char *function = cpython_function(place);
    if (line && file && function)
        known |= id_of_line(file, function, line) | (is_hidden(file) ? IS_HIDDEN : 0);
    free(file);
    free(function);
    cache_put(&lines, key, known);
    return known;
}

/* Where all frames are hidden, as in a worker of mpi4py.futures, the innermost is better than none.
 */
static unsigned script_frames(void **frames, unsigned most)
{
    unsigned count = 0;
    uint32_t innermost = 0;
    struct python_place place;
    for (const void *frame = cpython_top_frame();
         count < most && cpython_next_place(&frame, &place);) {
        uint64_t key = cpython_key(place);
        uint64_t known = cache_get(&lines, key);
        if (unlikely(!known))
            known = learn(place, key);
        if (!innermost)
            innermost = (uint32_t)known;
        if ((uint32_t)known && !(known & IS_HIDDEN))
            frames[count++] = frame_of_line((uint32_t)known);
    }
    if (!count && innermost)
        frames[count++] = frame_of_line(innermost);
    return count;
}

unsigned python_replace_frames(void **frames, unsigned count, unsigned most)
{
    /* A program that has the interpreter linked in keeps the site of its own call. */
    unsigned kept = 0;
    while (kept < count && !python_is_binding(frames[kept]) &&
           !(kept && module_holds(&interpreter, (uintptr_t)frames[kept])))
        kept++;
    unsigned added = kept < count && kept < most ? script_frames(frames + kept, most - kept) : 0;
    return added ? kept + added : 0;
}
