"""The dashboard's templates, styles and scripts, some of which a stand-alone page holds too."""

import base64
import hashlib
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# The wheel has them inside the package, and a checkout beside it.
SOURCE = _PACKAGE / "site" if (_PACKAGE / "site").is_dir() else _PACKAGE.parent / "site"


@cache
def static(name: str) -> str:
    return (SOURCE / "static" / name).read_text("utf-8")


def script_hash(script: str) -> str:
    """By which a page's Content-Security-Policy allows an inline script."""
    return f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}"
