#ifndef RUSHLIGHT_C_API_H
#define RUSHLIGHT_C_API_H

/* Rushlight for C, and for any language that can call C. See docs/c.md.
 *
 * A function that fails returns NULL, or -1 if it returns a number, and rush_last_error() then says why. A NULL
 * argument fails too, and leaves that message as it is, so calls can be chained and checked once. One that has no
 * result returns 0. Each rush_value that is returned belongs to the caller, who frees it. No function takes over an
 * argument. */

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

/* The flags of a backward pass, which may be joined with `|`. */
enum {
  RUSH_RETAIN_GRAPH = 1, /* Keeps the saved tensors for another pass. */
  RUSH_CREATE_GRAPH = 2, /* Also records the pass itself, so that its results can be differentiated. */
  RUSH_ALLOW_UNUSED = 4  /* Has rush_gradients give None, and not fail, for an input that no output depends on. */
};

/* NOLINTEND(modernize-use-using) */

/* Of the last failure on this thread. It is valid until the next. */
const char* rush_last_error(void);
void rush_free(rush_value* value);
/* Another handle to the same model, tensor or container, which is freed by itself. */
rush_value* rush_share(const rush_value* value);
/* A string that shows the value, as Python's `repr` does. */
rush_value* rush_repr(const rush_value* value);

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
/* The same for an operator, by PyTorch's name for it, such as "aten::add". The arguments choose the overload. */
rush_value* rush_call_operator(const char* name, rush_value* const* arguments, const char* const* names, size_t count);

/* Lists of strings. */
rush_value* rush_method_names(const rush_value* model);
rush_value* rush_attribute_names(const rush_value* object);
/* A string such as "forward(x: Tensor, k: int = 3) -> Tensor". A NULL method is `forward`. */
rush_value* rush_signature(const rush_value* model, const char* method);
/* Dicts of the model's own tensors and those of its submodules, by dotted path. They aren't copied. */
rush_value* rush_parameters(const rush_value* model);
rush_value* rush_buffers(const rush_value* model);
/* Puts it and its submodules in training mode or, with 0, in evaluation mode. The attribute "training" says which. */
int rush_train(const rush_value* model, int mode);

/* A copy that shares nothing with the model. */
rush_value* rush_clone(const rush_value* model);
/* A model with the same parameters and a copy of the state as it is now, for another thread or another signal. */
rush_value* rush_stream(const rush_value* model);
/* A copy of the state, as a dict. rush_restore goes back to it, in the model or in any of its streams. */
rush_value* rush_snapshot(const rush_value* model);
int rush_restore(const rush_value* model, const rush_value* snapshot);

/* The extra files that were saved with the model, as a dict of strings, which may hold any bytes. */
rush_value* rush_extra_files(const rush_value* model);
/* Writes a TorchScript archive. `count` extra files, whose contents are strings, add to or replace the model's own. */
int rush_save(const rush_value* model, const char* path, const char* const* names, rush_value* const* contents,
              size_t count);

rush_value* rush_none(void);
rush_value* rush_bool(int flag);
rush_value* rush_int(int64_t number);
rush_value* rush_float(double number);
rush_value* rush_string(const char* text);
/* A string of any bytes, zeros included. */
rush_value* rush_bytes(const void* data, size_t size);
/* Copies the elements, which are in row-major order. */
rush_value* rush_tensor(const void* data, rush_dtype dtype, const int64_t* sizes, size_t rank);
rush_value* rush_tuple(rush_value* const* items, size_t count);
rush_value* rush_list(rush_value* const* items, size_t count);
rush_value* rush_dict(const char* const* keys, rush_value* const* items, size_t count);

/* A rush_kind. */
int rush_kind_of(const rush_value* value);
/* A bool counts as an int, and either as a float. */
int rush_to_int(const rush_value* value, int64_t* number);
int rush_to_float(const rush_value* value, double* number);
/* It is valid for as long as the value. */
const char* rush_to_string(const rush_value* value);

/* Of a tuple, a list or a dict, whose entries are in order. The length of a string counts its bytes. */
int64_t rush_length(const rush_value* container);
rush_value* rush_item(const rush_value* container, int64_t position);
rush_value* rush_key(const rush_value* dict, int64_t position);
/* An entry of a dict, a field of a named tuple, or an attribute of a model, whose name may be a dotted path. */
rush_value* rush_get(const rush_value* value, const char* name);
/* An attribute must exist, and the value must be of its type. Setting a submodule to a model replaces it. */
int rush_set(const rush_value* model_or_dict, const char* name, const rush_value* value);

/* A rush_dtype. */
int rush_tensor_dtype(const rush_value* tensor);
int64_t rush_tensor_rank(const rush_value* tensor);
int64_t rush_tensor_size(const rush_value* tensor, int64_t dim);
/* Strides count elements. */
int64_t rush_tensor_stride(const rush_value* tensor, int64_t dim);
/* Copies the elements in row-major order, converted to `dtype`, and returns their count. `capacity` is in elements. */
int64_t rush_tensor_read(const rush_value* tensor, rush_dtype dtype, void* elements, size_t capacity);

/* A tensor over the caller's memory, with no copy. NULL strides are row-major. Once the tensor and all its views have
 * gone, `release` is called with `context`, on the thread that let go last. It isn't called if this function fails.
 * If it is NULL, the memory must outlive them. */
rush_value* rush_tensor_borrow(void* data, rush_dtype dtype, const int64_t* sizes, const int64_t* strides, size_t rank,
                               void (*release)(void* context), void* context);
/* The same, but the tensor refuses writes. */
rush_value* rush_tensor_borrow_const(const void* data, rush_dtype dtype, const int64_t* sizes, const int64_t* strides,
                                     size_t rank, void (*release)(void* context), void* context);
/* The address of the first element, with the others at the strides from it. It is valid until the tensor is freed,
 * resized, or moved with its model to another device. */
const void* rush_tensor_data(const rush_value* tensor);
/* The same for writing. Ask again for each round of writes: asking is what tells a model that a weight changed. */
void* rush_tensor_mutable_data(const rush_value* tensor);

/* Whether this thread records operators for gradients, as it does at first. Setting that returns what it was. */
int rush_is_grad_enabled(void);
int rush_set_grad_enabled(int enabled);
/* 1 or 0. The parameters of a loaded model start at 0. */
int rush_requires_grad(const rush_value* tensor);
int rush_set_requires_grad(const rush_value* model_or_tensor, int required);
/* Adds to the gradient of each leaf that the outputs were computed from. `output_gradients` has a tensor for each
 * output, and may be NULL if each has one element. */
int rush_backward(rush_value* const* outputs, rush_value* const* output_gradients, size_t count, int flags);
/* What rush_backward has added up, or None. rush_zero_grad makes it None again. */
rush_value* rush_grad(const rush_value* tensor);
int rush_zero_grad(const rush_value* model_or_tensor);
/* `torch.autograd.grad`: a list of the gradients with respect to the inputs. No tensor's own gradient changes. */
rush_value* rush_gradients(rush_value* const* outputs, rush_value* const* output_gradients, size_t count,
                           rush_value* const* inputs, size_t input_count, int flags);

/* A tensor over row-major memory on a GPU, with no copy. The memory must outlive it and the work queued on it. */
rush_value* rush_tensor_on(const char* device, void* data, rush_dtype dtype, const int64_t* sizes, size_t rank);
/* The address of the first element of a tensor that is on a GPU, for reading. */
const void* rush_tensor_device_pointer(const rush_value* tensor);
/* Rushlight queues its work on CUDA's default stream. The first of these has it wait for what a cudaStream_t holds now,
 * and the second has that stream wait for it. */
int rush_wait_for_stream(const char* device, void* stream);
int rush_make_stream_wait(const char* device, void* stream);

#ifdef __cplusplus
}
#endif

#endif
