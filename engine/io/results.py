"""A study's results: an xarray dataset in netCDF, with a format version."""

from os import PathLike
from pathlib import Path

import xarray

from skyfix.errors import InputError, require_format
from skyfix.io.files import staged

__all__ = ["open_results", "write_results"]

_KEY, _VERSION = "skyfix_results", 1


def write_results(results: xarray.Dataset, folder: Path) -> None:
    """Write results.nc, all at once or not at all."""
    results.attrs[_KEY] = _VERSION
    with staged(folder) as scratch:
        results.to_netcdf(scratch / "results.nc", engine="netcdf4")


def open_results(path: str | PathLike[str]) -> xarray.Dataset:
    """Read results.nc, given the file or its folder."""
    file = Path(path, "results.nc") if Path(path).is_dir() else Path(path)
    try:
        results = xarray.load_dataset(file, engine="netcdf4")
    except OSError as error:
        raise InputError(f"{file} holds no finished study: {error.strerror}") from error
    if _KEY not in results.attrs:
        raise InputError(f"{file} was not written by skyfix")
    require_format(file, int(results.attrs[_KEY]), _VERSION)
    return results
