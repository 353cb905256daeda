/* Keeps the program's locale out of parsing. In a Turkish one, "I" is not the capital of "i". */
#ifndef SETTINGS_C_LOCALE_H
#define SETTINGS_C_LOCALE_H

#include <locale.h>

/* Returns the thread's locale, for c_locale_leave(). */
locale_t c_locale_enter(void);
void c_locale_leave(const locale_t *previous);

/* This thread uses the C locale until the enclosing block ends. */
#define IN_C_LOCALE \
    const locale_t outer_locale __attribute__((cleanup(c_locale_leave), unused)) = c_locale_enter()

#endif
