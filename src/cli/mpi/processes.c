/* All the mail from one process to another is one parcel. Its pages are cut to their contents, and
 * the receiver links them into mailboxes where they lie. */
#include "cli/mpi/processes.h"

#include <mpi.h>

enum {
    LARGEST_MESSAGE = 1 << 30, /* MPI counts in ints */
    TESTS_BETWEEN_NAPS = 16,
    NAP_SHARE = 8,
    LONGEST_NAP = 1000, /* microseconds */
};

/* What each process tells each other one before the parcels go. */
struct notice {
    uint64_t size;
    struct tally tally;
};

struct processes {
    struct exchange exchange;
    const struct mailbox **received;
    struct mailbox *boxes; /* that those point into */
    char *parcels;         /* that their pages lie in */
};

/* MPI would spin on a core that others may need. A nap adds only a small share to the wait. */
static void await(MPI_Request *request)
{
    int64_t began = g_get_monotonic_time();
    for (int done = 0, tests = 1;
         PMPI_Test(request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done; tests++)
        if (tests % TESTS_BETWEEN_NAPS == 0)
            g_usleep((gulong)MIN((g_get_monotonic_time() - began) / NAP_SHARE, LONGEST_NAP));
}

static size_t packed_size(const struct page *page)
{
    size_t unit = alignof(struct page);
    return offsetof(struct page, bytes) + (page->size + unit - 1) / unit * unit;
}

/* Returns the parcel's size; with no `parcel`, only that. A packed page has the number of its box
 * in place of `next`. */
static size_t pack(const struct mailbox *boxes, int count, char *parcel)
{
    size_t size = 0;
    for (int box = 0; box < count; box++)
        for (const struct page *page = boxes[box].first; page; page = page->next) {
            if (parcel) {
                memcpy(parcel + size, page, packed_size(page));
                ((struct page *)(parcel + size))->next = GINT_TO_POINTER(box);
            }
            size += packed_size(page);
        }
    return size;
}

static void unpack(char *parcel, size_t size, struct mailbox *boxes)
{
    for (size_t done = 0; done < size;) {
        struct page *page = (struct page *)(parcel + done);
        struct mailbox *box = &boxes[GPOINTER_TO_INT(g_steal_pointer(&page->next))];
        *(box->last ? &box->last->next : &box->first) = page;
        box->last = page;
        done += packed_size(page);
    }
}

static void start_transfer(bool sends, char *parcel, size_t size, int peer, GArray *requests)
{
    for (size_t done = 0; done < size; done += LARGEST_MESSAGE) {
        int count = (int)MIN(size - done, LARGEST_MESSAGE);
        MPI_Request request;
        if (sends)
            PMPI_Isend(parcel + done, count, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &request);
        else
            PMPI_Irecv(parcel + done, count, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &request);
        g_array_append_val(requests, request);
    }
}

/* Returns what each process will send to this one, and combines the tallies. */
static struct notice *swap_notices(const struct exchange *exchange, const struct mail *mail,
                                   const int *first_boxes, struct tally *tally)
{
    struct notice *notices = g_new(struct notice, 2 * (size_t)exchange->workers);
    struct notice *own = notices + exchange->workers;
    for (int peer = 0; peer < exchange->workers; peer++) {
        int count = peer == exchange->worker ? 0 : first_boxes[peer + 1] - first_boxes[peer];
        own[peer] = (struct notice){pack(mail->boxes + first_boxes[peer], count, NULL), *tally};
    }
    MPI_Request request;
    PMPI_Ialltoall(own, sizeof *own, MPI_BYTE, notices, sizeof *own, MPI_BYTE, MPI_COMM_WORLD,
                   &request);
    await(&request);
    *tally = (struct tally){.least = UINT64_MAX};
    for (int peer = 0; peer < exchange->workers; peer++)
        tally_add(tally, &notices[peer].tally);
    return notices;
}

/* Returns the parcels, to be freed once they have gone. A broadcast gives all the same pages, and
 * those are packed once. */
static GPtrArray *start_sends(const struct exchange *exchange, const struct mail *mail,
                              const int *first_boxes, GArray *requests)
{
    GPtrArray *parcels = g_ptr_array_new_with_free_func(g_free);
    const struct page *packed = NULL;
    for (int peer = 0; peer < exchange->workers; peer++) {
        const struct mailbox *boxes = mail->boxes + first_boxes[peer];
        int count = peer == exchange->worker ? 0 : first_boxes[peer + 1] - first_boxes[peer];
        size_t size = pack(boxes, count, NULL);
        if (!size)
            continue;
        if (!packed || boxes->first != packed) {
            g_ptr_array_add(parcels, g_malloc(size));
            pack(boxes, count, parcels->pdata[parcels->len - 1]);
            packed = boxes->first;
        }
        start_transfer(true, parcels->pdata[parcels->len - 1], size, peer, requests);
    }
    return parcels;
}

static const struct mailbox *const *swap(struct exchange *exchange, const struct mail *mail,
                                         const int *first_boxes, struct tally *tally)
{
    struct processes *processes = (struct processes *)exchange;
    g_free(processes->boxes);
    g_free(processes->parcels);
    g_autofree struct notice *notices = swap_notices(exchange, mail, first_boxes, tally);
    size_t size = 0;
    for (int peer = 0; peer < exchange->workers; peer++)
        size += notices[peer].size;
    char *parcel = processes->parcels = g_malloc(size + 1);
    g_autoptr(GArray) requests = g_array_new(FALSE, FALSE, sizeof(MPI_Request));
    for (int peer = 0; peer < exchange->workers; parcel += notices[peer++].size)
        start_transfer(false, parcel, notices[peer].size, peer, requests);
    g_autoptr(GPtrArray) sent = start_sends(exchange, mail, first_boxes, requests);
    for (guint i = 0; i < requests->len; i++)
        await(&g_array_index(requests, MPI_Request, i));

    size_t count = (size_t)(first_boxes[exchange->worker + 1] - first_boxes[exchange->worker]);
    processes->boxes = g_new0(struct mailbox, count * exchange->workers + 1);
    parcel = processes->parcels;
    for (int peer = 0; peer < exchange->workers; parcel += notices[peer++].size) {
        unpack(parcel, notices[peer].size, processes->boxes + count * peer);
        processes->received[peer] = processes->boxes + count * peer;
    }
    processes->received[exchange->worker] = mail->boxes + first_boxes[exchange->worker];
    return processes->received;
}

struct exchange *processes_open(int *argc, char ***argv)
{
    struct processes *processes = g_new0(struct processes, 1);
    PMPI_Init(argc, argv);
    PMPI_Comm_rank(MPI_COMM_WORLD, &processes->exchange.worker);
    PMPI_Comm_size(MPI_COMM_WORLD, &processes->exchange.workers);
    processes->exchange.swap = swap;
    processes->received = g_new(const struct mailbox *, processes->exchange.workers);
    return &processes->exchange;
}

void processes_close(struct exchange *exchange)
{
    struct processes *processes = (struct processes *)exchange;
    g_free(exchange->first_blocks);
    g_free(processes->received);
    g_free(processes->boxes);
    g_free(processes->parcels);
    g_free(processes);
    PMPI_Finalize();
}
