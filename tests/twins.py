"""The kernels' formulas in plain NumPy and SciPy. Nothing here imports skyfix."""

import numpy as np
from scipy import fft, optimize, signal, stats

LIGHT_M_S = 299_792_458.0
RADIUS_M = 6_371_000.0
EQUATOR_M, FLATTENING = 6_378_137.0, 1 / 298.257223563

# Random numbers

ROTATIONS = [(10, 26), (11, 21), (13, 27), (23, 5), (6, 20), (17, 11), (25, 10), (18, 20)]


def threefry(key, counter):
    """Threefry-4x32-20. Each of the four counter words may be an array."""
    key = [*key, 0x1BD11BDA ^ key[0] ^ key[1] ^ key[2] ^ key[3]]
    x = np.array(np.broadcast_arrays(*map(np.atleast_1d, counter)), np.uint32)
    for turn in range(21):
        if turn % 4 == 0:
            words = [key[(turn // 4 + i) % 5] + (i == 3) * (turn // 4) for i in range(4)]
            x += np.array(words).astype(np.uint32)[:, None]
        if turn < 20:
            partners = (3, 1) if turn % 2 else (1, 3)
            for a, b, bits in zip((0, 2), partners, ROTATIONS[turn % 8], strict=True):
                x[a] += x[b]
                x[b] = ((x[b] << bits) | (x[b] >> (32 - bits))) ^ x[a]
    return x


def stream_words(key, count):
    seed, trial, stream, substream = key
    halves = [*divmod(seed, 2**32)[::-1], *divmod(trial, 2**32)[::-1]]
    return threefry(halves, (np.arange(count), 0, stream, substream))


def gaussian(key, count):
    words = stream_words(key, 16 * (count // 32 + 1))
    radius = np.sqrt(-np.log((words[::2].astype(np.float32) + np.float32(0.5)) / 2.0**32))
    values = radius * np.exp(2j * np.pi * (words[1::2] >> 8) / 2**24)
    return values.reshape(2, -1, 16).transpose(1, 0, 2).ravel()[:count]


# Channels


def fading(key, spread, lorentzian, start, samples):
    """Filtered noise at a low rate, of unit power, linearly interpolated."""
    ideal = int(1 / ((128 if lorentzian else 64) * spread))
    stride = ideal // 32 * 32 or max(ideal, 1)
    step = np.pi * spread * stride
    half = 16 * int(np.ceil(np.pi * (1.1 if lorentzian else 0.9) / (16 * step)))
    count = (start + samples) // stride + 2
    if lorentzian or not ideal:
        t = step * np.arange(2 * half)
        weights = np.exp(-t if lorentzian else -((t - t[half]) ** 2))
        knots = np.correlate(gaussian(key, count + 2 * half), weights / np.linalg.norm(weights))
    else:  # one noise sample to sixteen knots
        weights = np.exp(-((step * np.arange(-half, half)) ** 2))
        noise = gaussian(key, count // 16 + half)
        knots = signal.upfirdn(4 * weights / np.linalg.norm(weights), noise, 16)[2 * half - 16 :]
    between, alike = np.arange(stride) / stride, np.exp(-step if lorentzian else -(step**2) / 2)
    power = np.mean(between**2 + (1 - between) ** 2 + 2 * between * (1 - between) * alike)
    n = start + np.arange(samples)
    return np.interp(n / stride, np.arange(knots.size), knots) / np.sqrt(power)


def received(source, paths, bins, key, start, samples):
    """The sum over paths and their delay bins of gain times delayed source. Fields hold at 0."""
    n, out = start + np.arange(samples), 0
    for path in paths:
        turns = path["phase"] + path["shift"] * n
        envelope = (path["level"] + path["growth"] * n) * np.exp(2j * np.pi * turns)
        delays = path["delay"] + path["drift"] * (n // 2048 * 2048 + 1024)
        for index, (offset, amplitude) in enumerate(bins[path["first_bin"] :][: path["bins"]]):
            own = (*key, (path["name"] + 1) * 1024 + index)
            gain = fading(own, path["spread"], path["spectrum"] == 1, start, samples)
            gain = path["steady"] + path["scatter"] * amplitude * gain
            out = out + envelope * gain * read_at(source, n - delays - path["scale"] * offset)
    return out


def sinc_window(offsets, half):
    return np.exp(7 * (np.sqrt(np.clip(1 - (offsets / half) ** 2, 0, 1)) - 1))


def read_at(iq, positions, cutoff=1.0, half=16):
    """Windowed-sinc interpolation of a signal that is zero outside its array."""
    index = np.floor(positions).astype(int)[:, None] + np.arange(1 - half, half + 1)
    offsets = index - positions[:, None]
    inside = (index >= 0) & (index < iq.size)
    weights = cutoff * np.sinc(cutoff * offsets) * sinc_window(offsets, half)
    return np.sum(np.where(inside, iq[np.clip(index, 0, iq.size - 1)], 0) * weights, axis=1)


def gamma_taps(shape, scale, count):
    first = max(shape - 3.5 * np.sqrt(shape), 0)
    edges = np.linspace(first, shape + 3.5 * np.sqrt(shape) + 2, count + 1)
    edges[[0, -1]] = 0, np.inf
    powers = np.diff(stats.gamma.cdf(edges, shape))
    return scale * shape * np.diff(stats.gamma.cdf(edges, shape + 1)) / powers, powers


# The ionosphere


def plasma_squared(layers, r):
    """fN^2 of quasi-parabolic layers (critical, height, semi-thickness) that all join."""
    a, rm = layers[:, 0] ** 2, RADIUS_M + layers[:, 1]
    b = (layers[:, 0] * (rm - layers[:, 2]) / layers[:, 2]) ** 2
    out = np.where(r > rm[0] - layers[0, 2], a[0] - b[0] * (1 - rm[0] / r) ** 2, 0)
    for i in range(1, len(layers)):
        k = b[i] * rm[i] ** 2
        rc = 1 / (1 / rm[i] + (a[i] - a[i - 1]) / (k * (1 / rm[i - 1] - 1 / rm[i])))
        bj = -k * (1 / rc - 1 / rm[i]) / ((1 / rm[i - 1] - 1 / rc) * rm[i - 1] ** 2)
        out = np.where(r > rm[i - 1], a[i - 1] - bj * (1 - rm[i - 1] / r) ** 2, out)
        out = np.where(r > rc, a[i] - b[i] * (1 - rm[i] / r) ** 2, out)
    return out


def ray(layers, carrier_hz, elevation_deg):
    """Range, group path, phase path and apex, by quadrature of Bouguer's law."""
    layers, p = np.asarray(layers, float), RADIUS_M * np.cos(np.radians(elevation_deg))

    def q_squared(r):
        return (1 - plasma_squared(layers, r) / carrier_hz**2) * r * r - p * p

    grid = RADIUS_M + np.linspace(0, layers[-1, 1], 20_001)
    if not (beyond := np.argmax(q_squared(grid) < 0)):
        return np.full(4, np.nan)
    apex = optimize.brentq(q_squared, grid[beyond - 1], grid[beyond], xtol=1e-9)
    u, step = np.linspace(0, np.sqrt(apex - RADIUS_M), 200_001, retstep=True)
    r = apex - (u[1:] - step / 2) ** 2  # which takes the singularity out
    ds = 4 * (u[1:] - step / 2) * step / np.sqrt(q_squared(r))
    return np.array(
        [RADIUS_M * p * ds @ (1 / r), ds @ r, ds @ ((q_squared(r) + p * p) / r), apex - RADIUS_M]
    )


def appleton_hartree(x, y, angle, sign):
    """n^2, with the sign +1 for the ordinary wave."""
    across, along = (y * np.sin(angle)) ** 2, (y * np.cos(angle)) ** 2
    return 1 - x * (1 - x) / (
        1 - x - across / 2 + sign * np.sqrt(across**2 / 4 + along * (1 - x) ** 2)
    )


# Correlation


def segment_spectra(iq, size):
    """(..., segment, bin) under half-overlapping Hann windows, in the input's precision."""
    length = min(size, iq.shape[-1])
    count = int(np.ceil(2 * (iq.shape[-1] - length) / length)) + 1
    starts = np.linspace(0, iq.shape[-1] - length, count).round().astype(int)
    every = np.lib.stride_tricks.sliding_window_view(iq, length, axis=-1)
    even = count > 1 and np.all(np.diff(starts) == starts[1])
    segments = every[..., :: starts[1], :] if even else every[..., starts, :]
    window = signal.get_window("hann", length).astype(iq.real.dtype)
    return fft.fft(segments * window, size, overwrite_x=True)


def gcc_maps(reference, other, lags, weightings):
    """(batch, weighting, lag), in the input's precision."""
    size = max(2 ** int(np.ceil(np.log2(5 * lags))), 256)
    x0, x1 = segment_spectra(reference, size), segment_spectra(other, size)
    p0, p1 = (np.einsum("bsk,bsk->bk", v, v) for v in (x.view(x.real.dtype) for x in (x0, x1)))
    p0, p1 = p0[:, ::2] + p0[:, 1::2], p1[:, ::2] + p1[:, 1::2]
    mean0, mean1 = p0.mean(-1, keepdims=True), p1.mean(-1, keepdims=True)
    x1 *= np.conjugate(x0, out=x0)
    cross = x1.sum(axis=1) / np.sqrt(mean0 * mean1)
    p0, p1, magnitude = p0 / mean0 + 1e-7, p1 / mean1 + 1e-7, np.abs(cross)
    weights = {
        "plain": lambda: 1,
        "roth": lambda: 1 / p0,
        "phat": lambda: 1 / (magnitude + 1e-7),
        "scot": lambda: 1 / np.sqrt(p0 * p1),
        "ml": lambda: magnitude / np.maximum(p0 * p1 - magnitude**2, 1e-3 * p0 * p1),
        "eckart": lambda: (
            magnitude
            / np.maximum(p0 - magnitude, 1e-3 * p0)
            / np.maximum(p1 - magnitude, 1e-3 * p1)
        ),
    }
    weighted = np.stack([cross * weights[name]() for name in weightings], axis=1)
    maps = np.abs(fft.ifft(weighted)[..., np.arange(-lags, lags + 1)])
    return maps / np.abs(weighted).mean(-1, keepdims=True)


# Geometry


def ground_range_m(from_deg, to_deg):
    """Lambert's formula for long lines."""
    (lat1, lon1), (lat2, lon2) = (np.moveaxis(np.radians(p), -1, 0) for p in (from_deg, to_deg))
    b1, b2 = (np.arctan((1 - FLATTENING) * np.tan(lat)) for lat in (lat1, lat2))
    p, q = (b1 + b2) / 2, (b2 - b1) / 2
    haversine = np.sin(q) ** 2 + np.cos(b1) * np.cos(b2) * np.sin((lon2 - lon1) / 2) ** 2
    angle = 2 * np.arcsin(np.sqrt(haversine))
    x = (angle - np.sin(angle)) * (np.sin(p) * np.cos(q)) ** 2 / (1 - haversine)
    y = (angle + np.sin(angle)) * (np.cos(p) * np.sin(q)) ** 2 / haversine
    return EQUATOR_M * (angle - FLATTENING / 2 * (x + y))


def hop_path_m(range_m, height_m, hops=1):
    top = RADIUS_M + height_m
    angle = range_m / (2 * np.maximum(hops, 1) * RADIUS_M)
    sky_m = 2 * hops * np.sqrt(RADIUS_M**2 + top**2 - 2 * RADIUS_M * top * np.cos(angle))
    return np.where(hops == 0, range_m, sky_m)


def paths_m(stations_deg, points_deg, height_m=300e3, hops=1):
    """(point, station)."""
    return hop_path_m(
        ground_range_m(np.asarray(points_deg)[..., None, :], stations_deg), height_m, hops
    )


def tdoa_s(path_m):
    return (path_m[..., 1:] - path_m[..., :1]) / LIGHT_M_S


def metres_per_degree(lat_deg):
    """East and north."""
    e2, lat = FLATTENING * (2 - FLATTENING), np.radians(lat_deg)
    normal = EQUATOR_M / np.sqrt(1 - e2 * np.sin(lat) ** 2)
    return np.radians(normal * np.cos(lat)), np.radians(normal**3 * (1 - e2) / EQUATOR_M**2)


def position_bound_m2(
    stations_deg, point_deg, sigma_m, height_m=300e3, height_sigma_m=np.inf, hops=1
):
    """The Cramer-Rao bound east and north, from a numerical Jacobian of the delays."""
    east_m, north_m = metres_per_degree(point_deg[0])

    def delays_m(step):
        point = np.add(point_deg, (step[1] / north_m, step[0] / east_m))
        return tdoa_s(paths_m(stations_deg, point, height_m + step[2], hops)) * LIGHT_M_S

    jacobian = np.array([(delays_m(step) - delays_m(-step)) / 20 for step in 10 * np.eye(3)]).T
    variances = np.broadcast_to(sigma_m, len(stations_deg)) ** 2.0
    information = jacobian.T @ np.linalg.solve(np.diag(variances[1:]) + variances[0], jacobian)
    return np.linalg.inv(information + np.diag([0, 0, height_sigma_m**-2.0]))[:2, :2]


def fit_one_hop(stations_deg, delays_s, sigma_m, start, height_sigma_m=50e3):
    """SciPy's fit of latitude, longitude and height in km, given each arrival's sigma."""
    covariance = sigma_m**2 * (np.eye(len(delays_s)) + 1)
    whiten = LIGHT_M_S * np.linalg.inv(np.linalg.cholesky(covariance))

    def residuals(x):
        misfit_s = tdoa_s(paths_m(stations_deg, x[:2], 1e3 * x[2])) - delays_s
        return np.append(whiten @ misfit_s, (1e3 * x[2] - 300e3) / height_sigma_m)

    return optimize.least_squares(residuals, (*start, 300), x_scale=(1, 1, 100), method="lm").x
