/* Takes the place of counters.c in a build without PAPI, which never sets DETOUR_COUNTERS. */
#include "tracer/counters.h"

#include "tracer/system.h"

static bool wanted;

void counters_setup(const char *names, struct recorder *recorder)
{
    (void)names, (void)recorder;
    wanted = true;
}

void counters_report(bool finalized)
{
    if (wanted && !finalized)
        system_say("no counters are read: this mpitrace was built without PAPI (--with-papi)");
}

void counters_begin(struct call *call)
{
    (void)call;
}

void counters_record(struct recorder *recorder)
{
    (void)recorder;
}

void counters_end_failed_poll(struct call *call)
{
    (void)call;
}

void counters_stop(struct recorder *recorder)
{
    (void)recorder;
}
