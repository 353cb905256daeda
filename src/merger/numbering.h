/* Numbers texts from 0, in the order of their first use, and keeps a copy of each. */
#ifndef MERGER_NUMBERING_H
#define MERGER_NUMBERING_H

#include <glib.h>

struct numbering {
    GPtrArray *texts;    /* by number */
    GHashTable *numbers; /* the other way */
};

static inline struct numbering numbering_new(void)
{
    return (struct numbering){g_ptr_array_new_with_free_func(g_free),
                              g_hash_table_new(g_str_hash, g_str_equal)};
}

static inline void numbering_free(struct numbering *numbering)
{
    g_hash_table_unref(numbering->numbers);
    g_ptr_array_unref(numbering->texts);
}

static inline guint number_text(struct numbering *numbering, const char *text)
{
    gpointer number = NULL;
    if (!g_hash_table_lookup_extended(numbering->numbers, text, NULL, &number)) {
        char *copy = g_strdup(text);
        number = GUINT_TO_POINTER(numbering->texts->len);
        g_ptr_array_add(numbering->texts, copy);
        g_hash_table_insert(numbering->numbers, copy, number);
    }
    return GPOINTER_TO_UINT(number);
}

#endif
