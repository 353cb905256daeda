#include "settings/c_locale.h"

/* The C library has this locale built in, so it reads no file and allocates nothing. */
locale_t c_locale_enter(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

void c_locale_leave(const locale_t *previous)
{
    freelocale(uselocale(*previous));
}
