"""Waveforms, the fading multipath channels that they pass through, and receivers' impairments."""
