/* A time in decimal, for many lines in a row. From one to the next only its last digits change. */
#ifndef MERGER_TIME_TEXT_H
#define MERGER_TIME_TEXT_H

#include "merger/output.h"

enum {
    TIME_TAIL = 8,            /* digits */
    TIME_HEAD_ROOM = 16,      /* for those before them; a put_ function here may spoil this many */
    TIME_STRETCH = 100000000, /* within one, times differ only in their tails */
};

/* Head and tail are apart, since loading text that has just been changed in part is slow. */
struct time_text {
    uint64_t time;
    char tail[TIME_TAIL];
    char head[2 * TIME_HEAD_ROOM]; /* with zeros in front */
    size_t width, padded_width;
    uint64_t stretch;            /* where the stretch that holds `time` begins */
    uint64_t same_from, same_to; /* times in this range have the same head and width */
};

/* At time 0. No time may be later than `latest`, which is below 2^63. */
void time_text_start(struct time_text *text, uint64_t latest);

void time_text_set_head(struct time_text *text, uint64_t time);

static inline void time_text_set(struct time_text *text, uint64_t time)
{
    if (time == text->time)
        return;
    if (G_UNLIKELY(time < text->same_from || time >= text->same_to))
        time_text_set_head(text, time);
    text->time = time;
    put_spread(text->tail, spread_digits(time - text->stretch), TIME_TAIL);
}

static inline char *put_time(char *at, const struct time_text *text)
{
    size_t width = text->width;
    if (width < TIME_TAIL) {
        uint64_t tail;
        memcpy(&tail, text->tail, TIME_TAIL);
        return put_spread(at, GUINT64_FROM_LE(tail), (int)width);
    }
    memcpy(at, text->head + text->padded_width - width, TIME_HEAD_ROOM);
    return put_bytes(at + width - TIME_TAIL, text->tail, TIME_TAIL);
}

/* With zeros in front, so that any other time fits its place. */
static inline char *put_padded_time(char *at, const struct time_text *text)
{
    size_t width = text->padded_width;
    memcpy(at, text->head, TIME_HEAD_ROOM);
    return put_bytes(at + width - TIME_TAIL, text->tail, TIME_TAIL);
}

/* Likewise for any time, and quicker the closer that is. */
static inline char *put_other_time(char *at, const struct time_text *text, uint64_t time)
{
    if (time == text->time)
        return put_padded_time(at, text);
    if (G_UNLIKELY(time - text->stretch >= TIME_STRETCH))
        return put_padded(at, time, (int)text->padded_width);
    char *tail = at + text->padded_width - TIME_TAIL;
    uint64_t digits = spread_digits(time - text->stretch);
    memcpy(at, text->head, TIME_HEAD_ROOM);
    return put_spread(tail, digits, TIME_TAIL);
}

#endif
