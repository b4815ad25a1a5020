"""Products and linear algebra, where OpInfo's samples don't reach."""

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
