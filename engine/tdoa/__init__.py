"""From two receivers' signals to the delay between them."""

from skyfix.tdoa.batch import estimate_tdoa, gcc_maps
from skyfix.tdoa.delays import Delays
from skyfix.tdoa.estimators import ESTIMATORS

__all__ = ["ESTIMATORS", "Delays", "estimate_tdoa", "gcc_maps"]
