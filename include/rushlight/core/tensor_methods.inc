// Written by scripts/generate_operators.py from the operator table. Don't edit it.
  Tensor __and__(const Scalar& other) const { return detail::call<Tensor>("aten::__and__", {self(), other}); }
  Tensor __and__(const Tensor& other) const { return detail::call<Tensor>("aten::__and__", {self(), other}); }
  Tensor& __iand__(const Scalar& other) const { return detail::call_on(self(), "aten::__iand__", {self(), other}); }
  Tensor& __iand__(const Tensor& other) const { return detail::call_on(self(), "aten::__iand__", {self(), other}); }
  Tensor& __ilshift__(const Scalar& other) const { return detail::call_on(self(), "aten::__ilshift__", {self(), other}); }
  Tensor& __ilshift__(const Tensor& other) const { return detail::call_on(self(), "aten::__ilshift__", {self(), other}); }
  Tensor& __ior__(const Scalar& other) const { return detail::call_on(self(), "aten::__ior__", {self(), other}); }
  Tensor& __ior__(const Tensor& other) const { return detail::call_on(self(), "aten::__ior__", {self(), other}); }
  Tensor& __irshift__(const Scalar& other) const { return detail::call_on(self(), "aten::__irshift__", {self(), other}); }
  Tensor& __irshift__(const Tensor& other) const { return detail::call_on(self(), "aten::__irshift__", {self(), other}); }
  Tensor& __ixor__(const Scalar& other) const { return detail::call_on(self(), "aten::__ixor__", {self(), other}); }
  Tensor& __ixor__(const Tensor& other) const { return detail::call_on(self(), "aten::__ixor__", {self(), other}); }
  Tensor __lshift__(const Scalar& other) const { return detail::call<Tensor>("aten::__lshift__", {self(), other}); }
  Tensor __lshift__(const Tensor& other) const { return detail::call<Tensor>("aten::__lshift__", {self(), other}); }
  Tensor __or__(const Scalar& other) const { return detail::call<Tensor>("aten::__or__", {self(), other}); }
  Tensor __or__(const Tensor& other) const { return detail::call<Tensor>("aten::__or__", {self(), other}); }
  Tensor __rshift__(const Scalar& other) const { return detail::call<Tensor>("aten::__rshift__", {self(), other}); }
  Tensor __rshift__(const Tensor& other) const { return detail::call<Tensor>("aten::__rshift__", {self(), other}); }
  Tensor __xor__(const Scalar& other) const { return detail::call<Tensor>("aten::__xor__", {self(), other}); }
  Tensor __xor__(const Tensor& other) const { return detail::call<Tensor>("aten::__xor__", {self(), other}); }
  Tensor _autocast_to_full_precision(bool cuda_enabled, bool cpu_enabled) const { return detail::call<Tensor>("aten::_autocast_to_full_precision", {self(), cuda_enabled, cpu_enabled}); }
  Tensor _autocast_to_reduced_precision(bool cuda_enabled, bool cpu_enabled, ScalarType cuda_dtype, ScalarType cpu_dtype) const { return detail::call<Tensor>("aten::_autocast_to_reduced_precision", {self(), cuda_enabled, cpu_enabled, cuda_dtype, cpu_dtype}); }
  Tensor _conj() const { return detail::call<Tensor>("aten::_conj", {self()}); }
  Tensor _conj_physical() const { return detail::call<Tensor>("aten::_conj_physical", {self()}); }
  Tensor _is_all_true() const { return detail::call<Tensor>("aten::_is_all_true", {self()}); }
  Tensor _is_any_true() const { return detail::call<Tensor>("aten::_is_any_true", {self()}); }
  Tensor abs() const { return detail::call<Tensor>("aten::abs", {self()}); }
  Tensor& abs_() const { return detail::call_on(self(), "aten::abs_", {self()}); }
  Tensor absolute() const { return detail::call<Tensor>("aten::absolute", {self()}); }
  Tensor& absolute_() const { return detail::call_on(self(), "aten::absolute_", {self()}); }
  Tensor acos() const { return detail::call<Tensor>("aten::acos", {self()}); }
  Tensor& acos_() const { return detail::call_on(self(), "aten::acos_", {self()}); }
  Tensor acosh() const { return detail::call<Tensor>("aten::acosh", {self()}); }
  Tensor& acosh_() const { return detail::call_on(self(), "aten::acosh_", {self()}); }
  Tensor add(const Tensor& other, const Scalar& alpha = 1) const { return detail::call<Tensor>("aten::add", {self(), other, {"alpha", alpha}}); }
  Tensor add(const Scalar& other, const Scalar& alpha = 1) const { return detail::call<Tensor>("aten::add", {self(), other, alpha}); }
  Tensor& add_(const Tensor& other, const Scalar& alpha = 1) const { return detail::call_on(self(), "aten::add_", {self(), other, {"alpha", alpha}}); }
  Tensor& add_(const Scalar& other, const Scalar& alpha = 1) const { return detail::call_on(self(), "aten::add_", {self(), other, alpha}); }
  Tensor addbmm(const Tensor& batch1, const Tensor& batch2, const Scalar& beta = 1, const Scalar& alpha = 1) const { return detail::call<Tensor>("aten::addbmm", {self(), batch1, batch2, {"beta", beta}, {"alpha", alpha}}); }
  Tensor& addbmm_(const Tensor& batch1, const Tensor& batch2, const Scalar& beta = 1, const Scalar& alpha = 1) const { return detail::call_on(self(), "aten::addbmm_", {self(), batch1, batch2, {"beta", beta}, {"alpha", alpha}}); }
  Tensor addcdiv(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const { return detail::call<Tensor>("aten::addcdiv", {self(), tensor1, tensor2, {"value", value}}); }
  Tensor& addcdiv_(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const { return detail::call_on(self(), "aten::addcdiv_", {self(), tensor1, tensor2, {"value", value}}); }
  Tensor addcmul(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const { return detail::call<Tensor>("aten::addcmul", {self(), tensor1, tensor2, {"value", value}}); }
  Tensor& addcmul_(const Tensor& tensor1, const Tensor& tensor2, const Scalar& value = 1) const { return detail::call_on(self(), "aten::addcmul_", {self(), tensor1, tensor2, {"value", value}}); }
  Tensor addmm(const Tensor& mat1, const Tensor& mat2, const Scalar& beta = 1, const Scalar& alpha = 1) const { return detail::call<Tensor>("aten::addmm", {self(), mat1, mat2, {"beta", beta}, {"alpha", alpha}}); }
  Tensor& addmm_(const Tensor& mat1, const Tensor& mat2, const Scalar& beta = 1, const Scalar& alpha = 1) const { return detail::call_on(self(), "aten::addmm_", {self(), mat1, mat2, {"beta", beta}, {"alpha", alpha}}); }
  Tensor addmv(const Tensor& mat, const Tensor& vec, const Scalar& beta = 1, const Scalar& alpha = 1) const { return detail::call<Tensor>("aten::addmv", {self(), mat, vec, {"beta", beta}, {"alpha", alpha}}); }
  Tensor& addmv_(const Tensor& mat, const Tensor& vec, const Scalar& beta = 1, const Scalar& alpha = 1) const { return detail::call_on(self(), "aten::addmv_", {self(), mat, vec, {"beta", beta}, {"alpha", alpha}}); }
  Tensor addr(const Tensor& vec1, const Tensor& vec2, const Scalar& beta = 1, const Scalar& alpha = 1) const { return detail::call<Tensor>("aten::addr", {self(), vec1, vec2, {"beta", beta}, {"alpha", alpha}}); }
  Tensor& addr_(const Tensor& vec1, const Tensor& vec2, const Scalar& beta = 1, const Scalar& alpha = 1) const { return detail::call_on(self(), "aten::addr_", {self(), vec1, vec2, {"beta", beta}, {"alpha", alpha}}); }
  Tensor adjoint() const { return detail::call<Tensor>("aten::adjoint", {self()}); }
  Tensor alias() const { return detail::call<Tensor>("aten::alias", {self()}); }
  Tensor all(int64_t dim, bool keepdim = false) const { return detail::call<Tensor>("aten::all", {self(), dim, keepdim}); }
  Tensor all(OptionalIntArrayRef dim, bool keepdim = false) const { return detail::call<Tensor>("aten::all", {self(), dim, keepdim}); }
  Tensor all() const { return detail::call<Tensor>("aten::all", {self()}); }
  bool allclose(const Tensor& other, double rtol = 1e-05, double atol = 1e-08, bool equal_nan = false) const { return detail::call<bool>("aten::allclose", {self(), other, rtol, atol, equal_nan}); }
  Tensor amax(IntArrayRef dim = {}, bool keepdim = false) const { return detail::call<Tensor>("aten::amax", {self(), dim, keepdim}); }
  Tensor amin(IntArrayRef dim = {}, bool keepdim = false) const { return detail::call<Tensor>("aten::amin", {self(), dim, keepdim}); }
  std::tuple<Tensor, Tensor> aminmax(std::optional<int64_t> dim = std::nullopt, bool keepdim = false) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::aminmax", {self(), {"dim", dim}, {"keepdim", keepdim}}); }
  Tensor angle() const { return detail::call<Tensor>("aten::angle", {self()}); }
  Tensor any(int64_t dim, bool keepdim = false) const { return detail::call<Tensor>("aten::any", {self(), dim, keepdim}); }
  Tensor any(OptionalIntArrayRef dim, bool keepdim = false) const { return detail::call<Tensor>("aten::any", {self(), dim, keepdim}); }
  Tensor any() const { return detail::call<Tensor>("aten::any", {self()}); }
  Tensor arccos() const { return detail::call<Tensor>("aten::arccos", {self()}); }
  Tensor& arccos_() const { return detail::call_on(self(), "aten::arccos_", {self()}); }
  Tensor arccosh() const { return detail::call<Tensor>("aten::arccosh", {self()}); }
  Tensor& arccosh_() const { return detail::call_on(self(), "aten::arccosh_", {self()}); }
  Tensor arcsin() const { return detail::call<Tensor>("aten::arcsin", {self()}); }
  Tensor& arcsin_() const { return detail::call_on(self(), "aten::arcsin_", {self()}); }
  Tensor arcsinh() const { return detail::call<Tensor>("aten::arcsinh", {self()}); }
  Tensor& arcsinh_() const { return detail::call_on(self(), "aten::arcsinh_", {self()}); }
  Tensor arctan() const { return detail::call<Tensor>("aten::arctan", {self()}); }
  Tensor arctan2(const Tensor& other) const { return detail::call<Tensor>("aten::arctan2", {self(), other}); }
  Tensor& arctan2_(const Tensor& other) const { return detail::call_on(self(), "aten::arctan2_", {self(), other}); }
  Tensor& arctan_() const { return detail::call_on(self(), "aten::arctan_", {self()}); }
  Tensor arctanh() const { return detail::call<Tensor>("aten::arctanh", {self()}); }
  Tensor& arctanh_() const { return detail::call_on(self(), "aten::arctanh_", {self()}); }
  Tensor argmax(std::optional<int64_t> dim = std::nullopt, bool keepdim = false) const { return detail::call<Tensor>("aten::argmax", {self(), dim, keepdim}); }
  Tensor argmin(std::optional<int64_t> dim = std::nullopt, bool keepdim = false) const { return detail::call<Tensor>("aten::argmin", {self(), dim, keepdim}); }
  Tensor argsort(int64_t dim = -1, bool descending = false) const { return detail::call<Tensor>("aten::argsort", {self(), dim, descending}); }
  Tensor argsort(bool stable, int64_t dim = -1, bool descending = false) const { return detail::call<Tensor>("aten::argsort", {self(), {"stable", stable}, {"dim", dim}, {"descending", descending}}); }
  Tensor argwhere() const { return detail::call<Tensor>("aten::argwhere", {self()}); }
  Tensor as_strided(IntArrayRef size, IntArrayRef stride, std::optional<int64_t> storage_offset = std::nullopt) const { return detail::call<Tensor>("aten::as_strided", {self(), size, stride, storage_offset}); }
  Tensor& as_strided_(IntArrayRef size, IntArrayRef stride, std::optional<int64_t> storage_offset = std::nullopt) const { return detail::call_on(self(), "aten::as_strided_", {self(), size, stride, storage_offset}); }
  Tensor as_strided_scatter(const Tensor& src, IntArrayRef size, IntArrayRef stride, std::optional<int64_t> storage_offset = std::nullopt) const { return detail::call<Tensor>("aten::as_strided_scatter", {self(), src, size, stride, storage_offset}); }
  Tensor asin() const { return detail::call<Tensor>("aten::asin", {self()}); }
  Tensor& asin_() const { return detail::call_on(self(), "aten::asin_", {self()}); }
  Tensor asinh() const { return detail::call<Tensor>("aten::asinh", {self()}); }
  Tensor& asinh_() const { return detail::call_on(self(), "aten::asinh_", {self()}); }
  Tensor atan() const { return detail::call<Tensor>("aten::atan", {self()}); }
  Tensor atan2(const Tensor& other) const { return detail::call<Tensor>("aten::atan2", {self(), other}); }
  Tensor& atan2_(const Tensor& other) const { return detail::call_on(self(), "aten::atan2_", {self(), other}); }
  Tensor& atan_() const { return detail::call_on(self(), "aten::atan_", {self()}); }
  Tensor atanh() const { return detail::call<Tensor>("aten::atanh", {self()}); }
  Tensor& atanh_() const { return detail::call_on(self(), "aten::atanh_", {self()}); }
  Tensor baddbmm(const Tensor& batch1, const Tensor& batch2, const Scalar& beta = 1, const Scalar& alpha = 1) const { return detail::call<Tensor>("aten::baddbmm", {self(), batch1, batch2, {"beta", beta}, {"alpha", alpha}}); }
  Tensor& baddbmm_(const Tensor& batch1, const Tensor& batch2, const Scalar& beta = 1, const Scalar& alpha = 1) const { return detail::call_on(self(), "aten::baddbmm_", {self(), batch1, batch2, {"beta", beta}, {"alpha", alpha}}); }
  Tensor bernoulli(std::nullopt_t generator = std::nullopt) const { return detail::call<Tensor>("aten::bernoulli", {self(), {"generator", generator}}); }
  Tensor bernoulli(double p, std::nullopt_t generator = std::nullopt) const { return detail::call<Tensor>("aten::bernoulli", {self(), p, {"generator", generator}}); }
  Tensor& bernoulli_(const Tensor& p, std::nullopt_t generator = std::nullopt) const { return detail::call_on(self(), "aten::bernoulli_", {self(), p, {"generator", generator}}); }
  Tensor& bernoulli_(double p = 0.5, std::nullopt_t generator = std::nullopt) const { return detail::call_on(self(), "aten::bernoulli_", {self(), p, {"generator", generator}}); }
  Tensor bincount(const std::optional<Tensor>& weights = {}, int64_t minlength = 0) const { return detail::call<Tensor>("aten::bincount", {self(), weights, minlength}); }
  Tensor bitwise_and(const Scalar& other) const { return detail::call<Tensor>("aten::bitwise_and", {self(), other}); }
  Tensor bitwise_and(const Tensor& other) const { return detail::call<Tensor>("aten::bitwise_and", {self(), other}); }
  Tensor& bitwise_and_(const Scalar& other) const { return detail::call_on(self(), "aten::bitwise_and_", {self(), other}); }
  Tensor& bitwise_and_(const Tensor& other) const { return detail::call_on(self(), "aten::bitwise_and_", {self(), other}); }
  Tensor bitwise_left_shift(const Tensor& other) const { return detail::call<Tensor>("aten::bitwise_left_shift", {self(), other}); }
  Tensor bitwise_left_shift(const Scalar& other) const { return detail::call<Tensor>("aten::bitwise_left_shift", {self(), other}); }
  Tensor& bitwise_left_shift_(const Tensor& other) const { return detail::call_on(self(), "aten::bitwise_left_shift_", {self(), other}); }
  Tensor& bitwise_left_shift_(const Scalar& other) const { return detail::call_on(self(), "aten::bitwise_left_shift_", {self(), other}); }
  Tensor bitwise_not() const { return detail::call<Tensor>("aten::bitwise_not", {self()}); }
  Tensor& bitwise_not_() const { return detail::call_on(self(), "aten::bitwise_not_", {self()}); }
  Tensor bitwise_or(const Scalar& other) const { return detail::call<Tensor>("aten::bitwise_or", {self(), other}); }
  Tensor bitwise_or(const Tensor& other) const { return detail::call<Tensor>("aten::bitwise_or", {self(), other}); }
  Tensor& bitwise_or_(const Scalar& other) const { return detail::call_on(self(), "aten::bitwise_or_", {self(), other}); }
  Tensor& bitwise_or_(const Tensor& other) const { return detail::call_on(self(), "aten::bitwise_or_", {self(), other}); }
  Tensor bitwise_right_shift(const Tensor& other) const { return detail::call<Tensor>("aten::bitwise_right_shift", {self(), other}); }
  Tensor bitwise_right_shift(const Scalar& other) const { return detail::call<Tensor>("aten::bitwise_right_shift", {self(), other}); }
  Tensor& bitwise_right_shift_(const Tensor& other) const { return detail::call_on(self(), "aten::bitwise_right_shift_", {self(), other}); }
  Tensor& bitwise_right_shift_(const Scalar& other) const { return detail::call_on(self(), "aten::bitwise_right_shift_", {self(), other}); }
  Tensor bitwise_xor(const Scalar& other) const { return detail::call<Tensor>("aten::bitwise_xor", {self(), other}); }
  Tensor bitwise_xor(const Tensor& other) const { return detail::call<Tensor>("aten::bitwise_xor", {self(), other}); }
  Tensor& bitwise_xor_(const Scalar& other) const { return detail::call_on(self(), "aten::bitwise_xor_", {self(), other}); }
  Tensor& bitwise_xor_(const Tensor& other) const { return detail::call_on(self(), "aten::bitwise_xor_", {self(), other}); }
  Tensor bmm(const Tensor& mat2) const { return detail::call<Tensor>("aten::bmm", {self(), mat2}); }
  Tensor broadcast_to(IntArrayRef size) const { return detail::call<Tensor>("aten::broadcast_to", {self(), size}); }
  Tensor& cauchy_(double median = 0, double sigma = 1, std::nullopt_t generator = std::nullopt) const { return detail::call_on(self(), "aten::cauchy_", {self(), median, sigma, {"generator", generator}}); }
  Tensor ceil() const { return detail::call<Tensor>("aten::ceil", {self()}); }
  Tensor& ceil_() const { return detail::call_on(self(), "aten::ceil_", {self()}); }
  Tensor cholesky(bool upper = false) const { return detail::call<Tensor>("aten::cholesky", {self(), upper}); }
  Tensor cholesky_inverse(bool upper = false) const { return detail::call<Tensor>("aten::cholesky_inverse", {self(), upper}); }
  Tensor cholesky_solve(const Tensor& input2, bool upper = false) const { return detail::call<Tensor>("aten::cholesky_solve", {self(), input2, upper}); }
  std::vector<Tensor> chunk(int64_t chunks, int64_t dim = 0) const { return detail::call<std::vector<Tensor>>("aten::chunk", {self(), chunks, dim}); }
  Tensor clamp(const std::optional<Scalar>& min, const std::optional<Scalar>& max = std::nullopt) const { return detail::call<Tensor>("aten::clamp", {self(), min, max}); }
  Tensor clamp(const std::optional<Tensor>& min = {}, const std::optional<Tensor>& max = {}) const { return detail::call<Tensor>("aten::clamp", {self(), min, max}); }
  Tensor& clamp_(const std::optional<Scalar>& min, const std::optional<Scalar>& max = std::nullopt) const { return detail::call_on(self(), "aten::clamp_", {self(), min, max}); }
  Tensor& clamp_(const std::optional<Tensor>& min = {}, const std::optional<Tensor>& max = {}) const { return detail::call_on(self(), "aten::clamp_", {self(), min, max}); }
  Tensor clamp_max(const Scalar& max) const { return detail::call<Tensor>("aten::clamp_max", {self(), max}); }
  Tensor clamp_max(const Tensor& max) const { return detail::call<Tensor>("aten::clamp_max", {self(), max}); }
  Tensor& clamp_max_(const Scalar& max) const { return detail::call_on(self(), "aten::clamp_max_", {self(), max}); }
  Tensor& clamp_max_(const Tensor& max) const { return detail::call_on(self(), "aten::clamp_max_", {self(), max}); }
  Tensor clamp_min(const Scalar& min) const { return detail::call<Tensor>("aten::clamp_min", {self(), min}); }
  Tensor clamp_min(const Tensor& min) const { return detail::call<Tensor>("aten::clamp_min", {self(), min}); }
  Tensor& clamp_min_(const Scalar& min) const { return detail::call_on(self(), "aten::clamp_min_", {self(), min}); }
  Tensor& clamp_min_(const Tensor& min) const { return detail::call_on(self(), "aten::clamp_min_", {self(), min}); }
  Tensor clip(const std::optional<Scalar>& min, const std::optional<Scalar>& max = std::nullopt) const { return detail::call<Tensor>("aten::clip", {self(), min, max}); }
  Tensor clip(const std::optional<Tensor>& min = {}, const std::optional<Tensor>& max = {}) const { return detail::call<Tensor>("aten::clip", {self(), min, max}); }
  Tensor& clip_(const std::optional<Scalar>& min, const std::optional<Scalar>& max = std::nullopt) const { return detail::call_on(self(), "aten::clip_", {self(), min, max}); }
  Tensor& clip_(const std::optional<Tensor>& min = {}, const std::optional<Tensor>& max = {}) const { return detail::call_on(self(), "aten::clip_", {self(), min, max}); }
  Tensor clone(std::optional<MemoryFormat> memory_format = std::nullopt) const { return detail::call<Tensor>("aten::clone", {self(), {"memory_format", memory_format}}); }
  Tensor conj() const { return detail::call<Tensor>("aten::conj", {self()}); }
  Tensor conj_physical() const { return detail::call<Tensor>("aten::conj_physical", {self()}); }
  Tensor& conj_physical_() const { return detail::call_on(self(), "aten::conj_physical_", {self()}); }
  Tensor contiguous(MemoryFormat memory_format = MemoryFormat::Contiguous) const { return detail::call<Tensor>("aten::contiguous", {self(), {"memory_format", memory_format}}); }
  Tensor& copy_(const Tensor& src, bool non_blocking = false) const { return detail::call_on(self(), "aten::copy_", {self(), src, non_blocking}); }
  Tensor copysign(const Tensor& other) const { return detail::call<Tensor>("aten::copysign", {self(), other}); }
  Tensor copysign(const Scalar& other) const { return detail::call<Tensor>("aten::copysign", {self(), other}); }
  Tensor& copysign_(const Tensor& other) const { return detail::call_on(self(), "aten::copysign_", {self(), other}); }
  Tensor& copysign_(const Scalar& other) const { return detail::call_on(self(), "aten::copysign_", {self(), other}); }
  Tensor corrcoef() const { return detail::call<Tensor>("aten::corrcoef", {self()}); }
  Tensor cos() const { return detail::call<Tensor>("aten::cos", {self()}); }
  Tensor& cos_() const { return detail::call_on(self(), "aten::cos_", {self()}); }
  Tensor cosh() const { return detail::call<Tensor>("aten::cosh", {self()}); }
  Tensor& cosh_() const { return detail::call_on(self(), "aten::cosh_", {self()}); }
  Tensor count_nonzero(IntArrayRef dim) const { return detail::call<Tensor>("aten::count_nonzero", {self(), dim}); }
  Tensor count_nonzero(std::optional<int64_t> dim = std::nullopt) const { return detail::call<Tensor>("aten::count_nonzero", {self(), dim}); }
  Tensor cov(int64_t correction = 1, const std::optional<Tensor>& fweights = {}, const std::optional<Tensor>& aweights = {}) const { return detail::call<Tensor>("aten::cov", {self(), {"correction", correction}, {"fweights", fweights}, {"aweights", aweights}}); }
  Tensor cross(const Tensor& other, std::optional<int64_t> dim = std::nullopt) const { return detail::call<Tensor>("aten::cross", {self(), other, dim}); }
  std::tuple<Tensor, Tensor> cummax(int64_t dim) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::cummax", {self(), dim}); }
  std::tuple<Tensor, Tensor> cummin(int64_t dim) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::cummin", {self(), dim}); }
  Tensor cumprod(int64_t dim, std::optional<ScalarType> dtype = std::nullopt) const { return detail::call<Tensor>("aten::cumprod", {self(), dim, {"dtype", dtype}}); }
  Tensor& cumprod_(int64_t dim, std::optional<ScalarType> dtype = std::nullopt) const { return detail::call_on(self(), "aten::cumprod_", {self(), dim, {"dtype", dtype}}); }
  Tensor cumsum(int64_t dim, std::optional<ScalarType> dtype = std::nullopt) const { return detail::call<Tensor>("aten::cumsum", {self(), dim, {"dtype", dtype}}); }
  Tensor& cumsum_(int64_t dim, std::optional<ScalarType> dtype = std::nullopt) const { return detail::call_on(self(), "aten::cumsum_", {self(), dim, {"dtype", dtype}}); }
  Tensor deg2rad() const { return detail::call<Tensor>("aten::deg2rad", {self()}); }
  Tensor& deg2rad_() const { return detail::call_on(self(), "aten::deg2rad_", {self()}); }
  Tensor dequantize() const { return detail::call<Tensor>("aten::dequantize", {self()}); }
  Tensor det() const { return detail::call<Tensor>("aten::det", {self()}); }
  Tensor detach() const { return detail::call<Tensor>("aten::detach", {self()}); }
  Tensor& detach_() const { return detail::call_on(self(), "aten::detach_", {self()}); }
  Tensor diag(int64_t diagonal = 0) const { return detail::call<Tensor>("aten::diag", {self(), diagonal}); }
  Tensor diag_embed(int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1) const { return detail::call<Tensor>("aten::diag_embed", {self(), offset, dim1, dim2}); }
  Tensor diagflat(int64_t offset = 0) const { return detail::call<Tensor>("aten::diagflat", {self(), offset}); }
  Tensor diagonal(int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1) const { return detail::call<Tensor>("aten::diagonal", {self(), offset, dim1, dim2}); }
  Tensor diagonal_scatter(const Tensor& src, int64_t offset = 0, int64_t dim1 = 0, int64_t dim2 = 1) const { return detail::call<Tensor>("aten::diagonal_scatter", {self(), src, offset, dim1, dim2}); }
  Tensor diff(int64_t n = 1, int64_t dim = -1, const std::optional<Tensor>& prepend = {}, const std::optional<Tensor>& append = {}) const { return detail::call<Tensor>("aten::diff", {self(), n, dim, prepend, append}); }
  Tensor digamma() const { return detail::call<Tensor>("aten::digamma", {self()}); }
  Tensor& digamma_() const { return detail::call_on(self(), "aten::digamma_", {self()}); }
  int64_t dim() const { return detail::call<int64_t>("aten::dim", {self()}); }
  Tensor dist(const Tensor& other, const Scalar& p = 2) const { return detail::call<Tensor>("aten::dist", {self(), other, p}); }
  Tensor div(const Tensor& other) const { return detail::call<Tensor>("aten::div", {self(), other}); }
  Tensor div(const Tensor& other, std::optional<std::string_view> rounding_mode) const { return detail::call<Tensor>("aten::div", {self(), other, {"rounding_mode", rounding_mode}}); }
  Tensor div(const Scalar& other) const { return detail::call<Tensor>("aten::div", {self(), other}); }
  Tensor div(const Scalar& other, std::optional<std::string_view> rounding_mode) const { return detail::call<Tensor>("aten::div", {self(), other, {"rounding_mode", rounding_mode}}); }
  Tensor& div_(const Tensor& other) const { return detail::call_on(self(), "aten::div_", {self(), other}); }
  Tensor& div_(const Tensor& other, std::optional<std::string_view> rounding_mode) const { return detail::call_on(self(), "aten::div_", {self(), other, {"rounding_mode", rounding_mode}}); }
  Tensor& div_(const Scalar& other) const { return detail::call_on(self(), "aten::div_", {self(), other}); }
  Tensor& div_(const Scalar& other, std::optional<std::string_view> rounding_mode) const { return detail::call_on(self(), "aten::div_", {self(), other, {"rounding_mode", rounding_mode}}); }
  Tensor divide(const Tensor& other) const { return detail::call<Tensor>("aten::divide", {self(), other}); }
  Tensor divide(const Scalar& other) const { return detail::call<Tensor>("aten::divide", {self(), other}); }
  Tensor divide(const Tensor& other, std::optional<std::string_view> rounding_mode) const { return detail::call<Tensor>("aten::divide", {self(), other, {"rounding_mode", rounding_mode}}); }
  Tensor divide(const Scalar& other, std::optional<std::string_view> rounding_mode) const { return detail::call<Tensor>("aten::divide", {self(), other, {"rounding_mode", rounding_mode}}); }
  Tensor& divide_(const Tensor& other) const { return detail::call_on(self(), "aten::divide_", {self(), other}); }
  Tensor& divide_(const Scalar& other) const { return detail::call_on(self(), "aten::divide_", {self(), other}); }
  Tensor& divide_(const Tensor& other, std::optional<std::string_view> rounding_mode) const { return detail::call_on(self(), "aten::divide_", {self(), other, {"rounding_mode", rounding_mode}}); }
  Tensor& divide_(const Scalar& other, std::optional<std::string_view> rounding_mode) const { return detail::call_on(self(), "aten::divide_", {self(), other, {"rounding_mode", rounding_mode}}); }
  Tensor dot(const Tensor& tensor) const { return detail::call<Tensor>("aten::dot", {self(), tensor}); }
  std::vector<Tensor> dsplit(int64_t sections) const { return detail::call<std::vector<Tensor>>("aten::dsplit", {self(), sections}); }
  std::vector<Tensor> dsplit(IntArrayRef indices) const { return detail::call<std::vector<Tensor>>("aten::dsplit", {self(), indices}); }
  Tensor eq(const Scalar& other) const { return detail::call<Tensor>("aten::eq", {self(), other}); }
  Tensor eq(const Tensor& other) const { return detail::call<Tensor>("aten::eq", {self(), other}); }
  Tensor& eq_(const Scalar& other) const { return detail::call_on(self(), "aten::eq_", {self(), other}); }
  Tensor& eq_(const Tensor& other) const { return detail::call_on(self(), "aten::eq_", {self(), other}); }
  bool equal(const Tensor& other) const { return detail::call<bool>("aten::equal", {self(), other}); }
  Tensor erf() const { return detail::call<Tensor>("aten::erf", {self()}); }
  Tensor& erf_() const { return detail::call_on(self(), "aten::erf_", {self()}); }
  Tensor erfc() const { return detail::call<Tensor>("aten::erfc", {self()}); }
  Tensor& erfc_() const { return detail::call_on(self(), "aten::erfc_", {self()}); }
  Tensor erfinv() const { return detail::call<Tensor>("aten::erfinv", {self()}); }
  Tensor& erfinv_() const { return detail::call_on(self(), "aten::erfinv_", {self()}); }
  Tensor exp() const { return detail::call<Tensor>("aten::exp", {self()}); }
  Tensor exp2() const { return detail::call<Tensor>("aten::exp2", {self()}); }
  Tensor& exp2_() const { return detail::call_on(self(), "aten::exp2_", {self()}); }
  Tensor& exp_() const { return detail::call_on(self(), "aten::exp_", {self()}); }
  Tensor expand(IntArrayRef size, bool implicit = false) const { return detail::call<Tensor>("aten::expand", {self(), size, {"implicit", implicit}}); }
  Tensor expand_as(const Tensor& other) const { return detail::call<Tensor>("aten::expand_as", {self(), other}); }
  Tensor expm1() const { return detail::call<Tensor>("aten::expm1", {self()}); }
  Tensor& expm1_() const { return detail::call_on(self(), "aten::expm1_", {self()}); }
  Tensor& exponential_(double lambd = 1, std::nullopt_t generator = std::nullopt) const { return detail::call_on(self(), "aten::exponential_", {self(), lambd, {"generator", generator}}); }
  Tensor& fill_(const Scalar& value) const { return detail::call_on(self(), "aten::fill_", {self(), value}); }
  Tensor& fill_(const Tensor& value) const { return detail::call_on(self(), "aten::fill_", {self(), value}); }
  Tensor& fill_diagonal_(const Scalar& fill_value, bool wrap = false) const { return detail::call_on(self(), "aten::fill_diagonal_", {self(), fill_value, wrap}); }
  Tensor fix() const { return detail::call<Tensor>("aten::fix", {self()}); }
  Tensor& fix_() const { return detail::call_on(self(), "aten::fix_", {self()}); }
  Tensor flatten(int64_t start_dim = 0, int64_t end_dim = -1) const { return detail::call<Tensor>("aten::flatten", {self(), start_dim, end_dim}); }
  Tensor flip(IntArrayRef dims) const { return detail::call<Tensor>("aten::flip", {self(), dims}); }
  Tensor fliplr() const { return detail::call<Tensor>("aten::fliplr", {self()}); }
  Tensor flipud() const { return detail::call<Tensor>("aten::flipud", {self()}); }
  Tensor float_power(const Tensor& exponent) const { return detail::call<Tensor>("aten::float_power", {self(), exponent}); }
  Tensor float_power(const Scalar& exponent) const { return detail::call<Tensor>("aten::float_power", {self(), exponent}); }
  Tensor& float_power_(const Scalar& exponent) const { return detail::call_on(self(), "aten::float_power_", {self(), exponent}); }
  Tensor& float_power_(const Tensor& exponent) const { return detail::call_on(self(), "aten::float_power_", {self(), exponent}); }
  Tensor floor() const { return detail::call<Tensor>("aten::floor", {self()}); }
  Tensor& floor_() const { return detail::call_on(self(), "aten::floor_", {self()}); }
  Tensor floor_divide(const Tensor& other) const { return detail::call<Tensor>("aten::floor_divide", {self(), other}); }
  Tensor floor_divide(const Scalar& other) const { return detail::call<Tensor>("aten::floor_divide", {self(), other}); }
  Tensor& floor_divide_(const Tensor& other) const { return detail::call_on(self(), "aten::floor_divide_", {self(), other}); }
  Tensor& floor_divide_(const Scalar& other) const { return detail::call_on(self(), "aten::floor_divide_", {self(), other}); }
  Tensor fmax(const Tensor& other) const { return detail::call<Tensor>("aten::fmax", {self(), other}); }
  Tensor fmin(const Tensor& other) const { return detail::call<Tensor>("aten::fmin", {self(), other}); }
  Tensor fmod(const Scalar& other) const { return detail::call<Tensor>("aten::fmod", {self(), other}); }
  Tensor fmod(const Tensor& other) const { return detail::call<Tensor>("aten::fmod", {self(), other}); }
  Tensor& fmod_(const Scalar& other) const { return detail::call_on(self(), "aten::fmod_", {self(), other}); }
  Tensor& fmod_(const Tensor& other) const { return detail::call_on(self(), "aten::fmod_", {self(), other}); }
  Tensor frac() const { return detail::call<Tensor>("aten::frac", {self()}); }
  Tensor& frac_() const { return detail::call_on(self(), "aten::frac_", {self()}); }
  std::tuple<Tensor, Tensor> frexp() const { return detail::call<std::tuple<Tensor, Tensor>>("aten::frexp", {self()}); }
  Tensor gather(int64_t dim, const Tensor& index, bool sparse_grad = false) const { return detail::call<Tensor>("aten::gather", {self(), dim, index, {"sparse_grad", sparse_grad}}); }
  Tensor gcd(const Tensor& other) const { return detail::call<Tensor>("aten::gcd", {self(), other}); }
  Tensor& gcd_(const Tensor& other) const { return detail::call_on(self(), "aten::gcd_", {self(), other}); }
  Tensor ge(const Scalar& other) const { return detail::call<Tensor>("aten::ge", {self(), other}); }
  Tensor ge(const Tensor& other) const { return detail::call<Tensor>("aten::ge", {self(), other}); }
  Tensor& ge_(const Scalar& other) const { return detail::call_on(self(), "aten::ge_", {self(), other}); }
  Tensor& ge_(const Tensor& other) const { return detail::call_on(self(), "aten::ge_", {self(), other}); }
  Tensor& geometric_(double p, std::nullopt_t generator = std::nullopt) const { return detail::call_on(self(), "aten::geometric_", {self(), p, {"generator", generator}}); }
  std::tuple<Tensor, Tensor> geqrf() const { return detail::call<std::tuple<Tensor, Tensor>>("aten::geqrf", {self()}); }
  Tensor ger(const Tensor& vec2) const { return detail::call<Tensor>("aten::ger", {self(), vec2}); }
  int64_t get_device() const { return detail::call<int64_t>("aten::get_device", {self()}); }
  Tensor greater(const Scalar& other) const { return detail::call<Tensor>("aten::greater", {self(), other}); }
  Tensor greater(const Tensor& other) const { return detail::call<Tensor>("aten::greater", {self(), other}); }
  Tensor& greater_(const Scalar& other) const { return detail::call_on(self(), "aten::greater_", {self(), other}); }
  Tensor& greater_(const Tensor& other) const { return detail::call_on(self(), "aten::greater_", {self(), other}); }
  Tensor greater_equal(const Scalar& other) const { return detail::call<Tensor>("aten::greater_equal", {self(), other}); }
  Tensor greater_equal(const Tensor& other) const { return detail::call<Tensor>("aten::greater_equal", {self(), other}); }
  Tensor& greater_equal_(const Scalar& other) const { return detail::call_on(self(), "aten::greater_equal_", {self(), other}); }
  Tensor& greater_equal_(const Tensor& other) const { return detail::call_on(self(), "aten::greater_equal_", {self(), other}); }
  Tensor gt(const Scalar& other) const { return detail::call<Tensor>("aten::gt", {self(), other}); }
  Tensor gt(const Tensor& other) const { return detail::call<Tensor>("aten::gt", {self(), other}); }
  Tensor& gt_(const Scalar& other) const { return detail::call_on(self(), "aten::gt_", {self(), other}); }
  Tensor& gt_(const Tensor& other) const { return detail::call_on(self(), "aten::gt_", {self(), other}); }
  Tensor hardshrink(const Scalar& lambd = 0.5) const { return detail::call<Tensor>("aten::hardshrink", {self(), lambd}); }
  Tensor hardshrink_backward(const Tensor& grad_out, const Scalar& lambd) const { return detail::call<Tensor>("aten::hardshrink_backward", {grad_out, self(), lambd}); }
  Tensor heaviside(const Tensor& values) const { return detail::call<Tensor>("aten::heaviside", {self(), values}); }
  Tensor& heaviside_(const Tensor& values) const { return detail::call_on(self(), "aten::heaviside_", {self(), values}); }
  Tensor histc(int64_t bins = 100, const Scalar& min = 0, const Scalar& max = 0) const { return detail::call<Tensor>("aten::histc", {self(), bins, min, max}); }
  std::tuple<Tensor, Tensor> histogram(const Tensor& bins, const std::optional<Tensor>& weight = {}, bool density = false) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::histogram", {self(), bins, {"weight", weight}, {"density", density}}); }
  std::tuple<Tensor, Tensor> histogram(int64_t bins = 100, std::optional<ArrayRef<double>> range = std::nullopt, const std::optional<Tensor>& weight = {}, bool density = false) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::histogram", {self(), bins, {"range", range}, {"weight", weight}, {"density", density}}); }
  std::vector<Tensor> hsplit(int64_t sections) const { return detail::call<std::vector<Tensor>>("aten::hsplit", {self(), sections}); }
  std::vector<Tensor> hsplit(IntArrayRef indices) const { return detail::call<std::vector<Tensor>>("aten::hsplit", {self(), indices}); }
  Tensor hypot(const Tensor& other) const { return detail::call<Tensor>("aten::hypot", {self(), other}); }
  Tensor& hypot_(const Tensor& other) const { return detail::call_on(self(), "aten::hypot_", {self(), other}); }
  Tensor i0() const { return detail::call<Tensor>("aten::i0", {self()}); }
  Tensor& i0_() const { return detail::call_on(self(), "aten::i0_", {self()}); }
  Tensor igamma(const Tensor& other) const { return detail::call<Tensor>("aten::igamma", {self(), other}); }
  Tensor& igamma_(const Tensor& other) const { return detail::call_on(self(), "aten::igamma_", {self(), other}); }
  Tensor igammac(const Tensor& other) const { return detail::call<Tensor>("aten::igammac", {self(), other}); }
  Tensor& igammac_(const Tensor& other) const { return detail::call_on(self(), "aten::igammac_", {self(), other}); }
  Tensor index(ArrayRef<std::optional<Tensor>> indices) const { return detail::call<Tensor>("aten::index", {self(), indices}); }
  Tensor index_add(int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha = 1) const { return detail::call<Tensor>("aten::index_add", {self(), dim, index, source, {"alpha", alpha}}); }
  Tensor& index_add_(int64_t dim, const Tensor& index, const Tensor& source, const Scalar& alpha = 1) const { return detail::call_on(self(), "aten::index_add_", {self(), dim, index, source, {"alpha", alpha}}); }
  Tensor index_copy(int64_t dim, const Tensor& index, const Tensor& source) const { return detail::call<Tensor>("aten::index_copy", {self(), dim, index, source}); }
  Tensor& index_copy_(int64_t dim, const Tensor& index, const Tensor& source) const { return detail::call_on(self(), "aten::index_copy_", {self(), dim, index, source}); }
  Tensor index_fill(int64_t dim, const Tensor& index, const Scalar& value) const { return detail::call<Tensor>("aten::index_fill", {self(), dim, index, value}); }
  Tensor index_fill(int64_t dim, const Tensor& index, const Tensor& value) const { return detail::call<Tensor>("aten::index_fill", {self(), dim, index, value}); }
  Tensor& index_fill_(int64_t dim, const Tensor& index, const Scalar& value) const { return detail::call_on(self(), "aten::index_fill_", {self(), dim, index, value}); }
  Tensor& index_fill_(int64_t dim, const Tensor& index, const Tensor& value) const { return detail::call_on(self(), "aten::index_fill_", {self(), dim, index, value}); }
  Tensor index_put(ArrayRef<std::optional<Tensor>> indices, const Tensor& values, bool accumulate = false) const { return detail::call<Tensor>("aten::index_put", {self(), indices, values, accumulate}); }
  Tensor& index_put_(ArrayRef<std::optional<Tensor>> indices, const Tensor& values, bool accumulate = false) const { return detail::call_on(self(), "aten::index_put_", {self(), indices, values, accumulate}); }
  Tensor index_reduce(int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce, bool include_self = true) const { return detail::call<Tensor>("aten::index_reduce", {self(), dim, index, source, reduce, {"include_self", include_self}}); }
  Tensor& index_reduce_(int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce, bool include_self = true) const { return detail::call_on(self(), "aten::index_reduce_", {self(), dim, index, source, reduce, {"include_self", include_self}}); }
  Tensor index_select(int64_t dim, const Tensor& index) const { return detail::call<Tensor>("aten::index_select", {self(), dim, index}); }
  Tensor inner(const Tensor& other) const { return detail::call<Tensor>("aten::inner", {self(), other}); }
  Tensor int_repr() const { return detail::call<Tensor>("aten::int_repr", {self()}); }
  Tensor inverse() const { return detail::call<Tensor>("aten::inverse", {self()}); }
  bool is_complex() const { return detail::call<bool>("aten::is_complex", {self()}); }
  bool is_conj() const { return detail::call<bool>("aten::is_conj", {self()}); }
  bool is_contiguous() const { return detail::call<bool>("aten::is_contiguous", {self()}); }
  bool is_contiguous(MemoryFormat memory_format) const { return detail::call<bool>("aten::is_contiguous", {self(), memory_format}); }
  bool is_floating_point() const { return detail::call<bool>("aten::is_floating_point", {self()}); }
  bool is_leaf() const { return detail::call<bool>("aten::is_leaf", {self()}); }
  bool is_neg() const { return detail::call<bool>("aten::is_neg", {self()}); }
  bool is_nonzero() const { return detail::call<bool>("aten::is_nonzero", {self()}); }
  bool is_same_size(const Tensor& other) const { return detail::call<bool>("aten::is_same_size", {self(), other}); }
  bool is_signed() const { return detail::call<bool>("aten::is_signed", {self()}); }
  Tensor isclose(const Tensor& other, double rtol = 1e-05, double atol = 1e-08, bool equal_nan = false) const { return detail::call<Tensor>("aten::isclose", {self(), other, rtol, atol, equal_nan}); }
  Tensor isfinite() const { return detail::call<Tensor>("aten::isfinite", {self()}); }
  Tensor isinf() const { return detail::call<Tensor>("aten::isinf", {self()}); }
  Tensor isnan() const { return detail::call<Tensor>("aten::isnan", {self()}); }
  Tensor isneginf() const { return detail::call<Tensor>("aten::isneginf", {self()}); }
  Tensor isposinf() const { return detail::call<Tensor>("aten::isposinf", {self()}); }
  Tensor isreal() const { return detail::call<Tensor>("aten::isreal", {self()}); }
  Tensor istft(int64_t n_fft, std::optional<int64_t> hop_length = std::nullopt, std::optional<int64_t> win_length = std::nullopt, const std::optional<Tensor>& window = {}, bool center = true, bool normalized = false, std::optional<bool> onesided = std::nullopt, std::optional<int64_t> length = std::nullopt, bool return_complex = false) const { return detail::call<Tensor>("aten::istft", {self(), n_fft, hop_length, win_length, window, center, normalized, onesided, length, return_complex}); }
  Scalar item() const { return detail::call<Scalar>("aten::item", {self()}); }
  Tensor kron(const Tensor& other) const { return detail::call<Tensor>("aten::kron", {self(), other}); }
  std::tuple<Tensor, Tensor> kthvalue(int64_t k, int64_t dim = -1, bool keepdim = false) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::kthvalue", {self(), k, dim, keepdim}); }
  Tensor lcm(const Tensor& other) const { return detail::call<Tensor>("aten::lcm", {self(), other}); }
  Tensor& lcm_(const Tensor& other) const { return detail::call_on(self(), "aten::lcm_", {self(), other}); }
  Tensor ldexp(const Tensor& other) const { return detail::call<Tensor>("aten::ldexp", {self(), other}); }
  Tensor& ldexp_(const Tensor& other) const { return detail::call_on(self(), "aten::ldexp_", {self(), other}); }
  Tensor le(const Scalar& other) const { return detail::call<Tensor>("aten::le", {self(), other}); }
  Tensor le(const Tensor& other) const { return detail::call<Tensor>("aten::le", {self(), other}); }
  Tensor& le_(const Scalar& other) const { return detail::call_on(self(), "aten::le_", {self(), other}); }
  Tensor& le_(const Tensor& other) const { return detail::call_on(self(), "aten::le_", {self(), other}); }
  Tensor lerp(const Tensor& end, const Scalar& weight) const { return detail::call<Tensor>("aten::lerp", {self(), end, weight}); }
  Tensor lerp(const Tensor& end, const Tensor& weight) const { return detail::call<Tensor>("aten::lerp", {self(), end, weight}); }
  Tensor& lerp_(const Tensor& end, const Scalar& weight) const { return detail::call_on(self(), "aten::lerp_", {self(), end, weight}); }
  Tensor& lerp_(const Tensor& end, const Tensor& weight) const { return detail::call_on(self(), "aten::lerp_", {self(), end, weight}); }
  Tensor less(const Scalar& other) const { return detail::call<Tensor>("aten::less", {self(), other}); }
  Tensor less(const Tensor& other) const { return detail::call<Tensor>("aten::less", {self(), other}); }
  Tensor& less_(const Scalar& other) const { return detail::call_on(self(), "aten::less_", {self(), other}); }
  Tensor& less_(const Tensor& other) const { return detail::call_on(self(), "aten::less_", {self(), other}); }
  Tensor less_equal(const Scalar& other) const { return detail::call<Tensor>("aten::less_equal", {self(), other}); }
  Tensor less_equal(const Tensor& other) const { return detail::call<Tensor>("aten::less_equal", {self(), other}); }
  Tensor& less_equal_(const Scalar& other) const { return detail::call_on(self(), "aten::less_equal_", {self(), other}); }
  Tensor& less_equal_(const Tensor& other) const { return detail::call_on(self(), "aten::less_equal_", {self(), other}); }
  Tensor lgamma() const { return detail::call<Tensor>("aten::lgamma", {self()}); }
  Tensor& lgamma_() const { return detail::call_on(self(), "aten::lgamma_", {self()}); }
  Tensor log() const { return detail::call<Tensor>("aten::log", {self()}); }
  Tensor log10() const { return detail::call<Tensor>("aten::log10", {self()}); }
  Tensor& log10_() const { return detail::call_on(self(), "aten::log10_", {self()}); }
  Tensor log1p() const { return detail::call<Tensor>("aten::log1p", {self()}); }
  Tensor& log1p_() const { return detail::call_on(self(), "aten::log1p_", {self()}); }
  Tensor log2() const { return detail::call<Tensor>("aten::log2", {self()}); }
  Tensor& log2_() const { return detail::call_on(self(), "aten::log2_", {self()}); }
  Tensor& log_() const { return detail::call_on(self(), "aten::log_", {self()}); }
  Tensor& log_normal_(double mean = 1, double std = 2, std::nullopt_t generator = std::nullopt) const { return detail::call_on(self(), "aten::log_normal_", {self(), mean, std, {"generator", generator}}); }
  Tensor log_softmax(int64_t dim, std::optional<ScalarType> dtype = std::nullopt) const { return detail::call<Tensor>("aten::log_softmax", {self(), dim, dtype}); }
  Tensor logaddexp(const Tensor& other) const { return detail::call<Tensor>("aten::logaddexp", {self(), other}); }
  Tensor logaddexp2(const Tensor& other) const { return detail::call<Tensor>("aten::logaddexp2", {self(), other}); }
  Tensor logcumsumexp(int64_t dim) const { return detail::call<Tensor>("aten::logcumsumexp", {self(), dim}); }
  Tensor logdet() const { return detail::call<Tensor>("aten::logdet", {self()}); }
  Tensor logical_and(const Tensor& other) const { return detail::call<Tensor>("aten::logical_and", {self(), other}); }
  Tensor& logical_and_(const Tensor& other) const { return detail::call_on(self(), "aten::logical_and_", {self(), other}); }
  Tensor logical_not() const { return detail::call<Tensor>("aten::logical_not", {self()}); }
  Tensor& logical_not_() const { return detail::call_on(self(), "aten::logical_not_", {self()}); }
  Tensor logical_or(const Tensor& other) const { return detail::call<Tensor>("aten::logical_or", {self(), other}); }
  Tensor& logical_or_(const Tensor& other) const { return detail::call_on(self(), "aten::logical_or_", {self(), other}); }
  Tensor logical_xor(const Tensor& other) const { return detail::call<Tensor>("aten::logical_xor", {self(), other}); }
  Tensor& logical_xor_(const Tensor& other) const { return detail::call_on(self(), "aten::logical_xor_", {self(), other}); }
  Tensor logit(std::optional<double> eps = std::nullopt) const { return detail::call<Tensor>("aten::logit", {self(), eps}); }
  Tensor& logit_(std::optional<double> eps = std::nullopt) const { return detail::call_on(self(), "aten::logit_", {self(), eps}); }
  Tensor logsumexp(IntArrayRef dim, bool keepdim = false) const { return detail::call<Tensor>("aten::logsumexp", {self(), dim, keepdim}); }
  Tensor lt(const Scalar& other) const { return detail::call<Tensor>("aten::lt", {self(), other}); }
  Tensor lt(const Tensor& other) const { return detail::call<Tensor>("aten::lt", {self(), other}); }
  Tensor& lt_(const Scalar& other) const { return detail::call_on(self(), "aten::lt_", {self(), other}); }
  Tensor& lt_(const Tensor& other) const { return detail::call_on(self(), "aten::lt_", {self(), other}); }
  Tensor lu_solve(const Tensor& LU_data, const Tensor& LU_pivots) const { return detail::call<Tensor>("aten::lu_solve", {self(), LU_data, LU_pivots}); }
  Tensor mH() const { return detail::call<Tensor>("aten::mH", {self()}); }
  Tensor mT() const { return detail::call<Tensor>("aten::mT", {self()}); }
  Tensor masked_fill(const Tensor& mask, const Scalar& value) const { return detail::call<Tensor>("aten::masked_fill", {self(), mask, value}); }
  Tensor masked_fill(const Tensor& mask, const Tensor& value) const { return detail::call<Tensor>("aten::masked_fill", {self(), mask, value}); }
  Tensor& masked_fill_(const Tensor& mask, const Scalar& value) const { return detail::call_on(self(), "aten::masked_fill_", {self(), mask, value}); }
  Tensor& masked_fill_(const Tensor& mask, const Tensor& value) const { return detail::call_on(self(), "aten::masked_fill_", {self(), mask, value}); }
  Tensor masked_scatter(const Tensor& mask, const Tensor& source) const { return detail::call<Tensor>("aten::masked_scatter", {self(), mask, source}); }
  Tensor& masked_scatter_(const Tensor& mask, const Tensor& source) const { return detail::call_on(self(), "aten::masked_scatter_", {self(), mask, source}); }
  Tensor masked_select(const Tensor& mask) const { return detail::call<Tensor>("aten::masked_select", {self(), mask}); }
  Tensor matmul(const Tensor& other) const { return detail::call<Tensor>("aten::matmul", {self(), other}); }
  Tensor matrix_H() const { return detail::call<Tensor>("aten::matrix_H", {self()}); }
  Tensor matrix_exp() const { return detail::call<Tensor>("aten::matrix_exp", {self()}); }
  Tensor matrix_power(int64_t n) const { return detail::call<Tensor>("aten::matrix_power", {self(), n}); }
  std::tuple<Tensor, Tensor> max(int64_t dim, bool keepdim = false) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::max", {self(), dim, keepdim}); }
  Tensor max() const { return detail::call<Tensor>("aten::max", {self()}); }
  Tensor max(const Tensor& other) const { return detail::call<Tensor>("aten::max", {self(), other}); }
  Tensor maximum(const Tensor& other) const { return detail::call<Tensor>("aten::maximum", {self(), other}); }
  Tensor mean(std::optional<ScalarType> dtype = std::nullopt) const { return detail::call<Tensor>("aten::mean", {self(), {"dtype", dtype}}); }
  Tensor mean(OptionalIntArrayRef dim, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) const { return detail::call<Tensor>("aten::mean", {self(), dim, keepdim, {"dtype", dtype}}); }
  Tensor median() const { return detail::call<Tensor>("aten::median", {self()}); }
  std::tuple<Tensor, Tensor> median(int64_t dim, bool keepdim = false) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::median", {self(), dim, keepdim}); }
  std::tuple<Tensor, Tensor> min(int64_t dim, bool keepdim = false) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::min", {self(), dim, keepdim}); }
  Tensor min() const { return detail::call<Tensor>("aten::min", {self()}); }
  Tensor min(const Tensor& other) const { return detail::call<Tensor>("aten::min", {self(), other}); }
  Tensor minimum(const Tensor& other) const { return detail::call<Tensor>("aten::minimum", {self(), other}); }
  Tensor mm(const Tensor& mat2) const { return detail::call<Tensor>("aten::mm", {self(), mat2}); }
  std::tuple<Tensor, Tensor> mode(int64_t dim = -1, bool keepdim = false) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::mode", {self(), dim, keepdim}); }
  Tensor moveaxis(IntArrayRef source, IntArrayRef destination) const { return detail::call<Tensor>("aten::moveaxis", {self(), source, destination}); }
  Tensor moveaxis(int64_t source, int64_t destination) const { return detail::call<Tensor>("aten::moveaxis", {self(), source, destination}); }
  Tensor movedim(IntArrayRef source, IntArrayRef destination) const { return detail::call<Tensor>("aten::movedim", {self(), source, destination}); }
  Tensor movedim(int64_t source, int64_t destination) const { return detail::call<Tensor>("aten::movedim", {self(), source, destination}); }
  Tensor msort() const { return detail::call<Tensor>("aten::msort", {self()}); }
  Tensor mul(const Tensor& other) const { return detail::call<Tensor>("aten::mul", {self(), other}); }
  Tensor mul(const Scalar& other) const { return detail::call<Tensor>("aten::mul", {self(), other}); }
  Tensor& mul_(const Tensor& other) const { return detail::call_on(self(), "aten::mul_", {self(), other}); }
  Tensor& mul_(const Scalar& other) const { return detail::call_on(self(), "aten::mul_", {self(), other}); }
  Tensor multinomial(int64_t num_samples, bool replacement = false, std::nullopt_t generator = std::nullopt) const { return detail::call<Tensor>("aten::multinomial", {self(), num_samples, replacement, {"generator", generator}}); }
  Tensor multiply(const Tensor& other) const { return detail::call<Tensor>("aten::multiply", {self(), other}); }
  Tensor multiply(const Scalar& other) const { return detail::call<Tensor>("aten::multiply", {self(), other}); }
  Tensor& multiply_(const Tensor& other) const { return detail::call_on(self(), "aten::multiply_", {self(), other}); }
  Tensor& multiply_(const Scalar& other) const { return detail::call_on(self(), "aten::multiply_", {self(), other}); }
  Tensor mv(const Tensor& vec) const { return detail::call<Tensor>("aten::mv", {self(), vec}); }
  Tensor mvlgamma(int64_t p) const { return detail::call<Tensor>("aten::mvlgamma", {self(), p}); }
  Tensor& mvlgamma_(int64_t p) const { return detail::call_on(self(), "aten::mvlgamma_", {self(), p}); }
  Tensor nan_to_num(std::optional<double> nan = std::nullopt, std::optional<double> posinf = std::nullopt, std::optional<double> neginf = std::nullopt) const { return detail::call<Tensor>("aten::nan_to_num", {self(), nan, posinf, neginf}); }
  Tensor& nan_to_num_(std::optional<double> nan = std::nullopt, std::optional<double> posinf = std::nullopt, std::optional<double> neginf = std::nullopt) const { return detail::call_on(self(), "aten::nan_to_num_", {self(), nan, posinf, neginf}); }
  Tensor nanmean(OptionalIntArrayRef dim = std::nullopt, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) const { return detail::call<Tensor>("aten::nanmean", {self(), dim, keepdim, {"dtype", dtype}}); }
  Tensor nanmedian() const { return detail::call<Tensor>("aten::nanmedian", {self()}); }
  std::tuple<Tensor, Tensor> nanmedian(int64_t dim, bool keepdim = false) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::nanmedian", {self(), dim, keepdim}); }
  Tensor nanquantile(const Tensor& q, std::optional<int64_t> dim = std::nullopt, bool keepdim = false, std::string_view interpolation = "linear") const { return detail::call<Tensor>("aten::nanquantile", {self(), q, dim, keepdim, {"interpolation", interpolation}}); }
  Tensor nanquantile(double q, std::optional<int64_t> dim = std::nullopt, bool keepdim = false, std::string_view interpolation = "linear") const { return detail::call<Tensor>("aten::nanquantile", {self(), q, dim, keepdim, {"interpolation", interpolation}}); }
  Tensor nansum(OptionalIntArrayRef dim = std::nullopt, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) const { return detail::call<Tensor>("aten::nansum", {self(), dim, keepdim, {"dtype", dtype}}); }
  Tensor narrow(int64_t dim, int64_t start, int64_t length) const { return detail::call<Tensor>("aten::narrow", {self(), dim, start, length}); }
  Tensor narrow(int64_t dim, const Tensor& start, int64_t length) const { return detail::call<Tensor>("aten::narrow", {self(), dim, start, length}); }
  Tensor narrow_copy(int64_t dim, int64_t start, int64_t length) const { return detail::call<Tensor>("aten::narrow_copy", {self(), dim, start, length}); }
  Tensor ne(const Scalar& other) const { return detail::call<Tensor>("aten::ne", {self(), other}); }
  Tensor ne(const Tensor& other) const { return detail::call<Tensor>("aten::ne", {self(), other}); }
  Tensor& ne_(const Scalar& other) const { return detail::call_on(self(), "aten::ne_", {self(), other}); }
  Tensor& ne_(const Tensor& other) const { return detail::call_on(self(), "aten::ne_", {self(), other}); }
  Tensor neg() const { return detail::call<Tensor>("aten::neg", {self()}); }
  Tensor& neg_() const { return detail::call_on(self(), "aten::neg_", {self()}); }
  Tensor negative() const { return detail::call<Tensor>("aten::negative", {self()}); }
  Tensor& negative_() const { return detail::call_on(self(), "aten::negative_", {self()}); }
  Tensor new_empty(IntArrayRef size, const TensorOptions& options = {}) const { return detail::call<Tensor>("aten::new_empty", {self(), size, {"options", options}}); }
  Tensor new_empty_strided(IntArrayRef size, IntArrayRef stride, const TensorOptions& options = {}) const { return detail::call<Tensor>("aten::new_empty_strided", {self(), size, stride, {"options", options}}); }
  Tensor new_full(IntArrayRef size, const Scalar& fill_value, const TensorOptions& options = {}) const { return detail::call<Tensor>("aten::new_full", {self(), size, fill_value, {"options", options}}); }
  Tensor new_ones(IntArrayRef size, const TensorOptions& options = {}) const { return detail::call<Tensor>("aten::new_ones", {self(), size, {"options", options}}); }
  Tensor new_zeros(IntArrayRef size, const TensorOptions& options = {}) const { return detail::call<Tensor>("aten::new_zeros", {self(), size, {"options", options}}); }
  Tensor nextafter(const Tensor& other) const { return detail::call<Tensor>("aten::nextafter", {self(), other}); }
  Tensor& nextafter_(const Tensor& other) const { return detail::call_on(self(), "aten::nextafter_", {self(), other}); }
  Tensor nonzero() const { return detail::call<Tensor>("aten::nonzero", {self()}); }
  std::vector<Tensor> nonzero_numpy() const { return detail::call<std::vector<Tensor>>("aten::nonzero_numpy", {self()}); }
  Tensor nonzero_static(int64_t size, int64_t fill_value = -1) const { return detail::call<Tensor>("aten::nonzero_static", {self(), {"size", size}, {"fill_value", fill_value}}); }
  Tensor norm(const std::optional<Scalar>& p, ScalarType dtype) const { return detail::call<Tensor>("aten::norm", {self(), p, {"dtype", dtype}}); }
  Tensor norm(const Scalar& p = 2) const { return detail::call<Tensor>("aten::norm", {self(), p}); }
  Tensor norm(const std::optional<Scalar>& p, IntArrayRef dim, bool keepdim, ScalarType dtype) const { return detail::call<Tensor>("aten::norm", {self(), p, dim, keepdim, {"dtype", dtype}}); }
  Tensor norm(const std::optional<Scalar>& p, IntArrayRef dim, bool keepdim = false) const { return detail::call<Tensor>("aten::norm", {self(), p, dim, keepdim}); }
  Tensor& normal_(double mean = 0, double std = 1, std::nullopt_t generator = std::nullopt) const { return detail::call_on(self(), "aten::normal_", {self(), mean, std, {"generator", generator}}); }
  Tensor not_equal(const Scalar& other) const { return detail::call<Tensor>("aten::not_equal", {self(), other}); }
  Tensor not_equal(const Tensor& other) const { return detail::call<Tensor>("aten::not_equal", {self(), other}); }
  Tensor& not_equal_(const Scalar& other) const { return detail::call_on(self(), "aten::not_equal_", {self(), other}); }
  Tensor& not_equal_(const Tensor& other) const { return detail::call_on(self(), "aten::not_equal_", {self(), other}); }
  int64_t numel() const { return detail::call<int64_t>("aten::numel", {self()}); }
  Tensor numpy_T() const { return detail::call<Tensor>("aten::numpy_T", {self()}); }
  Tensor orgqr(const Tensor& input2) const { return detail::call<Tensor>("aten::orgqr", {self(), input2}); }
  Tensor ormqr(const Tensor& input2, const Tensor& input3, bool left = true, bool transpose = false) const { return detail::call<Tensor>("aten::ormqr", {self(), input2, input3, left, transpose}); }
  Tensor outer(const Tensor& vec2) const { return detail::call<Tensor>("aten::outer", {self(), vec2}); }
  Tensor permute(IntArrayRef dims) const { return detail::call<Tensor>("aten::permute", {self(), dims}); }
  Tensor pinverse(double rcond = 1e-15) const { return detail::call<Tensor>("aten::pinverse", {self(), rcond}); }
  Tensor polygamma(int64_t n) const { return detail::call<Tensor>("aten::polygamma", {n, self()}); }
  Tensor& polygamma_(int64_t n) const { return detail::call_on(self(), "aten::polygamma_", {self(), n}); }
  Tensor positive() const { return detail::call<Tensor>("aten::positive", {self()}); }
  Tensor pow(const Tensor& exponent) const { return detail::call<Tensor>("aten::pow", {self(), exponent}); }
  Tensor pow(const Scalar& exponent) const { return detail::call<Tensor>("aten::pow", {self(), exponent}); }
  Tensor& pow_(const Scalar& exponent) const { return detail::call_on(self(), "aten::pow_", {self(), exponent}); }
  Tensor& pow_(const Tensor& exponent) const { return detail::call_on(self(), "aten::pow_", {self(), exponent}); }
  Tensor prelu(const Tensor& weight) const { return detail::call<Tensor>("aten::prelu", {self(), weight}); }
  Tensor prod(std::optional<ScalarType> dtype = std::nullopt) const { return detail::call<Tensor>("aten::prod", {self(), {"dtype", dtype}}); }
  Tensor prod(int64_t dim, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) const { return detail::call<Tensor>("aten::prod", {self(), dim, keepdim, {"dtype", dtype}}); }
  Tensor put(const Tensor& index, const Tensor& source, bool accumulate = false) const { return detail::call<Tensor>("aten::put", {self(), index, source, accumulate}); }
  Tensor& put_(const Tensor& index, const Tensor& source, bool accumulate = false) const { return detail::call_on(self(), "aten::put_", {self(), index, source, accumulate}); }
  int64_t q_per_channel_axis() const { return detail::call<int64_t>("aten::q_per_channel_axis", {self()}); }
  Tensor q_per_channel_scales() const { return detail::call<Tensor>("aten::q_per_channel_scales", {self()}); }
  Tensor q_per_channel_zero_points() const { return detail::call<Tensor>("aten::q_per_channel_zero_points", {self()}); }
  double q_scale() const { return detail::call<double>("aten::q_scale", {self()}); }
  int64_t q_zero_point() const { return detail::call<int64_t>("aten::q_zero_point", {self()}); }
  std::tuple<Tensor, Tensor> qr(bool some = true) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::qr", {self(), some}); }
  Tensor quantile(const Tensor& q, std::optional<int64_t> dim = std::nullopt, bool keepdim = false, std::string_view interpolation = "linear") const { return detail::call<Tensor>("aten::quantile", {self(), q, dim, keepdim, {"interpolation", interpolation}}); }
  Tensor quantile(double q, std::optional<int64_t> dim = std::nullopt, bool keepdim = false, std::string_view interpolation = "linear") const { return detail::call<Tensor>("aten::quantile", {self(), q, dim, keepdim, {"interpolation", interpolation}}); }
  Tensor rad2deg() const { return detail::call<Tensor>("aten::rad2deg", {self()}); }
  Tensor& rad2deg_() const { return detail::call_on(self(), "aten::rad2deg_", {self()}); }
  Tensor& random_(int64_t from, std::optional<int64_t> to, std::nullopt_t generator = std::nullopt) const { return detail::call_on(self(), "aten::random_", {self(), from, to, {"generator", generator}}); }
  Tensor& random_(int64_t to, std::nullopt_t generator = std::nullopt) const { return detail::call_on(self(), "aten::random_", {self(), to, {"generator", generator}}); }
  Tensor& random_(std::nullopt_t generator = std::nullopt) const { return detail::call_on(self(), "aten::random_", {self(), {"generator", generator}}); }
  Tensor ravel() const { return detail::call<Tensor>("aten::ravel", {self()}); }
  Tensor reciprocal() const { return detail::call<Tensor>("aten::reciprocal", {self()}); }
  Tensor& reciprocal_() const { return detail::call_on(self(), "aten::reciprocal_", {self()}); }
  Tensor relu() const { return detail::call<Tensor>("aten::relu", {self()}); }
  Tensor& relu_() const { return detail::call_on(self(), "aten::relu_", {self()}); }
  Tensor remainder(const Scalar& other) const { return detail::call<Tensor>("aten::remainder", {self(), other}); }
  Tensor remainder(const Tensor& other) const { return detail::call<Tensor>("aten::remainder", {self(), other}); }
  Tensor& remainder_(const Scalar& other) const { return detail::call_on(self(), "aten::remainder_", {self(), other}); }
  Tensor& remainder_(const Tensor& other) const { return detail::call_on(self(), "aten::remainder_", {self(), other}); }
  Tensor renorm(const Scalar& p, int64_t dim, const Scalar& maxnorm) const { return detail::call<Tensor>("aten::renorm", {self(), p, dim, maxnorm}); }
  Tensor& renorm_(const Scalar& p, int64_t dim, const Scalar& maxnorm) const { return detail::call_on(self(), "aten::renorm_", {self(), p, dim, maxnorm}); }
  Tensor repeat(IntArrayRef repeats) const { return detail::call<Tensor>("aten::repeat", {self(), repeats}); }
  Tensor repeat_interleave(const Tensor& repeats, std::optional<int64_t> dim = std::nullopt, std::optional<int64_t> output_size = std::nullopt) const { return detail::call<Tensor>("aten::repeat_interleave", {self(), repeats, dim, {"output_size", output_size}}); }
  Tensor repeat_interleave(int64_t repeats, std::optional<int64_t> dim = std::nullopt, std::optional<int64_t> output_size = std::nullopt) const { return detail::call<Tensor>("aten::repeat_interleave", {self(), repeats, dim, {"output_size", output_size}}); }
  Tensor& requires_grad_(bool requires_grad = true) const { return detail::call_on(self(), "aten::requires_grad_", {self(), requires_grad}); }
  Tensor reshape(IntArrayRef shape) const { return detail::call<Tensor>("aten::reshape", {self(), shape}); }
  Tensor reshape_as(const Tensor& other) const { return detail::call<Tensor>("aten::reshape_as", {self(), other}); }
  Tensor& resize_(IntArrayRef size, std::optional<MemoryFormat> memory_format = std::nullopt) const { return detail::call_on(self(), "aten::resize_", {self(), size, {"memory_format", memory_format}}); }
  Tensor& resize_as_(const Tensor& the_template, std::optional<MemoryFormat> memory_format = std::nullopt) const { return detail::call_on(self(), "aten::resize_as_", {self(), the_template, {"memory_format", memory_format}}); }
  Tensor resolve_conj() const { return detail::call<Tensor>("aten::resolve_conj", {self()}); }
  Tensor resolve_neg() const { return detail::call<Tensor>("aten::resolve_neg", {self()}); }
  void retain_grad() const { return detail::call<void>("aten::retain_grad", {self()}); }
  bool retains_grad() const { return detail::call<bool>("aten::retains_grad", {self()}); }
  Tensor roll(IntArrayRef shifts, IntArrayRef dims = {}) const { return detail::call<Tensor>("aten::roll", {self(), shifts, dims}); }
  Tensor rot90(int64_t k = 1, IntArrayRef dims = {0,1}) const { return detail::call<Tensor>("aten::rot90", {self(), k, dims}); }
  Tensor round() const { return detail::call<Tensor>("aten::round", {self()}); }
  Tensor round(int64_t decimals) const { return detail::call<Tensor>("aten::round", {self(), {"decimals", decimals}}); }
  Tensor& round_() const { return detail::call_on(self(), "aten::round_", {self()}); }
  Tensor& round_(int64_t decimals) const { return detail::call_on(self(), "aten::round_", {self(), {"decimals", decimals}}); }
  Tensor rsqrt() const { return detail::call<Tensor>("aten::rsqrt", {self()}); }
  Tensor& rsqrt_() const { return detail::call_on(self(), "aten::rsqrt_", {self()}); }
  Tensor scatter(int64_t dim, const Tensor& index, const Tensor& src) const { return detail::call<Tensor>("aten::scatter", {self(), dim, index, src}); }
  Tensor scatter(int64_t dim, const Tensor& index, const Scalar& value) const { return detail::call<Tensor>("aten::scatter", {self(), dim, index, value}); }
  Tensor scatter(int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce) const { return detail::call<Tensor>("aten::scatter", {self(), dim, index, src, {"reduce", reduce}}); }
  Tensor scatter(int64_t dim, const Tensor& index, const Scalar& value, std::string_view reduce) const { return detail::call<Tensor>("aten::scatter", {self(), dim, index, value, {"reduce", reduce}}); }
  Tensor& scatter_(int64_t dim, const Tensor& index, const Tensor& src) const { return detail::call_on(self(), "aten::scatter_", {self(), dim, index, src}); }
  Tensor& scatter_(int64_t dim, const Tensor& index, const Scalar& value) const { return detail::call_on(self(), "aten::scatter_", {self(), dim, index, value}); }
  Tensor& scatter_(int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce) const { return detail::call_on(self(), "aten::scatter_", {self(), dim, index, src, {"reduce", reduce}}); }
  Tensor& scatter_(int64_t dim, const Tensor& index, const Scalar& value, std::string_view reduce) const { return detail::call_on(self(), "aten::scatter_", {self(), dim, index, value, {"reduce", reduce}}); }
  Tensor scatter_add(int64_t dim, const Tensor& index, const Tensor& src) const { return detail::call<Tensor>("aten::scatter_add", {self(), dim, index, src}); }
  Tensor& scatter_add_(int64_t dim, const Tensor& index, const Tensor& src) const { return detail::call_on(self(), "aten::scatter_add_", {self(), dim, index, src}); }
  Tensor scatter_reduce(int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce, bool include_self = true) const { return detail::call<Tensor>("aten::scatter_reduce", {self(), dim, index, src, reduce, {"include_self", include_self}}); }
  Tensor& scatter_reduce_(int64_t dim, const Tensor& index, const Tensor& src, std::string_view reduce, bool include_self = true) const { return detail::call_on(self(), "aten::scatter_reduce_", {self(), dim, index, src, reduce, {"include_self", include_self}}); }
  Tensor select(int64_t dim, int64_t index) const { return detail::call<Tensor>("aten::select", {self(), dim, index}); }
  Tensor select_scatter(const Tensor& src, int64_t dim, int64_t index) const { return detail::call<Tensor>("aten::select_scatter", {self(), src, dim, index}); }
  Tensor& set_(const Tensor& source) const { return detail::call_on(self(), "aten::set_", {self(), source}); }
  Tensor sgn() const { return detail::call<Tensor>("aten::sgn", {self()}); }
  Tensor& sgn_() const { return detail::call_on(self(), "aten::sgn_", {self()}); }
  Tensor sigmoid() const { return detail::call<Tensor>("aten::sigmoid", {self()}); }
  Tensor& sigmoid_() const { return detail::call_on(self(), "aten::sigmoid_", {self()}); }
  Tensor sign() const { return detail::call<Tensor>("aten::sign", {self()}); }
  Tensor& sign_() const { return detail::call_on(self(), "aten::sign_", {self()}); }
  Tensor signbit() const { return detail::call<Tensor>("aten::signbit", {self()}); }
  Tensor sin() const { return detail::call<Tensor>("aten::sin", {self()}); }
  Tensor& sin_() const { return detail::call_on(self(), "aten::sin_", {self()}); }
  Tensor sinc() const { return detail::call<Tensor>("aten::sinc", {self()}); }
  Tensor& sinc_() const { return detail::call_on(self(), "aten::sinc_", {self()}); }
  Tensor sinh() const { return detail::call<Tensor>("aten::sinh", {self()}); }
  Tensor& sinh_() const { return detail::call_on(self(), "aten::sinh_", {self()}); }
  Tensor slice(int64_t dim = 0, std::optional<int64_t> start = std::nullopt, std::optional<int64_t> end = std::nullopt, int64_t step = 1) const { return detail::call<Tensor>("aten::slice", {self(), dim, start, end, step}); }
  Tensor slice_scatter(const Tensor& src, int64_t dim = 0, std::optional<int64_t> start = std::nullopt, std::optional<int64_t> end = std::nullopt, int64_t step = 1) const { return detail::call<Tensor>("aten::slice_scatter", {self(), src, dim, start, end, step}); }
  std::tuple<Tensor, Tensor> slogdet() const { return detail::call<std::tuple<Tensor, Tensor>>("aten::slogdet", {self()}); }
  Tensor softmax(int64_t dim, std::optional<ScalarType> dtype = std::nullopt) const { return detail::call<Tensor>("aten::softmax", {self(), dim, dtype}); }
  std::tuple<Tensor, Tensor> sort(int64_t dim = -1, bool descending = false) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::sort", {self(), dim, descending}); }
  std::tuple<Tensor, Tensor> sort(std::optional<bool> stable, int64_t dim = -1, bool descending = false) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::sort", {self(), {"stable", stable}, {"dim", dim}, {"descending", descending}}); }
  std::vector<Tensor> split(int64_t split_size, int64_t dim = 0) const { return detail::call<std::vector<Tensor>>("aten::split", {self(), split_size, dim}); }
  std::vector<Tensor> split(IntArrayRef split_size, int64_t dim = 0) const { return detail::call<std::vector<Tensor>>("aten::split", {self(), split_size, dim}); }
  std::vector<Tensor> split_with_sizes(IntArrayRef split_sizes, int64_t dim = 0) const { return detail::call<std::vector<Tensor>>("aten::split_with_sizes", {self(), split_sizes, dim}); }
  Tensor sqrt() const { return detail::call<Tensor>("aten::sqrt", {self()}); }
  Tensor& sqrt_() const { return detail::call_on(self(), "aten::sqrt_", {self()}); }
  Tensor square() const { return detail::call<Tensor>("aten::square", {self()}); }
  Tensor& square_() const { return detail::call_on(self(), "aten::square_", {self()}); }
  Tensor squeeze() const { return detail::call<Tensor>("aten::squeeze", {self()}); }
  Tensor squeeze(int64_t dim) const { return detail::call<Tensor>("aten::squeeze", {self(), dim}); }
  Tensor squeeze(IntArrayRef dim) const { return detail::call<Tensor>("aten::squeeze", {self(), dim}); }
  Tensor& squeeze_() const { return detail::call_on(self(), "aten::squeeze_", {self()}); }
  Tensor& squeeze_(int64_t dim) const { return detail::call_on(self(), "aten::squeeze_", {self(), dim}); }
  Tensor& squeeze_(IntArrayRef dim) const { return detail::call_on(self(), "aten::squeeze_", {self(), dim}); }
  Tensor std(bool unbiased) const { return detail::call<Tensor>("aten::std", {self(), unbiased}); }
  Tensor std(OptionalIntArrayRef dim, bool unbiased, bool keepdim = false) const { return detail::call<Tensor>("aten::std", {self(), dim, unbiased, keepdim}); }
  Tensor std(OptionalIntArrayRef dim = std::nullopt, const std::optional<Scalar>& correction = std::nullopt, bool keepdim = false) const { return detail::call<Tensor>("aten::std", {self(), dim, {"correction", correction}, {"keepdim", keepdim}}); }
  Tensor std(int dim) const { return detail::call<Tensor>("aten::std", {self(), dim}); }
  Tensor stft(int64_t n_fft, std::optional<int64_t> hop_length, std::optional<int64_t> win_length, const std::optional<Tensor>& window, bool normalized, std::optional<bool> onesided = std::nullopt, std::optional<bool> return_complex = std::nullopt, std::optional<bool> align_to_window = std::nullopt) const { return detail::call<Tensor>("aten::stft", {self(), n_fft, hop_length, win_length, window, normalized, onesided, return_complex, align_to_window}); }
  Tensor stft(int64_t n_fft, std::optional<int64_t> hop_length = std::nullopt, std::optional<int64_t> win_length = std::nullopt, const std::optional<Tensor>& window = {}, bool center = true, std::string_view pad_mode = "reflect", bool normalized = false, std::optional<bool> onesided = std::nullopt, std::optional<bool> return_complex = std::nullopt, std::optional<bool> align_to_window = std::nullopt) const { return detail::call<Tensor>("aten::stft", {self(), n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided, return_complex, align_to_window}); }
  int64_t storage_offset() const { return detail::call<int64_t>("aten::storage_offset", {self()}); }
  Tensor sub(const Tensor& other, const Scalar& alpha = 1) const { return detail::call<Tensor>("aten::sub", {self(), other, {"alpha", alpha}}); }
  Tensor sub(const Scalar& other, const Scalar& alpha = 1) const { return detail::call<Tensor>("aten::sub", {self(), other, alpha}); }
  Tensor& sub_(const Tensor& other, const Scalar& alpha = 1) const { return detail::call_on(self(), "aten::sub_", {self(), other, {"alpha", alpha}}); }
  Tensor& sub_(const Scalar& other, const Scalar& alpha = 1) const { return detail::call_on(self(), "aten::sub_", {self(), other, alpha}); }
  Tensor subtract(const Tensor& other, const Scalar& alpha = 1) const { return detail::call<Tensor>("aten::subtract", {self(), other, {"alpha", alpha}}); }
  Tensor subtract(const Scalar& other, const Scalar& alpha = 1) const { return detail::call<Tensor>("aten::subtract", {self(), other, alpha}); }
  Tensor& subtract_(const Tensor& other, const Scalar& alpha = 1) const { return detail::call_on(self(), "aten::subtract_", {self(), other, {"alpha", alpha}}); }
  Tensor& subtract_(const Scalar& other, const Scalar& alpha = 1) const { return detail::call_on(self(), "aten::subtract_", {self(), other, alpha}); }
  Tensor sum(std::optional<ScalarType> dtype = std::nullopt) const { return detail::call<Tensor>("aten::sum", {self(), {"dtype", dtype}}); }
  Tensor sum(OptionalIntArrayRef dim, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) const { return detail::call<Tensor>("aten::sum", {self(), dim, keepdim, {"dtype", dtype}}); }
  Tensor sum_to_size(IntArrayRef size) const { return detail::call<Tensor>("aten::sum_to_size", {self(), size}); }
  std::tuple<Tensor, Tensor, Tensor> svd(bool some = true, bool compute_uv = true) const { return detail::call<std::tuple<Tensor, Tensor, Tensor>>("aten::svd", {self(), some, compute_uv}); }
  Tensor swapaxes(int64_t axis0, int64_t axis1) const { return detail::call<Tensor>("aten::swapaxes", {self(), axis0, axis1}); }
  Tensor& swapaxes_(int64_t axis0, int64_t axis1) const { return detail::call_on(self(), "aten::swapaxes_", {self(), axis0, axis1}); }
  Tensor swapdims(int64_t dim0, int64_t dim1) const { return detail::call<Tensor>("aten::swapdims", {self(), dim0, dim1}); }
  Tensor& swapdims_(int64_t dim0, int64_t dim1) const { return detail::call_on(self(), "aten::swapdims_", {self(), dim0, dim1}); }
  Tensor t() const { return detail::call<Tensor>("aten::t", {self()}); }
  Tensor& t_() const { return detail::call_on(self(), "aten::t_", {self()}); }
  Tensor take(const Tensor& index) const { return detail::call<Tensor>("aten::take", {self(), index}); }
  Tensor take_along_dim(const Tensor& indices, std::optional<int64_t> dim = std::nullopt) const { return detail::call<Tensor>("aten::take_along_dim", {self(), indices, dim}); }
  Tensor tan() const { return detail::call<Tensor>("aten::tan", {self()}); }
  Tensor& tan_() const { return detail::call_on(self(), "aten::tan_", {self()}); }
  Tensor tanh() const { return detail::call<Tensor>("aten::tanh", {self()}); }
  Tensor& tanh_() const { return detail::call_on(self(), "aten::tanh_", {self()}); }
  std::vector<Tensor> tensor_split(int64_t sections, int64_t dim = 0) const { return detail::call<std::vector<Tensor>>("aten::tensor_split", {self(), sections, dim}); }
  std::vector<Tensor> tensor_split(IntArrayRef indices, int64_t dim = 0) const { return detail::call<std::vector<Tensor>>("aten::tensor_split", {self(), indices, dim}); }
  std::vector<Tensor> tensor_split(const Tensor& tensor_indices_or_sections, int64_t dim = 0) const { return detail::call<std::vector<Tensor>>("aten::tensor_split", {self(), tensor_indices_or_sections, dim}); }
  Tensor tile(IntArrayRef dims) const { return detail::call<Tensor>("aten::tile", {self(), dims}); }
  Tensor to(const TensorOptions& options = {}, bool non_blocking = false, bool copy = false, std::optional<MemoryFormat> memory_format = std::nullopt) const { return detail::call<Tensor>("aten::to", {self(), {"options", options}, {"non_blocking", non_blocking}, {"copy", copy}, {"memory_format", memory_format}}); }
  Tensor to(const Device& device, ScalarType dtype, bool non_blocking = false, bool copy = false, std::optional<MemoryFormat> memory_format = std::nullopt) const { return detail::call<Tensor>("aten::to", {self(), device, dtype, non_blocking, copy, memory_format}); }
  Tensor to(ScalarType dtype, bool non_blocking = false, bool copy = false, std::optional<MemoryFormat> memory_format = std::nullopt) const { return detail::call<Tensor>("aten::to", {self(), dtype, non_blocking, copy, memory_format}); }
  Tensor to(const Tensor& other, bool non_blocking = false, bool copy = false, std::optional<MemoryFormat> memory_format = std::nullopt) const { return detail::call<Tensor>("aten::to", {self(), other, non_blocking, copy, memory_format}); }
  std::tuple<Tensor, Tensor> topk(int64_t k, int64_t dim = -1, bool largest = true, bool sorted = true) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::topk", {self(), k, dim, largest, sorted}); }
  Tensor trace() const { return detail::call<Tensor>("aten::trace", {self()}); }
  Tensor transpose(int64_t dim0, int64_t dim1) const { return detail::call<Tensor>("aten::transpose", {self(), dim0, dim1}); }
  Tensor& transpose_(int64_t dim0, int64_t dim1) const { return detail::call_on(self(), "aten::transpose_", {self(), dim0, dim1}); }
  std::tuple<Tensor, Tensor> triangular_solve(const Tensor& A, bool upper = true, bool transpose = false, bool unitriangular = false) const { return detail::call<std::tuple<Tensor, Tensor>>("aten::triangular_solve", {self(), A, upper, transpose, unitriangular}); }
  Tensor tril(int64_t diagonal = 0) const { return detail::call<Tensor>("aten::tril", {self(), diagonal}); }
  Tensor& tril_(int64_t diagonal = 0) const { return detail::call_on(self(), "aten::tril_", {self(), diagonal}); }
  Tensor triu(int64_t diagonal = 0) const { return detail::call<Tensor>("aten::triu", {self(), diagonal}); }
  Tensor& triu_(int64_t diagonal = 0) const { return detail::call_on(self(), "aten::triu_", {self(), diagonal}); }
  Tensor true_divide(const Tensor& other) const { return detail::call<Tensor>("aten::true_divide", {self(), other}); }
  Tensor true_divide(const Scalar& other) const { return detail::call<Tensor>("aten::true_divide", {self(), other}); }
  Tensor& true_divide_(const Tensor& other) const { return detail::call_on(self(), "aten::true_divide_", {self(), other}); }
  Tensor& true_divide_(const Scalar& other) const { return detail::call_on(self(), "aten::true_divide_", {self(), other}); }
  Tensor trunc() const { return detail::call<Tensor>("aten::trunc", {self()}); }
  Tensor& trunc_() const { return detail::call_on(self(), "aten::trunc_", {self()}); }
  Tensor type_as(const Tensor& other) const { return detail::call<Tensor>("aten::type_as", {self(), other}); }
  std::vector<Tensor> unbind(int64_t dim = 0) const { return detail::call<std::vector<Tensor>>("aten::unbind", {self(), dim}); }
  Tensor unflatten(int64_t dim, IntArrayRef sizes) const { return detail::call<Tensor>("aten::unflatten", {self(), dim, sizes}); }
  Tensor unfold(int64_t dimension, int64_t size, int64_t step) const { return detail::call<Tensor>("aten::unfold", {self(), dimension, size, step}); }
  Tensor& uniform_(double from = 0, double to = 1, std::nullopt_t generator = std::nullopt) const { return detail::call_on(self(), "aten::uniform_", {self(), from, to, {"generator", generator}}); }
  std::vector<Tensor> unsafe_chunk(int64_t chunks, int64_t dim = 0) const { return detail::call<std::vector<Tensor>>("aten::unsafe_chunk", {self(), chunks, dim}); }
  std::vector<Tensor> unsafe_split(int64_t split_size, int64_t dim = 0) const { return detail::call<std::vector<Tensor>>("aten::unsafe_split", {self(), split_size, dim}); }
  std::vector<Tensor> unsafe_split_with_sizes(IntArrayRef split_sizes, int64_t dim = 0) const { return detail::call<std::vector<Tensor>>("aten::unsafe_split_with_sizes", {self(), split_sizes, dim}); }
  Tensor unsqueeze(int64_t dim) const { return detail::call<Tensor>("aten::unsqueeze", {self(), dim}); }
  Tensor& unsqueeze_(int64_t dim) const { return detail::call_on(self(), "aten::unsqueeze_", {self(), dim}); }
  Tensor var(bool unbiased) const { return detail::call<Tensor>("aten::var", {self(), unbiased}); }
  Tensor var(OptionalIntArrayRef dim, bool unbiased, bool keepdim = false) const { return detail::call<Tensor>("aten::var", {self(), dim, unbiased, keepdim}); }
  Tensor var(OptionalIntArrayRef dim = std::nullopt, const std::optional<Scalar>& correction = std::nullopt, bool keepdim = false) const { return detail::call<Tensor>("aten::var", {self(), dim, {"correction", correction}, {"keepdim", keepdim}}); }
  Tensor var(int dim) const { return detail::call<Tensor>("aten::var", {self(), dim}); }
  Tensor vdot(const Tensor& other) const { return detail::call<Tensor>("aten::vdot", {self(), other}); }
  Tensor view(IntArrayRef size) const { return detail::call<Tensor>("aten::view", {self(), size}); }
  Tensor view(ScalarType dtype) const { return detail::call<Tensor>("aten::view", {self(), dtype}); }
  Tensor view_as(const Tensor& other) const { return detail::call<Tensor>("aten::view_as", {self(), other}); }
  std::vector<Tensor> vsplit(int64_t sections) const { return detail::call<std::vector<Tensor>>("aten::vsplit", {self(), sections}); }
  std::vector<Tensor> vsplit(IntArrayRef indices) const { return detail::call<std::vector<Tensor>>("aten::vsplit", {self(), indices}); }
  Tensor where(const Tensor& condition, const Tensor& other) const { return detail::call<Tensor>("aten::where", {condition, self(), other}); }
  Tensor where(const Tensor& condition, const Scalar& other) const { return detail::call<Tensor>("aten::where", {condition, self(), other}); }
  Tensor xlogy(const Tensor& other) const { return detail::call<Tensor>("aten::xlogy", {self(), other}); }
  Tensor xlogy(const Scalar& other) const { return detail::call<Tensor>("aten::xlogy", {self(), other}); }
  Tensor& xlogy_(const Tensor& other) const { return detail::call_on(self(), "aten::xlogy_", {self(), other}); }
  Tensor& xlogy_(const Scalar& other) const { return detail::call_on(self(), "aten::xlogy_", {self(), other}); }
  Tensor& zero_() const { return detail::call_on(self(), "aten::zero_", {self()}); }
  Tensor& operator+=(const Tensor& other) const { return add_(other); }
  Tensor& operator+=(const Scalar& other) const { return add_(other); }
  Tensor& operator-=(const Tensor& other) const { return sub_(other); }
  Tensor& operator-=(const Scalar& other) const { return sub_(other); }
  Tensor& operator*=(const Tensor& other) const { return mul_(other); }
  Tensor& operator*=(const Scalar& other) const { return mul_(other); }
  Tensor& operator/=(const Tensor& other) const { return div_(other); }
  Tensor& operator/=(const Scalar& other) const { return div_(other); }
  Tensor& operator%=(const Tensor& other) const { return remainder_(other); }
  Tensor& operator%=(const Scalar& other) const { return remainder_(other); }
  Tensor& operator&=(const Tensor& other) const { return bitwise_and_(other); }
  Tensor& operator&=(const Scalar& other) const { return bitwise_and_(other); }
  Tensor& operator|=(const Tensor& other) const { return bitwise_or_(other); }
  Tensor& operator|=(const Scalar& other) const { return bitwise_or_(other); }
  Tensor& operator^=(const Tensor& other) const { return bitwise_xor_(other); }
  Tensor& operator^=(const Scalar& other) const { return bitwise_xor_(other); }
