"""Scans one image. This is the work that is spread over processes."""

import re
from pathlib import Path

import attrs

from gpudesc.findings import InputError
from gpudesc.scan.inputs.binaries.cubins import Cubin, read_cubin
from gpudesc.scan.inputs.binaries.images import Code, Image
from gpudesc.scan.inputs.binaries.listings import extracted, listing_of
from gpudesc.scan.inputs.binaries.origins import has_copy_of, is_older, looks_like
from gpudesc.scan.inputs.loading import text_of
from gpudesc.scan.inputs.outcomes import FAILURES, Form, Outcome, failed, outcome_of
from gpudesc.scan.results import Report
from gpudesc.scan.settings import Settings

# Most of a library's PTX has nothing that a rule is about, and need not be parsed.
_CHECKED_PTX = re.compile(rb"tcgen05|wgmma|\.bulk|mbarrier|tensormap")


def outcome_of_image(name: str, image: Image, settings: Settings) -> Outcome:
    try:
        outcome = _scanned(name, image, settings)
    except FAILURES as error:
        outcome = failed(name, error, settings)
    return outcome._replace(report=_marked(outcome.report, image.part)) if image.part else outcome


def _scanned(name: str, image: Image, settings: Settings) -> Outcome:
    code = extracted(image.data, is_ptx=image.code is Code.PTX) if image.is_compressed else image.data
    if image.code is Code.PTX and not _CHECKED_PTX.search(code):
        return Outcome.empty(name)
    if image.code in (Code.PTX, Code.TEXT):
        return outcome_of(name, text_of(code), settings)
    cubin = read_cubin(code)
    if not cubin.functions:
        return Outcome.empty(name)
    if cubin.ptx is not None and image.ptx_beside and _has_copy(cubin, image.ptx_beside):
        return Outcome.empty(name)._replace(form=Form.COPY)
    try:
        listing = listing_of(code, cubin, image.target or cubin.target)
    except InputError:
        if cubin.ptx is None and isinstance(image.ptx_beside, Path) and _is_alike(name, cubin, image.ptx_beside):
            return Outcome.empty(name)._replace(form=Form.LOOK_ALIKE)
        raise
    outcome = outcome_of(name, listing, settings)
    return outcome._replace(form=Form.RELOCATABLE if cubin.is_relocatable else Form.LINKED)


def _has_copy(cubin: Cubin, ptx: Path | bytes) -> bool:
    """A PTX file that cannot be read has a report of its own to say so."""
    try:
        return has_copy_of(cubin, text_of(ptx if isinstance(ptx, bytes) else ptx.read_bytes()))
    except FAILURES:
        return False


def _is_alike(name: str, cubin: Cubin, ptx: Path) -> bool:
    if is_older(Path(name), ptx):
        return False
    return looks_like(cubin, outcome_of(name, text_of(ptx.read_bytes()), Settings.of()))


def _marked(report: Report, part: str) -> Report:
    """So that the members and targets of one file can be told apart."""
    problem = report.problem
    return attrs.evolve(
        report,
        instructions=tuple(attrs.evolve(each, part=part) for each in report.instructions),
        kernels=tuple(attrs.evolve(each, part=part) for each in report.kernels),
        memory=tuple(attrs.evolve(each, part=part) for each in report.memory),
        problem=attrs.evolve(problem, message=f"{part}: {problem.message}") if problem else None,
    )
