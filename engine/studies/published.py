"""The figures that the HF paper reports, to set beside ours."""

import numpy as np

__all__ = [
    "FIGURE_4_5",
    "FIGURE_9",
    "SEGMENT_KM",
    "TABLE_1",
    "TABLE_3",
    "TABLE_4_KM",
    "TABLE_5",
    "TABLE_6",
    "XIAN_DEG",
]

XIAN_DEG = (34.37, 108.61)

TABLE_1 = {"delay": "0.8 to 2.1", "doppler": "0.3 to 1.8", "coherence": "2.1 to 4.8", "foF2": "7"}

TABLE_3 = {
    "paper": (10.2, 68.5),
    "paper-no-csi": (15.8, 56.3),
    "paper-waveform": (18.4, 51.7),
    "paper-gcc": (24.6, 44.2),
}
"""MAE in microseconds, and the percentage within 30 km."""

FIGURE_4_5 = {
    "paper": {-10: (12, 41), 20: (2.6, 84)},
    "gcc-phat": {20: (">12", 44)},
    "fs-gcc": {-10: (17.7, None), 20: (9.5, 66)},
    "leading-edge": {-10: (16.0, None), 20: (7.6, 70)},
}
"""By SNR, MAE in km and the percentage within 30 km. The leading edge stands in for MATE."""

FIGURE_9 = {
    "paper": (136.4, 56.8, 11.2),
    "dense": (200.5, 98.4, 18.6),
    "fs-gcc": (176.1, 79.2, 17.8),
    "gcc-phat": (185.2, 82.1, 15.3),
}
"""Mean position error in km at -10, 0 and 20 dB. The last three, each into the paper's (29), stand
in for ANN-TDOA, Improved-TDOA and TDOA-SDP."""

TABLE_4_KM = {
    "Reference": np.array((283.4, -226.5, -312.8, -304.9, -560.1)),
    "GCC-PHAT": np.array((260.5, -265.8, -351.4, -343.2, -598.6)),
    "FS-GCC": np.array((245.8, -260.1, -347.5, -338.6, -592.4)),
    "MATE": np.array((251.2, -254.3, -344.2, -335.1, -593.8)),
    "Proposed": np.array((300.9, -242.3, -332.1, -323.5, -580.2)),
    "Proposed, no CSI": np.array((311.5, -251.8, -342.4, -331.8, -590.5)),
}
"""Beijing's range less that of each other receiver, in the `paper` scenario's order."""

SEGMENT_KM = {
    "GCC-PHAT": 42.8,
    "FS-GCC": 51.3,
    "MATE": 48.6,
    "Proposed": 17.2,
    "Proposed, no CSI": 27.5,
}

TABLE_5 = {
    "gcc-phat": 41.6,
    "fs-gcc": 39.6,
    "leading-edge": 34.8,
    "paper": 20.3,
    "paper-no-csi": 31.7,
}

TABLE_6 = {
    "dense": (40.23, 15.61, 37.85, 62.12, 78.47),
    "fs-gcc": (31.42, 12.31, 29.14, 48.76, 65.23),
    "gcc-phat": (25.12, 10.82, 23.69, 41.25, 58.74),
    "paper": (19.67, 8.90, 17.54, 32.45, 44.80),
}
"""Mean, standard deviation, median, 90th percentile and maximum, in km."""
