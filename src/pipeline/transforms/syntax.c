/* Reads lists of steps. Arguments are given in order or by name, as in Python. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/numbers/text.h"
#include "pipeline/transforms/transform.h"

typedef struct parser {
    const char *next;
    heft_error *error;
} parser;

static char peek(parser *self)
{
    self->next += strspn(self->next, " \t\r\n");
    return *self->next;
}

static bool skip(parser *self, char wanted)
{
    bool found = peek(self) == wanted;
    self->next += found;
    return found;
}

static heft_status expected(parser *self, const char *what)
{
    if (!peek(self))
        return heft_fail(self->error, HEFT_BAD_ARGUMENT, "expected %s, but the text ends", what);
    return heft_fail(self->error, HEFT_BAD_ARGUMENT, "expected %s at '%.20s'", what, self->next);
}

static size_t word_length(parser *self)
{
    peek(self);
    return strspn(self->next, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && strncmp(text, word, length) == 0;
}

static heft_status read_decimal(parser *self, double *number)
{
    peek(self);
    return heft_scan_decimal(&self->next, number) ? HEFT_OK : expected(self, "a number");
}

/* It may be a fraction, as in 1/255. */
static heft_status add_number(parser *self, heft_argument *argument)
{
    double number;
    double divisor = 1;
    HEFT_TRY(read_decimal(self, &number));
    if (skip(self, '/'))
        HEFT_TRY(read_decimal(self, &divisor));
    if (!isfinite((float)(number / divisor)))
        return heft_fail(self->error, HEFT_BAD_ARGUMENT, "%g/%g is not finite", number, divisor);
    if (argument->count == HEFT_MAX_NUMBERS)
        return heft_fail(self->error, HEFT_BAD_ARGUMENT, "it has over %d numbers",
                         HEFT_MAX_NUMBERS);
    argument->numbers[argument->count++] = number / divisor;
    return HEFT_OK;
}

static heft_status read_list(parser *self, char closer, heft_argument *argument)
{
    do
        HEFT_TRY(add_number(self, argument));
    while (skip(self, ',') && peek(self) != closer);
    return skip(self, closer) ? HEFT_OK : expected(self, "the end of the list");
}

static bool comma_and_digit_follow(parser self)
{
    return skip(&self, ',') && isdigit((unsigned char)peek(&self));
}

static heft_status read_numbers(parser *self, heft_parameter_kind kind, heft_argument *argument)
{
    if (skip(self, '['))
        return read_list(self, ']', argument);
    if (skip(self, '('))
        return read_list(self, ')', argument);
    HEFT_TRY(add_number(self, argument));
    if (kind == HEFT_SIZE &&
        (skip(self, 'x') || (comma_and_digit_follow(*self) && skip(self, ','))))
        return add_number(self, argument);
    return HEFT_OK;
}

static heft_status check_numbers(heft_parameter_kind kind, const heft_argument *argument,
                                 heft_error *error)
{
    int most = kind == HEFT_SIZE ? 2 : 1;
    if (kind != HEFT_NUMBERS && argument->count > most)
        return heft_fail(error, HEFT_BAD_ARGUMENT, "it has too many numbers");
    for (int i = 0; (kind == HEFT_SIZE || kind == HEFT_WHOLE) && i < argument->count; i++) {
        double number = argument->numbers[i];
        if (number != floor(number) || number < (kind == HEFT_SIZE) || number > INT32_MAX)
            return heft_fail(error, HEFT_BAD_ARGUMENT, "%g is not a whole number from %d to %d",
                             number, kind == HEFT_SIZE, INT32_MAX);
    }
    return HEFT_OK;
}

static heft_status read_choice(parser *self, const char *const *words, heft_argument *argument)
{
    size_t length = word_length(self);
    argument->count = 1;
    for (argument->word = 0; words[argument->word]; argument->word++) {
        if (is_word(self->next, length, words[argument->word])) {
            self->next += length;
            return HEFT_OK;
        }
    }
    heft_error_set(self->error, HEFT_BAD_ARGUMENT, "it cannot be '%.*s'; expected", (int)length,
                   self->next);
    for (int i = 0; words[i]; i++)
        heft_error_append(self->error, "%s %s", i ? "," : "", words[i]);
    return HEFT_BAD_ARGUMENT;
}

static heft_status read_value(parser *self, const heft_parameter *parameter,
                              heft_argument *argument)
{
    heft_status status;
    if (argument->count > 0)
        status = heft_fail(self->error, HEFT_BAD_ARGUMENT, "it is given twice");
    else if (parameter->kind == HEFT_WORD)
        status = read_choice(self, parameter->words, argument);
    else
        status = read_numbers(self, parameter->kind, argument);
    if (status == HEFT_OK)
        status = check_numbers(parameter->kind, argument, self->error);
    return status == HEFT_OK ? status : heft_within(self->error, status, "%s", parameter->name);
}

static int count_parameters(const heft_transform_kind *kind)
{
    int count = 0;
    while (count < HEFT_MAX_PARAMETERS && kind->parameters[count].name)
        count++;
    return count;
}

/* `index` is the next in order, unless a name says otherwise. */
static heft_status find_parameter(parser *self, const heft_transform_kind *kind, int *index)
{
    int count = count_parameters(kind);
    size_t length = word_length(self);
    const char *name = self->next;
    parser after = {name + length};
    bool named = skip(&after, '=');
    if (named) {
        self->next = after.next;
        *index = 0;
        while (*index < count && !is_word(name, length, kind->parameters[*index].name))
            ++*index;
    }
    if (*index < count)
        return HEFT_OK;
    if (named)
        heft_error_set(self->error, HEFT_BAD_ARGUMENT, "it has no setting '%.*s'", (int)length,
                       name);
    else
        heft_error_set(self->error, HEFT_BAD_ARGUMENT, "it has too many arguments");
    heft_error_append(self->error, "; it takes%s", count ? "" : " none");
    for (int i = 0; i < count; i++)
        heft_error_append(self->error, "%s %s", i ? "," : "", kind->parameters[i].name);
    return HEFT_BAD_ARGUMENT;
}

static heft_status read_arguments(parser *self, heft_transform *step)
{
    const heft_transform_kind *kind = step->kind;
    if (!skip(self, '('))
        return HEFT_OK;
    for (int index = 0; !skip(self, ')'); index++) {
        if (index > 0 && !skip(self, ','))
            return expected(self, "',' or ')'");
        HEFT_TRY(find_parameter(self, kind, &index));
        HEFT_TRY(read_value(self, &kind->parameters[index], &step->arguments[index]));
    }
    return HEFT_OK;
}

static heft_status complete_arguments(const parser *self, heft_transform *step)
{
    for (int i = 0; i < count_parameters(step->kind); i++) {
        const heft_parameter *parameter = &step->kind->parameters[i];
        if (step->arguments[i].count > 0)
            continue;
        if (!parameter->fallback)
            return heft_fail(self->error, HEFT_BAD_ARGUMENT, "it needs %s", parameter->name);
        parser usual = {parameter->fallback, self->error};
        if (parameter->fallback[0])
            HEFT_TRY(read_value(&usual, parameter, &step->arguments[i]));
    }
    return step->kind->check ? step->kind->check(step, self->error) : HEFT_OK;
}

static heft_status read_step(parser *self, heft_arena *arena, heft_transform *step)
{
    size_t length = word_length(self);
    const char *start = self->next;
    if (length == 0)
        return expected(self, "the name of a step");
    *step = (heft_transform){.name = heft_arena_string(arena, start, length)};
    if (!step->name)
        return heft_out_of_memory(self->error);
    self->next += length;
    for (const heft_transform_kind *const *kind = heft_transform_kinds; *kind; kind++)
        if (strcmp((*kind)->name, step->name) == 0)
            step->kind = *kind;

    heft_status status = HEFT_OK;
    if (!step->kind && skip(self, '(')) /* the caller says what is wrong with that */
        self->next += strlen(self->next);
    if (step->kind)
        status = read_arguments(self, step);
    if (step->kind && status == HEFT_OK)
        status = complete_arguments(self, step);
    if (status != HEFT_OK)
        return heft_within(self->error, status, "%s", step->name);
    while (isspace((unsigned char)self->next[-1]))
        self->next--;
    step->text = heft_arena_string(arena, start, (size_t)(self->next - start));
    return step->text ? HEFT_OK : heft_out_of_memory(self->error);
}

static heft_status read_steps(parser *self, heft_arena *arena, heft_transform **steps, int *count)
{
    do {
        heft_transform *grown = heft_arena_grow(arena, *steps, (size_t)*count, sizeof *grown);
        if (!grown)
            return heft_out_of_memory(self->error);
        *steps = grown;
        HEFT_TRY(read_step(self, arena, &grown[(*count)++]));
    } while (skip(self, ',') && peek(self));
    return peek(self) ? expected(self, "',' between steps") : HEFT_OK;
}

heft_status heft_parse_transforms(const char *text, heft_arena *arena, heft_transform **steps,
                                  int *count, heft_error *error)
{
    *steps = NULL;
    *count = 0;
    parser self = {text, error};
    heft_status status = read_steps(&self, arena, steps, count);
    for (int i = 1; status == HEFT_OK && i < *count; i++)
        (*steps)[i - 1].next = &(*steps)[i];
    return status;
}
