// cublasLtMatmul as NVIDIA documents it, for column-major matrices.
#include <cublasLt.h>

#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>

#include "device.h"

namespace stand_in {
namespace {

// The real library's workspace must be given too, so the stand-in asks for some.
constexpr size_t kProductWorkspace = 1024;

struct Matrices {
  cudaDataType type;
  uint64_t rows, columns;
  int64_t leading;
  int32_t batch = 1;
  int64_t batch_stride = 0;

  size_t extent() const { return (batch - 1) * batch_stride + (columns - 1) * leading + rows; }

  /// One matrix of `elements`, transposed or not, as contiguous columns.
  std::vector<double> columns_of(const std::vector<double>& elements, int index, bool is_transposed) const {
    std::vector<double> dense(rows * columns);
    for (size_t j = 0; j < columns; ++j) {
      for (size_t i = 0; i < rows; ++i)
        dense[is_transposed ? i * columns + j : j * rows + i] = elements[index * batch_stride + j * leading + i];
    }
    return dense;
  }
};

struct Operation {
  cublasComputeType_t compute;
  cudaDataType scale;
  cublasOperation_t transpose_a = CUBLAS_OP_N, transpose_b = CUBLAS_OP_N;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;

  bool has(cublasLtEpilogue_t part) const { return (epilogue & part) != 0; }

  double activate(double x) const {
    if (has(CUBLASLT_EPILOGUE_RELU)) return std::fmax(x, 0);  // Nothing says that it keeps a NaN.
    if (!has(CUBLASLT_EPILOGUE_GELU)) return x;
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  }
};

struct Preference {
  uint64_t workspace = 0;
  uint32_t alignment = 256;
};

template <typename T>
cublasStatus_t assign(T& attribute, const void* value, size_t size) {
  require(size == sizeof(T), "an attribute must be given in its own type");
  std::memcpy(static_cast<void*>(&attribute), value, size);
  return CUBLAS_STATUS_SUCCESS;
}

template <typename T, typename Handle>
T& as(Handle handle) {
  return *reinterpret_cast<T*>(handle);
}

template <typename T, typename Handle>
cublasStatus_t hand_out(Handle* handle, T made) {
  *handle = reinterpret_cast<Handle>(new T(made));
  return CUBLAS_STATUS_SUCCESS;
}

template <typename T, typename Handle>
cublasStatus_t take_back(Handle handle) {
  delete &as<T>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

void require_product(const Operation& operation, const Matrices& a, const Matrices& b, const Matrices& d) {
  const bool turns_a = operation.transpose_a == CUBLAS_OP_T;
  const bool turns_b = operation.transpose_b == CUBLAS_OP_T;
  require((turns_a ? a.columns : a.rows) == d.rows && (turns_b ? b.rows : b.columns) == d.columns &&
              (turns_a ? a.rows : a.columns) == (turns_b ? b.columns : b.rows),
          "the sizes must fit");
  require(a.type == d.type && b.type == d.type && a.batch == d.batch && b.batch == d.batch,
          "the types and the batches must agree");
  const bool is_double = d.type == CUDA_R_64F;
  require(is_double == (operation.compute == CUBLAS_COMPUTE_64F) && is_double == (operation.scale == CUDA_R_64F) &&
              (operation.compute != CUBLAS_COMPUTE_32F_FAST_TF32 || d.type == CUDA_R_32F),
          "the compute type must suit the matrices");
}

}  // namespace
}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-named-parameter)

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  const Call call;
  return hand_out(handle, 0);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  require(rows > 0 && columns > 0 && leading >= rows, "the leading dimension must cover the rows");
  return hand_out(layout, Matrices{type, rows, columns, leading});
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t size) {
  if (name == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return assign(as<Matrices>(layout).batch, value, size);
  require(name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, "the attribute isn't modelled");
  return assign(as<Matrices>(layout).batch_stride, value, size);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return take_back<Matrices>(layout); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t compute,
                                        cudaDataType scale) {
  return hand_out(operation, Operation{compute, scale});
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t handle, cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t size) {
  auto& operation = as<Operation>(handle);
  if (name == CUBLASLT_MATMUL_DESC_TRANSA) return assign(operation.transpose_a, value, size);
  if (name == CUBLASLT_MATMUL_DESC_TRANSB) return assign(operation.transpose_b, value, size);
  if (name == CUBLASLT_MATMUL_DESC_EPILOGUE) return assign(operation.epilogue, value, size);
  require(name == CUBLASLT_MATMUL_DESC_BIAS_POINTER, "the attribute isn't modelled");
  return assign(operation.bias, value, size);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) { return take_back<Operation>(operation); }

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return hand_out(preference, Preference());
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t name, const void* value,
                                                    size_t size) {
  auto& preference = as<Preference>(handle);
  uint32_t unused = 0;
  if (name == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return assign(preference.workspace, value, size);
  return assign(name == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK ? unused : preference.alignment, value, size);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return take_back<Preference>(preference);
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int,
                                              cublasLtMatmulHeuristicResult_t* results, int* count) {
  const Call call;
  require_product(as<Operation>(operation), as<Matrices>(a), as<Matrices>(b), as<Matrices>(d));
  *results = {.algo = {{as<Preference>(preference).alignment}},
              .workspaceSize = std::min(kProductWorkspace, as<Preference>(preference).workspace)};
  *count = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t handle, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t a_layout, const void* b, cublasLtMatrixLayout_t b_layout,
                              const void* beta, const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_size, cudaStream_t stream) {
  const Call call;
  const auto operation = as<Operation>(handle);
  const auto left = as<Matrices>(a_layout), right = as<Matrices>(b_layout), result = as<Matrices>(d_layout);
  require_product(operation, left, right, result);
  require(c_layout == d_layout, "only a C that is laid out like D is modelled");
  const size_t width = Numbers(d, result.type).width();
  for (const auto& [start, layout] : {std::pair(a, left), {b, right}, {c, result}, {d, result}}) {
    require_memory(start, layout.extent() * width, algorithm->data[0]);
  }
  const bool has_bias = operation.has(CUBLASLT_EPILOGUE_BIAS);
  require_memory(operation.bias, has_bias ? result.rows * width : 0, 16);
  require(workspace_size >= kProductWorkspace, "the workspace must be as large as the heuristic said");
  require_memory(workspace, workspace_size, 256);
  const double factor = Numbers(alpha, operation.scale).read(1)[0], kept = Numbers(beta, operation.scale).read(1)[0];

  enqueue(stream, [=] {
    std::memset(workspace, 0xff, workspace_size);
    const std::vector<double> all_a = Numbers(a, result.type).read(left.extent());
    const std::vector<double> all_b = Numbers(b, result.type).read(right.extent());
    const std::vector<double> all_c = Numbers(c, result.type).read(kept != 0 ? result.extent() : 0);
    const std::vector<double> bias = Numbers(operation.bias, result.type).read(has_bias ? result.rows : 0);
    for (int index = 0; index < result.batch; ++index) {
      const std::vector<double> rows = left.columns_of(all_a, index, operation.transpose_a == CUBLAS_OP_N);
      const std::vector<double> columns = right.columns_of(all_b, index, operation.transpose_b == CUBLAS_OP_T);
      const size_t k = rows.size() / result.rows;
      for (size_t j = 0; j < result.columns; ++j) {
        for (size_t i = 0; i < result.rows; ++i) {
          const size_t at = index * result.batch_stride + j * result.leading + i;
          const double sum = std::transform_reduce(&rows[i * k], &rows[i * k] + k, &columns[j * k], 0.0);
          const double addend = (kept != 0 ? kept * all_c[at] : 0) + (has_bias ? bias[i] : 0);
          Numbers(d, result.type).write(at, operation.activate(factor * sum + addend));
        }
      }
    }
  });
  return CUBLAS_STATUS_SUCCESS;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
