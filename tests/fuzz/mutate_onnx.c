#include <math.h>
#include <string.h>

#include "mutate.h"
#include "ops/op.h"

/* What a field holds. The messages are those of onnx.proto. */
typedef enum kind {
    TEXT,
    OPERATOR,
    OPERAND,
    VARINTS,
    FLOATS,
    RAW,
    FLAT, /* a message of texts and numbers, and the first kind with fields */
    MODEL,
    FUNCTION,
    GRAPH,
    NODE,
    ATTRIBUTE,
    TENSOR,
    SPARSE,
    VALUE_INFO,
    TYPE,
    TENSOR_TYPE,
    CONTAINER,
    SHAPE,
    KINDS
} kind;

enum {
    FIELD_NUMBERS = 26,
    WIRE_VARINT = 0,
    WIRE_BYTES = 2,
    WIRE_FLOAT = 5,
    DEEPEST = 40,
    GROWTH = 32
};

/* clang-format off */
static const kind schema[KINDS][FIELD_NUMBERS] = {
    [MODEL] = {[7] = GRAPH, [8] = FLAT, [14] = FLAT, [25] = FUNCTION},
    [FUNCTION] = {[7] = NODE, [9] = FLAT, [11] = ATTRIBUTE},
    [GRAPH] = {[1] = NODE, [5] = TENSOR, [11] = VALUE_INFO, [12] = VALUE_INFO, [13] = VALUE_INFO,
               [15] = SPARSE},
    [NODE] = {[1] = OPERAND, [2] = OPERAND, [4] = OPERATOR, [5] = ATTRIBUTE},
    [ATTRIBUTE] = {[5] = TENSOR, [6] = GRAPH, [7] = FLOATS, [8] = VARINTS, [14] = TYPE,
                   [22] = SPARSE},
    [TENSOR] = {[1] = VARINTS, [4] = FLOATS, [5] = VARINTS, [7] = VARINTS, [9] = RAW, [10] = RAW,
                [11] = VARINTS, [13] = FLAT},
    [SPARSE] = {[1] = TENSOR, [2] = TENSOR},
    [VALUE_INFO] = {[2] = TYPE},
    [TYPE] = {[1] = TENSOR_TYPE, [4] = CONTAINER, [5] = CONTAINER, [9] = CONTAINER},
    [TENSOR_TYPE] = {[2] = SHAPE},
    [CONTAINER] = {[1] = TYPE, [2] = TYPE},
    [SHAPE] = {[1] = FLAT},
};
/* clang-format on */

/* Packed varints are parsed as a message whose fields have no tags. */
typedef struct field {
    uint64_t tag;
    kind holds;
    kind within;
    uint64_t number;
    uint8_t *bytes;
    size_t size;
    struct field *members;
    struct field *next;
    bool is_removed;
    bool is_doubled;
} field;

typedef struct tree {
    heft_arena arena;
    uint64_t random;
    field **all;
    int count;
} tree;

static int wire_of(const field *each)
{
    return (int)(each->tag & 7);
}

static bool has_members(const field *each)
{
    return wire_of(each) == WIRE_BYTES && (each->holds >= FLAT || each->holds == VARINTS);
}

/* ---- Reading and writing ---- */

static bool read_varint(uint8_t **at, const uint8_t *end, uint64_t *number)
{
    *number = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        uint8_t byte = *(*at)++;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool read_field(uint8_t **at, const uint8_t *end, field *each)
{
    if (each->within != VARINTS && !read_varint(at, end, &each->tag))
        return false;
    each->holds = each->tag >> 3 < FIELD_NUMBERS ? schema[each->within][each->tag >> 3] : TEXT;
    if (wire_of(each) == WIRE_VARINT)
        return read_varint(at, end, &each->number);
    uint64_t size = sizeof(float);
    if (wire_of(each) == WIRE_FLOAT)
        each->holds = FLOATS;
    else if (wire_of(each) != WIRE_BYTES || !read_varint(at, end, &size))
        return false;
    if (size > (uint64_t)(end - *at))
        return false;
    each->bytes = *at;
    each->size = size;
    *at += size;
    return true;
}

static bool read_members(tree *self, field *parent, int depth)
{
    field **link = &parent->members;
    for (uint8_t *at = parent->bytes; at < parent->bytes + parent->size; link = &(*link)->next) {
        field *each = *link = heft_arena_alloc(&self->arena, 1, sizeof *each);
        each->within = parent->holds;
        self->all = heft_arena_grow(&self->arena, self->all, (size_t)self->count, sizeof(field *));
        self->all[self->count++] = each;
        if (depth == DEEPEST || !read_field(&at, parent->bytes + parent->size, each) ||
            (has_members(each) && !read_members(self, each, depth + 1)))
            return false;
    }
    return true;
}

/* Bytes past the capacity are counted, and not written. */
typedef struct writer {
    uint8_t *bytes;
    size_t capacity;
    size_t size;
} writer;

static void write_bytes(writer *to, const uint8_t *bytes, size_t size)
{
    if (size > 0 && to->size + size <= to->capacity)
        memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
}

static void write_varint(writer *to, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        write_bytes(to, &(uint8_t){(uint8_t)(number | 0x80)}, 1);
    write_bytes(to, &(uint8_t){(uint8_t)number}, 1);
}

static void write_members(writer *to, const field *parent);

static void write_field(writer *to, const field *each)
{
    if (each->within != VARINTS)
        write_varint(to, each->tag);
    if (wire_of(each) == WIRE_VARINT)
        write_varint(to, each->number);
    else if (wire_of(each) == WIRE_BYTES)
        write_varint(to, each->size);
    if (has_members(each))
        write_members(to, each);
    else
        write_bytes(to, each->bytes, each->size);
}

static void write_members(writer *to, const field *parent)
{
    for (const field *each = parent->members; each; each = each->next)
        for (int copies = each->is_removed ? 0 : 1 + each->is_doubled; copies > 0; copies--)
            write_field(to, each);
}

/* Members come after their parents, so they are measured first. */
static void measure(const tree *self)
{
    for (int i = self->count - 1; i >= 0; i--) {
        if (!has_members(self->all[i]))
            continue;
        writer counter = {0};
        write_members(&counter, self->all[i]);
        self->all[i]->size = counter.size;
    }
}

/* ---- Mutations ---- */

static bool is_like(const field *a, const field *b)
{
    return a->tag == b->tag && a->within == b->within;
}

/* Sizes must often agree, so this may change all that were equal. */
static void mutate_number(tree *self, field *target)
{
    uint64_t old = target->number;
    target->number = (uint64_t)telling_integer(&self->random, (int64_t)old);
    if (!one_in(&self->random, 3))
        return;
    for (int i = 0; i < self->count; i++)
        if (is_like(self->all[i], target) && self->all[i]->number == old)
            self->all[i]->number = target->number;
}

static void mutate_element(uint64_t *random, const field *target)
{
    int64_t whole = telling_integer(random, 1);
    float real = one_in(random, 8) ? NAN : (float)telling_real(random);
    bool is_real = target->holds == FLOATS || one_in(random, 3);
    size_t width = is_real || one_in(random, 4) ? sizeof real : sizeof whole;
    width = target->size < width ? 1 : width;
    uint8_t *element = target->bytes + width * below(random, (int64_t)(target->size / width));
    memcpy(element, is_real ? (const void *)&real : (const void *)&whole, width);
}

static void replace_operator(tree *self, field *target)
{
    int count = 1;
    while (heft_op_at(count))
        count++;
    const char *name = heft_op_at((int)below(&self->random, count))->name;
    const char *dot = strrchr(name, '.');
    target->bytes = (uint8_t *)heft_arena_printf(&self->arena, "%s", dot ? dot + 1 : name);
    target->size = strlen((const char *)target->bytes);
}

/* Taking another field's text is what rewires the graph. */
static void replace_text(tree *self, field *target)
{
    const field *other = self->all[below(&self->random, self->count)];
    for (int tries = 0; tries < 16 && !(other->bytes && other->holds == target->holds); tries++)
        other = self->all[below(&self->random, self->count)];
    if (one_in(&self->random, target->holds == OPERAND ? 2 : 6)) {
        target->size = 0;
    } else if (other->bytes && one_in(&self->random, 2)) {
        target->bytes = other->bytes;
        target->size = other->size;
    } else {
        uint8_t *text = heft_arena_alloc(&self->arena, target->size + GROWTH, 1);
        target->bytes = memcpy(text, target->bytes, target->size);
        target->size = mutate_text(&self->random, text, target->size, target->size + GROWTH);
    }
}

/* Most changes to names and messages end at import, and numbers go further. */
static field *draw_field(tree *self)
{
    for (;;) {
        field *each = self->all[below(&self->random, self->count)];
        bool is_numeric =
            wire_of(each) == WIRE_VARINT || each->holds == FLOATS || each->holds == RAW;
        if (is_numeric || each->holds == OPERATOR ||
            one_in(&self->random, each->holds == OPERAND ? 2 : 5))
            return each;
    }
}

static void mutate(tree *self)
{
    field *target = draw_field(self);
    if (has_members(target) || one_in(&self->random, 8)) {
        target->is_removed = one_in(&self->random, 2);
        target->is_doubled = true;
    } else if (wire_of(target) == WIRE_VARINT) {
        mutate_number(self, target);
    } else if (target->holds == OPERATOR) {
        replace_operator(self, target);
    } else if (target->holds == TEXT || target->holds == OPERAND || target->size == 0) {
        replace_text(self, target);
    } else {
        mutate_element(&self->random, target);
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    tree self = {.random = seed};
    field model = {.holds = MODEL, .bytes = heft_arena_copy(&self.arena, bytes, size, 1), size};
    writer to = {bytes, capacity};
    if (!one_in(&self.random, 32) && read_members(&self, &model, 0) && self.count > 0) {
        mutate(&self);
        measure(&self);
        write_members(&to, &model);
    }
    heft_arena_release(&self.arena);
    return to.size > 0 && to.size <= capacity ? to.size : LLVMFuzzerMutate(bytes, size, capacity);
}
