/* Saves results under temporary names, and gives them their own once all are written. */
#include "io/npy/npy.h"
#include "support/files.h"
#include "support/results.h"

/* The name is the model's choice, so a link of that name is not followed. */
static heft_status write_draft(const heft_result *result, heft_new_file *file, heft_error *error)
{
    HEFT_TRY(heft_new_file_open_entry(result->file, file, error));
    heft_npy_write(file->stream, &result->array);
    return heft_new_file_close(file, error);
}

static heft_status write_all(heft_cli *cli, heft_results *results, const char *folder,
                             heft_new_file *files)
{
    heft_table taken = {.arena = &cli->arena};
    for (int i = 0; i < results->count; i++) {
        heft_result *result = &results->items[i];
        if (!heft_type_is(result->array.type, HEFT_TENSORS))
            continue;
        result->file = heft_path_in(cli, folder, heft_npy_name(cli, &taken, result->name));
        HEFT_TRY(write_draft(result, &files[i], cli->error));
    }
    for (int i = 0; i < results->count; i++)
        HEFT_TRY(heft_new_file_publish(&files[i], cli->error));
    return HEFT_OK;
}

heft_status heft_results_save(heft_cli *cli, heft_results *results, const char *folder)
{
    HEFT_TRY(heft_make_output_folder(cli, folder));
    heft_new_file *files = heft_cli_alloc(cli, (size_t)results->count, sizeof *files);
    heft_status status = write_all(cli, results, folder, files);
    for (int i = 0; i < results->count; i++)
        heft_new_file_release(&files[i]);
    return status;
}
