/* Prints docs/operators.md or docs/options.md from the library's tables. `make docs` runs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engines/gpu/engine.h"
#include "engines/simd/engine.h"
#include "options/options.h"

static const char notice[] = "<!-- Written by `make docs`, from scripts/print_reference.c. -->\n";

static void print_cell(const char *text)
{
    putchar(' ');
    for (; *text; text++) {
        if (strchr("|*<", *text))
            putchar('\\');
        putchar(*text);
    }
    fputs(" |", stdout);
}

static void print_options(void)
{
    puts(notice);
    puts("# Options\n\n"
         "One name serves everywhere. What is set explicitly beats the environment. An unknown\n"
         "name or value is an error that lists the valid ones.\n\n"
         "| Where | How |\n|---|---|\n"
         "| C | `heft_options_set(options, \"spin_us\", \"0\", &error)` |\n"
         "| Command line | `--spin-us 0` |\n"
         "| Environment | `HEFT_SPIN_US=0` |\n"
         "| Python | `heft.InferenceSession(path, spin_us=0)` |\n\n"
         "| Option | Values | Default | Meaning |\n|---|---|---|---|");
    const heft_option_info *option;
    for (int i = 0; (option = heft_option_at(i)); i++) {
        printf("| `%s` |", option->name);
        print_cell(heft_option_values(option).text);
        print_cell(heft_option_default(option));
        print_cell(option->help);
        putchar('\n');
    }
    puts("\n[Choosing kernels](tuning.md#rules) describes the rules.");
}

static const char *short_name(const heft_op *op)
{
    const char *dot = strrchr(op->name, '.');
    return dot ? dot + 1 : op->name;
}

/* With its last dot; "" for the default domain. */
static int domain_length(const heft_op *op)
{
    return (int)(short_name(op) - op->name);
}

static int compare_domains(const heft_op *a, const heft_op *b)
{
    int order = strncmp(a->name, b->name, (size_t)heft_min(domain_length(a), domain_length(b)));
    return order ? order : domain_length(a) - domain_length(b);
}

static int compare_operators(const void *first, const void *second)
{
    const heft_op *a = *(const heft_op *const *)first;
    const heft_op *b = *(const heft_op *const *)second;
    int order = compare_domains(a, b);
    return order ? order : strcmp(short_name(a), short_name(b));
}

static const char *kind_name(const heft_op *op)
{
    if (op->flags & HEFT_OP_CONTROL)
        return "control flow";
    if (op->view)
        return "view";
    if (op->infer)
        return "computed";
    return op->evaluate ? "dynamic" : "lowered";
}

/* A signature for many operators may name types that one of them does not take. */
static heft_type_set accepted_types(const heft_op *op)
{
    heft_type_set types = HEFT_ALL_TYPES;
    for (int code = 1; op->function && heft_type_from_onnx(code) != HEFT_NO_TYPE; code++)
        if (!heft_type_is(heft_type_from_onnx(code), op->accepts ? op->accepts : HEFT_REALS))
            types &= ~HEFT_BIT(code);
    return types;
}

static heft_type_set fast_types(const heft_engine *engine, const heft_op *op)
{
    heft_type_set types = 0;
    for (const heft_kernel *const *kernel = engine->kernels(HEFT_ISA_GENERIC); *kernel; kernel++)
        for (const heft_signature *entry = (*kernel)->signatures; heft_is_signature(entry); entry++)
            if (heft_signature_has_op(entry, op))
                types |= heft_signature_types(entry);
    return types & accepted_types(op);
}

static void print_list(heft_type_set types)
{
    const heft_type_set integers =
        HEFT_BYTE_TYPES | HEFT_I16 | HEFT_U16 | HEFT_I32 | HEFT_U32 | HEFT_I64;
    bool has_integers = (types & integers) == integers;
    const char *separator = "";
    for (int code = 1; heft_type_from_onnx(code) != HEFT_NO_TYPE; code++) {
        if (heft_has_bit(has_integers ? types & ~integers : types, code)) {
            printf("%s%s", separator, heft_type_name(heft_type_from_onnx(code)));
            separator = ", ";
        }
    }
    if (has_integers)
        printf("%sintegers", separator);
}

static void print_types(heft_type_set types)
{
    if (types == HEFT_ALL_TYPES) {
        printf("all");
    } else if ((types & HEFT_WORD_TYPES) == HEFT_WORD_TYPES) {
        printf("all but ");
        print_list(HEFT_ALL_TYPES & ~types);
    } else {
        print_list(types);
    }
}

/* The engines that wrap a library share a cell, in which those with the same types go together. */
static void print_libraries(const heft_op *op)
{
    heft_type_set pending = 0;
    for (const heft_engine *const *engine = heft_engines; *engine; engine++) {
        heft_type_set types = (*engine)->version ? fast_types(*engine, op) : 0;
        if (!types)
            continue;
        if (pending && types != pending) {
            printf(": ");
            print_types(pending);
            putchar(';');
        } else if (pending) {
            putchar(',');
        }
        printf(" %s", (*engine)->name);
        pending = types;
    }
    if (pending) {
        printf(": ");
        print_types(pending);
    }
    printf(" |");
}

static void print_engine(const heft_engine *engine, const heft_op *op)
{
    heft_type_set types = fast_types(engine, op);
    if (types)
        putchar(' ');
    print_types(types);
    printf(" |");
}

static bool has_fast_kernel(const heft_op *op)
{
    for (const heft_engine *const *engine = heft_engines; *engine; engine++)
        if (*engine != &heft_reference_engine && fast_types(*engine, op))
            return true;
    return false;
}

/* The page describes a build that has them all. */
static bool has_every_engine(void)
{
    for (const heft_engine *const *engine = heft_engines; *engine; engine++) {
        if (!(*engine)->kernels(HEFT_ISA_GENERIC)[0]) {
            fprintf(stderr, "%s\n", (*engine)->describe());
            return false;
        }
    }
    return true;
}

static void print_operator(const heft_op *op, const heft_op *previous)
{
    if (!previous || compare_domains(previous, op) != 0) {
        if (domain_length(op) > 0)
            printf("\n## %.*s\n", domain_length(op) - 1, op->name);
        else
            puts("\n## ai.onnx");
        puts("\n| Operator | Kind | `simd` | `gpu` | Libraries |\n|---|---|---|---|---|");
    }
    printf("| %s | %s%s |", short_name(op), kind_name(op),
           op->flags & HEFT_OP_THREADED ? ", threaded" : "");
    print_engine(&heft_simd_engine, op);
    print_engine(&heft_gpu_engine, op);
    print_libraries(op);
    putchar('\n');
}

static bool print_operators(void)
{
    size_t capacity = 0;
    while (heft_op_at((int)capacity))
        capacity++;
    const heft_op **ops = (const heft_op **)heft_alloc(capacity, sizeof *ops);
    if (!ops)
        return false;
    size_t count = 0;
    size_t public_count = 0;
    for (int i = 0; heft_op_at(i); i++) {
        bool is_public = strncmp(heft_op_at(i)->name, "heft.", strlen("heft.")) != 0;
        public_count += is_public;
        if (is_public || has_fast_kernel(heft_op_at(i)))
            ops[count++] = heft_op_at(i);
    }
    qsort((void *)ops, count, sizeof *ops, compare_operators);

    puts(notice);
    printf("# Operators\n\nheft knows these %zu operators.", public_count);
    puts(" Loading a model also turns Constant nodes into constants,\n"
         "inlines the model's functions, and upgrades older forms, such as Upsample and Scatter.\n"
         "`heft inspect MODEL` lists everything in a model that heft cannot run.\n\n"
         "| Kind | Meaning |\n|---|---|\n"
         "| computed | A kernel computes it. |\n"
         "| view | It copies nothing, where the strides allow. |\n"
         "| lowered | It becomes other operators when the model is loaded. |\n"
         "| dynamic | Its result's size depends on the data, or it works on containers. |\n"
         "| control flow | It runs subgraphs. |\n"
         "| threaded | Its plain C kernel, for all types, shares large work among threads. |");
    puts("\nThe other columns give the types in which an [engine](engines.md) has a fast kernel: "
         "`simd`\n"
         "on the CPU, `gpu` on CUDA and OpenCL, and the engines that call a library. A type is "
         "that of\n"
         "the first input, or for Where and ConstantOfShape that of the result. \"integers\" are "
         "the\n"
         "signed ones of 8 to 64 bits and the unsigned ones of 8 to 32. A kernel may still turn a "
         "node\n"
         "down for its shapes or attributes, and `heft explain` says why. The node then runs in "
         "plain\n"
         "C on the CPU, as do those in the types that are not listed. Most arithmetic in float16 "
         "and\n"
         "bfloat16 is done in float, and so is as fast as that.\n\n"
         "A lowered operator is as fast as those that it becomes. Those are often in the last "
         "table,\n"
         "of the operators that heft makes itself.");
    for (size_t i = 0; i < count; i++)
        print_operator(ops[i], i > 0 ? ops[i - 1] : NULL);
    heft_free((void *)ops);
    return true;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "operators") == 0)
        return has_every_engine() && print_operators() ? EXIT_SUCCESS : EXIT_FAILURE;
    if (argc == 2 && strcmp(argv[1], "options") == 0) {
        print_options();
        return EXIT_SUCCESS;
    }
    fputs("usage: print_reference operators|options\n", stderr);
    return 2;
}
