#include "engines/cases/cases.h"

#include <string.h>

static const struct {
    const char *name; /* that of its file */
    const case_generator *generators;
} families[] = {
    {"attention", attention_cases},
    {"axes", axes_cases},
    {"conv", conv_cases},
    {"elementwise", elementwise_cases},
    {"linear_models", linear_models_cases},
    {"matmul", matmul_cases},
    {"movement", movement_cases},
    {"quantized", quantized_cases},
    {"recurrent", recurrent_cases},
    {"typed_axes", typed_axes_cases},
    {"unsigned_products", unsigned_products_cases},
    {"vision", vision_cases},
};

static const kernel_target *tested;

const case_generator *case_generator_at(int index)
{
    for (int i = 0; i < HEFT_COUNT(families); i++)
        for (const case_generator *generator = families[i].generators; generator->name; generator++)
            if (index-- == 0)
                return generator;
    return NULL;
}

void generate_cases(const case_generator *generator, const kernel_target *target)
{
    static kernel_target current; /* a failure jumps out of this function */
    current = *target;
    current.may_refuse = !strstr(generator->engines, target->engine->name);
    case_set_target(&current);
    generator->generate();
}

static void run_generator(void **state)
{
    generate_cases(*state, tested);
}

static void the_cases_reach_all_that_kernels_declare(void **state)
{
    (void)state;
    check_coverage(tested);
}

static int run_family(const char *name, const case_generator *generators)
{
    size_t count = 0;
    while (generators[count].name)
        count++;
    struct CMUnitTest *tests = heft_alloc(count, sizeof *tests);
    if (!tests)
        return 1;
    for (size_t i = 0; i < count; i++)
        tests[i] = (struct CMUnitTest){generators[i].name, run_generator,
                                       .initial_state = (void *)&generators[i]};
    int failures = _cmocka_run_group_tests(name, tests, count, NULL, NULL);
    heft_free(tests);
    return failures;
}

int run_kernel_cases(const kernel_target *target, const char *family)
{
    tested = target;
    int groups = 0;
    int failures = 0;
    for (int i = 0; i < HEFT_COUNT(families); i++) {
        if (!family || strcmp(family, families[i].name) == 0) {
            failures += run_family(families[i].name, families[i].generators);
            groups++;
        }
    }
    if (!family || strcmp(family, "coverage") == 0) {
        const struct CMUnitTest coverage[] = {
            cmocka_unit_test(the_cases_reach_all_that_kernels_declare)};
        failures += cmocka_run_group_tests(coverage, NULL, NULL);
        groups++;
    }
    case_set_target(NULL);
    if (groups == 0)
        print_error("cases.c lists no family '%s'\n", family);
    return groups == 0 ? 1 : failures;
}
