"""Writes a draft as LLVM's inline assembly: the form of an instruction that has no intrinsic, or a guard."""

from gpudesc.intrinsics.dialects.llvm import write_call
from gpudesc.intrinsics.dialects.ptx_writer import PtxWriter
from gpudesc.intrinsics.dialects.signatures import check_version
from gpudesc.intrinsics.llvm import Argument, AssemblyCall, Call
from gpudesc.intrinsics.model.draft import Draft

_CONSTRAINTS = {"i1": "b", "i16": "h", "i32": "r", "i64": "l", "float": "f"}


def write_llvm(draft: Draft, version: int) -> Call:
    check_version(version)
    return write_call(draft, version) if draft.family.llvm else write_assembly(draft)


class _Numbering(PtxWriter):
    """Collects the operands. LLVM numbers the results first, so the template holds their keys until all are known."""

    def __init__(self, draft: Draft) -> None:
        super().__init__(draft)
        self.inputs: list[tuple[Argument, str]] = []
        self.results: list[Argument] = []
        # For each input that is also written: the number of its result.
        self.tied: dict[int, int] = {}

    def register(self, name: str, field: str, width: int) -> str:
        family = self.draft.family
        kind = family.register_type(self.form, field) or f"i{width}"
        role = family.operands.get(field)
        if role and role.is_result:
            self.results.append(Argument(kind, name))
            return f"<result {len(self.results) - 1}>"
        self.inputs.append((Argument(kind, name), field))
        if field not in family.updated:
            return f"<input {len(self.inputs) - 1}>"
        self.tied[len(self.inputs) - 1] = len(self.results)
        self.results.append(Argument(kind, self._updated_name(name, field)))
        return f"<result {len(self.results) - 1}>"

    def _updated_name(self, name: str, field: str) -> str:
        given = self.draft.fields[self.draft.family.updated[field]]
        return f"{given}_{len(self.tied) - 1}" if given else f"{name}.next"


def write_assembly(draft: Draft, guard: str | None = None) -> AssemblyCall:
    writer = _Numbering(draft)
    template = writer.line(guard)
    constraints = []
    for index, (kind, _) in enumerate(writer.results):
        template = template.replace(f"<result {index}>", f"${index}")
        constraints.append(f"={_CONSTRAINTS[kind]}")
    for index, ((kind, _), _) in enumerate(writer.inputs):
        template = template.replace(f"<input {index}>", f"${len(writer.results) + index}")
        constraints.append(str(writer.tied.get(index, _CONSTRAINTS.get(kind))))
    types = tuple(argument.type for argument, _ in writer.inputs)
    values = tuple(argument.value for argument, _ in writer.inputs)
    call = AssemblyCall.of(Call(template, types, values, tuple(field for _, field in writer.inputs)), writer.results)
    call.constraints = ",".join([*constraints, "~{memory}"])
    return call
