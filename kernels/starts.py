"""Where to start a descent: a closed-form position, or points all round the network."""

import math

from skyfix.kernels.arrays import Records
from skyfix.kernels.earth import MEAN_RADIUS_M, Vector, along, dot, local_axes, normalised
from skyfix.kernels.jit import inline, kernel
from skyfix.kernels.links import place

__all__ = ["RING_STARTS", "THIN", "closed_form", "mirror_image", "ring_start"]

RING_STARTS = 25
THIN = 0.1
"""A network thinner than this, by `closed_form`, may have a mirror-image solution."""


@inline
def _centroid(links: Records) -> Vector:
    summed = (0.0, 0.0, 1e-9)  # stations spread evenly over the globe have no centre
    for i in range(links.size):
        summed = along(summed, place(links[i]), 1.0)
    return normalised(summed)


@inline
def _on_sphere(middle: Vector, x: float, y: float) -> Vector:
    """Undo the flattening in `closed_form`."""
    east, north = local_axes(middle)
    return normalised(
        along(along(along((0.0, 0.0, 0.0), middle, 1 - (x * x + y * y) / 4), east, x), north, y)
    )


@kernel
def closed_form(links: Records, height_m: float) -> tuple[Vector, Vector, float]:
    """Two candidate points, which may be NaN, and how far from collinear the stations are (0 to 1).

    On a stereographic plane, one hop has length^2 = 4 h^2 + (1 + h / R) distance^2 nearly. With the
    mean length r unknown, that is linear in the position but for one quadratic in r.
    """
    middle = _centroid(links)
    east, north = local_axes(middle)
    share, height = 1 / links.size, height_m / MEAN_RADIUS_M
    mean_x = mean_y = mean_arrival = 0.0
    for i in range(links.size):
        link = links[i]
        stretch = 2 / (1 + dot(place(link), middle))
        link["east"] = stretch * dot(place(link), east)
        link["north"] = stretch * dot(place(link), north)
        mean_x += share * link["east"]
        mean_y += share * link["north"]
        mean_arrival += share * link["arrival"]
    xx = xy = yy = dd = xq = yq = xd = yd = earliest = 0.0
    flat = 1 / (1 + height)
    for i in range(links.size):
        link = links[i]
        x, y = link["east"] - mean_x, link["north"] - mean_y
        d = (link["arrival"] - mean_arrival) * (1 / MEAN_RADIUS_M)
        q = 0.5 * (x * x + y * y - flat * d * d)
        xx, xy, yy, dd = xx + x * x, xy + x * y, yy + y * y, dd + d * d
        xq, yq, xd, yd = xq + x * q, yq + y * q, xd - flat * x * d, yd - flat * y * d
        earliest = min(earliest, d)
    scale = 1 / (xx * yy - xy * xy)
    ax, ay = (yy * xq - xy * yq) * scale, (xx * yq - xy * xq) * scale  # position = a + r b
    bx, by = (yy * xd - xy * yd) * scale, (xx * yd - xy * xd) * scale
    square, half_linear = bx * bx + by * by - flat, ax * bx + ay * by
    constant = ax * ax + ay * ay + share * (xx + yy) + flat * (4 * height * height - share * dd)
    root = math.sqrt(max(half_linear * half_linear - square * constant, 0.0))
    first, second = (-half_linear - root) / square, (-half_linear + root) / square
    first = first if first + earliest > -0.02 else math.nan  # no path has a negative length
    second = second if second + earliest > -0.02 and root > 0 else math.nan
    return (
        _on_sphere(middle, mean_x + ax + first * bx, mean_y + ay + first * by),
        _on_sphere(middle, mean_x + ax + second * bx, mean_y + ay + second * by),
        4 / (scale * (xx + yy) ** 2),
    )


@kernel
def ring_start(links: Records, index: int) -> Vector:
    """The network's centre, then eight points on each of three rings of growing size."""
    middle = _centroid(links)
    spread = 0.0
    for i in range(links.size):
        spread = max(spread, math.sqrt(2 * max(1 - dot(place(links[i]), middle), 0.0)))
    radius = (0.0, 0.6 * spread, 1.4 * spread, 1.4 * spread + 0.3)[(index + 7) // 8]
    bearing = (index + 0.37 * ((index + 7) // 8)) * (math.pi / 4)
    return _on_sphere(middle, radius * math.cos(bearing), radius * math.sin(bearing))


@inline
def _furthest(links: Records, point: Vector) -> Vector:
    found = point
    for i in range(links.size):
        found = place(links[i]) if dot(place(links[i]), point) < dot(found, point) else found
    return found


@kernel
def mirror_image(links: Records, point: Vector) -> Vector:
    """A point's reflection in the great circle through the network's two ends."""
    first = _furthest(links, _centroid(links))
    last = _furthest(links, first)
    across = normalised(along(last, first, -dot(first, last)))
    within = along(along((0.0, 0.0, 0.0), first, dot(point, first)), across, dot(point, across))
    return along(within, along(within, point, -1.0), 1.0)
