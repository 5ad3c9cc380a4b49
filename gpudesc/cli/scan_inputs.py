"""What `gpudesc scan` reads, and the progress bar that it shows meanwhile."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from typing import BinaryIO, cast

import click

from gpudesc.cli.common import standard_input
from gpudesc.scan import Report
from gpudesc.scan.inputs.batch import ScanBatch
from gpudesc.scan.inputs.loading import InputFile

# A scan of fewer bytes ends before a progress bar could be read.
_BYTES_WORTH_A_BAR = 1 << 20
_ERASE_LINE = "\r\x1b[K"


def inputs_named(arguments: Sequence[str]) -> list[str | InputFile]:
    stdin = InputFile("<stdin>", lambda: contextlib.nullcontext(cast(BinaryIO, standard_input())))
    # `Command` puts a space before an argument that looks like a negative number.
    paths = [path if os.path.exists(path) else path.strip() for path in arguments or ["-"]]
    return [stdin if path == "-" else path for path in paths]


def reports_with_progress(batch: ScanBatch) -> Iterator[Report]:
    if batch.size < _BYTES_WORTH_A_BAR or sys.stderr is None or not sys.stderr.isatty():
        yield from batch.reports()
        return
    with click.progressbar(length=batch.size, label="Scanning", file=sys.stderr) as bar:
        for report in batch.reports(bar.update):
            # What is printed now takes the bar's place, and the bar comes back below it when it next moves.
            if report.instructions or report.findings:
                click.echo(_ERASE_LINE, nl=False, err=True)
            yield report
