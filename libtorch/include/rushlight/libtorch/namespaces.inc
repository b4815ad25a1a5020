// Written by scripts/generate_operators.py from the operator table. Don't edit it.
namespace fft {
RUSH_FUNCTION Tensor fft(const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_fft", {self, n, dim, norm}); }
RUSH_FUNCTION Tensor& fft_out(const Tensor& out, const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_fft", {self, n, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor fft2(const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2,-1}, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_fft2", {self, s, dim, norm}); }
RUSH_FUNCTION Tensor& fft2_out(const Tensor& out, const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2,-1}, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_fft2", {self, s, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor fftfreq(int64_t n, double d = 1.0, const TensorOptions& options = {}) { return detail::call<Tensor>("aten::fft_fftfreq", {n, d, {"options", options}}); }
RUSH_FUNCTION Tensor& fftfreq_out(const Tensor& out, int64_t n, double d = 1.0) { return detail::call_on(out, "aten::fft_fftfreq", {n, d, {"out", out}}); }
RUSH_FUNCTION Tensor fftn(const Tensor& self, OptionalIntArrayRef s = std::nullopt, OptionalIntArrayRef dim = std::nullopt, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_fftn", {self, s, dim, norm}); }
RUSH_FUNCTION Tensor& fftn_out(const Tensor& out, const Tensor& self, OptionalIntArrayRef s = std::nullopt, OptionalIntArrayRef dim = std::nullopt, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_fftn", {self, s, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor fftshift(const Tensor& self, OptionalIntArrayRef dim = std::nullopt) { return detail::call<Tensor>("aten::fft_fftshift", {self, dim}); }
RUSH_FUNCTION Tensor hfft(const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_hfft", {self, n, dim, norm}); }
RUSH_FUNCTION Tensor& hfft_out(const Tensor& out, const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_hfft", {self, n, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor hfft2(const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2,-1}, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_hfft2", {self, s, dim, norm}); }
RUSH_FUNCTION Tensor& hfft2_out(const Tensor& out, const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2,-1}, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_hfft2", {self, s, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor hfftn(const Tensor& self, OptionalIntArrayRef s = std::nullopt, OptionalIntArrayRef dim = std::nullopt, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_hfftn", {self, s, dim, norm}); }
RUSH_FUNCTION Tensor& hfftn_out(const Tensor& out, const Tensor& self, OptionalIntArrayRef s = std::nullopt, OptionalIntArrayRef dim = std::nullopt, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_hfftn", {self, s, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor ifft(const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_ifft", {self, n, dim, norm}); }
RUSH_FUNCTION Tensor& ifft_out(const Tensor& out, const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_ifft", {self, n, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor ifft2(const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2,-1}, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_ifft2", {self, s, dim, norm}); }
RUSH_FUNCTION Tensor& ifft2_out(const Tensor& out, const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2,-1}, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_ifft2", {self, s, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor ifftn(const Tensor& self, OptionalIntArrayRef s = std::nullopt, OptionalIntArrayRef dim = std::nullopt, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_ifftn", {self, s, dim, norm}); }
RUSH_FUNCTION Tensor& ifftn_out(const Tensor& out, const Tensor& self, OptionalIntArrayRef s = std::nullopt, OptionalIntArrayRef dim = std::nullopt, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_ifftn", {self, s, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor ifftshift(const Tensor& self, OptionalIntArrayRef dim = std::nullopt) { return detail::call<Tensor>("aten::fft_ifftshift", {self, dim}); }
RUSH_FUNCTION Tensor ihfft(const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_ihfft", {self, n, dim, norm}); }
RUSH_FUNCTION Tensor& ihfft_out(const Tensor& out, const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_ihfft", {self, n, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor ihfft2(const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2,-1}, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_ihfft2", {self, s, dim, norm}); }
RUSH_FUNCTION Tensor& ihfft2_out(const Tensor& out, const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2,-1}, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_ihfft2", {self, s, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor ihfftn(const Tensor& self, OptionalIntArrayRef s = std::nullopt, OptionalIntArrayRef dim = std::nullopt, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_ihfftn", {self, s, dim, norm}); }
RUSH_FUNCTION Tensor& ihfftn_out(const Tensor& out, const Tensor& self, OptionalIntArrayRef s = std::nullopt, OptionalIntArrayRef dim = std::nullopt, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_ihfftn", {self, s, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor irfft(const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_irfft", {self, n, dim, norm}); }
RUSH_FUNCTION Tensor& irfft_out(const Tensor& out, const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_irfft", {self, n, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor irfft2(const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2,-1}, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_irfft2", {self, s, dim, norm}); }
RUSH_FUNCTION Tensor& irfft2_out(const Tensor& out, const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2,-1}, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_irfft2", {self, s, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor irfftn(const Tensor& self, OptionalIntArrayRef s = std::nullopt, OptionalIntArrayRef dim = std::nullopt, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_irfftn", {self, s, dim, norm}); }
RUSH_FUNCTION Tensor& irfftn_out(const Tensor& out, const Tensor& self, OptionalIntArrayRef s = std::nullopt, OptionalIntArrayRef dim = std::nullopt, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_irfftn", {self, s, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor rfft(const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_rfft", {self, n, dim, norm}); }
RUSH_FUNCTION Tensor& rfft_out(const Tensor& out, const Tensor& self, std::optional<int64_t> n = std::nullopt, int64_t dim = -1, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_rfft", {self, n, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor rfft2(const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2,-1}, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_rfft2", {self, s, dim, norm}); }
RUSH_FUNCTION Tensor& rfft2_out(const Tensor& out, const Tensor& self, OptionalIntArrayRef s = std::nullopt, IntArrayRef dim = {-2,-1}, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_rfft2", {self, s, dim, norm, {"out", out}}); }
RUSH_FUNCTION Tensor rfftfreq(int64_t n, double d = 1.0, const TensorOptions& options = {}) { return detail::call<Tensor>("aten::fft_rfftfreq", {n, d, {"options", options}}); }
RUSH_FUNCTION Tensor& rfftfreq_out(const Tensor& out, int64_t n, double d = 1.0) { return detail::call_on(out, "aten::fft_rfftfreq", {n, d, {"out", out}}); }
RUSH_FUNCTION Tensor rfftn(const Tensor& self, OptionalIntArrayRef s = std::nullopt, OptionalIntArrayRef dim = std::nullopt, std::optional<std::string_view> norm = std::nullopt) { return detail::call<Tensor>("aten::fft_rfftn", {self, s, dim, norm}); }
RUSH_FUNCTION Tensor& rfftn_out(const Tensor& out, const Tensor& self, OptionalIntArrayRef s = std::nullopt, OptionalIntArrayRef dim = std::nullopt, std::optional<std::string_view> norm = std::nullopt) { return detail::call_on(out, "aten::fft_rfftn", {self, s, dim, norm, {"out", out}}); }
}  // namespace fft
namespace linalg {
RUSH_FUNCTION Tensor cholesky(const Tensor& self, bool upper = false) { return detail::call<Tensor>("aten::linalg_cholesky", {self, {"upper", upper}}); }
RUSH_FUNCTION Tensor& cholesky_out(const Tensor& out, const Tensor& self, bool upper = false) { return detail::call_on(out, "aten::linalg_cholesky", {self, {"upper", upper}, {"out", out}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> cholesky_ex(const Tensor& self, bool upper = false, bool check_errors = false) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_cholesky_ex", {self, {"upper", upper}, {"check_errors", check_errors}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> cholesky_ex_out(const Tensor& L, const Tensor& info, const Tensor& self, bool upper = false, bool check_errors = false) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_cholesky_ex", {self, {"upper", upper}, {"check_errors", check_errors}, {"L", L}, {"info", info}}); }
RUSH_FUNCTION Tensor cond(const Tensor& self, const std::optional<Scalar>& p = std::nullopt) { return detail::call<Tensor>("aten::linalg_cond", {self, p}); }
RUSH_FUNCTION Tensor& cond_out(const Tensor& out, const Tensor& self, const std::optional<Scalar>& p = std::nullopt) { return detail::call_on(out, "aten::linalg_cond", {self, p, {"out", out}}); }
RUSH_FUNCTION Tensor cond(const Tensor& self, std::string_view p) { return detail::call<Tensor>("aten::linalg_cond", {self, p}); }
RUSH_FUNCTION Tensor& cond_out(const Tensor& out, const Tensor& self, std::string_view p) { return detail::call_on(out, "aten::linalg_cond", {self, p, {"out", out}}); }
RUSH_FUNCTION Tensor cross(const Tensor& self, const Tensor& other, int64_t dim = -1) { return detail::call<Tensor>("aten::linalg_cross", {self, other, {"dim", dim}}); }
RUSH_FUNCTION Tensor& cross_out(const Tensor& out, const Tensor& self, const Tensor& other, int64_t dim = -1) { return detail::call_on(out, "aten::linalg_cross", {self, other, {"dim", dim}, {"out", out}}); }
RUSH_FUNCTION Tensor det(const Tensor& A) { return detail::call<Tensor>("aten::linalg_det", {A}); }
RUSH_FUNCTION Tensor& det_out(const Tensor& out, const Tensor& A) { return detail::call_on(out, "aten::linalg_det", {A, {"out", out}}); }
RUSH_FUNCTION Tensor diagonal(const Tensor& A, int64_t offset = 0, int64_t dim1 = -2, int64_t dim2 = -1) { return detail::call<Tensor>("aten::linalg_diagonal", {A, {"offset", offset}, {"dim1", dim1}, {"dim2", dim2}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> eig(const Tensor& self) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_eig", {self}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> eig_out(const Tensor& eigenvalues, const Tensor& eigenvectors, const Tensor& self) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_eig", {self, {"eigenvalues", eigenvalues}, {"eigenvectors", eigenvectors}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> eigh(const Tensor& self, std::string_view UPLO = "L") { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_eigh", {self, UPLO}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> eigh_out(const Tensor& eigvals, const Tensor& eigvecs, const Tensor& self, std::string_view UPLO = "L") { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_eigh", {self, UPLO, {"eigvals", eigvals}, {"eigvecs", eigvecs}}); }
RUSH_FUNCTION Tensor eigvals(const Tensor& self) { return detail::call<Tensor>("aten::linalg_eigvals", {self}); }
RUSH_FUNCTION Tensor& eigvals_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::linalg_eigvals", {self, {"out", out}}); }
RUSH_FUNCTION Tensor eigvalsh(const Tensor& self, std::string_view UPLO = "L") { return detail::call<Tensor>("aten::linalg_eigvalsh", {self, UPLO}); }
RUSH_FUNCTION Tensor& eigvalsh_out(const Tensor& out, const Tensor& self, std::string_view UPLO = "L") { return detail::call_on(out, "aten::linalg_eigvalsh", {self, UPLO, {"out", out}}); }
RUSH_FUNCTION Tensor householder_product(const Tensor& input, const Tensor& tau) { return detail::call<Tensor>("aten::linalg_householder_product", {input, tau}); }
RUSH_FUNCTION Tensor& householder_product_out(const Tensor& out, const Tensor& input, const Tensor& tau) { return detail::call_on(out, "aten::linalg_householder_product", {input, tau, {"out", out}}); }
RUSH_FUNCTION Tensor inv(const Tensor& A) { return detail::call<Tensor>("aten::linalg_inv", {A}); }
RUSH_FUNCTION Tensor& inv_out(const Tensor& out, const Tensor& A) { return detail::call_on(out, "aten::linalg_inv", {A, {"out", out}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> inv_ex(const Tensor& A, bool check_errors = false) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_inv_ex", {A, {"check_errors", check_errors}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> inv_ex_out(const Tensor& inverse, const Tensor& info, const Tensor& A, bool check_errors = false) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_inv_ex", {A, {"check_errors", check_errors}, {"inverse", inverse}, {"info", info}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> ldl_factor(const Tensor& self, bool hermitian = false) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_ldl_factor", {self, {"hermitian", hermitian}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> ldl_factor_out(const Tensor& LD, const Tensor& pivots, const Tensor& self, bool hermitian = false) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_ldl_factor", {self, {"hermitian", hermitian}, {"LD", LD}, {"pivots", pivots}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor, Tensor> ldl_factor_ex(const Tensor& self, bool hermitian = false, bool check_errors = false) { return detail::call<std::tuple<Tensor, Tensor, Tensor>>("aten::linalg_ldl_factor_ex", {self, {"hermitian", hermitian}, {"check_errors", check_errors}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor, Tensor> ldl_factor_ex_out(const Tensor& LD, const Tensor& pivots, const Tensor& info, const Tensor& self, bool hermitian = false, bool check_errors = false) { return detail::call<std::tuple<Tensor, Tensor, Tensor>>("aten::linalg_ldl_factor_ex", {self, {"hermitian", hermitian}, {"check_errors", check_errors}, {"LD", LD}, {"pivots", pivots}, {"info", info}}); }
RUSH_FUNCTION Tensor ldl_solve(const Tensor& LD, const Tensor& pivots, const Tensor& B, bool hermitian = false) { return detail::call<Tensor>("aten::linalg_ldl_solve", {LD, pivots, B, {"hermitian", hermitian}}); }
RUSH_FUNCTION Tensor& ldl_solve_out(const Tensor& out, const Tensor& LD, const Tensor& pivots, const Tensor& B, bool hermitian = false) { return detail::call_on(out, "aten::linalg_ldl_solve", {LD, pivots, B, {"hermitian", hermitian}, {"out", out}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor, Tensor, Tensor> lstsq(const Tensor& self, const Tensor& b, std::optional<double> rcond = std::nullopt, std::optional<std::string_view> driver = std::nullopt) { return detail::call<std::tuple<Tensor, Tensor, Tensor, Tensor>>("aten::linalg_lstsq", {self, b, rcond, {"driver", driver}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor, Tensor, Tensor> lstsq_out(const Tensor& solution, const Tensor& residuals, const Tensor& rank, const Tensor& singular_values, const Tensor& self, const Tensor& b, std::optional<double> rcond = std::nullopt, std::optional<std::string_view> driver = std::nullopt) { return detail::call<std::tuple<Tensor, Tensor, Tensor, Tensor>>("aten::linalg_lstsq", {self, b, rcond, {"driver", driver}, {"solution", solution}, {"residuals", residuals}, {"rank", rank}, {"singular_values", singular_values}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor, Tensor> lu(const Tensor& A, bool pivot = true) { return detail::call<std::tuple<Tensor, Tensor, Tensor>>("aten::linalg_lu", {A, {"pivot", pivot}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor, Tensor> lu_out(const Tensor& P, const Tensor& L, const Tensor& U, const Tensor& A, bool pivot = true) { return detail::call<std::tuple<Tensor, Tensor, Tensor>>("aten::linalg_lu", {A, {"pivot", pivot}, {"P", P}, {"L", L}, {"U", U}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> lu_factor(const Tensor& A, bool pivot = true) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_lu_factor", {A, {"pivot", pivot}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> lu_factor_out(const Tensor& LU, const Tensor& pivots, const Tensor& A, bool pivot = true) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_lu_factor", {A, {"pivot", pivot}, {"LU", LU}, {"pivots", pivots}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor, Tensor> lu_factor_ex(const Tensor& A, bool pivot = true, bool check_errors = false) { return detail::call<std::tuple<Tensor, Tensor, Tensor>>("aten::linalg_lu_factor_ex", {A, {"pivot", pivot}, {"check_errors", check_errors}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor, Tensor> lu_factor_ex_out(const Tensor& LU, const Tensor& pivots, const Tensor& info, const Tensor& A, bool pivot = true, bool check_errors = false) { return detail::call<std::tuple<Tensor, Tensor, Tensor>>("aten::linalg_lu_factor_ex", {A, {"pivot", pivot}, {"check_errors", check_errors}, {"LU", LU}, {"pivots", pivots}, {"info", info}}); }
RUSH_FUNCTION Tensor lu_solve(const Tensor& LU, const Tensor& pivots, const Tensor& B, bool left = true, bool adjoint = false) { return detail::call<Tensor>("aten::linalg_lu_solve", {LU, pivots, B, {"left", left}, {"adjoint", adjoint}}); }
RUSH_FUNCTION Tensor& lu_solve_out(const Tensor& out, const Tensor& LU, const Tensor& pivots, const Tensor& B, bool left = true, bool adjoint = false) { return detail::call_on(out, "aten::linalg_lu_solve", {LU, pivots, B, {"left", left}, {"adjoint", adjoint}, {"out", out}}); }
RUSH_FUNCTION Tensor matmul(const Tensor& self, const Tensor& other) { return detail::call<Tensor>("aten::linalg_matmul", {self, other}); }
RUSH_FUNCTION Tensor& matmul_out(const Tensor& out, const Tensor& self, const Tensor& other) { return detail::call_on(out, "aten::linalg_matmul", {self, other, {"out", out}}); }
RUSH_FUNCTION Tensor matrix_exp(const Tensor& self) { return detail::call<Tensor>("aten::linalg_matrix_exp", {self}); }
RUSH_FUNCTION Tensor matrix_norm(const Tensor& self, const Scalar& ord, IntArrayRef dim = {-2,-1}, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) { return detail::call<Tensor>("aten::linalg_matrix_norm", {self, ord, dim, keepdim, {"dtype", dtype}}); }
RUSH_FUNCTION Tensor& matrix_norm_out(const Tensor& out, const Tensor& self, const Scalar& ord, IntArrayRef dim = {-2,-1}, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) { return detail::call_on(out, "aten::linalg_matrix_norm", {self, ord, dim, keepdim, {"dtype", dtype}, {"out", out}}); }
RUSH_FUNCTION Tensor matrix_norm(const Tensor& self, std::string_view ord = "fro", IntArrayRef dim = {-2,-1}, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) { return detail::call<Tensor>("aten::linalg_matrix_norm", {self, ord, dim, keepdim, {"dtype", dtype}}); }
RUSH_FUNCTION Tensor& matrix_norm_out(const Tensor& out, const Tensor& self, std::string_view ord = "fro", IntArrayRef dim = {-2,-1}, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) { return detail::call_on(out, "aten::linalg_matrix_norm", {self, ord, dim, keepdim, {"dtype", dtype}, {"out", out}}); }
RUSH_FUNCTION Tensor matrix_power(const Tensor& self, int64_t n) { return detail::call<Tensor>("aten::linalg_matrix_power", {self, n}); }
RUSH_FUNCTION Tensor& matrix_power_out(const Tensor& out, const Tensor& self, int64_t n) { return detail::call_on(out, "aten::linalg_matrix_power", {self, n, {"out", out}}); }
RUSH_FUNCTION Tensor matrix_rank(const Tensor& input, const std::optional<Tensor>& atol = {}, const std::optional<Tensor>& rtol = {}, bool hermitian = false) { return detail::call<Tensor>("aten::linalg_matrix_rank", {input, {"atol", atol}, {"rtol", rtol}, {"hermitian", hermitian}}); }
RUSH_FUNCTION Tensor& matrix_rank_out(const Tensor& out, const Tensor& input, const std::optional<Tensor>& atol = {}, const std::optional<Tensor>& rtol = {}, bool hermitian = false) { return detail::call_on(out, "aten::linalg_matrix_rank", {input, {"atol", atol}, {"rtol", rtol}, {"hermitian", hermitian}, {"out", out}}); }
RUSH_FUNCTION Tensor matrix_rank(const Tensor& self, std::optional<double> atol, std::optional<double> rtol, bool hermitian = false) { return detail::call<Tensor>("aten::linalg_matrix_rank", {self, {"atol", atol}, {"rtol", rtol}, {"hermitian", hermitian}}); }
RUSH_FUNCTION Tensor& matrix_rank_out(const Tensor& out, const Tensor& self, std::optional<double> atol, std::optional<double> rtol, bool hermitian = false) { return detail::call_on(out, "aten::linalg_matrix_rank", {self, {"atol", atol}, {"rtol", rtol}, {"hermitian", hermitian}, {"out", out}}); }
RUSH_FUNCTION Tensor matrix_rank(const Tensor& self, double tol, bool hermitian = false) { return detail::call<Tensor>("aten::linalg_matrix_rank", {self, tol, hermitian}); }
RUSH_FUNCTION Tensor& matrix_rank_out(const Tensor& out, const Tensor& self, double tol, bool hermitian = false) { return detail::call_on(out, "aten::linalg_matrix_rank", {self, tol, hermitian, {"out", out}}); }
RUSH_FUNCTION Tensor matrix_rank(const Tensor& input, const Tensor& tol, bool hermitian = false) { return detail::call<Tensor>("aten::linalg_matrix_rank", {input, tol, hermitian}); }
RUSH_FUNCTION Tensor& matrix_rank_out(const Tensor& out, const Tensor& input, const Tensor& tol, bool hermitian = false) { return detail::call_on(out, "aten::linalg_matrix_rank", {input, tol, hermitian, {"out", out}}); }
RUSH_FUNCTION Tensor multi_dot(ArrayRef<Tensor> tensors) { return detail::call<Tensor>("aten::linalg_multi_dot", {tensors}); }
RUSH_FUNCTION Tensor& multi_dot_out(const Tensor& out, ArrayRef<Tensor> tensors) { return detail::call_on(out, "aten::linalg_multi_dot", {tensors, {"out", out}}); }
RUSH_FUNCTION Tensor norm(const Tensor& self, const std::optional<Scalar>& ord = std::nullopt, OptionalIntArrayRef dim = std::nullopt, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) { return detail::call<Tensor>("aten::linalg_norm", {self, ord, dim, keepdim, {"dtype", dtype}}); }
RUSH_FUNCTION Tensor norm(const Tensor& self, std::string_view ord, OptionalIntArrayRef dim = std::nullopt, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) { return detail::call<Tensor>("aten::linalg_norm", {self, ord, dim, keepdim, {"dtype", dtype}}); }
RUSH_FUNCTION Tensor& norm_out(const Tensor& out, const Tensor& self, const std::optional<Scalar>& ord = std::nullopt, OptionalIntArrayRef dim = std::nullopt, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) { return detail::call_on(out, "aten::linalg_norm", {self, ord, dim, keepdim, {"dtype", dtype}, {"out", out}}); }
RUSH_FUNCTION Tensor& norm_out(const Tensor& out, const Tensor& self, std::string_view ord, OptionalIntArrayRef dim = std::nullopt, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) { return detail::call_on(out, "aten::linalg_norm", {self, ord, dim, keepdim, {"dtype", dtype}, {"out", out}}); }
RUSH_FUNCTION Tensor pinv(const Tensor& self, const std::optional<Tensor>& atol = {}, const std::optional<Tensor>& rtol = {}, bool hermitian = false) { return detail::call<Tensor>("aten::linalg_pinv", {self, {"atol", atol}, {"rtol", rtol}, {"hermitian", hermitian}}); }
RUSH_FUNCTION Tensor& pinv_out(const Tensor& out, const Tensor& self, const std::optional<Tensor>& atol = {}, const std::optional<Tensor>& rtol = {}, bool hermitian = false) { return detail::call_on(out, "aten::linalg_pinv", {self, {"atol", atol}, {"rtol", rtol}, {"hermitian", hermitian}, {"out", out}}); }
RUSH_FUNCTION Tensor pinv(const Tensor& self, std::optional<double> atol, std::optional<double> rtol, bool hermitian = false) { return detail::call<Tensor>("aten::linalg_pinv", {self, {"atol", atol}, {"rtol", rtol}, {"hermitian", hermitian}}); }
RUSH_FUNCTION Tensor& pinv_out(const Tensor& out, const Tensor& self, std::optional<double> atol, std::optional<double> rtol, bool hermitian = false) { return detail::call_on(out, "aten::linalg_pinv", {self, {"atol", atol}, {"rtol", rtol}, {"hermitian", hermitian}, {"out", out}}); }
RUSH_FUNCTION Tensor pinv(const Tensor& self, double rcond, bool hermitian = false) { return detail::call<Tensor>("aten::linalg_pinv", {self, rcond, hermitian}); }
RUSH_FUNCTION Tensor pinv(const Tensor& self, const Tensor& rcond, bool hermitian = false) { return detail::call<Tensor>("aten::linalg_pinv", {self, rcond, hermitian}); }
RUSH_FUNCTION Tensor& pinv_out(const Tensor& out, const Tensor& self, double rcond, bool hermitian = false) { return detail::call_on(out, "aten::linalg_pinv", {self, rcond, hermitian, {"out", out}}); }
RUSH_FUNCTION Tensor& pinv_out(const Tensor& out, const Tensor& self, const Tensor& rcond, bool hermitian = false) { return detail::call_on(out, "aten::linalg_pinv", {self, rcond, hermitian, {"out", out}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> qr(const Tensor& A, std::string_view mode = "reduced") { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_qr", {A, mode}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> qr_out(const Tensor& Q, const Tensor& R, const Tensor& A, std::string_view mode = "reduced") { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_qr", {A, mode, {"Q", Q}, {"R", R}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> slogdet(const Tensor& A) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_slogdet", {A}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> slogdet_out(const Tensor& sign, const Tensor& logabsdet, const Tensor& A) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_slogdet", {A, {"sign", sign}, {"logabsdet", logabsdet}}); }
RUSH_FUNCTION Tensor solve(const Tensor& A, const Tensor& B, bool left = true) { return detail::call<Tensor>("aten::linalg_solve", {A, B, {"left", left}}); }
RUSH_FUNCTION Tensor& solve_out(const Tensor& out, const Tensor& A, const Tensor& B, bool left = true) { return detail::call_on(out, "aten::linalg_solve", {A, B, {"left", left}, {"out", out}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> solve_ex(const Tensor& A, const Tensor& B, bool left = true, bool check_errors = false) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_solve_ex", {A, B, {"left", left}, {"check_errors", check_errors}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor> solve_ex_out(const Tensor& result, const Tensor& info, const Tensor& A, const Tensor& B, bool left = true, bool check_errors = false) { return detail::call<std::tuple<Tensor, Tensor>>("aten::linalg_solve_ex", {A, B, {"left", left}, {"check_errors", check_errors}, {"result", result}, {"info", info}}); }
RUSH_FUNCTION Tensor& solve_triangular_out(const Tensor& out, const Tensor& self, const Tensor& B, bool upper, bool left = true, bool unitriangular = false) { return detail::call_on(out, "aten::linalg_solve_triangular", {self, B, {"upper", upper}, {"left", left}, {"unitriangular", unitriangular}, {"out", out}}); }
RUSH_FUNCTION Tensor solve_triangular(const Tensor& self, const Tensor& B, bool upper, bool left = true, bool unitriangular = false) { return detail::call<Tensor>("aten::linalg_solve_triangular", {self, B, {"upper", upper}, {"left", left}, {"unitriangular", unitriangular}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor, Tensor> svd(const Tensor& A, bool full_matrices = true, std::optional<std::string_view> driver = std::nullopt) { return detail::call<std::tuple<Tensor, Tensor, Tensor>>("aten::linalg_svd", {A, full_matrices, {"driver", driver}}); }
RUSH_FUNCTION std::tuple<Tensor, Tensor, Tensor> svd_out(const Tensor& U, const Tensor& S, const Tensor& Vh, const Tensor& A, bool full_matrices = true, std::optional<std::string_view> driver = std::nullopt) { return detail::call<std::tuple<Tensor, Tensor, Tensor>>("aten::linalg_svd", {A, full_matrices, {"driver", driver}, {"U", U}, {"S", S}, {"Vh", Vh}}); }
RUSH_FUNCTION Tensor svdvals(const Tensor& A, std::optional<std::string_view> driver = std::nullopt) { return detail::call<Tensor>("aten::linalg_svdvals", {A, {"driver", driver}}); }
RUSH_FUNCTION Tensor& svdvals_out(const Tensor& out, const Tensor& A, std::optional<std::string_view> driver = std::nullopt) { return detail::call_on(out, "aten::linalg_svdvals", {A, {"driver", driver}, {"out", out}}); }
RUSH_FUNCTION Tensor tensorinv(const Tensor& self, int64_t ind = 2) { return detail::call<Tensor>("aten::linalg_tensorinv", {self, ind}); }
RUSH_FUNCTION Tensor& tensorinv_out(const Tensor& out, const Tensor& self, int64_t ind = 2) { return detail::call_on(out, "aten::linalg_tensorinv", {self, ind, {"out", out}}); }
RUSH_FUNCTION Tensor tensorsolve(const Tensor& self, const Tensor& other, OptionalIntArrayRef dims = std::nullopt) { return detail::call<Tensor>("aten::linalg_tensorsolve", {self, other, dims}); }
RUSH_FUNCTION Tensor& tensorsolve_out(const Tensor& out, const Tensor& self, const Tensor& other, OptionalIntArrayRef dims = std::nullopt) { return detail::call_on(out, "aten::linalg_tensorsolve", {self, other, dims, {"out", out}}); }
RUSH_FUNCTION Tensor vander(const Tensor& x, std::optional<int64_t> N = std::nullopt) { return detail::call<Tensor>("aten::linalg_vander", {x, {"N", N}}); }
RUSH_FUNCTION Tensor vecdot(const Tensor& x, const Tensor& y, int64_t dim = -1) { return detail::call<Tensor>("aten::linalg_vecdot", {x, y, {"dim", dim}}); }
RUSH_FUNCTION Tensor& vecdot_out(const Tensor& out, const Tensor& x, const Tensor& y, int64_t dim = -1) { return detail::call_on(out, "aten::linalg_vecdot", {x, y, {"dim", dim}, {"out", out}}); }
RUSH_FUNCTION Tensor vector_norm(const Tensor& self, const Scalar& ord = 2, OptionalIntArrayRef dim = std::nullopt, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) { return detail::call<Tensor>("aten::linalg_vector_norm", {self, ord, dim, keepdim, {"dtype", dtype}}); }
RUSH_FUNCTION Tensor& vector_norm_out(const Tensor& out, const Tensor& self, const Scalar& ord = 2, OptionalIntArrayRef dim = std::nullopt, bool keepdim = false, std::optional<ScalarType> dtype = std::nullopt) { return detail::call_on(out, "aten::linalg_vector_norm", {self, ord, dim, keepdim, {"dtype", dtype}, {"out", out}}); }
}  // namespace linalg
namespace special {
RUSH_FUNCTION Tensor airy_ai(const Tensor& x) { return detail::call<Tensor>("aten::special_airy_ai", {x}); }
RUSH_FUNCTION Tensor& airy_ai_out(const Tensor& out, const Tensor& x) { return detail::call_on(out, "aten::special_airy_ai", {x, {"out", out}}); }
RUSH_FUNCTION Tensor bessel_j0(const Tensor& self) { return detail::call<Tensor>("aten::special_bessel_j0", {self}); }
RUSH_FUNCTION Tensor& bessel_j0_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_bessel_j0", {self, {"out", out}}); }
RUSH_FUNCTION Tensor bessel_j1(const Tensor& self) { return detail::call<Tensor>("aten::special_bessel_j1", {self}); }
RUSH_FUNCTION Tensor& bessel_j1_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_bessel_j1", {self, {"out", out}}); }
RUSH_FUNCTION Tensor bessel_y0(const Tensor& self) { return detail::call<Tensor>("aten::special_bessel_y0", {self}); }
RUSH_FUNCTION Tensor& bessel_y0_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_bessel_y0", {self, {"out", out}}); }
RUSH_FUNCTION Tensor bessel_y1(const Tensor& self) { return detail::call<Tensor>("aten::special_bessel_y1", {self}); }
RUSH_FUNCTION Tensor& bessel_y1_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_bessel_y1", {self, {"out", out}}); }
RUSH_FUNCTION Tensor chebyshev_polynomial_t(const Tensor& x, const Tensor& n) { return detail::call<Tensor>("aten::special_chebyshev_polynomial_t", {x, n}); }
RUSH_FUNCTION Tensor chebyshev_polynomial_t(const Scalar& x, const Tensor& n) { return detail::call<Tensor>("aten::special_chebyshev_polynomial_t", {x, n}); }
RUSH_FUNCTION Tensor chebyshev_polynomial_t(const Tensor& x, const Scalar& n) { return detail::call<Tensor>("aten::special_chebyshev_polynomial_t", {x, n}); }
RUSH_FUNCTION Tensor& chebyshev_polynomial_t_out(const Tensor& out, const Tensor& x, const Tensor& n) { return detail::call_on(out, "aten::special_chebyshev_polynomial_t", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& chebyshev_polynomial_t_out(const Tensor& out, const Scalar& x, const Tensor& n) { return detail::call_on(out, "aten::special_chebyshev_polynomial_t", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& chebyshev_polynomial_t_out(const Tensor& out, const Tensor& x, const Scalar& n) { return detail::call_on(out, "aten::special_chebyshev_polynomial_t", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor chebyshev_polynomial_u(const Tensor& x, const Tensor& n) { return detail::call<Tensor>("aten::special_chebyshev_polynomial_u", {x, n}); }
RUSH_FUNCTION Tensor chebyshev_polynomial_u(const Scalar& x, const Tensor& n) { return detail::call<Tensor>("aten::special_chebyshev_polynomial_u", {x, n}); }
RUSH_FUNCTION Tensor chebyshev_polynomial_u(const Tensor& x, const Scalar& n) { return detail::call<Tensor>("aten::special_chebyshev_polynomial_u", {x, n}); }
RUSH_FUNCTION Tensor& chebyshev_polynomial_u_out(const Tensor& out, const Tensor& x, const Tensor& n) { return detail::call_on(out, "aten::special_chebyshev_polynomial_u", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& chebyshev_polynomial_u_out(const Tensor& out, const Scalar& x, const Tensor& n) { return detail::call_on(out, "aten::special_chebyshev_polynomial_u", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& chebyshev_polynomial_u_out(const Tensor& out, const Tensor& x, const Scalar& n) { return detail::call_on(out, "aten::special_chebyshev_polynomial_u", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor chebyshev_polynomial_v(const Tensor& x, const Tensor& n) { return detail::call<Tensor>("aten::special_chebyshev_polynomial_v", {x, n}); }
RUSH_FUNCTION Tensor chebyshev_polynomial_v(const Scalar& x, const Tensor& n) { return detail::call<Tensor>("aten::special_chebyshev_polynomial_v", {x, n}); }
RUSH_FUNCTION Tensor chebyshev_polynomial_v(const Tensor& x, const Scalar& n) { return detail::call<Tensor>("aten::special_chebyshev_polynomial_v", {x, n}); }
RUSH_FUNCTION Tensor& chebyshev_polynomial_v_out(const Tensor& out, const Tensor& x, const Tensor& n) { return detail::call_on(out, "aten::special_chebyshev_polynomial_v", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& chebyshev_polynomial_v_out(const Tensor& out, const Scalar& x, const Tensor& n) { return detail::call_on(out, "aten::special_chebyshev_polynomial_v", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& chebyshev_polynomial_v_out(const Tensor& out, const Tensor& x, const Scalar& n) { return detail::call_on(out, "aten::special_chebyshev_polynomial_v", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor chebyshev_polynomial_w(const Tensor& x, const Tensor& n) { return detail::call<Tensor>("aten::special_chebyshev_polynomial_w", {x, n}); }
RUSH_FUNCTION Tensor chebyshev_polynomial_w(const Scalar& x, const Tensor& n) { return detail::call<Tensor>("aten::special_chebyshev_polynomial_w", {x, n}); }
RUSH_FUNCTION Tensor chebyshev_polynomial_w(const Tensor& x, const Scalar& n) { return detail::call<Tensor>("aten::special_chebyshev_polynomial_w", {x, n}); }
RUSH_FUNCTION Tensor& chebyshev_polynomial_w_out(const Tensor& out, const Tensor& x, const Tensor& n) { return detail::call_on(out, "aten::special_chebyshev_polynomial_w", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& chebyshev_polynomial_w_out(const Tensor& out, const Scalar& x, const Tensor& n) { return detail::call_on(out, "aten::special_chebyshev_polynomial_w", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& chebyshev_polynomial_w_out(const Tensor& out, const Tensor& x, const Scalar& n) { return detail::call_on(out, "aten::special_chebyshev_polynomial_w", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor digamma(const Tensor& self) { return detail::call<Tensor>("aten::special_digamma", {self}); }
RUSH_FUNCTION Tensor& digamma_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_digamma", {self, {"out", out}}); }
RUSH_FUNCTION Tensor entr(const Tensor& self) { return detail::call<Tensor>("aten::special_entr", {self}); }
RUSH_FUNCTION Tensor& entr_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_entr", {self, {"out", out}}); }
RUSH_FUNCTION Tensor erf(const Tensor& self) { return detail::call<Tensor>("aten::special_erf", {self}); }
RUSH_FUNCTION Tensor& erf_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_erf", {self, {"out", out}}); }
RUSH_FUNCTION Tensor erfc(const Tensor& self) { return detail::call<Tensor>("aten::special_erfc", {self}); }
RUSH_FUNCTION Tensor& erfc_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_erfc", {self, {"out", out}}); }
RUSH_FUNCTION Tensor erfcx(const Tensor& self) { return detail::call<Tensor>("aten::special_erfcx", {self}); }
RUSH_FUNCTION Tensor& erfcx_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_erfcx", {self, {"out", out}}); }
RUSH_FUNCTION Tensor erfinv(const Tensor& self) { return detail::call<Tensor>("aten::special_erfinv", {self}); }
RUSH_FUNCTION Tensor& erfinv_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_erfinv", {self, {"out", out}}); }
RUSH_FUNCTION Tensor exp2(const Tensor& self) { return detail::call<Tensor>("aten::special_exp2", {self}); }
RUSH_FUNCTION Tensor& exp2_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_exp2", {self, {"out", out}}); }
RUSH_FUNCTION Tensor expit(const Tensor& self) { return detail::call<Tensor>("aten::special_expit", {self}); }
RUSH_FUNCTION Tensor& expit_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_expit", {self, {"out", out}}); }
RUSH_FUNCTION Tensor expm1(const Tensor& self) { return detail::call<Tensor>("aten::special_expm1", {self}); }
RUSH_FUNCTION Tensor& expm1_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_expm1", {self, {"out", out}}); }
RUSH_FUNCTION Tensor& gammainc_out(const Tensor& out, const Tensor& self, const Tensor& other) { return detail::call_on(out, "aten::special_gammainc", {self, other, {"out", out}}); }
RUSH_FUNCTION Tensor gammainc(const Tensor& self, const Tensor& other) { return detail::call<Tensor>("aten::special_gammainc", {self, other}); }
RUSH_FUNCTION Tensor& gammaincc_out(const Tensor& out, const Tensor& self, const Tensor& other) { return detail::call_on(out, "aten::special_gammaincc", {self, other, {"out", out}}); }
RUSH_FUNCTION Tensor gammaincc(const Tensor& self, const Tensor& other) { return detail::call<Tensor>("aten::special_gammaincc", {self, other}); }
RUSH_FUNCTION Tensor gammaln(const Tensor& self) { return detail::call<Tensor>("aten::special_gammaln", {self}); }
RUSH_FUNCTION Tensor& gammaln_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_gammaln", {self, {"out", out}}); }
RUSH_FUNCTION Tensor hermite_polynomial_h(const Tensor& x, const Tensor& n) { return detail::call<Tensor>("aten::special_hermite_polynomial_h", {x, n}); }
RUSH_FUNCTION Tensor hermite_polynomial_h(const Scalar& x, const Tensor& n) { return detail::call<Tensor>("aten::special_hermite_polynomial_h", {x, n}); }
RUSH_FUNCTION Tensor hermite_polynomial_h(const Tensor& x, const Scalar& n) { return detail::call<Tensor>("aten::special_hermite_polynomial_h", {x, n}); }
RUSH_FUNCTION Tensor& hermite_polynomial_h_out(const Tensor& out, const Tensor& x, const Tensor& n) { return detail::call_on(out, "aten::special_hermite_polynomial_h", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& hermite_polynomial_h_out(const Tensor& out, const Scalar& x, const Tensor& n) { return detail::call_on(out, "aten::special_hermite_polynomial_h", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& hermite_polynomial_h_out(const Tensor& out, const Tensor& x, const Scalar& n) { return detail::call_on(out, "aten::special_hermite_polynomial_h", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor hermite_polynomial_he(const Tensor& x, const Tensor& n) { return detail::call<Tensor>("aten::special_hermite_polynomial_he", {x, n}); }
RUSH_FUNCTION Tensor hermite_polynomial_he(const Scalar& x, const Tensor& n) { return detail::call<Tensor>("aten::special_hermite_polynomial_he", {x, n}); }
RUSH_FUNCTION Tensor hermite_polynomial_he(const Tensor& x, const Scalar& n) { return detail::call<Tensor>("aten::special_hermite_polynomial_he", {x, n}); }
RUSH_FUNCTION Tensor& hermite_polynomial_he_out(const Tensor& out, const Tensor& x, const Tensor& n) { return detail::call_on(out, "aten::special_hermite_polynomial_he", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& hermite_polynomial_he_out(const Tensor& out, const Scalar& x, const Tensor& n) { return detail::call_on(out, "aten::special_hermite_polynomial_he", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& hermite_polynomial_he_out(const Tensor& out, const Tensor& x, const Scalar& n) { return detail::call_on(out, "aten::special_hermite_polynomial_he", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor i0(const Tensor& self) { return detail::call<Tensor>("aten::special_i0", {self}); }
RUSH_FUNCTION Tensor& i0_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_i0", {self, {"out", out}}); }
RUSH_FUNCTION Tensor i0e(const Tensor& self) { return detail::call<Tensor>("aten::special_i0e", {self}); }
RUSH_FUNCTION Tensor& i0e_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_i0e", {self, {"out", out}}); }
RUSH_FUNCTION Tensor i1(const Tensor& self) { return detail::call<Tensor>("aten::special_i1", {self}); }
RUSH_FUNCTION Tensor& i1_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_i1", {self, {"out", out}}); }
RUSH_FUNCTION Tensor i1e(const Tensor& self) { return detail::call<Tensor>("aten::special_i1e", {self}); }
RUSH_FUNCTION Tensor& i1e_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_i1e", {self, {"out", out}}); }
RUSH_FUNCTION Tensor laguerre_polynomial_l(const Tensor& x, const Tensor& n) { return detail::call<Tensor>("aten::special_laguerre_polynomial_l", {x, n}); }
RUSH_FUNCTION Tensor laguerre_polynomial_l(const Scalar& x, const Tensor& n) { return detail::call<Tensor>("aten::special_laguerre_polynomial_l", {x, n}); }
RUSH_FUNCTION Tensor laguerre_polynomial_l(const Tensor& x, const Scalar& n) { return detail::call<Tensor>("aten::special_laguerre_polynomial_l", {x, n}); }
RUSH_FUNCTION Tensor& laguerre_polynomial_l_out(const Tensor& out, const Tensor& x, const Tensor& n) { return detail::call_on(out, "aten::special_laguerre_polynomial_l", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& laguerre_polynomial_l_out(const Tensor& out, const Scalar& x, const Tensor& n) { return detail::call_on(out, "aten::special_laguerre_polynomial_l", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& laguerre_polynomial_l_out(const Tensor& out, const Tensor& x, const Scalar& n) { return detail::call_on(out, "aten::special_laguerre_polynomial_l", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor legendre_polynomial_p(const Tensor& x, const Tensor& n) { return detail::call<Tensor>("aten::special_legendre_polynomial_p", {x, n}); }
RUSH_FUNCTION Tensor legendre_polynomial_p(const Scalar& x, const Tensor& n) { return detail::call<Tensor>("aten::special_legendre_polynomial_p", {x, n}); }
RUSH_FUNCTION Tensor legendre_polynomial_p(const Tensor& x, const Scalar& n) { return detail::call<Tensor>("aten::special_legendre_polynomial_p", {x, n}); }
RUSH_FUNCTION Tensor& legendre_polynomial_p_out(const Tensor& out, const Tensor& x, const Tensor& n) { return detail::call_on(out, "aten::special_legendre_polynomial_p", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& legendre_polynomial_p_out(const Tensor& out, const Scalar& x, const Tensor& n) { return detail::call_on(out, "aten::special_legendre_polynomial_p", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& legendre_polynomial_p_out(const Tensor& out, const Tensor& x, const Scalar& n) { return detail::call_on(out, "aten::special_legendre_polynomial_p", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor log1p(const Tensor& self) { return detail::call<Tensor>("aten::special_log1p", {self}); }
RUSH_FUNCTION Tensor& log1p_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_log1p", {self, {"out", out}}); }
RUSH_FUNCTION Tensor log_ndtr(const Tensor& self) { return detail::call<Tensor>("aten::special_log_ndtr", {self}); }
RUSH_FUNCTION Tensor& log_ndtr_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_log_ndtr", {self, {"out", out}}); }
RUSH_FUNCTION Tensor log_softmax(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype = std::nullopt) { return detail::call<Tensor>("aten::special_log_softmax", {self, dim, {"dtype", dtype}}); }
RUSH_FUNCTION Tensor logit(const Tensor& self, std::optional<double> eps = std::nullopt) { return detail::call<Tensor>("aten::special_logit", {self, eps}); }
RUSH_FUNCTION Tensor& logit_out(const Tensor& out, const Tensor& self, std::optional<double> eps = std::nullopt) { return detail::call_on(out, "aten::special_logit", {self, eps, {"out", out}}); }
RUSH_FUNCTION Tensor logsumexp(const Tensor& self, IntArrayRef dim, bool keepdim = false) { return detail::call<Tensor>("aten::special_logsumexp", {self, dim, keepdim}); }
RUSH_FUNCTION Tensor& logsumexp_out(const Tensor& out, const Tensor& self, IntArrayRef dim, bool keepdim = false) { return detail::call_on(out, "aten::special_logsumexp", {self, dim, keepdim, {"out", out}}); }
RUSH_FUNCTION Tensor modified_bessel_i0(const Tensor& self) { return detail::call<Tensor>("aten::special_modified_bessel_i0", {self}); }
RUSH_FUNCTION Tensor& modified_bessel_i0_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_modified_bessel_i0", {self, {"out", out}}); }
RUSH_FUNCTION Tensor modified_bessel_i1(const Tensor& self) { return detail::call<Tensor>("aten::special_modified_bessel_i1", {self}); }
RUSH_FUNCTION Tensor& modified_bessel_i1_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_modified_bessel_i1", {self, {"out", out}}); }
RUSH_FUNCTION Tensor modified_bessel_k0(const Tensor& self) { return detail::call<Tensor>("aten::special_modified_bessel_k0", {self}); }
RUSH_FUNCTION Tensor& modified_bessel_k0_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_modified_bessel_k0", {self, {"out", out}}); }
RUSH_FUNCTION Tensor modified_bessel_k1(const Tensor& self) { return detail::call<Tensor>("aten::special_modified_bessel_k1", {self}); }
RUSH_FUNCTION Tensor& modified_bessel_k1_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_modified_bessel_k1", {self, {"out", out}}); }
RUSH_FUNCTION Tensor multigammaln(const Tensor& self, int64_t p) { return detail::call<Tensor>("aten::special_multigammaln", {self, p}); }
RUSH_FUNCTION Tensor& multigammaln_out(const Tensor& out, const Tensor& self, int64_t p) { return detail::call_on(out, "aten::special_multigammaln", {self, p, {"out", out}}); }
RUSH_FUNCTION Tensor ndtr(const Tensor& self) { return detail::call<Tensor>("aten::special_ndtr", {self}); }
RUSH_FUNCTION Tensor& ndtr_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_ndtr", {self, {"out", out}}); }
RUSH_FUNCTION Tensor ndtri(const Tensor& self) { return detail::call<Tensor>("aten::special_ndtri", {self}); }
RUSH_FUNCTION Tensor& ndtri_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_ndtri", {self, {"out", out}}); }
RUSH_FUNCTION Tensor polygamma(int64_t n, const Tensor& self) { return detail::call<Tensor>("aten::special_polygamma", {n, self}); }
RUSH_FUNCTION Tensor& polygamma_out(const Tensor& out, int64_t n, const Tensor& self) { return detail::call_on(out, "aten::special_polygamma", {n, self, {"out", out}}); }
RUSH_FUNCTION Tensor psi(const Tensor& self) { return detail::call<Tensor>("aten::special_psi", {self}); }
RUSH_FUNCTION Tensor& psi_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_psi", {self, {"out", out}}); }
RUSH_FUNCTION Tensor round(const Tensor& self, int64_t decimals = 0) { return detail::call<Tensor>("aten::special_round", {self, {"decimals", decimals}}); }
RUSH_FUNCTION Tensor& round_out(const Tensor& out, const Tensor& self, int64_t decimals = 0) { return detail::call_on(out, "aten::special_round", {self, {"decimals", decimals}, {"out", out}}); }
RUSH_FUNCTION Tensor scaled_modified_bessel_k0(const Tensor& x) { return detail::call<Tensor>("aten::special_scaled_modified_bessel_k0", {x}); }
RUSH_FUNCTION Tensor& scaled_modified_bessel_k0_out(const Tensor& out, const Tensor& x) { return detail::call_on(out, "aten::special_scaled_modified_bessel_k0", {x, {"out", out}}); }
RUSH_FUNCTION Tensor scaled_modified_bessel_k1(const Tensor& x) { return detail::call<Tensor>("aten::special_scaled_modified_bessel_k1", {x}); }
RUSH_FUNCTION Tensor& scaled_modified_bessel_k1_out(const Tensor& out, const Tensor& x) { return detail::call_on(out, "aten::special_scaled_modified_bessel_k1", {x, {"out", out}}); }
RUSH_FUNCTION Tensor shifted_chebyshev_polynomial_t(const Tensor& x, const Tensor& n) { return detail::call<Tensor>("aten::special_shifted_chebyshev_polynomial_t", {x, n}); }
RUSH_FUNCTION Tensor shifted_chebyshev_polynomial_t(const Scalar& x, const Tensor& n) { return detail::call<Tensor>("aten::special_shifted_chebyshev_polynomial_t", {x, n}); }
RUSH_FUNCTION Tensor shifted_chebyshev_polynomial_t(const Tensor& x, const Scalar& n) { return detail::call<Tensor>("aten::special_shifted_chebyshev_polynomial_t", {x, n}); }
RUSH_FUNCTION Tensor& shifted_chebyshev_polynomial_t_out(const Tensor& out, const Tensor& x, const Tensor& n) { return detail::call_on(out, "aten::special_shifted_chebyshev_polynomial_t", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& shifted_chebyshev_polynomial_t_out(const Tensor& out, const Scalar& x, const Tensor& n) { return detail::call_on(out, "aten::special_shifted_chebyshev_polynomial_t", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& shifted_chebyshev_polynomial_t_out(const Tensor& out, const Tensor& x, const Scalar& n) { return detail::call_on(out, "aten::special_shifted_chebyshev_polynomial_t", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor shifted_chebyshev_polynomial_u(const Tensor& x, const Tensor& n) { return detail::call<Tensor>("aten::special_shifted_chebyshev_polynomial_u", {x, n}); }
RUSH_FUNCTION Tensor shifted_chebyshev_polynomial_u(const Scalar& x, const Tensor& n) { return detail::call<Tensor>("aten::special_shifted_chebyshev_polynomial_u", {x, n}); }
RUSH_FUNCTION Tensor shifted_chebyshev_polynomial_u(const Tensor& x, const Scalar& n) { return detail::call<Tensor>("aten::special_shifted_chebyshev_polynomial_u", {x, n}); }
RUSH_FUNCTION Tensor& shifted_chebyshev_polynomial_u_out(const Tensor& out, const Tensor& x, const Tensor& n) { return detail::call_on(out, "aten::special_shifted_chebyshev_polynomial_u", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& shifted_chebyshev_polynomial_u_out(const Tensor& out, const Scalar& x, const Tensor& n) { return detail::call_on(out, "aten::special_shifted_chebyshev_polynomial_u", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& shifted_chebyshev_polynomial_u_out(const Tensor& out, const Tensor& x, const Scalar& n) { return detail::call_on(out, "aten::special_shifted_chebyshev_polynomial_u", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor shifted_chebyshev_polynomial_v(const Tensor& x, const Tensor& n) { return detail::call<Tensor>("aten::special_shifted_chebyshev_polynomial_v", {x, n}); }
RUSH_FUNCTION Tensor shifted_chebyshev_polynomial_v(const Scalar& x, const Tensor& n) { return detail::call<Tensor>("aten::special_shifted_chebyshev_polynomial_v", {x, n}); }
RUSH_FUNCTION Tensor shifted_chebyshev_polynomial_v(const Tensor& x, const Scalar& n) { return detail::call<Tensor>("aten::special_shifted_chebyshev_polynomial_v", {x, n}); }
RUSH_FUNCTION Tensor& shifted_chebyshev_polynomial_v_out(const Tensor& out, const Tensor& x, const Tensor& n) { return detail::call_on(out, "aten::special_shifted_chebyshev_polynomial_v", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& shifted_chebyshev_polynomial_v_out(const Tensor& out, const Scalar& x, const Tensor& n) { return detail::call_on(out, "aten::special_shifted_chebyshev_polynomial_v", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& shifted_chebyshev_polynomial_v_out(const Tensor& out, const Tensor& x, const Scalar& n) { return detail::call_on(out, "aten::special_shifted_chebyshev_polynomial_v", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor shifted_chebyshev_polynomial_w(const Tensor& x, const Tensor& n) { return detail::call<Tensor>("aten::special_shifted_chebyshev_polynomial_w", {x, n}); }
RUSH_FUNCTION Tensor shifted_chebyshev_polynomial_w(const Scalar& x, const Tensor& n) { return detail::call<Tensor>("aten::special_shifted_chebyshev_polynomial_w", {x, n}); }
RUSH_FUNCTION Tensor shifted_chebyshev_polynomial_w(const Tensor& x, const Scalar& n) { return detail::call<Tensor>("aten::special_shifted_chebyshev_polynomial_w", {x, n}); }
RUSH_FUNCTION Tensor& shifted_chebyshev_polynomial_w_out(const Tensor& out, const Tensor& x, const Tensor& n) { return detail::call_on(out, "aten::special_shifted_chebyshev_polynomial_w", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& shifted_chebyshev_polynomial_w_out(const Tensor& out, const Scalar& x, const Tensor& n) { return detail::call_on(out, "aten::special_shifted_chebyshev_polynomial_w", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor& shifted_chebyshev_polynomial_w_out(const Tensor& out, const Tensor& x, const Scalar& n) { return detail::call_on(out, "aten::special_shifted_chebyshev_polynomial_w", {x, n, {"out", out}}); }
RUSH_FUNCTION Tensor sinc(const Tensor& self) { return detail::call<Tensor>("aten::special_sinc", {self}); }
RUSH_FUNCTION Tensor& sinc_out(const Tensor& out, const Tensor& self) { return detail::call_on(out, "aten::special_sinc", {self, {"out", out}}); }
RUSH_FUNCTION Tensor softmax(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype = std::nullopt) { return detail::call<Tensor>("aten::special_softmax", {self, dim, dtype}); }
RUSH_FUNCTION Tensor spherical_bessel_j0(const Tensor& x) { return detail::call<Tensor>("aten::special_spherical_bessel_j0", {x}); }
RUSH_FUNCTION Tensor& spherical_bessel_j0_out(const Tensor& out, const Tensor& x) { return detail::call_on(out, "aten::special_spherical_bessel_j0", {x, {"out", out}}); }
RUSH_FUNCTION Tensor xlog1py(const Tensor& self, const Tensor& other) { return detail::call<Tensor>("aten::special_xlog1py", {self, other}); }
RUSH_FUNCTION Tensor xlog1py(const Scalar& self, const Tensor& other) { return detail::call<Tensor>("aten::special_xlog1py", {self, other}); }
RUSH_FUNCTION Tensor xlog1py(const Tensor& self, const Scalar& other) { return detail::call<Tensor>("aten::special_xlog1py", {self, other}); }
RUSH_FUNCTION Tensor& xlog1py_out(const Tensor& out, const Tensor& self, const Tensor& other) { return detail::call_on(out, "aten::special_xlog1py", {self, other, {"out", out}}); }
RUSH_FUNCTION Tensor& xlog1py_out(const Tensor& out, const Scalar& self, const Tensor& other) { return detail::call_on(out, "aten::special_xlog1py", {self, other, {"out", out}}); }
RUSH_FUNCTION Tensor& xlog1py_out(const Tensor& out, const Tensor& self, const Scalar& other) { return detail::call_on(out, "aten::special_xlog1py", {self, other, {"out", out}}); }
RUSH_FUNCTION Tensor xlogy(const Tensor& self, const Tensor& other) { return detail::call<Tensor>("aten::special_xlogy", {self, other}); }
RUSH_FUNCTION Tensor xlogy(const Scalar& self, const Tensor& other) { return detail::call<Tensor>("aten::special_xlogy", {self, other}); }
RUSH_FUNCTION Tensor xlogy(const Tensor& self, const Scalar& other) { return detail::call<Tensor>("aten::special_xlogy", {self, other}); }
RUSH_FUNCTION Tensor& xlogy_out(const Tensor& out, const Tensor& self, const Tensor& other) { return detail::call_on(out, "aten::special_xlogy", {self, other, {"out", out}}); }
RUSH_FUNCTION Tensor& xlogy_out(const Tensor& out, const Scalar& self, const Tensor& other) { return detail::call_on(out, "aten::special_xlogy", {self, other, {"out", out}}); }
RUSH_FUNCTION Tensor& xlogy_out(const Tensor& out, const Tensor& self, const Scalar& other) { return detail::call_on(out, "aten::special_xlogy", {self, other, {"out", out}}); }
RUSH_FUNCTION Tensor zeta(const Tensor& self, const Tensor& other) { return detail::call<Tensor>("aten::special_zeta", {self, other}); }
RUSH_FUNCTION Tensor zeta(const Scalar& self, const Tensor& other) { return detail::call<Tensor>("aten::special_zeta", {self, other}); }
RUSH_FUNCTION Tensor zeta(const Tensor& self, const Scalar& other) { return detail::call<Tensor>("aten::special_zeta", {self, other}); }
RUSH_FUNCTION Tensor& zeta_out(const Tensor& out, const Tensor& self, const Tensor& other) { return detail::call_on(out, "aten::special_zeta", {self, other, {"out", out}}); }
RUSH_FUNCTION Tensor& zeta_out(const Tensor& out, const Scalar& self, const Tensor& other) { return detail::call_on(out, "aten::special_zeta", {self, other, {"out", out}}); }
RUSH_FUNCTION Tensor& zeta_out(const Tensor& out, const Tensor& self, const Scalar& other) { return detail::call_on(out, "aten::special_zeta", {self, other, {"out", out}}); }
}  // namespace special
