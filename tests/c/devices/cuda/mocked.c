#include "devices/cuda/mocked.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

extern const char heft_probe_cl[];
const heft_source probe_source = {"probe", heft_probe_cl, "-DGROUP_ITEMS=96 -DLOWEST=0.5f"};

/* Keeps a result apart from the status that a sanitizer exits with. */
enum {
    FIRST_RESULT = 100
};

int run_in_new_process(int (*body)(const void *argument), const void *argument)
{
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        exit(FIRST_RESULT + body(argument));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) >= FIRST_RESULT);
    return WEXITSTATUS(status) - FIRST_RESULT;
}

void assert_mock_is_clean(void)
{
    assert_int_equal(mock_cuda_count("violations"), 0);
    assert_int_equal(mock_cuda_count("handles"), 0);
    assert_int_equal(mock_cuda_count("depth"), 0);
}
