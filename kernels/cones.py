"""The four-dimensional second-order cone, {(t, x): |x| <= t}, and its Nesterov-Todd scaling."""

import math

from skyfix.kernels.arrays import Float64
from skyfix.kernels.jit import inline

__all__ = [
    "ZERO",
    "Four",
    "determinant",
    "divide",
    "dot",
    "inverse_reach",
    "mix",
    "product",
    "read",
    "reflect",
    "scale",
    "scaling",
    "write",
]

Four = tuple[float, float, float, float]

ZERO = (0.0, 0.0, 0.0, 0.0)


@inline
def read(values: Float64) -> Four:
    return values[0], values[1], values[2], values[3]


@inline
def write(values: Float64, x: Four) -> None:
    values[0], values[1], values[2], values[3] = x


@inline
def dot(x: Four, y: Four) -> float:
    return (x[0] * y[0] + x[1] * y[1]) + (x[2] * y[2] + x[3] * y[3])


@inline
def mix(a: float, x: Four, b: float, y: Four) -> Four:
    """a x + b y."""
    return a * x[0] + b * y[0], a * x[1] + b * y[1], a * x[2] + b * y[2], a * x[3] + b * y[3]


@inline
def reflect(x: Four) -> Four:
    return x[0], -x[1], -x[2], -x[3]


@inline
def determinant(x: Four) -> float:
    """Positive inside the cone, and zero on it."""
    return dot(x, reflect(x))


@inline
def product(x: Four, y: Four) -> Four:
    """The Jordan product."""
    _, first, second, third = mix(x[0], y, y[0], x)
    return dot(x, y), first, second, third


@inline
def divide(x: Four, y: Four) -> Four:
    """The z whose Jordan product with `y` is `x`."""
    head = dot(reflect(y), x) / determinant(y)
    _, first, second, third = mix(1 / y[0], x, -head / y[0], y)
    return head, first, second, third


@inline
def scaling(slack: Four, dual: Four) -> tuple[Four, float]:
    """The unit point w and the size of the scaling W for which W dual = slack / W."""
    slack_norm, dual_norm = math.sqrt(determinant(slack)), math.sqrt(determinant(dual))
    ratio = slack_norm / dual_norm
    unit = 1 / math.sqrt(2 * slack_norm * slack_norm + 2 * ratio * dot(slack, dual))
    return mix(unit, slack, unit * ratio, reflect(dual)), math.sqrt(ratio)


@inline
def scale(w: Four, size: float, x: Four) -> Four:
    """W x. For its inverse, reflect `w` and invert `size`."""
    head = dot(w, x)
    _, first, second, third = mix(size, x, size * (head + x[0]) / (1 + w[0]), w)
    return size * head, first, second, third


@inline
def inverse_reach(x: Four, step: Four) -> float:
    """One over the multiple of `step` that takes `x` to the cone's edge; 0 or less if none does."""
    here, half_slope = determinant(x), dot(reflect(x), step)
    return (
        math.sqrt(max(half_slope * half_slope - here * determinant(step), 0.0)) - half_slope
    ) / here
