#include "loader/asan.h"

#include <link.h>
#include <stddef.h>

extern void asan_init(void) __asm__("__asan_init") __attribute__((weak, visibility("default")));

static struct link_map *hidden;
static char *path;

static void restore_path(void)
{
    if (hidden)
        hidden->l_name = path;
    hidden = NULL;
}

/* The check comes before any constructor. Only the resolver of an indirect function runs earlier,
 * while the loader is being relocated, and it may call nothing. */
__attribute__((used,
               no_sanitize("address", "thread", "undefined"))) static void (*hide_path(void))(void)
{
    for (struct link_map *map = _r_debug.r_map; asan_init && map && !hidden; map = map->l_next) {
        if (map->l_ld == _DYNAMIC) {
            hidden = map;
            path = map->l_name;
            map->l_name = "";
        }
    }
    return restore_path;
}

void asan_restore_path(void) __attribute__((ifunc("hide_path")));

const char *asan_hidden_path(void)
{
    return hidden ? path : NULL;
}
