/* Three libraries, by PART. The first stands in for a PAPI whose component loads the second with
 * RTLD_GLOBAL, and that one loads the third likewise, at first use. Each is found by RUNPATH. The
 * one counter comes from the third, and goes up by 5 at each reading. */
#include <dlfcn.h>
#include <papi.h>
#include <stddef.h>

#ifndef PART
#define PART 1
#endif

typedef long long reader(void);

static inline reader *load(const char *library, const char *function)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_GLOBAL);
    return handle ? (reader *)dlsym(handle, function) : NULL;
}

#if PART == 3
reader driver_read;
long long driver_read(void)
{
    static long long value;
    return value += 5;
}
#elif PART == 2
reader sensor_read;
long long sensor_read(void)
{
    return load("libdriver.so", "driver_read")();
}
#else
static reader *sensor;

int PAPI_library_init(int version)
{
    sensor = load("libsensor.so", "sensor_read");
    return sensor ? version : PAPI_ESYS;
}

int PAPI_read(int set, long long *values)
{
    (void)set;
    *values = sensor();
    return PAPI_OK;
}

int PAPI_event_name_to_code(const char *in, int *out)
{
    (void)in;
    *out = 1;
    return PAPI_OK;
}

/* The other functions have nothing to do, and return 0. */
int succeed(void);
int succeed(void)
{
    return 0;
}
#define SUCCEEDS(name) \
    int same_as_##name(void) __asm__("PAPI_" #name) __attribute__((alias("succeed")));
SUCCEEDS(thread_init)
SUCCEEDS(unregister_thread)
SUCCEEDS(strerror)
SUCCEEDS(get_event_component)
SUCCEEDS(get_component_info)
SUCCEEDS(create_eventset)
SUCCEEDS(add_named_event)
SUCCEEDS(start)
SUCCEEDS(stop)
SUCCEEDS(cleanup_eventset)
SUCCEEDS(destroy_eventset)

int PAPI_get_component_index(const char *name)
{
    (void)name;
    return PAPI_ENOCMP;
}
#endif
