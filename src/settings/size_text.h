/* Writes a number of bytes for people, the same in every locale. */
#ifndef SETTINGS_SIZE_TEXT_H
#define SETTINGS_SIZE_TEXT_H

#include <inttypes.h>
#include <stdio.h>

struct size_text {
    char text[32];
};

/* Such as "512 bytes" or "7.9 MiB", rounded down. */
static inline struct size_text size_text(uint64_t bytes)
{
    struct size_text size;
    int power = bytes ? (63 - __builtin_clzll(bytes)) / 10 : 0;
    if (power) {
        uint64_t tenths = (bytes >> (10 * (power - 1))) * 10 / 1024;
        (void)snprintf(size.text, sizeof size.text, "%" PRIu64 ".%" PRIu64 " %ciB", tenths / 10,
                       tenths % 10, " KMGTPE"[power]);
    } else {
        (void)snprintf(size.text, sizeof size.text, "%" PRIu64 " bytes", bytes);
    }
    return size;
}

#endif
