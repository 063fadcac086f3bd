/* Jacana for C, and for languages that call C. Link with -ljacana_c.
 *
 * The library's functions are called by the names that they have in Python, and arrays cross as DLPack
 * tensors on the CPU. A call that fails returns NULL or -1, and jacana_error() says why. So does one that is
 * given a NULL value, with the earlier message, so a chain of calls needs one check at its end. */
#ifndef JACANA_JACANA_H
#define JACANA_JACANA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct DLManagedTensor; /* Of <dlpack/dlpack.h>. */

/* A tensor, number, string, list, function or other object. Each that a call returns is the caller's to free,
 * unless a scope is open. No call takes over a value that it is given. */
typedef struct jacana_value jacana_value;

const char* jacana_version(void);
/* Of this thread's last failure. The text lasts until its next one. */
const char* jacana_error(void);
int jacana_set_threads(int count);

void jacana_free(jacana_value* value);
/* Closing a scope frees the values that this thread has made since it was opened, but for `kept`, which may
 * be NULL and is returned. Scopes nest. */
int jacana_open_scope(void);
jacana_value* jacana_close_scope(jacana_value* kept);

jacana_value* jacana_none(void);
jacana_value* jacana_bool(int truth);
jacana_value* jacana_int(int64_t number);
jacana_value* jacana_float(double number);
/* Also for a dtype, such as "float32". */
jacana_value* jacana_string(const char* text);
jacana_value* jacana_list(size_t count, jacana_value* const* items);
/* Among the arguments of a call, this stands for name=value. */
jacana_value* jacana_keyword(const char* name, const jacana_value* value);

/* Takes the array over, even if it fails, and calls its deleter, if there is one, when it is done with it.
 * Row-major, aligned elements are shared: do not write to them until all that depends on them has been read.
 * Others are copied. */
jacana_value* jacana_from_dlpack(struct DLManagedTensor* array);
/* Evaluates a tensor. The elements are row-major and for reading only. Call the deleter when done. */
struct DLManagedTensor* jacana_to_dlpack(const jacana_value* tensor);

/* Calls a function or class of the library, such as "jacobian" or "linalg.solve". */
jacana_value* jacana_call(const char* name, size_t count, jacana_value* const* arguments);
/* Calls a value. A function that "jit" has returned serves one thread at a time. */
jacana_value* jacana_apply(const jacana_value* function, size_t count, jacana_value* const* arguments);
/* An item of a list or tuple, or a slice of a tensor along its first axis. */
jacana_value* jacana_item(const jacana_value* sequence, int64_t position);
/* A field of a result, an attribute, or a method, for jacana_apply. */
jacana_value* jacana_attribute(const jacana_value* object, const char* name);

/* Runs in a scope of its own, which frees the arguments and the result. NULL fails the call. */
typedef jacana_value* (*jacana_callback)(void* context, size_t count, jacana_value* const* arguments);
/* A function to pass to the transforms. `context` must outlive it, and all that is made from it. */
jacana_value* jacana_function(jacana_callback callback, void* context);

/* A function compiled for fixed shapes and dtypes. It serves one thread at a time. */
typedef struct jacana_compiled jacana_compiled;

/* `function` takes tensors like the examples, and returns a tensor or nested lists of them. */
jacana_compiled* jacana_compile(const jacana_value* function, size_t count, jacana_value* const* examples);
/* Computes into the caller's row-major arrays, which stay the caller's, with no allocation and no lock. */
int jacana_run(jacana_compiled* compiled, size_t input_count, struct DLManagedTensor* const* inputs,
               size_t output_count, struct DLManagedTensor* const* outputs);
void jacana_free_compiled(jacana_compiled* compiled);

#ifdef __cplusplus
}
#else
/* These two count the arguments: JACANA_CALL("add", x, y). */
#define JACANA_VALUES(...) \
  sizeof((jacana_value*[]){__VA_ARGS__}) / sizeof(jacana_value*), (jacana_value*[]) { __VA_ARGS__ }
#define JACANA_CALL(name, ...) jacana_call(name, JACANA_VALUES(__VA_ARGS__))
#endif

#endif
