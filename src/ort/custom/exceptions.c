/* C has no `catch`, but the unwinder asks each frame's personality routine whether it handles an
 * exception. One function here has a routine that says yes. The layouts are those of the Itanium
 * C++ ABI, which GCC and Clang follow on Linux. */
#include "ort/custom/exceptions.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <string.h>
#include <unwind.h>

typedef struct type_info {
    const struct type_info *const *virtual_table; /* before which lies this object's own type */
    const char *name;
    const struct type_info *base; /* if the type has just one */
} type_info;

/* What lies before an object that was thrown. */
typedef struct exception_header {
    const type_info *type;
    void (*destroy)(void *object);
    void *others[7];
    void *adjusted_object;
    struct _Unwind_Exception unwinding;
} exception_header;

typedef struct std_exception {
    const struct {
        void (*destructors[2])(void);
        const char *(*what)(const struct std_exception *self);
    } * virtual_table;
} std_exception;

typedef struct guard {
    jmp_buf landing;
    struct guard *outer;
} guard;

static _Thread_local guard *innermost;
static _Thread_local struct _Unwind_Exception *caught;

/* By its second call, the frames between have been unwound and their objects destroyed. */
__attribute__((used)) static _Unwind_Reason_Code
heft_ort_personality(int version, _Unwind_Action actions, _Unwind_Exception_Class kind,
                     struct _Unwind_Exception *exception, struct _Unwind_Context *context)
{
    (void)version;
    (void)kind;
    (void)context;
    if (actions & _UA_SEARCH_PHASE)
        return _URC_HANDLER_FOUND;
    if (!(actions & _UA_HANDLER_FRAME)) /* the thread is being cancelled */
        return _URC_CONTINUE_UNWIND;
    caught = exception;
    longjmp(innermost->landing, 1);
}

__attribute__((noinline)) static OrtStatus *call_and_catch(heft_ort_guarded *function,
                                                           void *argument)
{
    /* 0x1b says that the address is relative, in 32 bits. */
    __asm__(".cfi_personality 0x1b, heft_ort_personality");
    /* Being volatile, it keeps this frame from being left by a tail call. */
    OrtStatus *volatile status = function(argument);
    return status;
}

/* The last byte of the class is 0, but for an exception that was thrown again by pointer. */
static bool is_thrown_by_cxx(const struct _Unwind_Exception *exception)
{
    return (uint32_t)exception->exception_class == ('C' << 24 | '+' << 16 | '+' << 8);
}

static const char *message_of(const exception_header *header)
{
    for (const type_info *type = header->type; strcmp(type->name, "St9exception");
         type = type->base)
        if (!strstr(type->virtual_table[-1]->name, "__si_class_type_info"))
            return header->type->name;
    const std_exception *object = (const std_exception *)(header + 1);
    return object->virtual_table->what(object);
}

/* Through the thrower's own runtime where that can be found, since it counts uncaught exceptions.
 */
static void dispose(struct _Unwind_Exception *exception)
{
    Dl_info runtime;
    void *library = dladdr((void *)exception->exception_cleanup, &runtime)
                        ? dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    void *(*begin)(void *) =
        library ? (void *(*)(void *))dlsym(library, "__cxa_begin_catch") : NULL;
    void (*end)(void) = library ? (void (*)(void))dlsym(library, "__cxa_end_catch") : NULL;
    if (begin && end) {
        begin(exception);
        end();
    } else if (exception->exception_cleanup) {
        exception->exception_cleanup(_URC_FOREIGN_EXCEPTION_CAUGHT, exception);
    }
    if (library)
        dlclose(library);
}

static OrtStatus *report(struct _Unwind_Exception *exception)
{
    const char *header = (const char *)exception - offsetof(exception_header, unwinding);
    const char *message =
        is_thrown_by_cxx(exception) ? message_of((const exception_header *)header) : "unknown";
    OrtStatus *status = heft_ort_fail(ORT_RUNTIME_EXCEPTION, "it threw an exception: %s", message);
    dispose(exception);
    return status;
}

OrtStatus *heft_ort_guard(heft_ort_guarded *function, void *argument)
{
    guard self = {.outer = innermost};
    innermost = &self;
    OrtStatus *status;
    if (setjmp(self.landing) == 0)
        status = call_and_catch(function, argument);
    else
        status = report(caught);
    innermost = self.outer;
    return status;
}
