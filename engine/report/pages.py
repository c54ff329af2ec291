"""HTML pages that need nothing else: figures are embedded, and all text is escaped."""

import base64
import io
import warnings
from importlib.metadata import version
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

__all__ = ["data_uri", "write_page"]


def data_uri(figure: Figure, path: Path | None = None) -> str:
    """A figure as an image's source. It is also saved, if there is a path."""
    image = io.BytesIO()
    with warnings.catch_warnings():  # a name that the font lacks is in the page's text too
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format="png", dpi=130, metadata={"Software": None})
    if path:
        path.write_bytes(image.getvalue())
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


def write_page(template: str, path: Path, /, **values: object) -> None:
    """Fill one of this folder's templates."""
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = pages.get_template(template).render(version=version("skyfix"), **values)
    path.write_text(page, encoding="utf-8")
