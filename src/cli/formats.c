#include "cli/formats.h"

#include <sys/statvfs.h>

#include "stats/profile/profile.h"

void formats_list(GString *out)
{
    for (const struct writer *const *writer = merger_writers; *writer; writer++)
        g_string_append_printf(out, "  %-10s RUN/%s, %s\n", (*writer)->name, (*writer)->entry,
                               (*writer)->help);
}

static const struct writer *writer_named(const struct command *command, const char *name)
{
    GString *known = g_string_new(NULL);
    for (const struct writer *const *writer = merger_writers; *writer; writer++) {
        if (g_ascii_strcasecmp(name, (*writer)->name) == 0) {
            g_string_free(known, TRUE);
            return *writer;
        }
        g_string_append_printf(known, "%s%s", known->len ? ", " : "", (*writer)->name);
    }
    cli_refuse(command, "unknown format '%s': expected %s%s", name, known->str,
               command == &run_command ? ", or none" : "");
}

void formats_choose(const struct command *command, GPtrArray *chosen, const char *list)
{
    g_auto(GStrv) names = g_strsplit_set(list, ", \t\r\n", -1);
    for (char **name = names; *name; name++) {
        if (!**name || (command == &run_command && g_ascii_strcasecmp(*name, "none") == 0))
            continue;
        const struct writer *writer = writer_named(command, *name);
        if (!g_ptr_array_find(chosen, writer, NULL))
            g_ptr_array_add(chosen, (gpointer)writer);
    }
}

bool formats_otf2_is_small(struct run *run, const char *path)
{
    const uint64_t gibibyte = 1 << 30;
    struct statvfs disk;
    uint64_t room = statvfs(run->path, &disk) == 0 && disk.f_blocks
                        ? (uint64_t)disk.f_bavail * disk.f_frsize
                        : UINT64_MAX;
    uint64_t size = otf2_size_estimate(run);
    if (size < gibibyte && size < room / 10)
        return true;
    g_autofree char *size_text = g_format_size_full(size, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *room_text = g_format_size_full(room, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *limit = size < gibibyte
                                 ? g_strdup_printf("a tenth of the %s that are free", room_text)
                                 : g_strdup("1 GiB");
    g_autofree char *quoted = g_shell_quote(path);
    cli_note("no OTF2 was written, as it would take about %s, which is over %s; to write it: "
             "mpitrace merge %s",
             size_text, limit, quoted);
    return false;
}

/* The part of the whole run's critical path that lies in the view. */
static GArray *critical_path(const struct run *run, const struct view *view)
{
    struct profile *profile =
        profile_read(&(struct reading){.run = run}, &(struct analysis_options){0});
    GArray *path = g_array_new(FALSE, FALSE, sizeof(struct path_segment));
    FOR_EACH (struct path_segment, segment, profile->causes->segments) {
        segment->begin = view_clip(view, segment->begin);
        segment->end = view_clip(view, segment->end);
        if (segment->begin < segment->end && view_shows(run, view, segment->rank))
            g_array_append_val(path, *segment);
    }
    profile_free(profile);
    return path;
}

char *formats_write(struct reading reading, const struct writer *writer, const char *folder,
                    GError **error)
{
    g_autoptr(GArray) path = writer->shows_path ? critical_path(reading.run, reading.view) : NULL;
    reading.path = path;
    return merger_write(&reading, writer, folder, error);
}
