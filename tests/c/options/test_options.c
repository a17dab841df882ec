#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "base/system/cpu.h"
#include "options/options.h"
#include "support/check.h"

static heft_options *options;
static heft_arena arena;
static heft_settings settings;
static heft_error error;

static int start(void **state)
{
    (void)state;
    return clearenv() || heft_options_create(&options, &error);
}

static int finish(void **state)
{
    (void)state;
    heft_options_destroy(options);
    heft_arena_release(&arena);
    return 0;
}

static void set(const char *name, const char *value)
{
    assert_ok(heft_options_set(options, name, value, &error), &error);
}

static void resolve(void)
{
    assert_ok(heft_settings_resolve(options, &arena, &settings, &error), &error);
}

static void the_defaults(void **state)
{
    (void)state;
    assert_ok(heft_settings_resolve(NULL, &arena, &settings, &error), &error);
    assert_int_equal(settings.threads, heft_min(heft_cpu_info()->usable_cores, 256));
    assert_int_equal(settings.isa, heft_isa_best());
    assert_int_equal(settings.tune, HEFT_TUNE_CACHED);
    assert_true(settings.tune_budget == 30 && !settings.mmap && !settings.strict);
}

static void what_is_set_beats_the_environment(void **state)
{
    (void)state;
    setenv("HEFT_THREADS", "3", 1);
    setenv("HEFT_TUNE_BUDGET", "2.5", 1);
    setenv("HEFT_STRICT", "true", 1);
    setenv("HEFT_ISA", "generic", 1);
    setenv("HEFT_MMAP", "", 1); /* as good as unset */
    resolve();
    assert_int_equal(settings.threads, 3);
    assert_int_equal(settings.isa, HEFT_ISA_GENERIC);
    assert_true(settings.tune_budget == 2.5 && settings.strict && !settings.mmap);

    set("threads", "7");
    set("strict", "0");
    resolve();
    assert_int_equal(settings.threads, 7);
    assert_false(settings.strict);
}

static void seconds_may_have_an_exponent(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        double seconds;
    } spellings[] = {{"1e-1", 0.1}, {"1e-05", 0.00001}, {"2.5E2", 250}, {".5e+1", 5}, {"3e0", 3}};
    for (int i = 0; i < HEFT_COUNT(spellings); i++) {
        set("tune_budget", spellings[i].text);
        resolve();
        assert_true(fabs(settings.tune_budget / spellings[i].seconds - 1) < 1e-15);
    }
}

static void a_bad_variable_is_named_unless_it_is_overridden(void **state)
{
    (void)state;
    setenv("HEFT_SPIN_US", "long", 1);
    assert_fails(heft_settings_resolve(options, &arena, &settings, &error), &error,
                 HEFT_BAD_ARGUMENT, "HEFT_SPIN_US cannot be 'long'");
    set("spin_us", "0");
    resolve();
    assert_int_equal(settings.spin_us, 0);
}

static void a_bad_value_is_refused_and_changes_nothing(void **state)
{
    (void)state;
    static const char *const mistakes[][3] = {
        {"threads", "0", "from 1 to 256"},
        {"threads", "4294967297", "from 1 to 256"},
        {"threads", "2x", "from 1 to 256"},
        {"threads", "", "from 1 to 256"},
        {"spin_us", "-1", "from 0"},
        {"isa", "sse", "avx2"},
        {"tune", "on", "cached, off, missing"},
        {"tune_budget", "0", "seconds"},
        {"tune_budget", "1,5", "seconds"},
        {"tune_budget", ".", "seconds"},
        {"tune_budget", "1e", "seconds"},
        {"tune_budget", "1e-", "seconds"},
        {"tune_budget", "1e 1", "seconds"},
        {"tune_budget", "1e1.5", "seconds"},
        {"tune_budget", "e1", "seconds"},
        {"tune_budget", "1e999", "seconds"},
        {"tune_budget", "1e-999", "seconds"},
        {"tune_budget", "0e999", "seconds"},
        {"mmap", "maybe", "on or off"},
        {"cache", "", "a path"},
        {"spin_us", "auto", "expected a number from 0 to 1000000"},
        {"streams", "9", "expected auto, or a number from 1 to 8"},
        {"precision", "int8", "expected model, tf32, bf16 or fp16"},
        {"offload", "none", "expected auto, on or off"},
        {"tolerance", "1", "between 0 and 1"},
        {"timeout", "0x10", "seconds"},
        {"timeout", "inf", "seconds"},
        {"keep_memory", "-1", "seconds"},
        {"memory_limit", "1KB", "bytes"},
        {"memory_limit", "5none", "bytes"},
        {"memory_limit", "99999999999G", "bytes"},
    };
    set("threads", "5");
    for (int i = 0; i < HEFT_COUNT(mistakes); i++)
        assert_fails(heft_options_set(options, mistakes[i][0], mistakes[i][1], &error), &error,
                     HEFT_BAD_ARGUMENT, mistakes[i][2]);
    resolve();
    assert_int_equal(settings.threads, 5);
}

static void every_word_that_is_offered_is_taken_and_described(void **state)
{
    (void)state;
    const heft_option_info *option;
    for (int i = 0; (option = heft_option_at(i)); i++) {
        heft_option_words words = heft_option_words_of(option);
        heft_option_text values = heft_option_values(option);
        assert_in_range(strlen(values.text), 1, sizeof values.text - 2);
        for (int word = 0; word < words.count; word++) {
            set(option->name, words.items[word]);
            assert_non_null(strstr(values.text, words.items[word]));
        }
    }
}

static void each_type_reaches_its_field(void **state)
{
    (void)state;
    resolve();
    assert_int_equal(settings.offload, HEFT_OFFLOAD_UNSET);
    assert_int_equal(settings.execution.one_chain, HEFT_PRESET);
    assert_true(settings.keep_memory < 0 && settings.timeout == 0 && settings.memory_limit == 0);

    set("offload", "false");
    set("one_chain", "on");
    set("scheduler", "cpop");
    set("tolerance", "0.003");
    set("keep_memory", "0.0");
    set("memory_limit", "3M");
    resolve();
    assert_int_equal(settings.offload, HEFT_OFFLOAD_OFF);
    assert_int_equal(settings.execution.one_chain, 1);
    assert_int_equal(settings.scheduler, HEFT_SCHEDULER_CPOP);
    assert_true(settings.tolerance == 0.003 && settings.keep_memory == 0);
    assert_int_equal(settings.memory_limit, 3 << 20);
}

static void an_unknown_name_lists_the_known_ones(void **state)
{
    (void)state;
    heft_status status = heft_options_set(options, "thread", "1", &error);
    for (int i = 0; heft_option_at(i); i++)
        assert_fails(status, &error, HEFT_BAD_ARGUMENT, heft_option_at(i)->name);
}

static void settings_outlive_the_options_and_their_texts(void **state)
{
    (void)state;
    char rule[] = "*winograd*";
    set("deny", rule);
    memset(rule, 0, sizeof rule);
    resolve();
    heft_options_destroy(options);
    options = NULL;
    assert_string_equal(settings.deny, "*winograd*");
}

#define AFRESH(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        AFRESH(the_defaults),
        AFRESH(what_is_set_beats_the_environment),
        AFRESH(seconds_may_have_an_exponent),
        AFRESH(a_bad_variable_is_named_unless_it_is_overridden),
        AFRESH(a_bad_value_is_refused_and_changes_nothing),
        AFRESH(every_word_that_is_offered_is_taken_and_described),
        AFRESH(each_type_reaches_its_field),
        AFRESH(an_unknown_name_lists_the_known_ones),
        AFRESH(settings_outlive_the_options_and_their_texts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
