"""The command line. Each command is a thin wrapper over the `rolecast` function of its name."""

import gc
import io
import sys

import typer

from rolecast.cli import annotation, data, evaluation, models
from rolecast.cli.reporting import report_to_stderr, translate_parameter_names
from rolecast.errors import RolecastError
from rolecast.utils.process import configure_process

COMMANDS = (
    annotation.demo,
    models.train,
    models.label,
    models.serve,
    evaluation.evaluate,
    annotation.check,
    annotation.expand,
    annotation.explain,
    annotation.frames,
    annotation.review,
    data.parse,
    data.convert,
    data.download,
    data.cache,
    evaluation.experiment,
)

app = typer.Typer(
    help="Semantic role labeling from a few annotated sentences and a lot of raw text.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in COMMANDS:
    app.command()(_command)


@app.callback()
def _configure_reporting(context: typer.Context) -> None:
    context.with_resource(report_to_stderr(app))


def main() -> None:
    """Run the command line, and report user errors without a traceback."""
    configure_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        app()
    except RolecastError as error:
        sys.exit(f"Error: {translate_parameter_names(str(error), app)}")
    except OSError as error:
        location = f"{error.filename}: " if error.filename else ""
        sys.exit(f"Error: {location}{error.strerror or error}")
    finally:
        gc.freeze()  # Otherwise Python searches every loaded model for cycles at exit.
