#include "merger/time_text.h"

void time_text_start(struct time_text *text, uint64_t latest)
{
    *text = (struct time_text){.padded_width = MAX(width_of(latest), TIME_TAIL)};
    time_text_set_head(text, 0);
    put_padded(text->tail, 0, TIME_TAIL);
}

void time_text_set_head(struct time_text *text, uint64_t time)
{
    uint64_t least = 1;
    for (text->width = 1; time / 10 >= least; least *= 10)
        text->width++;
    text->stretch = time - time % TIME_STRETCH;
    text->same_from = MAX(text->stretch, time ? least : 0);
    text->same_to = least < TIME_STRETCH ? 10 * least : text->stretch + TIME_STRETCH;
    put_padded(text->head, time, (int)text->padded_width);
}
