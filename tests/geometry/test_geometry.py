"""The ball, against its axioms, geoopt, and its twin in torch."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from references import geoopt

from hvdb.geometry import ball
from hvdb.geometry.delta import gromov_delta, hyperbolicity
from hvdb.training import ball as torch_ball

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
tangents = arrays(np.float64, (4, 3), elements=st.floats(-2, 2))
curvatures = st.floats(0.01, 1)


@seeded
@given(tangents, curvatures)
def test_distance_is_a_metric(v, c):
    points = ball.exp0(v, c)
    d = ball.pairwise_distance(points, points, c)
    assert (d >= 0).all()
    np.testing.assert_allclose(d, d.T, atol=1e-4)
    np.testing.assert_allclose(d.diagonal(), 0, atol=1e-4)
    assert (d[:, None, :] <= d[:, :, None] + d[None] + 1e-4).all()


@seeded
@given(tangents, curvatures)
def test_identities(v, c):
    x, y = ball.exp0(v, c), ball.exp0(v[::-1], c)
    np.testing.assert_allclose(ball.log0(x, c), v, atol=1e-8)
    half_x, half_y = x / 2, y / 2
    np.testing.assert_allclose(
        ball.mobius_add(-half_x, ball.mobius_add(half_x, half_y, c), c), half_y, atol=1e-8
    )
    by_definition = (
        2 / c**0.5 * np.arctanh(c**0.5 * np.linalg.norm(ball.mobius_add(-half_x, half_y, c), axis=1))
    )
    np.testing.assert_allclose(ball.pairwise_distance(half_x, half_y, c).diagonal(), by_definition, atol=1e-5)
    assert np.linalg.norm(ball.clip(v, 0.5), axis=1).max() <= 0.5 + 1e-12


@seeded
@given(tangents)
def test_the_flat_limit(x):
    np.testing.assert_allclose(
        ball.pairwise_distance(x, x, 1e-10), 2 * np.linalg.norm(x[:, None] - x, axis=2), atol=1e-5
    )
    np.testing.assert_allclose(ball.mobius_add(x, x[::-1], 1e-10), x + x[::-1], atol=1e-6)


@seeded
@given(tangents, curvatures)
def test_against_geoopt_and_torch(v, c):
    reference, tangent = geoopt.PoincareBall(c=torch.tensor(c, dtype=torch.float64)), torch.tensor(v / 2)
    x, points = ball.exp0(v / 2, c), reference.expmap0(tangent)
    for ours, theirs in [
        (x, points),
        (ball.log0(x, c), reference.logmap0(points)),
        (ball.mobius_add(x, x[::-1], c), reference.mobius_add(points, points.flip(0))),
        (ball.pairwise_distance(x, x, c), reference.dist(points[:, None], points[None])),
        (ball.exp0(ball.clip(v / 2, 0.7), c), torch_ball.exp0(torch_ball.clip(tangent, 0.7), c)),
        (ball.pairwise_distance(x, x, c), torch_ball.pairwise_distance(points, points, c)),
    ]:
        np.testing.assert_allclose(ours, theirs.detach(), atol=1e-5)


@pytest.mark.parametrize("scale", [0, 1e-20, 1, 1e6])
def test_values_and_gradients_are_finite_at_zero_distance_and_at_the_boundary(scale):
    v = (scale * torch.tensor([[1.0, 2], [1, 2], [-3, 1]])).requires_grad_()
    points = torch_ball.exp0(v, 0.1)
    distances = torch_ball.pairwise_distance(points, points, 0.1)
    distances.sum().backward()
    assert distances.isfinite().all()
    assert v.grad.isfinite().all()


def test_gradients_are_right():
    v = torch.randn(4, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0), requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda v: torch_ball.pairwise_distance(torch_ball.exp0(v[:2], 0.5), torch_ball.exp0(v[2:], 0.5), 0.5),
        v,
    )


def test_a_batch_of_900_makes_no_cubic_tensor():
    points = torch_ball.exp0(torch.randn(900, 128, requires_grad=True), 0.1)
    with torch.profiler.profile(
        profile_memory=True, activities=[torch.profiler.ProfilerActivity.CPU]
    ) as profile:
        torch_ball.pairwise_distance(points, points, 0.1).sum().backward()
    assert 0 < max(event.self_cpu_memory_usage for event in profile.events()) <= 4 * 900 * 900 * 8


def test_delta_of_a_tree_and_of_a_circle():
    from scipy.sparse.csgraph import shortest_path

    random, edges = np.random.default_rng(0), np.zeros((60, 60))
    for node in range(1, 60):
        edges[node, random.integers(node)] = random.uniform(0.5, 2)
    assert gromov_delta(shortest_path(edges, directed=False)) == pytest.approx(0, abs=1e-5)
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    arcs = np.pi - np.abs(np.pi - np.abs(angles[:, None] - angles))
    assert gromov_delta(arcs) == pytest.approx(np.pi / 2, abs=1e-5)
    chords = hyperbolicity(np.column_stack([np.cos(angles), np.sin(angles)]))
    assert chords.relative_delta == pytest.approx(2 - 2**0.5, abs=1e-3)
    assert chords.curvature == pytest.approx((0.144 / (2 - 2**0.5)) ** 2, abs=1e-3)


def test_delta_command(cli, catalogue):
    assert 0.1 < cli("delta", "--json").json["relative_delta"] < 0.6
