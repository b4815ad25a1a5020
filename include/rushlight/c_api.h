#ifndef RUSHLIGHT_C_API_H
#define RUSHLIGHT_C_API_H

/* Rushlight for C, and for any language that can call C.
 *
 * A function that fails returns NULL, or -1 if it returns a number, and rush_last_error() then says why. A NULL
 * argument fails too, and leaves that message as it is, so calls can be chained and checked once. Each rush_value
 * that is returned belongs to the caller, who frees it. No function takes over an argument. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */

/* A model, a tensor, a scalar or a container. */
typedef struct rush_value rush_value;

typedef enum rush_kind {
  RUSH_NONE,
  RUSH_BOOL,
  RUSH_INT,
  RUSH_FLOAT,
  RUSH_COMPLEX,
  RUSH_STRING,
  RUSH_DEVICE,
  RUSH_TENSOR,
  RUSH_TUPLE,
  RUSH_LIST,
  RUSH_DICT,
  RUSH_OBJECT
} rush_kind;

/* The numbers are PyTorch's. */
typedef enum rush_dtype {
  RUSH_UINT8 = 0,
  RUSH_INT8 = 1,
  RUSH_INT16 = 2,
  RUSH_INT32 = 3,
  RUSH_INT64 = 4,
  RUSH_FLOAT16 = 5,
  RUSH_FLOAT32 = 6,
  RUSH_FLOAT64 = 7,
  RUSH_COMPLEX64 = 9,
  RUSH_COMPLEX128 = 10,
  RUSH_BOOL8 = 11,
  RUSH_BFLOAT16 = 15
} rush_dtype;

/* NOLINTEND(modernize-use-using) */

/* Of the last failure on this thread. It is valid until the next. */
const char* rush_last_error(void);
void rush_free(rush_value* value);

/* With 0 threads, it takes every core. */
rush_value* rush_load(const char* path, int threads);
/* For a stranger's file. A call fails after `timeout` seconds, or past `max_memory` bytes. 0 sets no limit. */
rush_value* rush_load_limited(const char* path, int threads, double timeout, int64_t max_memory);
/* The same from the contents of a file, which are copied. */
rush_value* rush_load_bytes(const void* data, size_t size, int threads, double timeout, int64_t max_memory);
/* The same from a stream. `read` puts up to `capacity` bytes in `buffer` and returns their count, which is 0 at the end
 * and -1 after a failure. `stream` is only passed on to it, and may be NULL. */
rush_value* rush_load_stream(int64_t (*read)(void* stream, void* buffer, size_t capacity), void* stream, int threads,
                             double timeout, int64_t max_memory);
/* `device` is "cpu", "cuda" or "cuda:N". A model runs there from now on, and the result is that same model. A tensor
 * is copied there, unless it is there already. */
rush_value* rush_to_device(const rush_value* model_or_tensor, const char* device);
/* A NULL method is `forward`. `names` is NULL, or has a name for each argument, which is NULL for a positional one. */
rush_value* rush_call(const rush_value* model, const char* method, rush_value* const* arguments,
                      const char* const* names, size_t count);

rush_value* rush_none(void);
rush_value* rush_bool(int flag);
rush_value* rush_int(int64_t number);
rush_value* rush_float(double number);
rush_value* rush_string(const char* text);
/* Copies the elements, which are in row-major order. */
rush_value* rush_tensor(const void* data, rush_dtype dtype, const int64_t* sizes, size_t rank);
rush_value* rush_tuple(rush_value* const* items, size_t count);
rush_value* rush_list(rush_value* const* items, size_t count);
rush_value* rush_dict(const char* const* keys, rush_value* const* items, size_t count);

/* A rush_kind. */
int rush_kind_of(const rush_value* value);
/* These return 0. A bool counts as an int, and either as a float. */
int rush_to_int(const rush_value* value, int64_t* number);
int rush_to_float(const rush_value* value, double* number);
/* It is valid for as long as the value. */
const char* rush_to_string(const rush_value* value);

/* Of a tuple, a list or a dict, whose entries are in order. */
int64_t rush_length(const rush_value* container);
rush_value* rush_item(const rush_value* container, int64_t position);
rush_value* rush_key(const rush_value* dict, int64_t position);
/* An entry of a dict, a field of a named tuple, or an attribute of a model. */
rush_value* rush_get(const rush_value* value, const char* name);

/* A rush_dtype. */
int rush_tensor_dtype(const rush_value* tensor);
int64_t rush_tensor_rank(const rush_value* tensor);
int64_t rush_tensor_size(const rush_value* tensor, int64_t dim);
/* Copies the elements in row-major order, converted to `dtype`, and returns their count. `capacity` is in elements. */
int64_t rush_tensor_read(const rush_value* tensor, rush_dtype dtype, void* elements, size_t capacity);

/* A tensor over row-major memory on a GPU, with no copy. The memory must outlive it and the work queued on it. */
rush_value* rush_tensor_on(const char* device, void* data, rush_dtype dtype, const int64_t* sizes, size_t rank);
/* The address of the first element of a tensor that is on a GPU, for reading. `rush_tensor_stride` counts elements. */
const void* rush_tensor_device_pointer(const rush_value* tensor);
int64_t rush_tensor_stride(const rush_value* tensor, int64_t dim);
/* Rushlight queues its work on CUDA's default stream. The first of these has it wait for what a cudaStream_t holds now,
 * and the second has that stream wait for it. They return 0. */
int rush_wait_for_stream(const char* device, void* stream);
int rush_make_stream_wait(const char* device, void* stream);

#ifdef __cplusplus
}
#endif

#endif
