"""An epoch of the HF paper's network on a GPU, beside a twin in PyTorch. Both use bfloat16.

PyTorch is not in the `bench` extra. Without it, or without a GPU, the timings are skipped.
"""

import json
import time

import jax
import numpy as np
import pytest

import skyfix
from benchmarks.clock import command
from skyfix.models.network import Architecture
from skyfix.models.weights import build_network, parameter_count

torch = pytest.importorskip("torch")
nn = torch.nn

WORK, SAMPLES, BATCH = "A training sample of the paper's network", 96_000, 64
ON_A_CPU = "The same on a CPU, on every core"
needs_gpu = pytest.mark.skipif(jax.default_backend() != "gpu", reason="JAX sees no GPU")


def conv(before, after, taps):
    layer = nn.Conv1d(before, after, taps, stride=2, padding=taps // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm1d(after), nn.ReLU())


class Twin(nn.Module):
    def __init__(self):
        super().__init__()
        edges = torch.tensor(np.geomspace(0.003, 0.498, 65), dtype=torch.float32)
        self.low, self.width = nn.Parameter(edges[:-1].clone()), nn.Parameter(edges.diff())
        self.mixture = nn.Parameter(0.5 * torch.randn(64, 4, 1))
        self.register_buffer("times", torch.arange(-50.0, 51))
        self.register_buffer("window", torch.hamming_window(101, periodic=False))
        self.norm, self.skip = nn.BatchNorm1d(64), nn.Linear(64, 128)
        self.deep = nn.Sequential(conv(64, 64, 7), nn.MaxPool1d(2), conv(64, 128, 5))
        self.maps = nn.Sequential(conv(3, 64, 9), conv(64, 128, 7))
        self.state = nn.Sequential(
            nn.Linear(8, 32), nn.ReLU(), nn.Dropout(0.3), nn.Linear(32, 32), nn.ReLU()
        )
        self.head = nn.Sequential(
            nn.Linear(288, 128), nn.BatchNorm1d(128), nn.ReLU(), nn.Dropout(0.3), nn.Linear(128, 1)
        )

    def forward(self, iq, gcc, csi):
        low = self.low.abs().clamp(max=0.498)[:, None]
        high = (low + 0.002 + self.width.abs()[:, None]).clamp(max=0.5)
        ideal = 2 * high * torch.sinc(2 * high * self.times) - 2 * low * torch.sinc(
            2 * low * self.times
        )
        filters = (ideal * self.window)[:, None] * self.mixture
        bands = self.norm(nn.functional.conv1d(iq, filters, stride=2)).relu()
        waveform = self.deep(bands).mean(-1) + self.skip(bands.mean(-1))
        return self.head(torch.cat((waveform, self.maps(gcc).mean(-1), self.state(csi)), 1))[:, 0]


def twin_epochs_s(count, batch, device):
    """Each of three epochs' times, with the data on the device."""
    made = skyfix.make_samples("iri", np.arange(count), seed=1001)
    iq = torch.from_numpy(made["iq"]).to(device).transpose(2, 3).flatten(1, 2).bfloat16()
    csi = made["csi"] / (np.abs(made["csi"]).max(axis=0) + 1e-9)
    gcc, csi, lag = (
        torch.from_numpy(each).float().to(device)
        for each in (made["gcc"], csi, np.nan_to_num(made["tdoa_s"]) * 10_240)
    )
    torch.backends.cudnn.benchmark, twin, times = True, Twin().to(device), []
    optimiser = torch.optim.AdamW(twin.parameters(), 1e-3, weight_decay=1e-4, fused=True)
    for _ in range(3):
        began = time.perf_counter()
        for rows in torch.randperm(count, device=device).view(-1, batch):
            with torch.autocast(device, torch.bfloat16):
                found = lag.std() * twin(iq[rows], gcc[rows], csi[rows]).float()
            loss = (
                nn.functional.mse_loss(found, lag[rows]) / 2
                + nn.functional.huber_loss(found, lag[rows], delta=4) / 2
            )
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(twin.parameters(), 1.0)
            optimiser.step()
        assert np.isfinite(loss.item())
        times.append(time.perf_counter() - began)
    return np.array(times)


def test_the_twin_has_our_size_and_trains():
    ours = build_network(
        Architecture(name="paper", sample_rate_hz=10_240.0, samples=15_360, lags=204), 0
    )
    assert sum(each.numel() for each in Twin().parameters()) == parameter_count(ours)
    assert twin_epochs_s(4, 2, "cpu").size == 3


def test_an_epoch_on_a_cpu(tmp_path, reported):
    """Ours is in float32 there."""
    options = "--model", "paper", "--samples", 256, "--epochs", 5, "--out", tmp_path, "--json"
    history = json.loads(command("train", "iri", *options).output)["history"]
    assert len(history) == 5
    reported(ON_A_CPU, [each["seconds"] / 256 for each in history[1:]])
    reported(ON_A_CPU, twin_epochs_s(256, BATCH, "cpu")[1:] / 256, peer="PyTorch, eager", target=1)


@needs_gpu
def test_an_epoch(tmp_path, reported, score):
    trained = skyfix.train("iri", model="paper", samples=SAMPLES, epochs=3, seed=1001, out=tmp_path)
    ours_s = np.array([each.seconds for each in trained.history[1:]])  # the first compiles
    assert ours_s.size == 2
    score("An epoch of 96,000 on a GPU: seconds", ours_s.mean(), "at most 5")
    reported(WORK, ours_s / SAMPLES)
    reported(
        WORK, twin_epochs_s(SAMPLES, BATCH, "cuda")[1:] / SAMPLES, peer="PyTorch, eager", target=2
    )
