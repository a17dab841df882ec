#ifndef HEFT_BASE_SYSTEM_OWN_FOLDER_H
#define HEFT_BASE_SYSTEM_OWN_FOLDER_H

#include <limits.h>
#include <stdbool.h>

/* Within heft's folder, that of its libonnxruntime. */
#define HEFT_ORT_FOLDER "onnxruntime"

/* Where heft's modules lie: with the program or library that holds this code. */
bool heft_find_own_folder(char folder[PATH_MAX]);

#endif
