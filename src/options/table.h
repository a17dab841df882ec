/* The table of options: the one place that says what each is called, takes and means.
 *
 * An option takes a few fixed words, or a value of its type, or both. Parsing, error messages, the
 * command's help, manual page and completion, and docs/options.md are all derived from its row. To
 * add one, give it a field in heft_settings and a row in table.c, and run `make docs`. */
#ifndef HEFT_OPTIONS_TABLE_H
#define HEFT_OPTIONS_TABLE_H

#include <stdbool.h>
#include <stddef.h>

/* Each comment gives the type of the field in heft_settings. */
typedef enum heft_option_type {
    HEFT_OPTION_SWITCH,      /* bool; or an int, if the option takes auto */
    HEFT_OPTION_CHOICE,      /* int: an index into `choices` */
    HEFT_OPTION_INTEGER,     /* int, from `low` to `high` */
    HEFT_OPTION_FRACTION,    /* double, above 0 and below 1 */
    HEFT_OPTION_SECONDS,     /* double, above 0 unless `takes_zero` */
    HEFT_OPTION_BYTES,       /* size_t, above 0 */
    HEFT_OPTION_PATH,        /* text */
    HEFT_OPTION_DEVICE,      /* text, which the devices' registry reads */
    HEFT_OPTION_DEVICE_LIST, /* the same */
    HEFT_OPTION_RULES,       /* text, which may be empty, and which selection reads */
} heft_option_type;

typedef struct heft_option_info {
    const char *name;
    heft_option_type type;
    size_t offset;        /* of its field in heft_settings */
    const char *fallback; /* its default */
    const char *help;

    bool takes_auto; /* which a numeric field holds as -1 */
    bool takes_none; /* which a numeric field holds as 0 */
    bool takes_zero;
    int low;
    int high;
    const char *const *choices;
    int choice_count;
} heft_option_info;

enum {
    HEFT_MOST_OPTIONS = 48,
    HEFT_MOST_OPTION_WORDS = 8
};

/* NULL past the last one. */
const heft_option_info *heft_option_at(int index);

/* Writes the option's field in a heft_settings, and borrows the text. False for a wrong value. */
bool heft_option_parse(const heft_option_info *option, const char *text, void *field);

typedef struct heft_option_words {
    const char *items[HEFT_MOST_OPTION_WORDS];
    int count;
} heft_option_words;

/* The fixed words that it takes, for completion. */
heft_option_words heft_option_words_of(const heft_option_info *option);

typedef struct heft_option_text {
    char text[128];
} heft_option_text;

/* All that it takes, for people: "auto, or a number from 1 to 8". */
heft_option_text heft_option_values(const heft_option_info *option);

/* Its environment variable: HEFT_SPIN_US for spin_us. */
heft_option_text heft_option_variable(const heft_option_info *option);

/* Its default, for people: "none" for no rules. */
const char *heft_option_default(const heft_option_info *option);

#endif
