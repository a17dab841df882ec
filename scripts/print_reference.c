/* Prints docs/operators.md or docs/options.md from the library's tables. `make docs` runs it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/op.h"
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
        print_cell(option->values);
        print_cell(option->fallback[0] ? option->fallback : "none");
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
    int order = compare_domains(first, second);
    return order ? order : strcmp(short_name(first), short_name(second));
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

static void print_operator(const heft_op *op, const heft_op *previous)
{
    if (!previous || compare_domains(previous, op) != 0) {
        if (domain_length(op) > 0)
            printf("\n## %.*s\n", domain_length(op) - 1, op->name);
        else
            puts("\n## ai.onnx");
        puts("\n| Operator | Kind |\n|---|---|");
    }
    printf("| %s | %s |\n", short_name(op), kind_name(op));
}

static bool print_operators(void)
{
    size_t capacity = 0;
    while (heft_op_at((int)capacity))
        capacity++;
    heft_op *ops = heft_alloc(capacity, sizeof *ops);
    if (!ops)
        return false;
    size_t count = 0;
    for (int i = 0; heft_op_at(i); i++)
        if (strncmp(heft_op_at(i)->name, "heft.", strlen("heft.")) != 0)
            ops[count++] = *heft_op_at(i);
    qsort(ops, count, sizeof *ops, compare_operators);

    puts(notice);
    printf("# Operators\n\nheft knows these %zu operators.", count);
    puts(" Loading a model also turns Constant nodes into constants,\n"
         "inlines the model's functions, and upgrades older forms, such as Upsample and Scatter.\n"
         "`heft inspect MODEL` lists everything in a model that heft cannot run.\n\n"
         "| Kind | Meaning |\n|---|---|\n"
         "| computed | A kernel computes it. |\n"
         "| view | It copies nothing, where the strides allow. |\n"
         "| lowered | It becomes other operators when the model is loaded. |\n"
         "| dynamic | Its result's size depends on the data, or it works on containers. |\n"
         "| control flow | It runs subgraphs. |");
    for (size_t i = 0; i < count; i++)
        print_operator(&ops[i], i > 0 ? &ops[i - 1] : NULL);
    heft_free(ops);
    return true;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "operators") == 0)
        return print_operators() ? EXIT_SUCCESS : EXIT_FAILURE;
    if (argc == 2 && strcmp(argv[1], "options") == 0) {
        print_options();
        return EXIT_SUCCESS;
    }
    fputs("usage: print_reference operators|options\n", stderr);
    return 2;
}
