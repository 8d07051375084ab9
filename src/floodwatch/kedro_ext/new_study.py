"""The files of a new study."""

from importlib.metadata import version
from pathlib import Path

from floodwatch.config.defaults import PACKAGED_CONF
from floodwatch.errors import UserError


def create_study(folder: Path) -> None:
    files = {
        "pyproject.toml": (
            '[tool.kedro]\npackage_name = "floodwatch"\nproject_name = "floodwatch"\n'
            f'kedro_init_version = "{version("kedro")}"\nsource_dir = "."\n'
        ),
        ".telemetry": "consent: false\n",
        ".gitignore": "/data/\n/conf/local/\n/.viz/\n/build/\n",
        "conf/base/parameters.yml": _commented_defaults(),
        "conf/local/.gitkeep": "",
    }
    if (folder / "pyproject.toml").exists():
        raise UserError(f"{folder} already holds a project (pyproject.toml). Name another folder.")
    try:
        for name, text in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.write_text(text, "utf-8")
    except OSError as error:
        raise UserError(f"The study cannot be made: {error}") from None


def _commented_defaults() -> str:
    defaults = (PACKAGED_CONF / "base" / "parameters.yml").read_text("utf-8")
    return (
        "# This study's settings. Write only what you change; the rest follows floodwatch's defaults.\n"
        "# For reference, these were the defaults when the study was made:\n#\n"
        + "".join(f"# {line}".rstrip() + "\n" for line in defaults.splitlines())
    )
