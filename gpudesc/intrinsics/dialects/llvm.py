"""Writes a draft as a call of an LLVM intrinsic, and reads such a call into a draft."""

from collections.abc import Sequence

from gpudesc.findings import Finding
from gpudesc.intrinsics.dialects.signatures import (
    LlvmSignature,
    SignatureMatch,
    check_version,
    packer_for,
    signatures_named,
)
from gpudesc.intrinsics.dialects.tables.pieces import SIGNATURE, unmodelled
from gpudesc.intrinsics.llvm import Argument, Call, CallWithResults
from gpudesc.intrinsics.model.draft import Draft, partial_draft, read_draft
from gpudesc.phrases import count, quote

_LONGEST_NAME = 200


def write_call(draft: Draft, version: int) -> Call:
    check_version(version)
    assert draft.form
    packer = packer_for(draft.family, draft.form, version)
    signature = packer.signature
    call = Call(signature.name, signature.types, packer.values(draft.fields), signature.fields)
    if not signature.result_types:
        return call
    results = [Argument(kind, draft.fields[field]) for field, kind in signature.result_types.items()]
    return CallWithResults.of(call, results)


def match_signature(name: str, types: Sequence[str]) -> tuple[LlvmSignature, tuple[int, ...], list[Finding]]:
    """The signature of a call and the versions that take it; or else the nearest, no version, and a finding."""
    named = signatures_named(name.lower().replace(".l2", ".L2")) if len(name) < _LONGEST_NAME else ()
    if not named:
        hint = "docs/intrinsics.md lists the intrinsics of LLVM 22 and 24 that it knows."
        raise unmodelled(f"gpudesc does not model the intrinsic {quote(name, 100)}", hint)
    if fitting := [match for match in named if match.signature.types == tuple(types)]:
        return fitting[-1].signature, tuple(dict.fromkeys(match.version for match in fitting)), []
    current = [match for match in named if not match.is_upgraded] or named
    nearest = min(current, key=lambda match: abs(len(match.signature.types) - len(types)))
    return nearest.signature, (), [_mismatch(nearest, types)]


def _mismatch(nearest: SignatureMatch, types: Sequence[str]) -> Finding:
    wanted, fields = nearest.signature.types, nearest.signature.fields
    if len(types) == len(wanted):
        index = next(index for index, kind in enumerate(types) if kind != wanted[index])
        problem = f"argument {index + 1} ({fields[index]}) is {quote(types[index])}, must be {wanted[index]}"
    else:
        problem = f"the call has {count(len(types), 'argument')}, must have {len(wanted)}"
    expected = ", ".join(f"{kind} {field}" for kind, field in zip(wanted, fields, strict=True))
    return SIGNATURE.error(problem, f"LLVM {nearest.version} expects ({expected})")


def read_call(
    name: str, arguments: Sequence[tuple[str, object]], results: Sequence[object] = ()
) -> tuple[Draft, tuple[int, ...]]:
    """The draft of a call with these (type, value) pairs and names of results, and the versions that take it."""
    signature, versions, findings = match_signature(name, [kind for kind, _ in arguments])
    family = signature.family
    if not versions:
        return partial_draft(family, {}, {}, findings), versions
    fields, findings = signature.read([value for _, value in arguments])
    # A result that the text does not name goes by the name of its field, unless it may be dropped.
    fields |= {field: f"%{field}" for field in signature.result_types if field not in family.optional}
    fields |= zip(signature.result_types, results, strict=False)
    return read_draft(family, fields, signature.spelled, findings), versions
