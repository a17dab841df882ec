/* Reading and writing numbers. test_locale.py runs the library where the decimal mark is a comma.
 */
#include <math.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "base/numbers/random.h"
#include "base/numbers/text.h"
#include "support/check.h"

typedef struct scan_case {
    const char *text;
    const char *rest; /* all of the text if it has no number */
    double number;
} scan_case;

static void assert_scanned(const scan_case *expected, bool found, const char *rest, double number)
{
    assert_string_equal(rest, expected->rest);
    assert_int_equal(found, strcmp(expected->text, expected->rest) != 0);
    assert_true(number == expected->number);
}

static void digits_have_no_sign_or_space(void **state)
{
    (void)state;
    static const scan_case cases[] = {
        {"12x3", "x3", 12},
        {"010", "", 10},
        {"-1", "-1", 0},
        {"+1", "+1", 0},
        {" 1", " 1", 0},
        {"", "", 0},
        {"99999999999999999999.", ".", 0x1p63},
    };
    for (int i = 0; i < HEFT_COUNT(cases); i++) {
        const char *text = cases[i].text;
        int64_t number = -1;
        bool found = heft_scan_digits(&text, &number);
        assert_scanned(&cases[i], found, text, (double)number);
    }
}

static void a_decimal_has_none_of_the_other_forms(void **state)
{
    (void)state;
    static const scan_case cases[] = {
        {"0.1,5", ",5", 0.1}, {"-.5e+1)", ")", -5}, {"5.", "", 5},     {"1e", "e", 1},
        {"0x5", "x5", 0},     {"-0X5", "X5", 0},    {"inf", "inf", 0}, {"-nan", "-nan", 0},
        {".", ".", 0},        {" 1", " 1", 0},      {"+-1", "+-1", 0}, {"1e999", "", INFINITY},
    };
    for (int i = 0; i < HEFT_COUNT(cases); i++) {
        const char *text = cases[i].text;
        double number = -1;
        bool found = heft_scan_decimal(&text, &number);
        assert_scanned(&cases[i], found, text, number);
    }
}

static void a_byte_has_two_hexadecimal_digits(void **state)
{
    (void)state;
    const char *text = "fA1";
    uint8_t byte;
    assert_true(heft_scan_hex_byte(&text, &byte));
    assert_false(heft_scan_hex_byte(&text, &byte));
    assert_int_equal(byte, 0xfa);
    assert_string_equal(text, "1");
}

static void a_whole_text_must_lie_in_its_range(void **state)
{
    (void)state;
    int64_t integer;
    assert_true(heft_parse_integer("-3", -3, 4, &integer) && integer == -3);
    assert_true(heft_parse_integer("9223372036854775807", 0, INT64_MAX, &integer));
    static const char *const refused[] = {"", "-1", "1x", "1 ", "1.0", "9223372036854775808"};
    for (int i = 0; i < HEFT_COUNT(refused); i++)
        assert_false(heft_parse_integer(refused[i], 0, INT64_MAX, &integer));

    double real;
    assert_true(heft_parse_decimal("2.5", 0, 2.5, &real) && real == 2.5);
    assert_false(heft_parse_decimal("2.6", 0, 2.5, &real));
    assert_false(heft_parse_decimal("1,5", 0, 2.5, &real));
}

static void seventeen_digits_are_read_back_exactly(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 1000; i++) {
        int exponent = (int)heft_random_between(&seed, -1070, 1020);
        double number = ldexp(heft_random_unit(&seed) - 0.5, exponent);
        heft_real_text written = heft_format_real(number, 17);
        double back;
        assert_true(heft_parse_decimal(written.text, -INFINITY, INFINITY, &back));
        assert_true(back == number);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(digits_have_no_sign_or_space),
        cmocka_unit_test(a_decimal_has_none_of_the_other_forms),
        cmocka_unit_test(a_byte_has_two_hexadecimal_digits),
        cmocka_unit_test(a_whole_text_must_lie_in_its_range),
        cmocka_unit_test(seventeen_digits_are_read_back_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
