#include "merger/team.h"

#include <string.h>

// NOLINTNEXTLINE(readability-non-const-parameter): other teams write to it
static void keep_values(uint64_t *values, size_t count)
{
    (void)values, (void)count;
}

static void keep_bytes(void *bytes, size_t size, int from)
{
    (void)bytes, (void)size, (void)from;
}

const struct team team_of_one = {0, 1, OTF2_Archive_SetSerialCollectiveCallbacks, keep_values,
                                 keep_bytes};

void team_share(const struct team *team, GByteArray *bytes, int from)
{
    guint size = bytes->len;
    team->broadcast(&size, sizeof size, from);
    g_byte_array_set_size(bytes, size);
    team->broadcast(bytes->data, size, from);
}

char *team_first_text(const struct team *team, const char *text)
{
    uint64_t from_the_end = text ? (uint64_t)(team->size - team->member) : 0;
    team->maximum(&from_the_end, 1);
    if (!from_the_end)
        return NULL;
    GByteArray *bytes = g_byte_array_new();
    if (text)
        g_byte_array_append(bytes, (const guint8 *)text, (guint)strlen(text) + 1);
    team_share(team, bytes, team->size - (int)from_the_end);
    return (char *)g_byte_array_free(bytes, FALSE);
}
