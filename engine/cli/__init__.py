"""The `skyfix` command. Each subcommand imports the engine only when it runs."""

import gc
import os
import sys
from pathlib import Path

import platformdirs
import typer

from skyfix.cli import campus, urban
from skyfix.cli.calibrate import calibrate
from skyfix.cli.channel import channel
from skyfix.cli.corpus import corpus
from skyfix.cli.demo import demo
from skyfix.cli.evaluate import evaluate
from skyfix.cli.inspect import inspect
from skyfix.cli.link import link
from skyfix.cli.locate import locate
from skyfix.cli.plan import plan
from skyfix.cli.reproduce import reproduce
from skyfix.cli.simulate import scenario, simulate
from skyfix.cli.study import replay, study
from skyfix.cli.train import train
from skyfix.errors import InputError, SkyfixError

__all__ = ["main"]

_YOUNG_OBJECTS = 100_000  # the usual 700 slows imports and large tables

app = typer.Typer(
    help="Simulate radio channels, and locate transmitters by time difference of arrival.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo,
    locate,
    inspect,
    link,
    channel,
    simulate,
    scenario,
    calibrate,
    corpus,
    train,
    evaluate,
    study,
    replay,
    plan,
    reproduce,
):
    app.command()(command)

urban_app = typer.Typer(
    help="Locate emitters among buildings, by ray-traced fingerprints.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for step in (campus.demo, urban.trace, urban.train, urban.simulate, urban.locate, campus.study):
    urban_app.command()(step)
app.add_typer(urban_app, name="urban")


def _keep_compiled_networks() -> None:
    """JAX reads these on import. They are a whole program's, so the library leaves them alone."""
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("skyfix")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(root, "jax")))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")


def main() -> None:
    """Run a command. The exit status is 2 for bad input, and 1 if there is no answer."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(_YOUNG_OBJECTS)
    _keep_compiled_networks()
    try:
        app(prog_name="skyfix")
    except ModuleNotFoundError as error:
        if error.name not in ("osmium", "shapely", "sklearn"):
            raise
        sys.exit(f"skyfix: this needs {error.name}; install skyfix with its `urban` extra")
    except (SkyfixError, OSError) as error:
        print(f"skyfix: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
