"""Scans one image. This is the work that is spread over processes."""

import re

import attrs

from gpudesc.scan.binaries.cubins import read_cubin
from gpudesc.scan.binaries.images import Image
from gpudesc.scan.binaries.listings import extracted, listing_of
from gpudesc.scan.loading import text_of
from gpudesc.scan.outcomes import FAILURES, Form, Outcome, failed, outcome_of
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
    code = extracted(image) if image.target else image.data
    if image.is_ptx:
        return outcome_of(name, text_of(code), settings) if _CHECKED_PTX.search(code) else Outcome.empty(name)
    cubin = read_cubin(code)
    if not cubin.functions:
        return Outcome.empty(name)
    outcome = outcome_of(name, listing_of(code, cubin, image.target or cubin.target), settings)
    return outcome._replace(form=Form.RELOCATABLE if cubin.is_relocatable else Form.LINKED)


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
