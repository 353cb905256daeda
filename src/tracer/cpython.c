#include "tracer/cpython.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "format/chunk.h"
#include "tracer/cache.h"
#include "tracer/line_tables.h"

/* Byte offsets in the structures of a 64-bit interpreter. CPython keeps them through all releases
 * of a minor version, and in debug builds. A version has 0 for a field that it lacks. */
struct layout {
    unsigned minor;
    unsigned header; /* the size of PyObject, which is 32 in a free-threaded build */
    struct {
        unsigned cframe, frame; /* `frame` is in the _PyCFrame, if there is one */
    } thread;
    struct {
        unsigned caller, code, instruction, owner, bytecode_index;
    } frame;
    struct {
        unsigned size, first_line, file, name, line_table, bytecode, thread_bytecodes;
    } code;
    struct {
        unsigned kind_bit, ascii_data, other_data;
    } string;
};

/* clang-format off */
static const struct layout layouts[] = {
    { 9, 16, { 0, 24}, {24, 32, 104,  0,  0}, {176, 40, 104, 112, 120,   0,   0}, {2, 48, 72}},
    {10, 16, { 0, 24}, {24, 32,  96,  0,  0}, {176, 40, 104, 112, 120,   0,   0}, {2, 48, 72}},
    {11, 16, {56,  8}, {48, 32,  56, 69,  0}, {184, 72, 112, 128, 136, 184,   0}, {2, 48, 72}},
    {12, 16, {56,  0}, { 8,  0,  56, 70,  0}, {192, 68, 112, 128, 136, 192,   0}, {2, 40, 56}},
    {13, 16, { 0, 72}, { 8,  0,  56, 70,  0}, {200, 68, 112, 128, 136, 200,   0}, {2, 40, 56}},
    {13, 32, { 0, 72}, { 8,  0,  56, 70,  0}, {216, 84, 128, 144, 152, 216,   0}, {2, 56, 72}},
    {14, 16, { 0, 72}, { 8,  0,  56, 74,  0}, {208, 68, 112, 128, 136, 208,   0}, {2, 40, 56}},
    {14, 32, { 0, 72}, { 8,  0,  56, 78, 72}, {232, 84, 128, 144, 152, 232, 224}, {8, 56, 72}},
};
/* clang-format on */

/* These offsets count from the end of an object's header, and are the same in all versions. */
enum {
    OBJECT_TYPE = -8,
    OBJECT_LENGTH = 0,
    OBJECT_HASH = 8, /* of a string or bytes; -1 until the interpreter has needed it */
    STRING_STATE = 16,
    BYTES_DATA = 16,
    TYPE_BASIC_SIZE = 16,
};

enum {
    INSTRUCTION_SIZE = 2,
    FIRST_OWNER_WITHOUT_CODE = 3, /* such frames only mark where C code entered the interpreter */
    REFERENCE_TAGS = 3,
    /* These bits of a string's state count from its `kind_bit`. */
    STRING_KIND = 7,
    STRING_COMPACT = 8,
    STRING_ASCII = 16,
};

static struct layout layout;
static const void *code_type;
static const void *(*this_thread_state)(void);
static int (*is_finalizing)(void);

#define FIELD(type, object, offset) (*(type const *)((const char *)(object) + (offset)))
#define HEADED(type, object, offset) FIELD(type, (const char *)(object) + layout.header, offset)

/* Returns 0 unless this is a final release of Python 3. Earlier ones may have other layouts. */
static unsigned minor_version(const char *version)
{
    char *end = NULL;
    unsigned long minor = strncmp(version, "3.", 2) ? 0 : strtoul(version + 2, &end, 10);
    if (!minor || *end != '.')
        return 0;
    end += 1 + strspn(end + 1, "0123456789");
    return *end == ' ' || *end == '+' ? (unsigned)minor : 0;
}

uintptr_t cpython_attach(void)
{
    const void *type_type = dlsym(RTLD_DEFAULT, "PyType_Type");
    const char *(*get_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    this_thread_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    unsigned minor = get_version ? minor_version(get_version()) : 0;
    is_finalizing = dlsym(RTLD_DEFAULT, minor < 13 ? "_Py_IsFinalizing" : "Py_IsFinalizing");
    if (!type_type || !code_type || !this_thread_state || !is_finalizing || sizeof(void *) != 8 ||
        __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
        return 0;
    /* A build with other headers or other code objects fails one of the last two tests. */
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        layout = layouts[i];
        if (layout.minor == minor && HEADED(void *, type_type, OBJECT_TYPE) == type_type &&
            HEADED(size_t, code_type, TYPE_BASIC_SIZE) == layout.code.size)
            return (uintptr_t)get_version;
    }
    return 0;
}

/* As the interpreter shuts down, it frees the states of daemon threads that may still be in C. */
static bool state_may_be_freed(void)
{
    return unlikely(is_finalizing()) && syscall(SYS_gettid) != getpid();
}

const void *cpython_top_frame(void)
{
    const void *state = state_may_be_freed() ? NULL : this_thread_state();
    if (!state)
        return NULL;
    unsigned cframe = layout.thread.cframe;
    const void *found = FIELD(void *, state, cframe ? cframe : layout.thread.frame);
    if (state_may_be_freed())
        return NULL;
    return cframe ? FIELD(void *, found, layout.thread.frame) : found;
}

/* In a free-threaded 3.14, each thread but the first runs a copy of the bytecode. The list of
 * copies has its length first. Another thread may replace that list by a longer one. */
static const char *bytecode_of(const void *frame, const void *code)
{
    size_t index =
        layout.frame.bytecode_index ? FIELD(uint32_t, frame, layout.frame.bytecode_index) : 0;
    if (likely(!index))
        return (const char *)code + layout.code.bytecode;
    const char *const volatile *copies = NULL;
    const char *copy = NULL;
    while (copies != FIELD(void *volatile, code, layout.code.thread_bytecodes)) {
        copies = FIELD(void *volatile, code, layout.code.thread_bytecodes);
        copy = index < (size_t)copies[0] ? copies[1 + index] : NULL;
    }
    return copy;
}

/* False if the frame has no code, or has not begun to run it. */
static bool place_of(const void *frame, struct python_place *place)
{
    if (layout.frame.owner && FIELD(char, frame, layout.frame.owner) >= FIRST_OWNER_WITHOUT_CODE)
        return false;
    const char *code = FIELD(char *, frame, layout.frame.code);
    code -= (uintptr_t)code & REFERENCE_TAGS;
    if (!code || HEADED(void *, code, OBJECT_TYPE) != code_type)
        return false;
    place->code = code;
    if (!layout.code.bytecode) {
        int last = FIELD(int, frame, layout.frame.instruction);
        place->offset = (size_t)last * (layout.minor == 9 ? 1 : INSTRUCTION_SIZE);
        return last >= 0;
    }
    place->offset =
        FIELD(uintptr_t, frame, layout.frame.instruction) - (uintptr_t)bytecode_of(frame, code);
    return place->offset / INSTRUCTION_SIZE < HEADED(size_t, code, OBJECT_LENGTH);
}

bool cpython_next_place(const void **frame, struct python_place *place)
{
    bool found = false;
    for (; *frame && !found; *frame = FIELD(void *, *frame, layout.frame.caller))
        found = place_of(*frame, place);
    return found;
}

struct characters {
    const char *data;
    size_t count, width;
};

/* An instance of a subclass of str keeps its characters elsewhere, behind a pointer. */
static struct characters characters_of(const char *string)
{
    unsigned state = HEADED(uint32_t, string, STRING_STATE) >> layout.string.kind_bit;
    const char *data = !(state & STRING_COMPACT) ? FIELD(char *, string, layout.string.other_data)
                       : state & STRING_ASCII    ? string + layout.string.ascii_data
                                                 : string + layout.string.other_data;
    return (struct characters){data, data ? HEADED(size_t, string, OBJECT_LENGTH) : 0,
                               state & STRING_KIND};
}

static struct bytes line_table_of(const void *code)
{
    const char *table = FIELD(char *, code, layout.code.line_table);
    return (struct bytes){&HEADED(uint8_t, table, BYTES_DATA),
                          HEADED(size_t, table, OBJECT_LENGTH)};
}

/* Returns the hash that the interpreter keeps with a string or bytes of a code object, or 0. */
ALWAYS_INLINE uint64_t kept_hash(const void *code, unsigned field)
{
    return HEADED(volatile uint64_t, FIELD(char *, code, field), OBJECT_HASH) + 1;
}

static uint64_t hash_of_string(const void *code, unsigned field)
{
    uint64_t hash = kept_hash(code, field);
    if (hash)
        return hash;
    struct characters text = characters_of(FIELD(char *, code, field));
    return hash_bytes(text.data, text.count * text.width, text.width);
}

uint64_t cpython_key(struct python_place place)
{
    uint64_t key = kept_hash(place.code, layout.code.line_table);
    if (!key) {
        struct bytes table = line_table_of(place.code);
        key = hash_bytes(table.data, table.size, 0);
    }
    key = cache_key(key, place.offset << 32 | FIELD(uint32_t, place.code, layout.code.first_line));
    key = cache_key(key, hash_of_string(place.code, layout.code.file));
    return cache_key(key, hash_of_string(place.code, layout.code.name));
}

unsigned cpython_line(struct python_place place)
{
    return line_table_find(layout.minor, line_table_of(place.code),
                           FIELD(int, place.code, layout.code.first_line), place.offset);
}

static char *put_utf8(char *at, uint32_t character)
{
    bool stands_for_a_byte = character >= 0xdc80 && character <= 0xdcff;
    if (character < 0x80 || stands_for_a_byte) {
        *at++ = (char)character;
        return at;
    }
    unsigned more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
    *at++ = (char)(0xff80 >> more | character >> 6 * more);
    while (more--)
        *at++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    return at;
}

static char *utf8_of(const void *code, unsigned field)
{
    struct characters text = characters_of(FIELD(char *, code, field));
    char *result = malloc(4 * text.count + 1);
    if (!result)
        return NULL;
    char *at = result;
    for (size_t i = 0; i < text.count; i++) {
        uint32_t character = 0;
        memcpy(&character, text.data + i * text.width, text.width);
        at = put_utf8(at, character);
    }
    *at = '\0';
    return result;
}

char *cpython_file(struct python_place place)
{
    return utf8_of(place.code, layout.code.file);
}

char *cpython_function(struct python_place place)
{
    return utf8_of(place.code, layout.code.name);
}
