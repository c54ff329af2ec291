"""Waveforms, and the fading multipath channels that they pass through."""

from skyfix.channel.apply import apply_channel
from skyfix.channel.modes import GammaProfile, Mode
from skyfix.channel.presets import PRESETS

__all__ = ["PRESETS", "GammaProfile", "Mode", "apply_channel"]
