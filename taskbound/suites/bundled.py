"""Where the material that comes with TaskBound is."""

from pathlib import Path


def bundled(name: str) -> Path:
    """`hosts`, `injections` or `schedules`: inside the package once installed, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name
