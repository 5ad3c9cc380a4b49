"""The C struct and functions of one format. They choose among its plans by target and kind."""

import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import gpudesc.export.c_steps as steps
from gpudesc.bits.format import Format
from gpudesc.bits.plan import CodeTable, Plan, plan_of
from gpudesc.enums import ElementType, Kind
from gpudesc.targets import Target

# The qualifiers that `valid_for` takes. A check under any other is left out.
_QUALIFIERS = ("cta_group", "ws", "block_size")
_KEY_ENUMS = {"target": Target, "kind": Kind}
_CONTINUED = "\n        "


def _among(variable: str, chosen: Collection[Target | Kind], possible: Collection[Target | Kind]) -> list[str]:
    """The C test that `variable` is one of `chosen`, in a list. The list is empty if the test always holds."""
    if set(chosen) >= set(possible):
        return []
    if len(chosen) == 1:
        return [f"{variable} == {steps.macro(*chosen)}"]
    # The header numbers the members of an enum from 1.
    numbers = (list(type(member)).index(member) + 1 for member in chosen)
    return [f"gpudesc_in({sum(1 << number for number in numbers):#x}u, {variable})"]


class FormatWriter:
    """Writes the C for a format under the prefix `name`. Past 64 bits, a packed value is a struct of words."""

    def __init__(self, form: Format, name: str) -> None:
        self._form = form
        self._name = name
        kinds = form.kinds or (None,)
        self._plans = {(kind, target): plan_of(form.layout(target, kind)) for kind in kinds for target in Target}
        # Any plan will do for what all have in common: the names, the coders' types and the constant.
        self._first = next(iter(self._plans.values()))
        self._is_wide = self._first.word_count > 1
        self._packed_type = f"{name}_words" if self._is_wide else steps.word_type(self._first)
        self._member_types = {
            field: steps.member_type(plan.slots[field] for plan in self._plans.values()) for field in form.declarations
        }
        self._keys = ["target", "kind"] if form.kinds else ["target"]
        self._key_parameters = [f"{steps.checked(steps.SET_NAMES[_KEY_ENUMS[key]])} {key}" for key in self._keys]
        self._value_parameters = [*self._key_parameters, f"{self._packed_type} v"]

    def write(self) -> Iterator[str]:
        yield f"/* The {self._form.title}. */\n"
        yield from self._code_macros()
        yield from self._structs()
        yield self._defaults()
        yield from map(self._getter, self._form.declarations)
        yield self._unpack()
        yield self._pack()
        yield from self._validity()
        yield self._accepts()

    def _cases(self, texts: Callable[[Plan], Iterable[str]], owner: str = "") -> Iterator[tuple[list[str], str]]:
        """Each distinct text that the plans give, with the tests on target and kind that select it."""
        places: dict[str, dict[Kind | None, set[Target]]] = {}
        for (kind, target), plan in self._plans.items():
            for text in texts(plan):
                places.setdefault(text, {}).setdefault(kind, set()).add(target)
        for text, by_kind in places.items():
            for targets in dict.fromkeys(map(frozenset, by_kind.values())):
                kinds = [kind for kind, own in by_kind.items() if kind and own == targets]
                kind_tests = _among(f"{owner}kind", kinds, self._form.kinds)
                yield kind_tests + _among(f"{owner}target", targets, list(Target)), text

    def _chosen(self, text: Callable[[Plan], str], owner: str = "") -> str:
        """One expression that gives each plan's text on its target and kind."""
        (_, usual), *others = self._cases(lambda plan: [text(plan)], owner)
        branches = [f"{' && '.join(tests)} ? ({case}){_CONTINUED}: " for tests, case in others if case != usual]
        return "".join(reversed(branches)) + usual

    def _function(self, result: str, name: str, parameters: Sequence[str], body: Sequence[str]) -> str:
        names = [parameter.split()[-1] for parameter in parameters]
        used = set(re.findall(r"\w+", " ".join(body)))
        lines = [*(f"(void){unused};" for unused in names if unused not in used), *body]
        text = "".join(f"    {line}\n" for line in lines)
        return f"GPUDESC_FN {result} {self._name}_{name}({', '.join(parameters)}) {{\n{text}}}\n"

    def _is_keyed(self, field: str) -> bool:
        """Whether a flag chooses the field's table of codes, as `sparse` does for K."""
        coder = self._first.slots[field].coder
        return isinstance(coder, CodeTable) and coder.key is not None

    def _set_of(self, field: str) -> str | None:
        """The set of constants that a field takes; None if it holds a number."""
        coder = self._first.slots[field].coder
        if not isinstance(coder, CodeTable) or coder.holds_numbers:
            return None
        return f"{self._name}_{field}" if steps.holds_code(coder) else steps.SET_NAMES[ElementType]

    def _code_macros(self) -> Iterator[str]:
        for field, slot in self._first.slots.items():
            if isinstance(slot.coder, CodeTable) and steps.holds_code(slot.coder):
                macros = {f"{self._name}_{field}_{value}".upper(): code for code, value in slot.coder.rows[0].items()}
                yield steps.constant_set(f"{self._name}_{field}", macros)

    def _structs(self) -> Iterator[str]:
        if self._is_wide:
            words = f"uint64_t word[{self._first.word_count}]; /* least significant first */"
            yield f"typedef struct {self._packed_type} {{\n    {words}\n}} {self._packed_type};\n"
        members = [f"    {key};\n" for key in self._key_parameters]
        for field, declared in self._form.declarations.items():
            about = f"0 is the base {field.upper()}" if self._is_keyed(field) else declared.about
            set_name = self._set_of(field)
            c_type = steps.checked(set_name) if set_name else self._member_types[field]
            members.append(f"    {c_type} {field}; /* {about} */\n")
        yield f"typedef struct {self._name} {{\n{''.join(members)}}} {self._name};\n"

    def _defaults(self) -> str:
        def default(field: str, plan: Plan) -> str:
            return steps.default(plan.slots[field])

        values = [self._chosen(functools.partial(default, field)) for field in self._form.declarations]
        body = [f"{self._name} d = {{{', '.join(self._keys + values)}}};", "return d;"]
        return self._function(self._name, "defaults", self._key_parameters, body)

    def _getter(self, field: str) -> str:
        c_type = self._member_types[field]
        value = self._chosen(lambda plan: steps.getter(plan, plan.slots[field], c_type))
        if set_name := self._set_of(field):
            c_type, value = set_name, f"({set_name})({value})"
        return self._function(c_type, f"get_{field}", self._value_parameters, [f"return {value};"])

    def _unpack(self) -> str:
        keys = ", ".join(self._keys)
        getters = "".join(f",{_CONTINUED}{self._name}_get_{field}({keys}, v)" for field in self._form.declarations)
        body = [f"{self._name} d = {{{keys}{getters}}};", "return d;"]
        return self._function(self._name, "unpack", self._value_parameters, body)

    def _pack(self) -> str:
        def packed_bits(field: str, index: int, plan: Plan) -> str:
            return steps.packed_bits(plan, plan.slots[field], index)

        start = ", ".join(f"{bits:#x}u" for bits in self._first.fixed_bits)
        if self._is_wide:
            start = "{{" + start + "}}"
        body = [f"{self._packed_type} v = {start};"]
        for field in self._form.declarations:
            for index in range(self._first.word_count):
                bits = self._chosen(functools.partial(packed_bits, field, index), "d.")
                if bits != steps.C_ZERO:
                    body.append(f"{steps.word(self._first, index)} |= {bits};")
        return self._function(self._packed_type, "pack", [f"{self._name} d"], [*body, "return v;"])

    def _validity(self) -> Iterator[str]:
        body = [f"if (!({' && '.join(self._argument_tests())})) return 0;"]
        for tests, fault in self._cases(_faults):
            condition = " && ".join([*tests, fault] if fault else tests)
            body.append(f"if ({condition}) return 0;")
        body.append("return 1;")
        if not self._form.kinds:
            yield self._function("int", "valid", self._value_parameters, body)
            return
        *keys, value = self._value_parameters
        yield "/* Under an instruction's qualifiers. block_size is 0 without block scaling. */"
        yield self._function("int", "valid_for", [*keys, *(f"uint32_t {name}" for name in _QUALIFIERS), value], body)
        calls = []
        for plan in self._plans.values():
            for mode in plan.modes:
                setting = [steps.qualifier_literal(mode.get(name, 0)) for name in _QUALIFIERS]
                calls.append(f"{self._name}_valid_for({', '.join(self._keys + setting)}, v)")
        any_mode = f"{_CONTINUED}|| ".join(dict.fromkeys(calls))
        yield self._function("int", "valid", self._value_parameters, [f"return {any_mode};"])

    def _argument_tests(self) -> Iterator[str]:
        yield f"target - 1u < {len(Target)}u"
        if self._form.kinds:
            yield from _among("kind", self._form.kinds, list(Kind))
            yield "cta_group - 1u < 2u && ws < 2u"
        if "block_size" in self._first.modes[0]:
            yield "(block_size == 16u || block_size == 32u)"

    def _accepts(self) -> str:
        keys = ", ".join(f"d.{key}" for key in self._keys)
        # The fields fit if they come back unchanged.
        terms = [f"{self._name}_valid({keys}, v)"]
        for field in self._form.declarations:
            same = f"d.{field} == back.{field}"
            terms.append(f"(d.{field} == 0u || {same})" if self._is_keyed(field) else f"({same})")
        body = [
            f"const {self._packed_type} v = {self._name}_pack(d);",
            f"const {self._name} back = {self._name}_unpack({keys}, v);",
            f"return {f'{_CONTINUED}&& '.join(terms)};",
        ]
        return self._function("int", "accepts", [f"{self._name} d"], body)


def _faults(plan: Plan) -> Iterator[str]:
    """The C conditions under each of which a value is illegal."""
    yield from steps.fixed_bit_faults(plan)
    for check in plan.checks:
        if set(check.when) <= set(_QUALIFIERS):
            yield steps.fault(plan, check)
