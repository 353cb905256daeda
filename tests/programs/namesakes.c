/* Linked into a program, it defines names that the library also uses inside. */
#include <stdlib.h>

char real[8], sentinels[8], function_table[8];

#define NAMESAKE(name) \
    void name(void)    \
    {                  \
        abort();       \
    }

NAMESAKE(call_begin)
NAMESAKE(plain_begin)
NAMESAKE(lookup_c)
NAMESAKE(store_open)
NAMESAKE(settings_read)
