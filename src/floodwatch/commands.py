"""The `floodwatch` command. Each subcommand imports what it needs, so that help is instant."""

from pathlib import Path

import click

from floodwatch import __version__
from floodwatch.errors import UserError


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


@main.command()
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


@main.command()
@click.option(
    "--readings",
    type=click.Path(exists=True, dir_okay=False),
    help="A plug meter's CSV log, with the columns `watts` and `time` (or `cpu_percent`).",
)
@click.option(
    "--record", is_flag=True, help="Only run and record the load, for a plug meter to log."
)
@click.option(
    "--seconds", type=click.FloatRange(min=1), default=60, show_default=True, help="Of load."
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to save the model.  [default: conf/local/power_model.json, where a study looks]",
)
def calibrate(readings: str | None, record: bool, seconds: float, output: Path | None) -> None:
    """Fit this machine's power model, and state its error.

    With no option, it loads the processor and fits the model to the RAPL counters. Those often
    need root; later runs without root then use the model.

    With a plug meter: start its log, run `floodwatch calibrate --record`, and then
    `floodwatch calibrate --readings LOG.csv`.
    """
    import pandas as pd

    from floodwatch.config.defaults import default_section
    from floodwatch.energy import calibration
    from floodwatch.energy.counters import ProcessorCounter
    from floodwatch.sources.readings import read_readings

    output = output or Path(default_section("energy").calibration)
    load_log = output.with_name("power_load.csv")
    if record and readings:
        raise UserError("Give --record first, and --readings in a second command.")
    if record:
        load_log.parent.mkdir(parents=True, exist_ok=True)
        calibration.run_load(seconds).to_csv(load_log, index=False)
        click.echo(
            f"Recorded the load in {load_log}. Now run `floodwatch calibrate --readings LOG.csv`."
        )
        return
    if readings:
        table = read_readings(readings)
        if "cpu_percent" not in table and not load_log.exists():
            raise UserError(
                f"{readings} has no loads. Log the meter during `floodwatch calibrate --record`."
            )
        if "cpu_percent" not in table:
            table = calibration.match_by_time(table, pd.read_csv(load_log))
        fitted = calibration.fit_power_model(table, "the whole machine, by a plug meter")
    elif ProcessorCounter().read() is None:
        raise UserError(
            "No RAPL counter can be read here. On Linux, try as root; otherwise use a plug meter, "
            "as `floodwatch calibrate --help` describes."
        )
    else:
        fitted = calibration.fit_power_model(
            calibration.run_load(seconds), "the processor packages, by RAPL"
        )
    calibration.save_calibration(fitted, output)
    click.echo(f"{fitted}\nSaved in {output}.")
