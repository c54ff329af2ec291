"""`skyfix train`."""

from pathlib import Path
from typing import Annotated

import typer

from skyfix.cli.common import Force, Json, Seed, Workers, print_json, progress_bars

__all__ = ["train"]


def train(
    out: Annotated[
        Path, typer.Option(help="The folder for the weights. The same command resumes in it.")
    ],
    data: Annotated[
        str | None,
        typer.Argument(
            help="A corpus, a scenario to stream, or mix. By default mix for lag-net, else iri."
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="lag-net (the default), dense, paper, paper-no-csi, paper-waveform, "
            "paper-gcc or paper-separable."
        ),
    ] = None,
    init: Annotated[
        str | None, typer.Option(help="Weights to fine-tune, or lag-net for the shipped ones.")
    ] = None,
    samples: Annotated[
        int | None, typer.Option(help="Training samples; by default the whole recipe's.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="By default, the model's own.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Likewise.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="Likewise.")] = None,
    dropout: Annotated[float, typer.Option(help="For all but lag-net.")] = 0.3,
    variance_head: Annotated[
        bool, typer.Option("--variance-head", help="Learn a sigma too.")
    ] = False,
    search: Annotated[
        bool, typer.Option("--search", help="Try the paper's learning and dropout rates.")
    ] = False,
    seed: Seed = 0,
    workers: Workers = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Train or fine-tune a delay model, on a GPU if JAX sees one."""
    import jax

    from skyfix.allocator import keep_all_memory
    from skyfix.report.delays import learning_curve
    from skyfix.studies import training

    if str(model).startswith("paper"):
        keep_all_memory()
    with progress_bars() as progress:
        trained = training.train(
            data,
            out=out,
            model=model,
            init=init,
            samples=samples,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            dropout=dropout,
            variance_head=variance_head,
            search=search,
            seed=seed,
            force=force,
            workers=workers,
            progress=progress,
        )
    learning_curve(trained.history).savefig(out / "curve.png", dpi=130)
    best = min(trained.history, key=lambda each: each.validation_loss)
    device = jax.local_devices()[0].device_kind
    if json:
        history = [each._asdict() for each in trained.history]
        print_json(
            vars(trained) | {"weights": str(trained.weights), "device": device, "history": history}
        )
        return
    print(
        f"{trained.model}, {trained.parameters:,} parameters, on {device}: "
        f"best at epoch {best.epoch} of {len(trained.history)}"
    )
    if search:
        print(f"Learning rate {trained.learning_rate:g}, dropout {trained.dropout:g}")
    print(f"Validation loss {best.validation_loss:.4g}; mean error {best.mean_error:.3g} lags")
    print(f"Weights: {trained.weights}\nLearning curve: {out / 'curve.png'}")
