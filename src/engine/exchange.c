#include "engine/exchange.h"

/* Sends `bytes` to the workers from `first` up to `end`, and gives `take` what each sender sent. */
static void send_bytes(struct exchange *exchange, const GByteArray *bytes, int first, int end,
                       void (*take)(void *context, struct byte_reader bytes), void *context)
{
    int workers = exchange->workers;
    g_autofree int *first_boxes = g_new(int, workers + 1);
    g_autofree struct mailbox *boxes = g_new0(struct mailbox, workers);
    struct mail mail = {.boxes = boxes, .box_count = workers};
    for (int worker = 0; worker <= workers; worker++)
        first_boxes[worker] = worker;
    for (size_t done = 0; first < end && done < bytes->len; done += PAGE_BYTES) {
        size_t size = MIN(bytes->len - done, PAGE_BYTES);
        memcpy(mail_add(&mail, first, size), bytes->data + done, size);
    }
    for (int worker = first; worker < end; worker++)
        boxes[worker] = boxes[first];

    const struct mailbox *const *received =
        exchange->swap(exchange, &mail, first_boxes, &(struct tally){0});
    g_autoptr(GByteArray) whole = g_byte_array_new();
    for (int sender = 0; sender < workers; sender++) {
        for (const struct page *page = received[sender]->first; page; page = page->next)
            bytes_put(whole, page->bytes, page->size);
        if (whole->len)
            take(context, bytes_read(whole->data, whole->len));
        g_byte_array_set_size(whole, 0);
    }
    /* An empty swap waits until all have read. */
    memset(first_boxes, 0, ((size_t)workers + 1) * sizeof *first_boxes);
    exchange->swap(exchange, &mail, first_boxes, &(struct tally){0});
    pool_free(&mail.pages);
}

void exchange_gather(struct exchange *exchange, const GByteArray *own,
                     void (*take)(void *context, struct byte_reader bytes), void *context)
{
    if (exchange)
        send_bytes(exchange, own, 0, exchange->worker > 0, take, context);
}

void exchange_share(struct exchange *exchange, const GByteArray *own,
                    void (*take)(void *context, struct byte_reader bytes), void *context)
{
    send_bytes(exchange, own, 0, exchange->workers, take, context);
}

static void append(void *bytes, struct byte_reader received)
{
    bytes_put(bytes, received.at, (size_t)(received.end - received.at));
}

void exchange_broadcast(struct exchange *exchange, GByteArray *bytes)
{
    if (!exchange)
        return;
    if (exchange->worker)
        g_byte_array_set_size(bytes, 0);
    send_bytes(exchange, bytes, 1, exchange->worker ? 0 : exchange->workers, append, bytes);
}

static void keep_first(void *first, struct byte_reader text)
{
    if (!*(char **)first)
        *(char **)first = g_strdup((const char *)text.at);
}

char *exchange_first_text(struct exchange *exchange, const char *text)
{
    if (!exchange)
        return g_strdup(text);
    g_autoptr(GByteArray) own = g_byte_array_new();
    bytes_put(own, text, text ? strlen(text) + 1 : 0);
    char *first = NULL;
    exchange_share(exchange, own, keep_first, &first);
    return first;
}
