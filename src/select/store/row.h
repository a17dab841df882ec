/* What the store holds, and its form as text. docs/formats.md describes both.
 *
 * A row is a list of strings, whose first fields are its key. The database, the text that users
 * export and the shipped measurements all have this one form, so they need no conversions. */
#ifndef HEFT_SELECT_STORE_ROW_H
#define HEFT_SELECT_STORE_ROW_H

#include "base/memory/arena.h"

/* Of the database's schema, and of the text. */
enum {
    HEFT_STORE_VERSION = 2
};

typedef enum heft_row_kind {
    HEFT_MEASUREMENT, /* of one candidate on one node */
    HEFT_WINNER,      /* the fastest plan that was found for a whole graph */
    HEFT_ROW_KINDS
} heft_row_kind;

/* Both kinds start alike. Rows are looked up by their subject. */
enum {
    HEFT_FIELD_SUBJECT, /* an operator with its attributes and types, or a graph's digest */
    HEFT_FIELD_SHAPES,
    HEFT_FIELD_HARDWARE,
    HEFT_FIELD_ISA,
    HEFT_FIELD_THREADS,
    HEFT_COMMON_FIELDS
};

enum {
    HEFT_FIELD_ENGINE = HEFT_COMMON_FIELDS,
    HEFT_FIELD_ENGINE_VERSION,
    HEFT_FIELD_KERNEL,
    HEFT_FIELD_KERNEL_VERSION,
    HEFT_FIELD_TUNING,
    HEFT_FIELD_LAYOUTS,
    HEFT_FIELD_NANOSECONDS,
    HEFT_FIELD_OPERATIONS, /* by which a time is scaled to other shapes */
    HEFT_FIELD_FAILURE,    /* empty if there was none */
    HEFT_MEASUREMENT_FIELDS
};

enum {
    HEFT_FIELD_OPTIONS = HEFT_COMMON_FIELDS,
    HEFT_FIELD_PLAN_NANOSECONDS,
    HEFT_FIELD_CHOICES,
    HEFT_WINNER_FIELDS
};

/* No field is NULL, or holds a control character. Numbers are whole. */
typedef struct heft_row {
    heft_row_kind kind;
    const char *fields[HEFT_MEASUREMENT_FIELDS];
} heft_row;

/* Whether it is a winner whose choices are a plan's; see select/choices.h. The other winners hold a
 * tolerance's layers or a verdict on a GPU, and their subjects are words, not a digest. */
bool heft_row_holds_plan(const heft_row *row);

/* Whether two rows have the same fields, up to and including that one. */
bool heft_rows_agree(const heft_row *a, const heft_row *b, int last_field);

typedef struct heft_row_schema {
    const char *name;
    int field_count;
    const char *fields[HEFT_MEASUREMENT_FIELDS];
} heft_row_schema;

extern const heft_row_schema heft_row_schemas[HEFT_ROW_KINDS];

/* The rows are in the arena. */
typedef struct heft_rows {
    heft_row *items;
    size_t count;
} heft_rows;

/* Copies the row and its fields, with spaces in place of control characters. A row of an
 * earlier version is brought up to date. */
heft_status heft_rows_add(heft_rows *rows, const heft_row *row, heft_arena *arena,
                          heft_error *error);

/* The first line of the text. */
#define HEFT_ROWS_HEADING "heft measurements 2"

/* Adds the row on one line, given without its end. */
heft_status heft_rows_parse_line(const char *line, size_t length, heft_arena *arena,
                                 heft_rows *rows, heft_error *error);

/* Adds the rows of a whole text. Errors name the line. */
heft_status heft_rows_parse(const char *text, size_t size, heft_arena *arena, heft_rows *rows,
                            heft_error *error);

/* A row's line, without its end. NULL if out of memory. */
const char *heft_row_format(const heft_row *row, heft_arena *arena);

#endif
