"""The `floodwatch` command. Each subcommand imports what it needs, so that help is instant."""

from pathlib import Path

import click

from floodwatch import __version__


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="floodwatch")
def main() -> None:
    """Find DDoS attacks in IoT traffic.

    Start a study with `floodwatch init DIR`, then run `kedro run --env demo` in DIR.
    """


@main.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Make DIR a study, in which `kedro run` works.

    A study holds only your own settings and results. No existing file is overwritten.
    """
    from floodwatch.config.study import create_study

    create_study(folder)
    click.echo(f"Made a study in {folder}. Try it:\n\n  cd {folder}\n  kedro run --env demo")
