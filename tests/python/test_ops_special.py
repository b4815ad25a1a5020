"""Special functions, over wider ranges than OpInfo's samples have, against mpmath."""

import mpmath
import pytest
import torch

import rushlight
from oracle import as_torch, assert_matches, matches_torch
from rushlight.ops import call

POSITIVE = torch.logspace(-3, 2, 21, dtype=torch.float64)
REAL = torch.cat([-POSITIVE, torch.tensor([-8.51, -8.49, 0, 6.29, 6.31, 24.9, 25.1]), POSITIVE])
EDGES = torch.tensor([-torch.inf, -1, -0.0, 0, 1, torch.inf, torch.nan])


def assert_accurate(got, exact, points, tolerance=1e-12):
    with mpmath.workdps(40):
        want = torch.tensor([float(exact(mpmath.mpf(x))) for x in points.tolist()], dtype=torch.float64)
    torch.testing.assert_close(as_torch(got), want, rtol=tolerance, atol=0)


@pytest.mark.parametrize(
    ("name", "exact", "points", "tolerance"),
    [
        ("erfcx", lambda x: mpmath.exp(x * x) * mpmath.erfc(x), REAL, 1e-12),
        ("log_ndtr", lambda x: mpmath.log(mpmath.ncdf(x)), REAL[REAL < 7], 1e-12),
        ("airy_ai", mpmath.airyai, REAL, 1e-9),
        ("bessel_j0", mpmath.j0, REAL, 1e-12),
        ("bessel_y1", lambda x: mpmath.bessely(1, x), POSITIVE, 1e-12),
        ("i1e", lambda x: mpmath.besseli(1, x) * mpmath.exp(-abs(x)), REAL, 1e-12),
        ("modified_bessel_k0", lambda x: mpmath.besselk(0, x), POSITIVE, 1e-12),
    ],
)
def test_accuracy(name, exact, points, tolerance):
    assert_accurate(call(f"aten::special_{name}", points), exact, points, tolerance)


@pytest.mark.parametrize("order", [1, 2, 5])
def test_polygamma(order):
    points = torch.cat([POSITIVE, torch.tensor([-0.3, -7.6])])
    assert_accurate(call("aten::polygamma", order, points), lambda x: mpmath.polygamma(order, x), points)


@pytest.mark.parametrize("shape", [0.1, 30, 1.9e4, 2.1e4, 1e6])
def test_incomplete_gamma_around_its_step(shape):
    points = (shape + torch.linspace(-4, 4, 5, dtype=torch.float64) * shape**0.5).abs()
    got = call("aten::igammac", torch.full_like(points, shape), points)
    assert_accurate(got, lambda x: mpmath.gammainc(shape, x, regularized=True), points, 1e-9)


@pytest.mark.parametrize(
    "name",
    "erfcx log_ndtr ndtri airy_ai spherical_bessel_j0 i0e i1e modified_bessel_k0 scaled_modified_bessel_k1".split(),
)
def test_edges(name):
    matches_torch(lambda x: getattr(torch.special, name)(x), EDGES)


@pytest.mark.parametrize("name", ["gammainc", "gammaincc"])
def test_edges_of_two_arguments(name):
    matches_torch(lambda x: getattr(torch.special, name)(x[:, None], x), EDGES)


@pytest.mark.parametrize("kind", "tuvw")
def test_chebyshev_polynomials_at_their_ends_and_high_degrees(kind):
    x = torch.tensor([[-1], [-0.7], [0.2], [1]], dtype=torch.float64)
    function = getattr(torch.special, f"chebyshev_polynomial_{kind}")
    matches_torch(
        lambda x, n: (function(x, n), function(x, 3), function(0.3, n)), x, torch.tensor([-1, 0, 5, 40, 1001]).double()
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("towards", [-torch.inf, 0, torch.inf])
def test_the_neighbours_of_every_half_precision_number(dtype, towards):
    x = torch.arange(-(2**15), 2**15).short().view(dtype)
    towards = torch.full_like(x, towards)
    assert_matches(call("aten::nextafter", x, towards), torch.nextafter(x, towards), 0)


@pytest.mark.parametrize("shape", [0.3, 4, 900, 1e5])
def test_gamma_samples_have_the_gradient_of_their_quantile(shape):
    shapes = rushlight.as_tensor(torch.full((20,), shape, dtype=torch.float64)).requires_grad_()
    samples = call("aten::_standard_gamma", shapes)
    samples.sum().backward()
    want = torch._standard_gamma_grad(as_torch(shapes.detach()), as_torch(samples.detach()))
    assert_matches(shapes.grad, want, 1e-3)  # PyTorch's is a fit, with about that error.


def test_functions_without_a_gradient_are_constants():
    assert not call("aten::special_bessel_j0", rushlight.ones(2).requires_grad_()).requires_grad
