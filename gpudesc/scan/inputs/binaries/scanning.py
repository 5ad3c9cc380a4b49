"""Scans one image, unless it is a cubin that repeats the PTX beside it. This is the work of a binary's task."""

import re
from pathlib import Path

import attrs

from gpudesc.findings import InputError
from gpudesc.scan.inputs.binaries.cubins import Cubin, read_cubin
from gpudesc.scan.inputs.binaries.images import Image, ImageKind
from gpudesc.scan.inputs.binaries.listings import extracted, listing_of
from gpudesc.scan.inputs.loading import text_of
from gpudesc.scan.inputs.outcomes import FAILURES, Artifact, Outcome, failed, layout_words, outcome_of
from gpudesc.scan.results import Report
from gpudesc.scan.settings import Settings
from gpudesc.syntax.ptx import without_comments

# Most of a library's PTX has nothing that a rule is about, and need not be parsed.
_CHECKED_PTX = re.compile(rb"tcgen05|wgmma|\.bulk|mbarrier|tensormap")

# ptxas leaves these out of its copy of the PTX.
_DEBUG_DIRECTIVES = re.compile(r"\.section\b[^{;]*+\{[^}]*+\}|\.(?:loc|file)\b[^\n]*+")
# Copying a folder may write a cubin a moment before its PTX.
_SECONDS_OF_COPYING = 5


def outcome_of_image(name: str, image: Image, settings: Settings) -> Outcome:
    try:
        outcome = _scanned(name, image, settings)
    except FAILURES as error:
        outcome = failed(name, error, settings)
    return outcome._replace(report=_marked(outcome.report, image.part)) if image.part else outcome


def _scanned(name: str, image: Image, settings: Settings) -> Outcome:
    code = extracted(image.data, is_ptx=image.kind is ImageKind.PTX) if image.is_compressed else image.data
    if image.kind is ImageKind.PTX and not _CHECKED_PTX.search(code):
        return Outcome.empty(name)
    if image.kind in (ImageKind.PTX, ImageKind.TEXT):
        return outcome_of(name, text_of(code), settings)
    cubin = read_cubin(code)
    if not any(settings.selects(function.name) for function in cubin.functions):
        return Outcome.empty(name)._replace(unselected=[function.name for function in cubin.functions])
    if cubin.ptx is not None and image.ptx_beside and _has_copy_of(cubin, image.ptx_beside):
        return Outcome.empty(name)._replace(artifact=Artifact.COPY)
    try:
        listing = listing_of(code, cubin, image.target or cubin.target)
    except InputError:
        ptx = image.ptx_beside
        if cubin.ptx is None and isinstance(ptx, Path) and _looks_like(cubin, Path(name), ptx):
            return Outcome.empty(name)._replace(artifact=Artifact.LOOK_ALIKE)
        raise
    outcome = outcome_of(name, listing, settings)
    return outcome._replace(artifact=Artifact.RELOCATABLE_CUBIN if cubin.is_relocatable else Artifact.LINKED_CUBIN)


def _has_copy_of(cubin: Cubin, ptx: Path | bytes) -> bool:
    """Whether the copy of its source that -lineinfo puts into a cubin is this PTX, which proves its origin."""
    try:
        text = text_of(ptx if isinstance(ptx, bytes) else ptx.read_bytes())
        return cubin.ptx is not None and _bare_statements(cubin.ptx) == _bare_statements(text)
    except FAILURES:
        # A PTX file that cannot be read has a report of its own to say so.
        return False


def _bare_statements(ptx: str) -> str:
    return "".join(_DEBUG_DIRECTIVES.sub("", without_comments(ptx)).split())


def _looks_like(cubin: Cubin, path: Path, ptx_path: Path) -> bool:
    """Whether a cubin seems to come from a PTX file, as far as can be told without a tool.

    It must be no older, and have the same target and kernels, with the words of their descriptors as immediates.
    """
    if path.stat().st_mtime < ptx_path.stat().st_mtime - _SECONDS_OF_COPYING:
        return False
    ptx = outcome_of(str(path), text_of(ptx_path.read_bytes()), Settings.of())
    by_function: dict[str, set[int]] = {}
    for instruction in ptx.report.instructions:
        by_function.setdefault(instruction.function, set()).update(layout_words(instruction))
    for function in cubin.functions:
        target = ptx.targets.get(function.name) or ""
        if target.rstrip("af") != f"sm_{cubin.architecture}" or cubin.target not in (None, target):
            return False
        if any(word and word.to_bytes(4, "little") not in function.code for word in by_function.get(function.name, ())):
            return False
    return ptx.report.problem is None


def _marked(report: Report, part: str) -> Report:
    """The report with `part` on all that it holds, so that the members and targets of one file can be told apart."""
    problem = report.problem
    return attrs.evolve(
        report,
        instructions=tuple(attrs.evolve(each, part=part) for each in report.instructions),
        kernels=tuple(attrs.evolve(each, part=part) for each in report.kernels),
        memory=tuple(attrs.evolve(each, part=part) for each in report.memory),
        problem=attrs.evolve(problem, message=f"{part}: {problem.message}") if problem else None,
    )
