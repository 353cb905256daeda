#include "stats/focus.h"

#include "replay/describe.h"

void moment_append(GString *out, nanos time)
{
    g_string_append_printf(out, "%.9f", (double)time / 1e9);
    while (out->str[out->len - 1] == '0')
        g_string_truncate(out, out->len - 1);
    g_string_truncate(out, out->len - (out->str[out->len - 1] == '.'));
}

void focus_append(GString *out, const struct focus *focus)
{
    if (focus->region) {
        text_append(g_string_append(out, " in region '"), focus->region->text);
        g_string_append_c(out, '\'');
    }
    if (focus->from) {
        moment_append(g_string_append(out, " from "), focus->from);
        g_string_append(out, focus->to == UINT64_MAX ? " s on" : " s");
    }
    if (focus->to != UINT64_MAX) {
        moment_append(g_string_append(out, focus->from ? " to " : " up to "), focus->to);
        g_string_append(out, " s");
    }
}

void focus_append_options(GString *out, const struct focus *focus)
{
    if (focus->region) {
        g_autofree char *quoted = g_shell_quote(focus->region->text);
        text_append(g_string_append(out, " --region "), quoted);
    }
    if (focus->from)
        moment_append(g_string_append(out, " --from "), focus->from);
    if (focus->to != UINT64_MAX)
        moment_append(g_string_append(out, " --to "), focus->to);
}
