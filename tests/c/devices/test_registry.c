/* Choosing devices and keeping their code, with planted GPUs that the host plays. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "base/numbers/arith.h"
#include "devices/code.h"
#include "devices/registry.h"
#include "support/check.h"
#include "support/folder.h"
#include "support/self_test.h"

typedef struct planted {
    heft_device device;
    const char *hardware;
    const char *compiler;
    bool ignores_barriers;
    bool refuses_code;
    int compilations;
    int launches;
} planted;

typedef struct planted_family {
    heft_device_list devices;
    bool is_present;
    int listings;
} planted_family;

static planted_family cuda, opencl;
static bool has_no_opencl_software;
static heft_driver driver;
static heft_settings settings;
static heft_device_list chosen;
static heft_error error;
static char warnings[2048];
static sem_t compiling, may_finish;

static const char *hardware(const heft_device *device)
{
    return ((const planted *)device->own)->hardware;
}

static heft_status compiler(const heft_device *device, const char **name, heft_error *failure)
{
    (void)failure;
    *name = ((const planted *)device->own)->compiler;
    return HEFT_OK;
}

static heft_status compile(const heft_device *device, const heft_source *source, void **module,
                           heft_code *code, heft_error *failure)
{
    (void)failure;
    if (strcmp(source->name, "slow") == 0) {
        sem_post(&compiling);
        sem_wait(&may_finish);
    }
    planted *gpu = device->own;
    gpu->compilations++;
    *module = gpu;
    if (code)
        *code = (heft_code){heft_strdup(source->text), strlen(source->text)};
    return HEFT_OK;
}

static heft_status load(const heft_device *device, const heft_code *code, void **module,
                        heft_error *failure)
{
    planted *gpu = device->own;
    assert_int_equal(code->size, strlen("some text"));
    assert_memory_equal(code->bytes, "some text", code->size);
    *module = gpu;
    return gpu->refuses_code ? heft_fail(failure, HEFT_DEVICE_ERROR, "refused") : HEFT_OK;
}

static heft_status find(const heft_device *device, void *module, const char *entry, void **function,
                        heft_error *failure)
{
    (void)device;
    (void)entry;
    (void)failure;
    *function = module;
    return HEFT_OK;
}

static heft_status launch(heft_queue *queue, const heft_launch *call, heft_error *failure)
{
    (void)failure;
    planted *gpu = queue->device->own;
    gpu->launches++;
    play_self_test(call, gpu->ignores_barriers);
    return HEFT_OK;
}

static heft_status list_planted(planted_family *family, heft_device_list *list, heft_error *failure)
{
    family->listings++;
    *list = family->devices;
    return list->count ? HEFT_OK : heft_fail(failure, HEFT_DEVICE_ERROR, "install a driver");
}

static heft_status list_cuda(heft_device_list *list, heft_error *failure)
{
    return list_planted(&cuda, list, failure);
}

static heft_status list_opencl(heft_device_list *list, heft_error *failure)
{
    return list_planted(&opencl, list, failure);
}

static bool cuda_is_present(void)
{
    return cuda.is_present;
}

static bool opencl_is_present(void)
{
    return opencl.is_present;
}

static bool opencl_lacks_software(void)
{
    return has_no_opencl_software;
}

static const heft_device_family cuda_family = {"cuda", cuda_is_present, list_cuda};
static const heft_device_family opencl_family = {"opencl", opencl_is_present, list_opencl,
                                                 opencl_lacks_software};
static const heft_device_family *const families[] = {&cuda_family, &opencl_family, NULL};

/* Devices last for the process, so none is used again, and each is met for the first time. */
static planted *plant(planted_family *family)
{
    static heft_arena arena;
    planted *gpu = heft_arena_alloc(&arena, 1, sizeof *gpu);
    assert_non_null(gpu);
    heft_device_kind kind = family == &cuda ? HEFT_CUDA : HEFT_OPENCL;
    int index = family->devices.count++;
    const char *name = heft_arena_printf(&arena, "%s:%d", heft_device_kind_name(kind), index);
    *gpu = (planted){
        .device = {name, hardware, .kind = kind, .index = index, .driver = &driver, .own = gpu},
        .hardware = "Planted 9000",
        .compiler = "version 1",
    };
    family->devices.items[index] = &gpu->device;
    family->is_present = true;
    return gpu;
}

static void keep_warning(void *user, const char *message)
{
    (void)user;
    size_t used = strlen(warnings);
    snprintf(warnings + used, sizeof warnings - used, "%s\n", message);
}

static int start(void **state)
{
    (void)state;
    driver = *heft_cpu_device.driver;
    driver.compiler = compiler;
    driver.compile = compile;
    driver.load = load;
    driver.find = find;
    driver.launch = launch;
    cuda = opencl = (planted_family){0};
    has_no_opencl_software = false;
    settings = (heft_settings){.log = keep_warning};
    return 0;
}

/* For auto, this gives what tuning would try. */
static heft_status choose(const char *devices, const char *folder)
{
    warnings[0] = '\0';
    settings.devices = devices;
    if (heft_devices_are_automatic(&settings))
        return heft_devices_find_working(families, &settings, folder, &chosen, &error);
    return heft_devices_choose(families, &settings, &chosen, &error);
}

static void assert_gives(const char *devices, const char *expected)
{
    assert_ok(choose(devices, NULL), &error);
    char names[512] = "";
    for (int i = 0; i < chosen.count; i++) {
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s%s", i ? " " : "", chosen.items[i]->name);
    }
    assert_string_equal(names, expected);
}

static void auto_loads_nothing_without_a_device_node(void **state)
{
    (void)state;
    plant(&opencl);
    opencl.is_present = false;
    assert_gives(" auto ", "cpu");
    assert_int_equal(cuda.listings + opencl.listings, 0);
    assert_string_equal(warnings, "");
    assert_gives("opencl", "opencl:0");
}

static void auto_starts_with_the_cpu_alone(void **state)
{
    (void)state;
    plant(&cuda);
    settings.devices = "auto";
    assert_ok(heft_devices_choose(families, &settings, &chosen, &error), &error);
    assert_int_equal(chosen.count, 1);
    assert_ptr_equal(chosen.items[0], &heft_cpu_device);
    assert_int_equal(cuda.listings, 0);
}

static void auto_takes_each_real_gpu_once_and_then_the_cpu(void **state)
{
    (void)state;
    plant(&opencl)->device.vendor = 0x10DE;
    plant(&opencl)->device.vendor = 0x8086;
    plant(&opencl)->device.limits.is_host_processor = true;
    assert_gives("auto", "opencl:0 opencl:1 cpu");
    plant(&cuda);
    assert_gives("auto", "cuda:0 opencl:1 cpu");
    assert_string_equal(warnings, "");
}

static void auto_leaves_room_for_the_cpu(void **state)
{
    (void)state;
    for (int i = 0; i < HEFT_MAX_DEVICES; i++)
        plant(&cuda);
    assert_ok(choose("auto", NULL), &error);
    assert_int_equal(chosen.count, HEFT_MAX_DEVICES);
    assert_ptr_equal(chosen.items[HEFT_MAX_DEVICES - 1], &heft_cpu_device);
    assert_gives("cuda:1", "cuda:1"); /* and not cuda:10 */
    assert_fails(choose("cuda,cpu", NULL), &error, HEFT_BAD_ARGUMENT, "at most 32");
}

static void a_list_is_taken_as_written(void **state)
{
    (void)state;
    planted *first = plant(&opencl);
    plant(&opencl);
    plant(&opencl)->device.limits.is_host_processor = true;
    assert_gives("cpu", "cpu");
    assert_int_equal(opencl.listings, 0);
    assert_gives("opencl", "opencl:0 opencl:1");
    assert_gives(" opencl:2 ,\tcpu,opencl:1, opencl", "opencl:2 cpu opencl:1 opencl:0");
    assert_int_equal(first->launches, 0);
}

static void a_family_without_gpus_means_its_host_processors(void **state)
{
    (void)state;
    plant(&opencl)->device.limits.is_host_processor = true;
    assert_gives("opencl", "opencl:0");
    assert_gives("auto", "cpu");
    assert_string_equal(warnings, "");
}

static void wrong_names_are_explained(void **state)
{
    (void)state;
    plant(&opencl);
    const char *const unknown[] = {"gpu", "opencl:", "opencl:x", "opencl0", "cpu:0", "cpu,", " "};
    for (int i = 0; i < HEFT_COUNT(unknown); i++)
        assert_fails(choose(unknown[i], NULL), &error, HEFT_BAD_ARGUMENT,
                     "the names are cpu, cuda, cuda:N, opencl, opencl:N");
    assert_fails(choose("auto,cpu", NULL), &error, HEFT_BAD_ARGUMENT, "either auto or a list");
    assert_fails(choose("cpu,cuda:0", NULL), &error, HEFT_DEVICE_ERROR,
                 "cannot use cuda:0: install a driver");
    assert_fails(choose("opencl:1", NULL), &error, HEFT_DEVICE_ERROR,
                 "no opencl:1; choose from opencl:0 (Planted 9000)");
}

static void an_unusable_family_is_a_warning_or_a_strict_error(void **state)
{
    (void)state;
    cuda.is_present = true;
    plant(&opencl)->device.vendor = 0x10DE;
    assert_gives("auto", "opencl:0 cpu");
    assert_string_equal(warnings, "not using cuda (devices=cpu silences this): install a driver\n");
    settings.strict = true;
    assert_fails(choose("auto", NULL), &error, HEFT_DEVICE_ERROR, "install a driver");
}

static void a_mere_lack_of_opencl_is_no_fault(void **state)
{
    (void)state;
    opencl.is_present = true;
    assert_gives("auto", "cpu");
    assert_non_null(strstr(warnings, "not using opencl"));
    has_no_opencl_software = true;
    settings.strict = true;
    assert_gives("auto", "cpu");
    assert_string_equal(warnings, "");
}

static void a_gpu_with_wrong_answers_is_left_out(void **state)
{
    (void)state;
    plant(&cuda)->ignores_barriers = true;
    assert_ok(choose("auto", folder_start()), &error);
    assert_int_equal(folder_count_files(NULL), 0);
    folder_finish();

    plant(&cuda);
    assert_gives("auto", "cuda:1 cpu");
    assert_non_null(strstr(warnings, "not using cuda:0"));
    settings.strict = true;
    assert_fails(choose("auto", NULL), &error, HEFT_DEVICE_ERROR, "self-test gave");
}

static void a_pass_is_remembered_by_hardware_and_compiler(void **state)
{
    (void)state;
    const char *folder = folder_start();
    planted *first = plant(&cuda);
    assert_ok(choose("auto", folder), &error);
    assert_ok(choose("auto", NULL), &error);
    assert_int_equal(first->launches, 1);

    planted *same = plant(&cuda), *newer = plant(&cuda), *updated = plant(&cuda);
    newer->hardware = "Planted 9001";
    updated->compiler = "version 2";
    assert_ok(choose("auto", folder), &error);
    assert_int_equal(chosen.count, 5);
    assert_int_equal(same->launches + same->compilations, 0);
    assert_int_equal(newer->launches, 1);
    assert_int_equal(updated->launches, 1);
    folder_finish();
}

static const heft_source plain = {"program", "some text", ""};

/* How many compilations it takes to get the function. */
static int cost(planted *gpu, const heft_source *source, const char *folder)
{
    int before = gpu->compilations;
    void *function;
    assert_ok(heft_device_function(&gpu->device, source, "entry", folder, &function, &error),
              &error);
    assert_ptr_equal(function, gpu);
    return gpu->compilations - before;
}

static void code_is_kept_by_text_defines_and_compiler(void **state)
{
    (void)state;
    static const heft_source defined = {"program", "some text", "-DA=1"};
    static const heft_source edited = {"program", "other text", ""};
    const char *folder = folder_start();
    planted *gpu = plant(&cuda);
    assert_int_equal(cost(gpu, &plain, folder), 1);
    assert_int_equal(cost(gpu, &defined, folder), 1);
    assert_int_equal(cost(gpu, &plain, NULL), 0);
    assert_int_equal(cost(plant(&cuda), &plain, folder), 0);
    assert_int_equal(cost(plant(&cuda), &edited, folder), 1);
    gpu = plant(&cuda);
    gpu->compiler = "version 2";
    assert_int_equal(cost(gpu, &plain, folder), 1);
    assert_int_equal(folder_count_files(NULL), 4);
    folder_finish();
}

static void overwrite_start(const char *path, const char *mode)
{
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    assert_int_equal(fputc('!', file), '!');
    assert_int_equal(fclose(file), 0);
}

static void trouble_with_stored_code_costs_a_compilation(void **state)
{
    (void)state;
    const char *folder = folder_start();
    assert_int_equal(cost(plant(&cuda), &plain, folder), 1);
    char path[PATH_MAX];
    assert_int_equal(folder_count_files(path), 1);
    overwrite_start(path, "r+");
    assert_int_equal(cost(plant(&cuda), &plain, folder), 1);
    overwrite_start(path, "w");
    assert_int_equal(cost(plant(&cuda), &plain, folder), 1);
    assert_int_equal(cost(plant(&cuda), &plain, folder), 0);

    planted *fussy = plant(&cuda);
    fussy->refuses_code = true;
    assert_int_equal(cost(fussy, &plain, folder), 1);
    assert_int_equal(cost(plant(&cuda), &plain, path), 1); /* a file can hold no files */
    assert_int_equal(folder_count_files(NULL), 1);
    folder_finish();
}

static const heft_source slow = {"slow", "some text", ""};

static void *compile_slowly(void *device)
{
    void *function;
    heft_error failure;
    heft_status status = heft_device_function(device, &slow, "entry", NULL, &function, &failure);
    return status == HEFT_OK ? function : NULL;
}

static void a_compilation_holds_up_only_those_who_need_it(void **state)
{
    (void)state;
    planted *gpu = plant(&cuda);
    assert_int_equal(sem_init(&compiling, 0, 0) | sem_init(&may_finish, 0, 0), 0);
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, compile_slowly, &gpu->device), 0);
    sem_wait(&compiling);
    assert_int_equal(cost(gpu, &plain, NULL), 1);
    for (int i = 0; i < 2; i++)
        sem_post(&may_finish);
    for (int i = 0; i < 2; i++) {
        void *function;
        assert_int_equal(pthread_join(threads[i], &function), 0);
        assert_ptr_equal(function, gpu);
    }
    assert_int_equal(gpu->compilations, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(auto_loads_nothing_without_a_device_node, start),
        cmocka_unit_test_setup(auto_starts_with_the_cpu_alone, start),
        cmocka_unit_test_setup(auto_takes_each_real_gpu_once_and_then_the_cpu, start),
        cmocka_unit_test_setup(a_list_is_taken_as_written, start),
        cmocka_unit_test_setup(a_family_without_gpus_means_its_host_processors, start),
        cmocka_unit_test_setup(wrong_names_are_explained, start),
        cmocka_unit_test_setup(an_unusable_family_is_a_warning_or_a_strict_error, start),
        cmocka_unit_test_setup(a_mere_lack_of_opencl_is_no_fault, start),
        cmocka_unit_test_setup(a_gpu_with_wrong_answers_is_left_out, start),
        cmocka_unit_test_setup(a_pass_is_remembered_by_hardware_and_compiler, start),
        cmocka_unit_test_setup(code_is_kept_by_text_defines_and_compiler, start),
        cmocka_unit_test_setup(trouble_with_stored_code_costs_a_compilation, start),
        cmocka_unit_test_setup(a_compilation_holds_up_only_those_who_need_it, start),
        cmocka_unit_test_setup(auto_leaves_room_for_the_cpu, start), /* fills the list of passes */
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
