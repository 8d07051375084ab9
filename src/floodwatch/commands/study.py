"""Commands that make, size up and prune a study."""

from pathlib import Path

import click


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    """Make DIR a study, in which `kedro run` works.

    A study holds only your own settings and results. No existing file is overwritten.
    """
    from floodwatch.kedro_ext.new_study import create_study

    create_study(folder)
    click.echo(f"Made a study in {folder}. Try it:\n\n  cd {folder}\n  kedro run --env demo")


@click.command()
@click.option(
    "--pipeline", "-p", help="deep, ensemble, gan_augment or export.  [default: all training]"
)
@click.option("--env", "-e", help="An environment, such as demo or paper_deep.")
@click.option(
    "--params", default="", help="As for `kedro run`, such as data.path=flows.csv,seeds=3."
)
def plan(pipeline: str | None, env: str | None, params: str) -> None:
    """List a run's trials, and estimate its time, memory and disk.

    Run it in a study. It reads the data to learn its size, and the run then reuses that work.
    It trains nothing.
    """
    from floodwatch.kedro_ext.planning import plan_run

    click.echo(f"\n{plan_run(pipeline or '__default__', env, params)}")


@click.command()
@click.option(
    "--keep",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="How many of the latest versions of each output stay.",
)
@click.option(
    "--other-trials",
    is_flag=True,
    help="Also remove the trials that no kept report shows: those of other data or settings, "
    "those that were replaced, and those of a run that did not end.",
)
@click.option("--dry-run", "-n", is_flag=True, help="Only say what would be removed.")
@click.option("--env", "-e", help="An environment, if it has a `root` of its own.")
def clean(keep: int, other_trials: bool, dry_run: bool, env: str | None) -> None:
    """Prune a study's old versions, and what only they needed.

    Run it in a study. Every finished trial stays, with all that it was made from, unless you give
    --other-trials. Your inputs, the report and the detector are never touched.
    """
    from floodwatch.kedro_ext.cleaning import clean_study

    done = clean_study(env, keep, other_trials, dry_run)
    click.echo(
        f"{'Would remove' if dry_run else 'Removed'} {done.versions:,} old versions and "
        f"{done.artifacts:,} stored steps: {done.freed_bytes / 1e6:,.1f} MB. "
        f"{done.kept_bytes / 1e6:,.1f} MB stay."
    )
    if done.other_trials:
        click.echo(
            f"{done.other_trials:,} trials stay that no kept report shows. "
            "--other-trials removes them."
        )
