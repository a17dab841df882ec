/* Naming files, and reading text. */
#ifndef HEFT_CLI_SUPPORT_FILES_H
#define HEFT_CLI_SUPPORT_FILES_H

#include "base/system/new_file.h"
#include "base/table.h"
#include "support/cli.h"

/* Fails with "cannot ACTION 'PATH'", and the cause in errno. */
heft_status heft_refuse_file(const heft_cli *cli, const char *action, const char *path);

/* A name from a model, changed so that it can only be that of a visible file in a folder.
 * It is valid UTF-8, as reports in JSON need. */
const char *heft_file_stem(heft_cli *cli, const char *name);

/* Such a name with .npy, numbered if it is taken. It is then taken too. */
const char *heft_npy_name(heft_cli *cli, heft_table *taken, const char *name);

const char *heft_path_in(heft_cli *cli, const char *folder, const char *name);

/* NULL if the model's folder has no such file. */
const char *heft_file_beside_model(heft_cli *cli, const char *name);

/* Creates the folder that --output names, if it is missing. */
heft_status heft_make_output_folder(heft_cli *cli, const char *folder);

/* A whole file, terminated, without a byte-order mark. */
heft_status heft_read_text(heft_cli *cli, const char *path, char **text, size_t *size);

/* Cuts text up in place. Lines end in LF, CRLF or CR, and empty ones at the end are dropped. */
heft_words heft_split_lines(heft_cli *cli, char *text);

/* If a file is to be written to standard output, the command's report goes to standard error.
 * `path` may be NULL. */
void heft_make_way_for(const char *path);

#endif
