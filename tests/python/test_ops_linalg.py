"""Products and linear algebra, where OpInfo's samples don't reach."""

import itertools

import pytest
import torch
from torch import linalg, randn

import rushlight
from command import PYTHON, succeeds
from differentiation import assert_same_gradients
from oracle import assert_matches, matches_torch
from rushlight.ops import call

aten = torch.ops.aten


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16, torch.complex64])
def test_products(dtype):
    def multiply(a, b, bias):
        return bias.addmm(a[0], b[0]), bias.baddbmm(a, b, beta=0.5, alpha=2), a[0].mv(b[0, :, 0]), bias.dot(bias)

    matches_torch(multiply, *(randn(sizes, dtype=dtype) for sizes in [(3, 7, 33), (3, 33, 19), (19,)]), trace=True)


def multiply_in_every_layout(a, b):
    """Whole numbers make the product exact, whatever the order of its sums."""
    a, b = (a * 4).round(), (b * 4).round()
    for left, right in itertools.product(
        *([x, x.mT.contiguous().mT, x.repeat_interleave(2, -1)[..., ::2]] for x in (a, b))
    ):
        assert_matches(
            call("aten::matmul", left, right), a @ b, 0, f"{a.shape} {left.stride()} {b.shape} {right.stride()}"
        )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_batches_of_small_products_at_every_edge_of_a_tile(dtype):
    sizes = [
        *itertools.product([1, 2, 3, 4, 7], [0, 1, 3, 8, 19], [1, 3, 8, 13, 37]),
        (64, 32, 64),
        (65, 3, 3),
        (2, 683, 3),
    ]
    for m, k, n in sizes:
        multiply_in_every_layout(randn(2, 1, m, k, dtype=dtype), randn(35 if m * k * n < 30 else 2, k, n, dtype=dtype))


@pytest.mark.parametrize("batch", [(), (3,)])
def test_float64_products_at_every_edge_of_a_block(batch):
    sizes = [
        *itertools.product([1, 2, 5, 9, 27], [3, 17, 131], [1, 4, 13, 197]),
        (581, 5, 7),
        (581, 70, 1),
        (1, 9, 530),
    ]
    for m, k, n in sizes:
        multiply_in_every_layout(randn(*batch, m, k).double(), randn(*batch, k, n).double())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("m", "k", "n"), [(3, 3, 3), (5, 9, 1), (7, 5, 11), (70, 9, 5)])
def test_products_keep_nan_and_infinity_to_their_rows_and_columns(m, k, n, dtype):
    a, b = torch.rand(3, m, k, dtype=dtype) + 1, torch.rand(3, k, n, dtype=dtype) + 1
    a[1, -1, 0], b[1, 0, 0], b[2, -1, -1] = torch.nan, torch.inf, -torch.inf
    matches_torch(lambda a, b: (a @ b, b.mT @ a.mT), a, b)


def test_float64_products_and_solutions_on_several_threads():
    def compute(x, g, square):
        batch = x.view(2, 350, 150)
        return x.T @ g, x @ square, x @ x[0], g[:, 0] @ x, batch.mT @ batch, linalg.solve(square, x.T)

    square = randn(150, 150).double() + 30 * torch.eye(150)
    matches_torch(compute, randn(700, 150).double(), randn(700, 21).double(), square, trace=True, threads=3)


@pytest.mark.parametrize("order", [0, 1, 2, 3, 5, 8, 9, 16, 17, 32, 33, 49, 100])
def test_solutions_at_every_edge_of_a_leaf(order):
    # Orthogonal matrices need pivoting, and are well conditioned.
    a = linalg.qr(randn(11, order, order).double()).Q
    assert_matches(call("aten::linalg_inv", a), a.mT)
    for columns in (0, 1, 3, 8, 9, 70):
        b = randn(11, order, columns).double()
        assert_matches(call("aten::linalg_solve_ex", a, b), tuple(linalg.solve_ex(a, b)))
        assert_matches(call("aten::linalg_solve", a.mT.float(), b[0].float()), (a @ b[0]).float())


@pytest.mark.parametrize(
    ("rows", "columns"), [(0, 3), (3, 0), (1, 40), (40, 1), (16, 16), (17, 70), (70, 17), (99, 99)]
)
def test_lu_has_the_pivots_of_lapack(rows, columns):
    a = randn(2, rows, columns).double()
    a[1, :, 20:21] = 0
    for matrices in (a, a[0], a.mT):
        assert_matches(call("aten::linalg_lu_factor_ex", matrices), tuple(linalg.lu_factor_ex(matrices)))


@pytest.mark.parametrize("order", [3, 16, 50])
def test_triangular_solutions(order):
    a = randn(2, order, order).double() / order + 2 * torch.eye(order)
    for upper, left, unit, columns in itertools.product([False, True], [False, True], [False, True], [1, 70]):
        b = randn(order, columns).double() if left else randn(columns, order).double()
        options = {"upper": upper, "left": left, "unitriangular": unit}
        assert_matches(call("aten::linalg_solve_triangular", a, b, **options), linalg.solve_triangular(a, b, **options))


@pytest.mark.parametrize("order", [2, 3, 8, 12, 40])
def test_a_singular_matrix_spoils_no_other(order):
    a = linalg.qr(randn(10, order, order).double()).Q
    a[5, :, 1], a[9], a[2, 0, 0] = 0, 0, torch.nan
    got, want = call("aten::linalg_inv_ex", a), linalg.inv_ex(a)
    sound = [0, 1, 3, 4, 6, 7, 8]
    assert_matches(got[1], want.info)
    assert_matches(torch.from_dlpack(got[0])[sound], want.inverse[sound])
    assert torch.from_dlpack(got[0])[2].isnan().any()
    with pytest.raises(rushlight.Error, match="matrix 5 of the batch is singular: its pivot 2 is zero"):
        call("aten::linalg_inv", a)


def test_proportional_rows_leave_a_pivot_of_zero():
    a = torch.tensor([[3.0, 3.0], [1.0, 1.0]])
    assert call("aten::linalg_inv_ex", a)[1].item() == 2
    assert call("aten::linalg_det", a).item() == 0


def test_zero_beta_hides_nan():
    matches_torch(lambda x, a, b: x.addmm(a, b, beta=0), torch.full((4,), torch.nan), randn(2, 3), randn(3, 4))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqk,bkhd->bqhd", [(2, 3, 4, 5), (2, 5, 3, 6)]),
        ("oi,bi->bo", [(4, 5), (3, 5)]),
        ("bhwc,wkc->bhwk", [(2, 3, 4, 5), (4, 6, 5)]),
        ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("iij,jB,BA", [(3, 3, 4), (4, 2), (2, 5)]),
        ("ij,jk->ik", [(3, 1), (4, 2)]),
        ("ij,jk->ik", [(3, 0), (0, 2)]),
        ("...i,...i->", [(2, 3, 4), (3, 4)]),
        (",->", [(), ()]),
    ],
)
def test_einsum_values_and_strides(equation, shapes):
    operands = [randn(shape) for shape in shapes]
    got, want = call("aten::einsum", equation, operands), aten.einsum(equation, operands)
    assert_matches(got, want)
    assert torch.from_dlpack(got).stride() == want.stride()


def test_einsum_with_a_path_or_lists():
    a, b, c = randn(2, 3), randn(3, 4), randn(4, 5)
    assert_matches(call("aten::einsum", "ij,jk,kl", [a, b, c], path=[1, 2, 0, 1]), a @ b @ c)
    assert_matches(call("aten::einsum", a, [0, 30], b, [30, 2], [2, 0]), (a @ b).T)


@pytest.mark.parametrize(("a", "b"), [((24, 8), (3, 8, 20)), ((3, 4, 8), (8, 24)), ((4, 24), (24, 8))])
def test_grouped_products(a, b):
    matches_torch(lambda *args: aten._grouped_mm(*args), randn(a), randn(b), torch.tensor([8, 8, 24]).int())


@pytest.mark.parametrize("join", [torch.polar, torch.complex])
def test_complex_numbers_from_empty_transposed_parts(join):
    parts = [torch.zeros(3, n, 0, 2)[..., 0].permute(2, 1, 0) for n in (1, 10)]
    matches_torch(lambda a, b: join(a, b), *parts, trace=True)


def test_complex_factorisations():
    def factorise(a, b):
        return (
            a.inverse(),
            a.det(),
            *a.slogdet(),
            linalg.solve(a, b),
            linalg.cholesky(a @ a.transpose(1, 2).conj_physical(), upper=True),
        )

    matches_torch(factorise, randn(2, 4, 4, dtype=torch.complex128), randn(4, 3, dtype=torch.complex128), trace=True)


def test_singular_matrices():
    a = torch.tensor([[[1.0, 2.0], [2.0, 4.0]], [[2.0, 1.0], [1.0, 3.0]]])
    matches_torch(lambda a: (linalg.inv_ex(a).info, linalg.cholesky_ex(a).info, a.det(), *a.slogdet()), a)


def test_decomposed_forms():
    a = randn(3, 20, 20, dtype=torch.float64)
    assert_matches(call("aten::_linalg_det", a), tuple(aten._linalg_det(a)))
    assert_matches(call("aten::_linalg_svd", a, False, False)[1], linalg.svdvals(a))
    assert_matches(call("aten::_linalg_eigh", a, "U", False)[0], linalg.eigvalsh(a, "U"))


@pytest.mark.parametrize(
    ("dtype", "hermitian"), [(torch.float64, False), (torch.complex128, False), (torch.complex128, True)]
)
def test_ldl_of_an_indefinite_matrix(dtype, hermitian):
    def factorise(a, b):
        factors, pivots = linalg.ldl_factor(a, hermitian=hermitian)
        return factors, pivots, linalg.ldl_solve(factors, pivots, b, hermitian=hermitian)

    a = randn(8, 7, 7, dtype=dtype)
    a = a + (a.mH if hermitian else a.mT)
    assert (linalg.ldl_factor(a, hermitian=hermitian).pivots < 0).any()
    matches_torch(factorise, a, randn(8, 7, 2, dtype=dtype), trace=True)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize(
    "rebuild",
    [
        lambda a: linalg.eigvals(a).sin().sum(),
        lambda a: (e := linalg.eig(a))[1] * e[0].exp() @ e[1].mH,
        lambda a: (e := linalg.eigh(a + a.mH))[1] * e[0].exp() @ e[1].mH,
        lambda a: (e := linalg.svd(a[:3], False))[0] * e[1].exp() @ e[2],
    ],
)
def test_gradients_of_what_no_phase_or_order_changes(rebuild, dtype):
    assert_same_gradients(rebuild, randn(4, 4, dtype=dtype))


def test_large_matrices_on_a_small_stack():
    program = """
import threading, rushlight
from rushlight.ops import call
def factorise():
    for real in (True, False):
        a = rushlight.randn(70, 70) if real else call("aten::complex", rushlight.randn(70, 70), rushlight.randn(70, 70))
        for name in "inv det qr svd eigh eig lu ldl_factor cholesky_ex".split():
            call(f"aten::linalg_{name}", a)
    call("aten::linalg_inv", rushlight.randn(100, 100))
    print("done")
rushlight.set_num_threads(1)
threading.stack_size(128 * 1024)
threading.Thread(target=factorise).start()
"""
    assert succeeds("-c", program, **PYTHON) == "done\n"


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("lu_unpack", (randn(2, 2), torch.tensor([1, 3]).int()), "a pivot must be from 1 to 2, but is 3"),
        ("linalg_ldl_solve", (randn(2, 2), torch.tensor([1, -2]).int(), randn(2, 1)), "pivot 1 is -2"),
        ("linalg_lu_factor", (torch.ones(2, 2),), "its pivot 2 is zero"),
        ("linalg_eig", (torch.full((2, 2), torch.inf),), "holds a NaN or an infinity"),
        ("mm", (randn(2, 3), randn(4, 5)), r"the shapes \[2, 3\] and \[4, 5\] can't be multiplied"),
        ("einsum", ("ij,jk", [randn(2, 3), randn(4, 5)]), "a subscript stands for the sizes 3 and 4"),
        ("einsum", ("ij->k", [randn(2, 3)]), "has one that no operand has"),
        ("einsum", ("ijk", [randn(2, 3)]), r"the subscripts 'ijk' don't fit the operand \[2, 3\]"),
        ("_grouped_mm", (randn(4, 2), randn(2, 2, 3), torch.tensor([2, 5])), "offset 1 is 5, but .* from 2 to 4"),
        ("linalg_inv", (torch.ones(2, 2),), "matrix 0 of the batch is singular"),
        ("linalg_cholesky", (-torch.eye(2),), "isn't positive-definite"),
        ("linalg_svd", (torch.full((2, 2), torch.nan),), "holds a NaN"),
        ("linalg_matrix_norm", (randn(2, 2), 3), "there is no matrix norm of order 3"),
    ],
)
def test_errors(name, args, message):
    with pytest.raises(rushlight.Error, match=message):
        call(f"aten::{name}", *args)
