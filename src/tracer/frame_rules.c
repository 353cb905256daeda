#include "tracer/frame_rules.h"

#include <string.h>

#include "tracer/system.h"

/* The numbers that DWARF gives the registers of enum frame_base, and then the return address. */
#ifdef __aarch64__
static const uint64_t registers[] = {31, 29, 19, 30};
#else
static const uint64_t registers[] = {7, 6, 3, 16};
#endif

enum {
    RETURN_ADDRESS = BASE_COUNT,
    OTHER_REGISTER,
    MOST_REMEMBERED = 4,
    WORD = sizeof(uintptr_t),
};

/* From the DWARF standard, and the Linux Standard Base's chapter on exception frames. */
enum {
    POINTER_FORMAT = 0x0f,
    POINTER_UDATA4 = 0x03,
    POINTER_SDATA4 = 0x0b,
    POINTER_RELATION = 0x70,
    POINTER_FROM_ITSELF = 0x10,
    POINTER_FROM_INDEX = 0x30,
    OP_DEREF = 0x06,
    OP_BREG0 = 0x70,
};

enum instruction {
    CFA_NOP,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE,
    /* These have an operand in their low bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

/* Past its end a reader gives zeros, and has failed. Signed numbers are kept unsigned, so that
 * those of a bad table wrap around. */
struct reader {
    uintptr_t at, end;
    bool failed;
    uintptr_t page; /* the number of one that is known to be readable */
};

static void skip(struct reader *in, uint64_t size)
{
    in->failed |= size > in->end - in->at;
    in->at = in->failed ? in->end : in->at + size;
}

/* The program itself may never touch its tables. On a network file system, a page that it has not
 * touched is gone once another host has replaced the binary. */
__attribute__((no_sanitize_address)) static uint64_t get_fixed(struct reader *in, size_t size)
{
    uintptr_t start = in->at;
    uint64_t value = 0;
    skip(in, size);
    for (uintptr_t at = in->at; !in->failed && at-- > start;) {
        if (at / SMALLEST_PAGE != in->page && !system_can_read(at)) {
            *in = (struct reader){.failed = true};
            return 0;
        }
        in->page = at / SMALLEST_PAGE;
        /* NOLINTNEXTLINE(performance-no-int-to-ptr, *.NullDereference): it has been probed */
        value = value << 8 | *(const uint8_t *)at;
    }
    return value;
}

static uint64_t get_int32(struct reader *in)
{
    return (uint64_t)(int32_t)get_fixed(in, 4);
}

static uint64_t get_varint(struct reader *in, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 7; shift < 64; shift += 7) {
        uint64_t byte = get_fixed(in, 1);
        value |= (byte & 0x7f) << (shift - 7);
        if (byte < 0x80)
            return is_signed && byte & 0x40 ? value | UINT64_MAX << shift : value;
    }
    in->failed = true;
    return 0;
}

/* Takes the next `size` bytes out of `in`. */
static struct reader get_block(struct reader *in, uint64_t size)
{
    uintptr_t start = in->at;
    skip(in, size);
    return (struct reader){start, in->at, in->failed, in->page};
}

static uint64_t get_pointer(struct reader *in, uint64_t encoding)
{
    uint64_t base = (encoding & POINTER_RELATION) == POINTER_FROM_ITSELF ? in->at : 0;
    if ((encoding & POINTER_FORMAT) == POINTER_SDATA4)
        return base + get_int32(in);
    return base + get_fixed(in, (encoding & POINTER_FORMAT) == POINTER_UDATA4 ? 4 : WORD);
}

/* Reads from `address` to the end of its segment. */
static struct reader reader_at(const struct module *module, uintptr_t address)
{
    for (unsigned i = 0; i < module->segment_count; i++) {
        const ElfW(Phdr) *segment = &module->segments[i];
        uintptr_t start = module->bias + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R &&
            address - start < segment->p_filesz)
            return (struct reader){.at = address, .end = start + segment->p_filesz};
    }
    return (struct reader){.failed = true};
}

static struct reader entry_at(const struct module *module, uintptr_t address)
{
    struct reader in = reader_at(module, address);
    return get_block(&in, get_fixed(&in, 4));
}

/* Returns where the entry of the last function that starts at or before `address` is, or 0. */
static uintptr_t search_index(const struct module *module, uintptr_t address)
{
    uintptr_t index = 0;
    for (unsigned i = 0; i < module->segment_count; i++)
        if (module->segments[i].p_type == PT_GNU_EH_FRAME)
            index = module->bias + module->segments[i].p_vaddr;
    struct reader in = reader_at(module, index);
    uint64_t header = get_fixed(&in, 4);
    get_pointer(&in, header >> 8);
    uint64_t high = (uint32_t)get_pointer(&in, header >> 16);
    if ((uint8_t)header != 1 || header >> 24 != (POINTER_FROM_INDEX | POINTER_SDATA4))
        return 0;
    uintptr_t entry = 0;
    for (uint64_t low = 0; low < high;) {
        uint64_t middle = (low + high) / 2;
        struct reader pair = in;
        skip(&pair, middle * 2 * sizeof(int32_t));
        if (index + get_int32(&pair) <= address) {
            entry = index + get_int32(&pair);
            low = middle + 1;
        } else {
            high = middle;
        }
        in.page = pair.page;
    }
    return entry;
}

/* A common information entry: what the entries of many functions share. */
struct common {
    uint64_t code_unit, data_unit, pointer_encoding;
    bool has_data, is_signal_frame;
    struct reader instructions;
};

static struct common get_common(struct reader in)
{
    struct common common = {0};
    in.failed |= get_fixed(&in, 4) != 0 || get_fixed(&in, 1) > 3;
    struct reader letters = in;
    while (get_fixed(&in, 1)) {
    }
    common.code_unit = get_varint(&in, false);
    common.data_unit = get_varint(&in, true);
    in.failed |= get_varint(&in, false) != registers[RETURN_ADDRESS];
    common.has_data = get_fixed(&letters, 1) == 'z';
    struct reader data = get_block(&in, common.has_data ? get_varint(&in, false) : 0);
    for (uint64_t letter; common.has_data && (letter = get_fixed(&letters, 1));) {
        uint64_t encoding = strchr("RPL", (int)letter) ? get_fixed(&data, 1) : 0;
        if (letter == 'R')
            common.pointer_encoding = encoding;
        if (letter == 'P')
            get_pointer(&data, encoding);
        common.is_signal_frame |= letter == 'S';
    }
    common.instructions = in;
    return common;
}

struct saved {
    enum {
        UNCHANGED,
        UNDEFINED,
        UNKNOWN,
        FROM_FRAME,
        FROM_FP
    } how;
    uint64_t offset;
};

/* The rules at one instruction. */
struct row {
    unsigned base;
    bool is_indirect;
    uint64_t offset;
    struct saved saved[OTHER_REGISTER + 1];
};

struct machine {
    struct common common;
    uintptr_t address;
    struct row row, initial, remembered[MOST_REMEMBERED];
    unsigned remembered_count;
};

static unsigned register_numbered(uint64_t number)
{
    unsigned found = 0;
    while (found < OTHER_REGISTER && registers[found] != number)
        found++;
    return found;
}

static unsigned get_register(struct reader *in)
{
    return register_numbered(get_varint(in, false));
}

/* Reads an expression that is a register plus an offset, and then `last` unless that is 0. Any
 * other gives OTHER_REGISTER. */
static unsigned get_expression(struct reader *in, uint64_t *offset, uint64_t last)
{
    struct reader block = get_block(in, get_varint(in, false));
    unsigned base = register_numbered(get_fixed(&block, 1) - OP_BREG0);
    *offset = get_varint(&block, true);
    bool fits = (!last || get_fixed(&block, 1) == last) && block.at == block.end && !block.failed;
    return fits ? base : OTHER_REGISTER;
}

/* Carries out an instruction that says where a register is saved. */
static void save_register(struct machine *machine, enum instruction code, unsigned which,
                          struct reader *in)
{
    struct saved *saved = &machine->row.saved[which];
    switch (code) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        saved->how = FROM_FRAME;
        saved->offset = get_varint(in, code == CFA_OFFSET_EXTENDED_SF) * machine->common.data_unit;
        break;
    case CFA_RESTORE_EXTENDED:
        *saved = machine->initial.saved[which];
        break;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        saved->how = code == CFA_UNDEFINED ? UNDEFINED : UNCHANGED;
        break;
    case CFA_REGISTER:
        get_register(in);
        saved->how = UNKNOWN;
        break;
    case CFA_EXPRESSION:
        saved->how = get_expression(in, &saved->offset, 0) == BASE_FP ? FROM_FP : UNKNOWN;
        break;
    default:
        in->failed = true;
    }
}

static void execute(struct machine *machine, enum instruction code, struct reader *in)
{
    struct row *row = &machine->row;
    switch (code) {
    case CFA_NOP:
    case CFA_NEGATE_RA_STATE:
        break;
    case CFA_GNU_ARGS_SIZE:
        get_varint(in, false);
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->address +=
            get_fixed(in, 1U << (code - CFA_ADVANCE_LOC1)) * machine->common.code_unit;
        break;
    case CFA_REMEMBER_STATE:
        in->failed |= machine->remembered_count == MOST_REMEMBERED;
        if (!in->failed)
            machine->remembered[machine->remembered_count++] = *row;
        break;
    case CFA_RESTORE_STATE:
        in->failed |= !machine->remembered_count;
        if (!in->failed)
            *row = machine->remembered[--machine->remembered_count];
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
        row->base = get_register(in);
        row->is_indirect = false;
        if (code == CFA_DEF_CFA_REGISTER)
            break;
        __attribute__((fallthrough));
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
        row->offset = code >= CFA_DEF_CFA_SF ? get_varint(in, true) * machine->common.data_unit
                                             : get_varint(in, false);
        break;
    case CFA_DEF_CFA_EXPRESSION:
        row->base = get_expression(in, &row->offset, OP_DEREF);
        row->is_indirect = true;
        break;
    default:
        save_register(machine, code, get_register(in), in);
    }
}

/* Runs instructions until the row is that of `address`. False if they make no sense. */
static bool run(struct machine *machine, struct reader in, uintptr_t address)
{
    while (in.at < in.end && machine->address <= address && !in.failed) {
        uint64_t code = get_fixed(&in, 1);
        uint64_t operand = code % CFA_ADVANCE_LOC;
        if (code >= CFA_OFFSET)
            save_register(machine, code >= CFA_RESTORE ? CFA_RESTORE_EXTENDED : CFA_OFFSET_EXTENDED,
                          register_numbered(operand), &in);
        else if (code >= CFA_ADVANCE_LOC)
            machine->address += operand * machine->common.code_unit;
        else
            execute(machine, (enum instruction)code, &in);
    }
    return !in.failed;
}

static int64_t words_in(uint64_t bytes)
{
    return (int64_t)bytes / WORD;
}

/* Where a register is, as struct frame_rule says it. */
static int place_of(const struct row *row, unsigned which)
{
    const struct saved *saved = &row->saved[which];
    if (saved->how < FROM_FRAME)
        return saved->how == UNCHANGED ? SAVED_NOWHERE : SAVED_LOST;
    uint64_t from = saved->how == FROM_FP ? 0 : row->saved[RETURN_ADDRESS].offset;
    int64_t words = words_in(saved->offset - from);
    return words > SAVED_LOST && words < -SAVED_LOST ? (int)words : SAVED_LOST;
}

static struct frame_rule rule_of(const struct row *row)
{
    const struct saved *returns = &row->saved[RETURN_ADDRESS];
    struct frame_rule rule = {.kind = row->is_indirect ? FRAME_ALIGNED : FRAME_PLAIN,
                              .base = row->base,
                              .offset = words_in(row->offset),
                              .return_address = words_in(returns->offset),
                              .fp = place_of(row, BASE_FP),
                              .spare = place_of(row, BASE_SPARE),
                              .fp_is_from_fp = row->saved[BASE_FP].how == FROM_FP,
                              .spare_is_from_fp = row->saved[BASE_SPARE].how == FROM_FP};
    if (returns->how != FROM_FRAME || row->base >= BASE_COUNT ||
        (uint64_t)rule.offset * WORD != row->offset ||
        (uint64_t)rule.return_address * WORD != returns->offset)
        rule.kind = returns->how == UNDEFINED ? FRAME_OUTERMOST : FRAME_UNKNOWN;
    return rule;
}

struct frame_rule frame_rule_at(const struct module *module, uintptr_t address)
{
    const struct frame_rule unknown = {.kind = FRAME_UNKNOWN};
    address--; /* A call that never returns may be its function's last instruction. */
    struct reader in = entry_at(module, search_index(module, address));
    uintptr_t start = in.at;
    struct machine machine = {.common = get_common(entry_at(module, start - get_fixed(&in, 4))),
                              .row.base = OTHER_REGISTER};
    const struct common *common = &machine.common;
    machine.address = get_pointer(&in, common->pointer_encoding);
    if (address - machine.address >= get_pointer(&in, common->pointer_encoding & POINTER_FORMAT))
        return unknown;
    if (common->is_signal_frame)
        return (struct frame_rule){.kind = FRAME_OF_SIGNAL};
    skip(&in, common->has_data ? get_varint(&in, false) : 0);
    if (!run(&machine, common->instructions, address))
        return unknown;
    machine.initial = machine.row;
    return run(&machine, in, address) ? rule_of(&machine.row) : unknown;
}
