/* Marks that a C or C++ program puts in its own trace: regions, values, pause and resume.
 *
 * This header is all that a program needs. It finds the tracer when the program runs, be that
 * preloaded or linked in; where there is none, each function does nothing. Any thread may call
 * them, before MPI_Init and after MPI_Finalize too. Names are copied. */
#ifndef MPITRACE_H
#define MPITRACE_H

#include <stddef.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What the functions below, and the Fortran and Python modules, are made of. */
enum mpitrace_request {
    MPITRACE_REGION_BEGIN,
    MPITRACE_REGION_END,
    MPITRACE_VALUE,
    MPITRACE_PAUSE,
    MPITRACE_RESUME
};
typedef void (*mpitrace_function)(int request, const char *name, size_t length, double value);

/* A variable, since a linker may give a weak function that nothing defines an address. */
extern const mpitrace_function mpitrace_entry __attribute__((weak, visibility("default")));

/* Weak, so that a program links without -ldl. */
static void *mpitrace_dlsym_(void *library, const char *name) __attribute__((weakref("dlsym")));

static __inline__ void mpitrace_nothing_(int request, const char *name, size_t length, double value)
{
    (void)request, (void)name, (void)length, (void)value;
}

#ifdef __cplusplus
#define MPITRACE_ENTRY_AT_(address) static_cast<const mpitrace_function *>(address)
#else
#define MPITRACE_ENTRY_AT_(address) (const mpitrace_function *)(address)
#endif

static __inline__ void mpitrace_request_(int request, const char *name, double value)
{
    static mpitrace_function known;
    mpitrace_function function = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!function) {
        /* The linker settles a weak symbol of an executable, so only dlsym() sees a preload. */
        const mpitrace_function *entry = &mpitrace_entry;
        if (!entry && mpitrace_dlsym_)
            entry = MPITRACE_ENTRY_AT_(mpitrace_dlsym_(NULL, "mpitrace_entry"));
        function = entry ? *entry : mpitrace_nothing_;
        __atomic_store_n(&known, function, __ATOMIC_RELAXED);
    }
    if (function != mpitrace_nothing_)
        function(request, name, name ? strlen(name) : 0, value);
}

/* Regions nest within a thread. An end names the region that it ends. */
static __inline__ void mpitrace_region_begin(const char *name)
{
    mpitrace_request_(MPITRACE_REGION_BEGIN, name, 0);
}

static __inline__ void mpitrace_region_end(const char *name)
{
    mpitrace_request_(MPITRACE_REGION_END, name, 0);
}

/* One sample of a named quantity, such as the time step or a residual. */
static __inline__ void mpitrace_value(const char *name, double value)
{
    mpitrace_request_(MPITRACE_VALUE, name, value);
}

/* From a pause to the next resume, the calls of all this process's threads are only counted. They
 * do not nest, and other ranks need not make them. MPI_Pcontrol(0) and (1) do the same. */
static __inline__ void mpitrace_pause(void)
{
    mpitrace_request_(MPITRACE_PAUSE, NULL, 0);
}

static __inline__ void mpitrace_resume(void)
{
    mpitrace_request_(MPITRACE_RESUME, NULL, 0);
}

#ifdef __cplusplus
}

/* A region that lasts as long as this object, which the name must outlive. */
class mpitrace_region
{
  public:
    explicit mpitrace_region(const char *name) : name_(name)
    {
        mpitrace_region_begin(name);
    }
    ~mpitrace_region()
    {
        mpitrace_region_end(name_);
    }

  private:
    mpitrace_region(const mpitrace_region &);
    mpitrace_region &operator=(const mpitrace_region &);
    const char *name_;
};
#endif

#endif
