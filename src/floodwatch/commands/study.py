"""Commands that make and size up a study."""

from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Make DIR a study, in which `kedro run` works.

    A study holds only your own settings and results. No existing file is overwritten.
    """
    from floodwatch.config.study import create_study

    create_study(folder)
    click.echo(f"Made a study in {folder}. Try it:\n\n  cd {folder}\n  kedro run --env demo")


@click.command()
@click.option("--pipeline", "-p", help="deep, ensemble or gan_augment.  [default: all of them]")
@click.option("--env", "-e", help="An environment, such as demo or paper_deep.")
@click.option(
    "--params", default="", help="As for `kedro run`, such as data.path=flows.csv,seeds=3."
)
def plan(pipeline: str | None, env: str | None, params: str) -> None:
    """List a run's trials, and estimate its time, memory and disk.

    Run it in a study. It reads the data to learn its size, and the run then reuses that work.
    It trains nothing.
    """
    from floodwatch.pipelines.planning import plan_run

    click.echo(f"\n{plan_run(pipeline, env, params)}")
