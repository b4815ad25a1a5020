// Products. cuBLASLt's matrices are column-major, so it is asked for the transpose, `y' = weight' @ x'`.
#include <cublasLt.h>

#include <mutex>

#include "plugin.h"

namespace rush::cuda {
namespace {

// What NVIDIA recommends for its largest GPUs.
constexpr uint64_t kMostProductWorkspace = 32 << 20;

void check_cublaslt(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) fail(std::string("cuBLASLt failed: ") + cublasLtGetStatusString(status));
}

cudaDataType cublaslt_type(DType dtype) {
  return dtype == DType::Float32   ? CUDA_R_32F
         : dtype == DType::Float64 ? CUDA_R_64F
         : dtype == DType::Float16 ? CUDA_R_16F
                                   : CUDA_R_16BF;
}

cublasLtEpilogue_t cublaslt_epilogue(const LibraryEpilogue& epilogue) {
  if (epilogue.has_gelu) return epilogue.has_bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
  return epilogue.has_bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
}

template <typename Handle, typename Name, typename T>
void set(cublasStatus_t (*setter)(Handle, Name, const void*, size_t), Handle handle, Name name, const T& value) {
  check_cublaslt(setter(handle, name, static_cast<const void*>(&value), sizeof(T)));
}

using Layout = Owned<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

/// That of row-major matrices is given with its sizes swapped.
Layout describe(const Product& product, int64_t rows, int64_t columns, const MatrixLayout& layout) {
  if (layout.is_row_major) std::swap(rows, columns);
  cublasLtMatrixLayout_t made = nullptr;
  check_cublaslt(cublasLtMatrixLayoutCreate(&made, cublaslt_type(product.dtype), rows, columns, layout.leading_stride));
  Layout owner(made);
  if (product.batch == 1) return owner;
  set(cublasLtMatrixLayoutSetAttribute, made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(product.batch));
  set(cublasLtMatrixLayoutSetAttribute, made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, layout.batch_stride);
  return owner;
}

class ProductCall final : public LibraryCall {
 public:
  ProductCall(CUcontext context, cublasLtHandle_t handle, const Product& product)
      : context_(context),
        handle_(handle),
        product_(product),
        weight_(describe(product, product.k, product.n, product.weight)),
        x_(describe(product, product.m, product.k, product.x)),
        y_(describe(product, product.m, product.n, {true, product.n, product.m * product.n})) {
    const bool is_double = product.dtype == DType::Float64;
    const bool is_tf32 = product.dtype == DType::Float32 && product.allows_tf32;
    cublasLtMatmulDesc_t made = nullptr;
    check_cublaslt(cublasLtMatmulDescCreate(&made,
                                            is_double ? CUBLAS_COMPUTE_64F
                                            : is_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                      : CUBLAS_COMPUTE_32F,
                                            is_double ? CUDA_R_64F : CUDA_R_32F));
    operation_.reset(made);
    const auto transposition = [](const MatrixLayout& layout) {
      return layout.is_row_major ? CUBLAS_OP_N : CUBLAS_OP_T;
    };
    set(cublasLtMatmulDescSetAttribute, made, CUBLASLT_MATMUL_DESC_TRANSA, transposition(product.weight));
    set(cublasLtMatmulDescSetAttribute, made, CUBLASLT_MATMUL_DESC_TRANSB, transposition(product.x));
    set(cublasLtMatmulDescSetAttribute, made, CUBLASLT_MATMUL_DESC_EPILOGUE, cublaslt_epilogue(product.epilogue));
    // The heuristic takes the bias's alignment from this address, and doesn't read there.
    if (product.epilogue.has_bias) set_bias(uintptr_t{kLibraryAlignment});
  }

  bool choose_algorithm() {
    cublasLtMatmulPreference_t preference = nullptr;
    check_cublaslt(cublasLtMatmulPreferenceCreate(&preference));
    const Owned<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> owner(preference);
    const auto prefer = [&](auto name, auto value) {
      set(cublasLtMatmulPreferenceSetAttribute, preference, name, value);
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostProductWorkspace);
    // Partial sums stay in the type that is computed in, and are added in a fixed order.
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    for (const auto name : {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                            CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      prefer(name, uint32_t{kLibraryAlignment});
    }
    int count = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(handle_, operation_.get(), weight_.get(), x_.get(),
                                                                 y_.get(), y_.get(), preference, 1, &chosen_, &count);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) check_cublaslt(status);
    return status == CUBLAS_STATUS_SUCCESS && count > 0;
  }

  int64_t workspace_size() const override { return chosen_.workspaceSize; }

  void run(Stream stream, const LibraryOperands& operands) const override {
    const InContext current(context_);
    const std::lock_guard lock(mutex_);
    if (product_.epilogue.has_bias) set_bias(reinterpret_cast<uintptr_t>(operands.bias));
    constexpr float kFloats[] = {0, 1};
    constexpr double kDoubles[] = {0, 1};
    const auto factor = [&](bool is_one) -> const void* {
      return product_.dtype == DType::Float64 ? static_cast<const void*>(&kDoubles[is_one]) : &kFloats[is_one];
    };
    const bool adds = product_.epilogue.has_residual;
    check_cublaslt(cublasLtMatmul(handle_, operation_.get(), factor(true), operands.weight, weight_.get(), operands.x,
                                  x_.get(), factor(adds), adds ? operands.residual : operands.y, y_.get(), operands.y,
                                  y_.get(), &chosen_.algo, operands.workspace, chosen_.workspaceSize,
                                  static_cast<cudaStream_t>(stream)));
  }

 private:
  void set_bias(uintptr_t address) const {
    set(cublasLtMatmulDescSetAttribute, operation_.get(), CUBLASLT_MATMUL_DESC_BIAS_POINTER, address);
  }

  CUcontext context_;
  cublasLtHandle_t handle_;
  Product product_;
  Layout weight_, x_, y_;
  Owned<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  cublasLtMatmulHeuristicResult_t chosen_{};
  mutable std::mutex mutex_;  // The bias's address is part of `operation_`.
};

class CublasLtHandle final : public CublasLt {
 public:
  explicit CublasLtHandle(CUcontext context) : context_(context) {}

  std::unique_ptr<LibraryCall> prepare(const Product& product) override {
    const InContext current(context_);
    const std::lock_guard lock(mutex_);
    if (handle_ == nullptr) check_cublaslt(cublasLtCreate(&handle_));
    auto call = std::make_unique<ProductCall>(context_, handle_, product);
    return call->choose_algorithm() ? std::move(call) : nullptr;
  }

 private:
  CUcontext context_;
  std::mutex mutex_;
  cublasLtHandle_t handle_ = nullptr;
};

}  // namespace

std::unique_ptr<CublasLt> open_cublaslt(CUcontext context) { return std::make_unique<CublasLtHandle>(context); }

}  // namespace rush::cuda
