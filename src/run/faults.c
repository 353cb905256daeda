#include "run/faults.h"

#include "run/catalog.h"
#include "run/source.h"

static void save_damage(const struct run *run, const char *file, GByteArray *out)
{
    g_mutex_lock(&run->private_->lock);
    const char *what = g_hash_table_lookup(run->private_->damaged_files, file);
    bytes_put(out, what ? what : "", (what ? strlen(what) : 0) + 1);
    g_mutex_unlock(&run->private_->lock);
}

void run_save_faults(const struct run *run, int first, int end, GByteArray *out)
{
    for (int rank = first; rank < end; rank++) {
        const struct source *source = run->ranks[rank].source;
        if (!source ||
            !(run->ranks[rank].damaged || source->met_unknown_handle || source->unbalanced))
            continue;
        bytes_put_number(out, (uint64_t)rank + 1);
        bytes_put_number(out, source->met_unknown_handle);
        bytes_put_number(out, source->unbalanced ? source->unbalanced->id + 1 : 0);
        save_damage(run, source->events_name, out);
        save_damage(run, source->live_name, out);
    }
    bytes_put_number(out, 0);
}

static void merge_damage(struct source *source, const char *file, struct byte_reader *in)
{
    const char *what = (const char *)in->at;
    in->at += strlen(what) + 1;
    if (*what)
        source_damage(source, file, what);
}

void run_merge_faults(const struct run *run, struct byte_reader *in)
{
    for (uint64_t rank; (rank = bytes_get_number(in));) {
        struct source *source = run->ranks[rank - 1].source;
        source->met_unknown_handle = bytes_get_number(in);
        uint64_t text = bytes_get_number(in);
        source->unbalanced = text ? run->texts->pdata[text - 1] : NULL;
        merge_damage(source, source->events_name, in);
        merge_damage(source, source->live_name, in);
    }
}
