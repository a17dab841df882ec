#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"

static heft_error last_failure = {.message = "none"};
static volatile size_t sink;

void require(bool holds, const char *promise)
{
    if (holds)
        return;
    fprintf(stderr, "ERROR: broken promise: %s\nThe last failure: %s\n", promise,
            last_failure.message);
    abort();
}

void require_ok(heft_status status, const heft_error *error)
{
    require(status == HEFT_OK, error->message);
}

bool succeeded(heft_status status, const heft_error *error)
{
    if (status == HEFT_OK)
        return true;
    last_failure = *error;
    require(error->message[0], "a failure has a message");
    return false;
}

const char *as_file(const void *bytes, size_t size)
{
    static int descriptor = -1;
    static char path[32];
    if (descriptor < 0) {
        descriptor = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    require(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, bytes, size, 0) == (ssize_t)size,
            "the input can be written");
    return path;
}

void touch(const heft_tensor *tensor)
{
    heft_array array = heft_array_make(tensor->type, tensor->rank, tensor->shape, tensor->data);
    int64_t count = array.type == HEFT_NO_TYPE ? 0 : heft_array_count(&array);
    if (heft_type_is(array.type, HEFT_CONTAINERS)) {
        for (int64_t i = 0; i < count; i++)
            touch((const heft_tensor *)array.data + i);
    } else if (array.type == HEFT_STRING) {
        for (int64_t i = 0; i < count; i++)
            sink += strlen(((const char *const *)array.data)[i]);
    } else if (count > 0) {
        sink += memchr(array.data, 'a', heft_array_bytes(&array)) != NULL;
        sink += ((const uint8_t *)array.data)[heft_array_bytes(&array) - 1];
    }
}

void set_option(heft_options *options, const char *name, const char *value)
{
    heft_error error;
    require_ok(heft_options_set(options, name, value, &error), &error);
}

static void read_warning(void *user, const char *message)
{
    (void)user;
    require(strlen(message) > 0, "a warning has a message");
}

heft_options *bounded_options(void)
{
    heft_error error;
    heft_options *options;
    require_ok(heft_options_create(&options, &error), &error);
    heft_options_set_log(options, read_warning, NULL);
    set_option(options, "threads", "1");
    set_option(options, "devices", "cpu");
    set_option(options, "cache", "none");
    set_option(options, "tune", "off");
    set_option(options, "timeout", "0.05");
    set_option(options, "memory_limit", "8M");
    return options;
}
