#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "engines/simd/engine.h"
#include "support/check.h"

static bool file_contains(const char *path, const char *text)
{
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strstr(line, text) != NULL;
    fclose(file);
    return found;
}

/* Each test is a program of its own, so only their sources show what they cover together. */
static void every_kernel_has_a_test(void **state)
{
    (void)state;
    glob_t sources;
    assert_int_equal(glob("tests/c/engines/simd/test_*.c", 0, NULL, &sources), 0);
    for (const heft_kernel *const *kernel = heft_simd_kernels_generic; *kernel; kernel++) {
        char call[128];
        snprintf(call, sizeof call, "assert_checked(\"%s\");", (*kernel)->name);
        size_t i = 0;
        while (i < sources.gl_pathc && !file_contains(sources.gl_pathv[i], call))
            i++;
        if (i == sources.gl_pathc)
            fail_msg("no test has %s", call);
    }
    globfree(&sources);
}

static void kernels_name_real_operators(void **state)
{
    (void)state;
    for (const heft_kernel *const *kernel = heft_simd_kernels_generic; *kernel; kernel++) {
        for (const char *const *name = (*kernel)->ops; *name; name++) {
            int i = 0;
            while (heft_op_at(i) && strcmp(heft_op_at(i)->name, *name) != 0)
                i++;
            if (!heft_op_at(i))
                fail_msg("%s lists %s, which is no operator", (*kernel)->name, *name);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kernel_has_a_test),
        cmocka_unit_test(kernels_name_real_operators),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
