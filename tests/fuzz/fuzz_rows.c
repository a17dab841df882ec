/* The store's text, of any version. A winner's choices that can be read must be written back alike.
 */
#include <string.h>

#include "fuzz.h"
#include "select/choices.h"
#include "select/store/row.h"

static void read_and_write(const char *text, heft_arena *arena)
{
    heft_error error;
    heft_plan_choices choices;
    if (!succeeded(heft_choices_parse(text, arena, &choices, &error), &error))
        return;
    const char *written = heft_choices_format(&choices, arena);
    require(written, "the choices can be written");
    require_ok(heft_choices_parse(written, arena, &choices, &error), &error);
    const char *again = heft_choices_format(&choices, arena);
    require(again && strcmp(again, written) == 0, "written choices are read as they were");
}

int fuzz_rows(const uint8_t *bytes, size_t size)
{
    heft_error error;
    heft_arena arena = {0};
    heft_rows rows = {0};
    if (succeeded(heft_rows_parse((const char *)bytes, size, &arena, &rows, &error), &error))
        for (size_t i = 0; i < rows.count; i++)
            if (heft_row_holds_plan(&rows.items[i]))
                read_and_write(rows.items[i].fields[HEFT_FIELD_CHOICES], &arena);
    heft_arena_release(&arena);
    return 0;
}
