#include "support/formula.h"

#include <stdio.h>
#include <string.h>

#include "base/numbers/random.h"
#include "base/phrase.h"
#include "base/system/file.h"
#include "support/check.h"

typedef struct message {
    unsigned char bytes[4096];
    size_t size;
} message;

static void put_varint(message *to, size_t value)
{
    for (; value >= 0x80; value >>= 7)
        to->bytes[to->size++] = (unsigned char)(value | 0x80);
    to->bytes[to->size++] = (unsigned char)value;
}

static void put_number(message *to, size_t field, size_t value)
{
    put_varint(to, field << 3);
    put_varint(to, value);
}

static void put_bytes(message *to, size_t field, const void *bytes, size_t size)
{
    assert_true(to->size + size + 32 < sizeof to->bytes);
    put_varint(to, field << 3 | 2);
    put_varint(to, size);
    memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
}

static void put_text(message *to, size_t field, const char *text)
{
    put_bytes(to, field, text, strlen(text));
}

static void put_message(message *to, size_t field, const message *inner)
{
    put_bytes(to, field, inner->bytes, inner->size);
}

/* The fields of onnx.proto that are used. */
enum {
    MODEL_IR_VERSION = 1,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    OPSET_VERSION = 2,
    GRAPH_NODE = 1,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP_TYPE = 4,
    VALUE_NAME = 1,
    VALUE_TYPE = 2,
    TYPE_TENSOR = 1,
    TENSOR_ELEMENT_TYPE = 1,
    ELEMENT_FLOAT = 1
};

static void put_port(message *graph, size_t field, const char *name)
{
    message tensor = {0}, type = {0}, port = {0};
    put_number(&tensor, TENSOR_ELEMENT_TYPE, ELEMENT_FLOAT);
    put_message(&type, TYPE_TENSOR, &tensor);
    put_text(&port, VALUE_NAME, name);
    put_message(&port, VALUE_TYPE, &type);
    put_message(graph, field, &port);
}

static void put_node(message *graph, char *text)
{
    message node = {0};
    const char *name = strsep(&text, "=");
    put_text(&node, NODE_NAME, name);
    put_text(&node, NODE_OUTPUT, name);
    put_text(&node, NODE_OP_TYPE, strsep(&text, "("));
    while (text && text[0])
        put_text(&node, NODE_INPUT, strsep(&text, ",)"));
    put_message(graph, GRAPH_NODE, &node);
    if (name[0] == 'y')
        put_port(graph, GRAPH_OUTPUT, name);
}

void write_formula(const char *formula, const char *path)
{
    message graph = {0}, opset = {0}, model = {0};
    heft_arena arena = {0};
    for (char *rest = heft_arena_printf(&arena, "%s", formula); rest;)
        put_node(&graph, strsep(&rest, " "));
    heft_arena_release(&arena);
    put_port(&graph, GRAPH_INPUT, "x");
    put_number(&opset, OPSET_VERSION, 18);
    put_number(&model, MODEL_IR_VERSION, 10);
    put_message(&model, MODEL_OPSET, &opset);
    put_message(&model, MODEL_GRAPH, &graph);

    heft_error error;
    assert_ok(heft_make_folders(path, &error), &error);
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(model.bytes, 1, model.size, file), model.size);
    assert_int_equal(fclose(file), 0);
}

/* Mostly a recent one, so that the graph has depth as well as width. */
static void add_operand(heft_phrase *formula, int earlier_nodes, uint64_t *random)
{
    int node = earlier_nodes - 1 - (int)(heft_random_bits(random) % 5);
    if (node < 0)
        heft_phrase_add(formula, "x");
    else
        heft_phrase_add(formula, "n%d", node);
}

const char *random_formula(int nodes, uint64_t *random, heft_arena *arena)
{
    static const char *const ops[] = {"Sin", "Cos", "Tanh", "Add", "Add"};
    heft_phrase formula = {arena};
    int last = nodes / 2;
    for (int i = 0; i <= last; i++) {
        const char *op = ops[heft_random_bits(random) % 5];
        heft_phrase_add(&formula, "n%d=%s(", i, op);
        add_operand(&formula, i, random);
        if (strcmp(op, "Add") == 0) {
            heft_phrase_add(&formula, ",");
            add_operand(&formula, i, random);
        }
        heft_phrase_add(&formula, ") ");
    }
    /* The rest sum those up, so that none is dead. */
    heft_phrase_add(&formula, "s0=Sin(n0) ");
    for (int i = 1; i < last; i++)
        heft_phrase_add(&formula, "s%d=Add(s%d,n%d) ", i, i - 1, i);
    heft_phrase_add(&formula, "y=Add(s%d,n%d)", last - 1, last);
    return heft_phrase_text(&formula);
}
