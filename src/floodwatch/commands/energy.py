"""The command that fits a power model."""

from pathlib import Path

import click

from floodwatch.commands.output import refuse_to_overwrite
from floodwatch.errors import UserError


@click.command()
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
    from floodwatch.energy.calibration_file import save_calibration
    from floodwatch.energy.counters import ProcessorCounter
    from floodwatch.tables.meter_readings import read_readings

    output = output or Path(default_section("energy").calibration)
    load_log = output.with_name("power_load.csv")
    refuse_to_overwrite(output, filter(None, [readings, load_log]))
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
    save_calibration(fitted, output)
    click.echo(f"{fitted}\nSaved in {output}.")
