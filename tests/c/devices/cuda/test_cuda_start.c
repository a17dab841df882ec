/* What a user is told when CUDA cannot start, and where its libraries are sought. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers/arith.h"
#include "devices/cuda/library.h"
#include "devices/cuda/mocked.h"

typedef struct fault {
    const char *settings[2]; /* for putenv */
    const char *hidden;      /* libraries whose names contain this are not found */
    const char *expected;
} fault;

static const char *hidden;

// NOLINTBEGIN(clang-diagnostic-reserved-identifier): the linker chooses these names
void *__real_dlopen(const char *path, int flags);
void *__wrap_dlopen(const char *path, int flags);

void *__wrap_dlopen(const char *path, int flags)
{
    return __real_dlopen(hidden && strstr(path, hidden) ? "libhidden.so" : path, flags);
}
// NOLINTEND(clang-diagnostic-reserved-identifier)

static int start_with(const void *argument)
{
    const fault *f = argument;
    hidden = f->hidden;
    for (int i = 0; i < HEFT_COUNT(f->settings) && f->settings[i]; i++)
        putenv((char *)f->settings[i]);

    for (int attempt = 0; attempt < 2; attempt++) {
        heft_device_list list = {0};
        heft_error error;
        const char *compiler;
        heft_status status = heft_cuda_family.list(&list, &error);
        if (status == HEFT_OK)
            status = list.items[0]->driver->compiler(list.items[0], &compiler, &error);
        void *memory;
        if (status == HEFT_OK)
            status = heft_device_allocate(list.items[0], 1, &memory, &error);
        assert_fails(status, &error, HEFT_DEVICE_ERROR, f->expected);
    }
    assert_mock_is_clean();
    return 0;
}

static void each_fault_has_its_remedy(void **state)
{
    (void)state;
    static const fault faults[] = {
        {{NULL}, "libcuda.so", "install it, or start the container with its GPUs"},
        {{"MOCK_CUDA_FAIL=cuDriverGetVersion", "MOCK_CUDA_ERROR=34"},
         NULL,
         "the toolkit's stub, which is only for linking; take its folder off LD_LIBRARY_PATH"},
        {{"MOCK_CUDA_VERSION=11080"}, NULL, "up to 11.8, and heft needs 12.0; update the driver"},
        {{"MOCK_CUDA_DEVICES=0"}, NULL, "that CUDA_VISIBLE_DEVICES does not hide it"},
        {{"MOCK_CUDA_FAIL=cuInit", "MOCK_CUDA_ERROR=803"}, NULL, "reboot"},
        {{"MOCK_CUDA_FAIL=cuInit"}, NULL, "could not start: unknown error (CUDA_ERROR_UNKNOWN)"},
        {{NULL}, "libnvrtc", "pip install 'nvidia-cuda-nvrtc==13.*'"},
        {{"MOCK_CUDA_VERSION=12040"}, "libnvrtc", "for this GPU: libnvrtc.so.12"},
        {{"MOCK_CUDA_VERSION=12040"}, "libnvrtc.so.12", "pip install nvidia-cuda-nvrtc-cu12"},
        {{"MOCK_CUDA_CAPABILITY=35"}, NULL, "as old as compute capability 3.5"},
        {{"MOCK_CUDA_FAIL=cuDevicePrimaryCtxRetain"}, NULL, "its compute mode is Prohibited"},
    };
    for (int i = 0; i < HEFT_COUNT(faults); i++)
        run_in_new_process(start_with, &faults[i]);
}

static int refuse_inherited(const void *device)
{
    long calls = mock_cuda_count("calls");
    void *memory;
    heft_error error;
    assert_fails(heft_device_allocate(device, 1, &memory, &error), &error, HEFT_DEVICE_ERROR,
                 "before this process forked");
    assert_int_equal(mock_cuda_count("calls"), calls);
    return 0;
}

static int list_then_fork(const void *unused)
{
    (void)unused;
    heft_device_list list = {0};
    heft_error error;
    assert_ok(heft_cuda_family.list(&list, &error), &error);
    assert_int_equal(mock_cuda_count("contexts"), 0);
    return run_in_new_process(refuse_inherited, list.items[0]);
}

static void listing_starts_no_context_but_bars_a_fork(void **state)
{
    (void)state;
    run_in_new_process(list_then_fork, NULL);
}

typedef struct place {
    const char *variable;
    const char *folders[7];
} place;

/* The mock stands for the library, under a name that nothing else has. */
static int find_in(const void *argument)
{
    const place *p = argument;
    char root[] = "/tmp/heft[*]XXXXXX", path[PATH_MAX];
    Dl_info mock;
    assert_true(dladdr(mock_cuda_failed_call(), &mock));
    assert_non_null(mkdtemp(root));
    int length = snprintf(path, sizeof path, "%s", root);
    for (int i = 0; p->folders[i]; i++) {
        length += snprintf(path + length, sizeof path - (size_t)length, "/%s", p->folders[i]);
        assert_int_equal(mkdir(path, 0700), 0);
    }
    snprintf(path + length, sizeof path - (size_t)length, "/libsought.so.1");
    assert_int_equal(symlink(mock.dli_fname, path), 0);

    const char *const sonames[] = {"libsought.so.2", "libsought.so.1", NULL};
    void *library;
    heft_error error;
    assert_fails(heft_cuda_open_library(sonames, "it somehow", &library, &error), &error,
                 HEFT_DEVICE_ERROR, "libsought.so.2 or libsought.so.1 is not on the loader's path");
    setenv(p->variable, root, 1);
    heft_status status = heft_cuda_open_library(sonames, "it somehow", &library, &error);
    for (; strlen(path) >= strlen(root); *strrchr(path, '/') = '\0')
        assert_int_equal(remove(path), 0);
    assert_ok(status, &error);

    const heft_symbol symbols[] = {{"cuInit", 0}, {"cuLacking", sizeof(void *)}};
    void *table[2] = {NULL};
    assert_fails(heft_cuda_resolve(library, "the mock", symbols, 2, table, &error), &error,
                 HEFT_DEVICE_ERROR, "the mock lacks cuLacking");
    assert_ptr_equal(table[0], dlsym(library, "cuInit"));
    return 0;
}

static void libraries_are_found_in_toolkits_and_wheels(void **state)
{
    (void)state;
    static const place places[] = {
        {"CUDA_HOME", {"lib64"}},
        {"CUDA_PATH", {"lib"}},
        {"CONDA_PREFIX", {"lib"}},
        {"CONDA_PREFIX", {"lib", "python3.11", "site-packages", "nvidia", "cudnn", "lib"}},
        {"VIRTUAL_ENV", {"lib", "python3.13", "site-packages", "nvidia", "cu13", "lib"}},
    };
    for (int i = 0; i < HEFT_COUNT(places); i++)
        run_in_new_process(find_in, &places[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_fault_has_its_remedy),
        cmocka_unit_test(listing_starts_no_context_but_bars_a_fork),
        cmocka_unit_test(libraries_are_found_in_toolkits_and_wheels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
