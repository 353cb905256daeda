#include "stats/sheet/terminal.h"

#include <string.h>
#include <unistd.h>

#include "replay/describe.h"

bool terminal_has_colour(int descriptor)
{
    const char *refusal = g_getenv("NO_COLOR");
    return isatty(descriptor) && !(refusal && *refusal) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

void emphasise(GString *out, size_t from, enum emphasis emphasis, bool colour)
{
    static const char *const codes[] = {[EMPHASIS_BOLD] = "\033[1m",
                                        [EMPHASIS_FAINT] = "\033[2m",
                                        [EMPHASIS_WARNING] = "\033[1;31m",
                                        [EMPHASIS_TINT] = "\033[36m"};
    if (colour)
        g_string_append(g_string_insert(out, (gssize)from, codes[emphasis]), "\033[0m");
}

void time_append(GString *out, nanos time)
{
    const nanos millisecond = 1000 * 1000;
    if (time < millisecond)
        g_string_append_printf(out, "%.3f ms", (double)time / (double)millisecond);
    else
        duration_append(out,
                        time + (time < 1000 * millisecond ? millisecond / 2 : 50 * millisecond));
}

size_t text_width(const char *text, size_t size)
{
    size_t width = 0;
    bool in_code = false;
    for (const char *at = text; at < text + size; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (in_code || character == '\033')
            in_code = character != 'm';
        else if (character < 0x80)
            width++;
        else if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

void paragraph_append(GString *out, const char *text, int indent)
{
    for (size_t column = 0; *text;) {
        size_t spaces = strspn(text, " ");
        size_t size = strcspn(text + spaces, " ");
        size_t width = text_width(text + spaces, size);
        if (column > (size_t)indent && column + spaces + width > SCREEN_COLUMNS) {
            g_string_append_printf(out, "\n%*s", indent, "");
            column = (size_t)indent;
            text += spaces;
            spaces = 0;
        }
        g_string_append_len(out, text, (gssize)(spaces + size));
        column += spaces + width;
        text += spaces + size;
    }
    g_string_append_c(out, '\n');
}
