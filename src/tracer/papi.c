#include "tracer/papi.h"

#include <dlfcn.h>
#include <locale.h>
#include <papi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "config.h"
#include "format/definitions.h"
#include "tracer/modules.h"
#include "tracer/system.h"

#define EACH_ENTRY(X)           \
    X(PAPI_library_init)        \
    X(PAPI_thread_init)         \
    X(PAPI_unregister_thread)   \
    X(PAPI_strerror)            \
    X(PAPI_event_name_to_code)  \
    X(PAPI_get_event_component) \
    X(PAPI_get_component_index) \
    X(PAPI_get_component_info)  \
    X(PAPI_create_eventset)     \
    X(PAPI_add_named_event)     \
    X(PAPI_start)               \
    X(PAPI_read)                \
    X(PAPI_stop)                \
    X(PAPI_cleanup_eventset)    \
    X(PAPI_destroy_eventset)    \
    X(uselocale)

#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
static struct {
    EACH_ENTRY(DECLARE)
} own;

int (*papi_read)(int set, long long *values);

const char *papi_reason(int code)
{
    const char *reason = code == PAPI_OK ? NULL : own.PAPI_strerror(code);
    return reason || code == PAPI_OK ? reason : "PAPI gives no reason";
}

/* The namespace has a libc of its own, whose `environ` the program's next setenv() would free. */
static void copy_environment(void *library)
{
    char ***theirs = dlsym(library, "environ");
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **copy = theirs ? calloc(count + 1, sizeof *copy) : NULL;
    for (size_t i = 0; copy && i < count; i++)
        copy[i] = strdup(environ[i]);
    if (copy)
        *theirs = copy;
}

static int leave_unreset(uint32_t counter)
{
    (void)counter;
    return PAPI_OK;
}

/* libsde keeps one zero point for each counter, which any PAPI_start() moves: ours would falsify
 * the program's readings and those of our other threads. PAPI has no option against that, so our
 * instance's pointer to the function that does it is replaced. */
static void spare_software_counters(void)
{
    uintptr_t reset = (uintptr_t)dlsym(RTLD_DEFAULT, "sde_ti_reset_counter");
    Dl_info library;
    if (!reset || !dladdr((void *)own.PAPI_read, &library))
        return;
    const ElfW(Ehdr) *header = library.dli_fbase;
    struct words data = module_data(
        &(struct module){.bias = (uintptr_t)header,
                         .segments = (const void *)((const char *)header + header->e_phoff),
                         .segment_count = header->e_phnum});
    for (uintptr_t *word = data.start; word < data.end; word++)
        if (*word == reset)
            *word = (uintptr_t)leave_unreset;
}

static unsigned long thread_id(void)
{
    return (unsigned long)pthread_self();
}

/* The library of papi_dlopen.c is carried in here, so that no file has to be found when a job runs,
 * however the tracer was linked or wherever it was moved. */
__asm__(".pushsection .rodata\n"
        "papi_dlopen_start: .incbin \"src/tracer/papi_dlopen.so\"\n"
        "papi_dlopen_end:\n"
        ".popsection");
extern const char papi_dlopen_start[] __attribute__((visibility("hidden")));
extern const char papi_dlopen_end[] __attribute__((visibility("hidden")));

/* Makes a link namespace in which dlopen() is safe. Returns NULL, or the reason for the failure. */
static const char *make_namespace(Lmid_t *namespace)
{
    struct iovec bytes = {(void *)papi_dlopen_start, (size_t)(papi_dlopen_end - papi_dlopen_start)};
    int fd = memfd_create("mpitrace-papi", MFD_CLOEXEC);
    int error = fd < 0 ? errno : system_write(fd, &bytes, 1, 0);
    if (error) {
        close(fd);
        return strerror(error);
    }
    /* Debuggers open a library by its path, so that has no "self" in it, and the file stays open.
     */
    char process[32] = "";
    char path[64];
    (void)!readlink("/proc/self", process, sizeof process - 1);
    (void)snprintf(path, sizeof path, "/proc/%s/fd/%d", process, fd);
    void *first = dlmopen(LM_ID_NEWLM, path, RTLD_NOW | RTLD_LOCAL);
    return first && dlinfo(first, RTLD_DI_LMID, namespace) == 0 ? NULL : dlerror();
}

const char *papi_load(void)
{
    Lmid_t namespace = LM_ID_NEWLM;
    const char *reason = make_namespace(&namespace);
    if (reason)
        return reason;
    void *library = dlmopen(namespace, PAPI_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    bool whole = library;
#define LOOK_UP(name) whole = whole && (own.name = dlsym(library, #name));
    EACH_ENTRY(LOOK_UP)
    if (!whole)
        return dlerror();
    papi_read = own.PAPI_read;
    copy_environment(library);
    papi_enter_thread();
    int version = own.PAPI_library_init(PAPI_VER_CURRENT);
    if (version != PAPI_VER_CURRENT)
        return papi_reason(version < 0 ? version : PAPI_EINVAL);
    spare_software_counters();
    return papi_reason(own.PAPI_thread_init(thread_id));
}

/* A libc sets up <ctype.h> only for the threads that it made itself, or else here. */
void papi_enter_thread(void)
{
    own.uselocale(LC_GLOBAL_LOCALE); /* NOLINT(performance-no-int-to-ptr) */
}

void papi_leave_thread(void)
{
    own.PAPI_unregister_thread();
}

/* PAPI says that a counter "does not exist" when its component is off. This adds the cause. */
static const char *why_unknown(const char *name, int code)
{
    static char reason[2 * PAPI_HUGE_STR_LEN];
    char prefix[PAPI_MIN_STR_LEN] = "perf_event";
    const char *colons = strstr(name, ":::");
    if (colons)
        (void)snprintf(prefix, sizeof prefix, "%.*s", (int)(colons - name), name);
    int component = own.PAPI_get_component_index(prefix);
    const PAPI_component_info_t *info =
        component < 0 ? NULL : own.PAPI_get_component_info(component);
    if (info && info->disabled && info->disabled_reason[0])
        (void)snprintf(reason, sizeof reason, "%s (%s is off: %s)", papi_reason(code), prefix,
                       info->disabled_reason);
    else
        (void)snprintf(reason, sizeof reason,
                       "%s (papi_avail and papi_native_avail list the names)", papi_reason(code));
    return reason;
}

const char *papi_find(const char *name, int *component, int *code)
{
    int result = own.PAPI_event_name_to_code(name, code);
    if (result == PAPI_OK)
        result = *component = own.PAPI_get_event_component(*code);
    return result < 0 ? why_unknown(name, result) : NULL;
}

bool papi_is_software(int component)
{
    return component == own.PAPI_get_component_index("sde");
}

const char *papi_add(int *set, const char *name)
{
    int result = *set == PAPI_NULL ? own.PAPI_create_eventset(set) : PAPI_OK;
    return papi_reason(result == PAPI_OK ? own.PAPI_add_named_event(*set, name) : result);
}

const char *papi_start(int set)
{
    return papi_reason(own.PAPI_start(set));
}

void papi_drop(int *set)
{
    long long values[MAX_COUNTERS];
    if (*set == PAPI_NULL)
        return;
    own.PAPI_stop(*set, values);
    own.PAPI_cleanup_eventset(*set);
    own.PAPI_destroy_eventset(set);
    *set = PAPI_NULL;
}
