/* Compiles every GPU program as CUDA, which needs no GPU. An argument limits that to the programs
 * whose names contain it. */
#include "support/check.h"

enum {
    SKIPPED = 77
};

#ifdef HEFT_HAS_CUDA

#include <elf.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "devices/cuda/nvrtc.h"
#include "engines/gpu/engine.h"

enum {
    ANY_DRIVER = INT_MAX
};

extern const char heft_probe_cl[], heft_self_test_cl[];
static const heft_source self_test = {"self_test", heft_self_test_cl, ""};
static const heft_source probe = {"probe", heft_probe_cl, "-DGROUP_ITEMS=96  -DLOWEST=0.5f"};

static const char *wanted = "";

/* Each architecture gets a thread, as when several GPUs compile at once. */
typedef struct batch {
    heft_nvrtc_target target;
    pthread_t thread;
    int compiled;
    int failed;
} batch;

static heft_nvrtc_target target_for(int capability)
{
    heft_nvrtc_target target;
    heft_error error;
    assert_ok(heft_nvrtc_choose(ANY_DRIVER, capability, &target, &error), &error);
    return target;
}

static bool is_cubin(const heft_code *code)
{
    const Elf64_Ehdr *header = code->bytes;
    return code->size > sizeof *header && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_machine == EM_CUDA;
}

static void compile_one(batch *b, const heft_source *source)
{
    heft_code code;
    heft_error error;
    if (heft_nvrtc_compile(&b->target, source, &code, &error) != HEFT_OK)
        print_error("%s\n", error.message);
    if (is_cubin(&code))
        b->compiled++;
    else
        b->failed++;
    heft_free(code.bytes);
}

static void *compile_all(void *b)
{
    compile_one(b, &self_test);
    for (int i = 0; heft_gpu_source_at(i); i++)
        if (strstr(heft_gpu_source_at(i)->name, wanted))
            compile_one(b, heft_gpu_source_at(i));
    return NULL;
}

static void every_program_compiles(void **state)
{
    (void)state;
    batch batches[] = {{target_for(80)}, {target_for(90)}};
    for (int i = 0; i < HEFT_COUNT(batches); i++)
        assert_int_equal(pthread_create(&batches[i].thread, NULL, compile_all, &batches[i]), 0);
    for (int i = 0; i < HEFT_COUNT(batches); i++)
        assert_int_equal(pthread_join(batches[i].thread, NULL), 0);
    for (int i = 0; i < HEFT_COUNT(batches); i++) {
        print_message("%s: %d compiled\n", batches[i].target.name, batches[i].compiled);
        assert_int_equal(batches[i].failed, 0);
    }
}

static char *compile_to_ptx(void)
{
    heft_nvrtc_target target = target_for(9990);
    assert_true(target.is_ptx);
    assert_true(target.architecture >= 90);

    heft_code code;
    heft_error error;
    assert_ok(heft_nvrtc_compile(&target, &probe, &code, &error), &error);
    assert_int_equal(strlen(code.bytes) + 1, code.size);
    return code.bytes;
}

static void an_unknown_gpu_gets_ptx_with_the_arguments_of_a_launch(void **state)
{
    (void)state;
    char *ptx = compile_to_ptx();
    assert_non_null(strstr(ptx, ".entry probe("));
    assert_non_null(strstr(ptx, ".param .u64 probe_param_3,"));
    assert_non_null(strstr(ptx, ".param .align 8 .b8 probe_param_4[16]"));
    assert_non_null(strstr(ptx, ".maxntid 96"));
    heft_free(ptx);
}

static void arithmetic_is_rounded_fp32(void **state)
{
    (void)state;
    char *ptx = compile_to_ptx();
    assert_non_null(strstr(ptx, "div.rn.f32"));
    assert_non_null(strstr(ptx, "sqrt.rn.f32"));
    assert_null(strstr(ptx, ".f64"));
    heft_free(ptx);
}

static void a_failure_carries_the_log(void **state)
{
    (void)state;
    heft_nvrtc_target target = target_for(80);
    heft_source broken = {"probe", heft_probe_cl, "-DGROUP_ITEMS=96 -DLOWEST=undeclared"};
    heft_code code;
    heft_error error;
    heft_status status = heft_nvrtc_compile(&target, &broken, &code, &error);
    assert_fails(status, &error, HEFT_DEVICE_ERROR, "program probe -DGROUP_ITEMS=96");
    assert_fails(status, &error, HEFT_DEVICE_ERROR, "identifier \"undeclared\" is undefined");
    assert_null(code.bytes);
}

static void an_old_gpu_or_driver_is_refused(void **state)
{
    (void)state;
    heft_nvrtc_target target;
    heft_error error;
    assert_fails(heft_nvrtc_choose(ANY_DRIVER, 35, &target, &error), &error, HEFT_DEVICE_ERROR,
                 "as old as compute capability 3.5");
    assert_fails(heft_nvrtc_choose(11080, 80, &target, &error), &error, HEFT_DEVICE_ERROR,
                 "newer than NVIDIA's driver, which runs CUDA up to 11.8; update the driver");
}

int main(int argc, char **argv)
{
    if (argc > 1)
        wanted = argv[1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_program_compiles),
        cmocka_unit_test(an_unknown_gpu_gets_ptx_with_the_arguments_of_a_launch),
        cmocka_unit_test(arithmetic_is_rounded_fp32),
        cmocka_unit_test(a_failure_carries_the_log),
        cmocka_unit_test(an_old_gpu_or_driver_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    print_message("This build lacks CUDA\n");
    return SKIPPED;
}

#endif
