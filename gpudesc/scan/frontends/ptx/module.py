"""The entry point of the PTX front end: it turns each function of a module into a `Function`."""

import functools
from collections.abc import Iterator

from gpudesc.ptx.module import Definition, definitions_in
from gpudesc.scan.frontends.ptx.registers import PtxRegisters
from gpudesc.scan.ir.graph import ADDRESS_WIDTH, Graph
from gpudesc.scan.ir.leaves import ParameterAddress
from gpudesc.scan.ir.nodes import Node
from gpudesc.scan.ir.program import HARMLESS_CALLS, Frame, Function
from gpudesc.scan.ir.sites import is_of_interest


class PtxModule:
    """The text of one PTX module, which begins on `first_line` of its file."""

    def __init__(self, text: str, first_line: int = 1) -> None:
        self._text, self._first_line = text, first_line

    def functions(self) -> Iterator[Function]:
        # The functions whose calls do not matter: neither they nor their callees have a site or shared memory.
        harmless = set(HARMLESS_CALLS)
        for definition in definitions_in(self._text, self._first_line):
            if not definition.header.is_kernel and _is_harmless(definition, harmless):
                harmless.add(definition.header.name)
            yield _lifted(definition, harmless)


def _lifted(definition: Definition, harmless: set[str]) -> Function:
    graph, header = Graph(), definition.header

    def address_of(name: str) -> Node | None:
        if variable := definition.variable(name):
            return graph.symbol(variable)
        if name in header.parameters:
            return graph.parameter(ParameterAddress(header.parameters[name], name), ADDRESS_WIDTH)
        return None

    registers = PtxRegisters(graph, definition.body, address_of, header.parameters)
    return Function(
        name=header.name,
        sites=registers.sites(definition.sources_of),
        target=definition.target,
        version=definition.version,
        cluster=header.cluster,
        parameters=list(header.parameters),
        frame=functools.partial(_frame, definition, harmless),
        stores=registers.stores,
        control_flow=lambda: registers.control,
        results=registers.results,
        place_of=lambda index: (definition.body.lines[index], definition.sources_of(index)),
    )


def _is_harmless(definition: Definition, harmless: set[str]) -> bool:
    if any(map(is_of_interest, set(definition.body.opcodes))) or not harmless.issuperset(definition.body.callees()):
        return False
    return not definition.shared_variables()


def _frame(definition: Definition, harmless: set[str]) -> Frame:
    is_whole = definition.header.is_kernel and harmless.issuperset(definition.body.callees())
    shared = definition.shared_variables()
    is_in_order = is_whole and all(variable.size or variable.is_dynamic for variable in shared)
    return Frame(is_whole, shared, is_in_order)
