"""Small single edits of a module's syntax tree, of the kinds that loosen or tighten a rule."""

import ast
import copy
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

OPERATORS = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.FloorDiv,
    ast.FloorDiv: ast.Mult,
    ast.LShift: ast.RShift,
    ast.RShift: ast.LShift,
}
OTHER_SEVERITY = {"error": "warning", "warning": "error", "note": "warning"}

# Wording is no verdict, so these are left alone: what is assigned to such a name, or passed to such a function.
WORDING_NAMES = {"message", "hint", "context", "why", "advice", "about", "cause"}
WORDING_CALLS = {*OTHER_SEVERITY, "rule", "bad_argument"}
ANNOTATIONS = {"annotation", "returns"}


class Mutant(NamedTuple):
    """`new` goes into `slot` of the node `parent`. `owner` is the function around it, or else the statement."""

    path: Path
    tree: ast.Module
    owner: ast.stmt
    parent: ast.AST
    slot: str
    index: int | None
    new: ast.AST

    @property
    def old(self):
        value = getattr(self.parent, self.slot)
        return value if self.index is None else value[self.index]

    def __str__(self):
        return f"{self.path}:{self.old.lineno}: {one_line(self.old)}  ->  {one_line(self.new)}"

    def overlaps(self, other):
        first, second = self.old, other.old
        return self.path == other.path and first.lineno <= second.end_lineno and second.lineno <= first.end_lineno

    def apply(self):
        """Edit the tree, which all mutants of the module share. Call this only in a forked process."""
        new = ast.fix_missing_locations(ast.copy_location(self.new, self.old))
        if self.index is None:
            setattr(self.parent, self.slot, new)
        else:
            getattr(self.parent, self.slot)[self.index] = new


def one_line(node):
    return " ".join(ast.unparse(node).split())[:90]


def changed(node, **slots):
    new = copy.copy(node)
    vars(new).update(slots)
    return new


def each_left_out(items):
    return [items[:index] + items[index + 1 :] for index in range(len(items))]


def last_name(node):
    return getattr(node, "attr", None) or getattr(node, "id", None)


def is_member(node):
    """Such as `Kind.F16`."""
    return isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.attr.isupper()


def is_wording(node):
    match node:
        case ast.JoinedStr() | ast.Expr(value=ast.Constant()):
            return True
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.keyword(arg=name):
            return name in WORDING_NAMES
    return False


def other_constants(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        # Alignments and sizes go in powers of two.
        lower = value // 2 if value.bit_count() == 1 else value - 1
        return [value + 1, lower]
    if isinstance(value, str) and re.fullmatch(r"\d\.\d", value):
        return [f"{float(value) + step:.1f}" for step in (0.1, -0.1)]
    if isinstance(value, str) and re.fullmatch(r"(\d{2,3}[af]? ?)+", value):
        targets = value.split()
        return [" ".join(other) for other in [*each_left_out(targets), [*targets, "103f"]]]
    return []


def other_members(used, members):
    """The next member, of those that the module names, from the same enum as the last one `used`."""
    last = used[-1]
    siblings = members[last.value.id]
    start = siblings.index(last.attr)
    unused = [name for name in siblings[start:] + siblings[:start] if name not in {node.attr for node in used}]
    return [changed(last, attr=name) for name in unused[:1]]


def edits(node, members) -> Iterator[ast.AST]:
    """What a node may be replaced with."""
    match node:
        case ast.Constant(value=value):
            yield from (ast.Constant(other) for other in other_constants(value))
        case ast.Attribute(attr=severity) if severity in OTHER_SEVERITY:
            yield changed(node, attr=OTHER_SEVERITY[severity])
        case ast.Attribute(ctx=ast.Load()) if is_member(node):
            yield from other_members([node], members)
        case ast.Compare(ops=ops):
            for index, op in enumerate(ops):
                yield changed(node, ops=[*ops[:index], OPERATORS[type(op)](), *ops[index + 1 :]])
        case ast.BinOp(op=op) if type(op) in OPERATORS:
            yield changed(node, op=OPERATORS[type(op)]())
        case ast.BinOp(op=ast.BitOr()):
            yield from (node.left, node.right)
        case ast.BoolOp(values=values):
            yield from (rest[0] if len(rest) == 1 else changed(node, values=rest) for rest in each_left_out(values))
        case ast.UnaryOp(op=ast.Not() | ast.USub()):
            yield node.operand
        case ast.IfExp():
            yield from (node.body, node.orelse)
        case ast.Tuple(elts=items, ctx=ast.Load()) | ast.List(elts=items, ctx=ast.Load()) if items:
            yield from (changed(node, elts=rest) for rest in each_left_out(items))
            if all(map(is_member, items)):
                yield from (changed(node, elts=[*items, other]) for other in other_members(items, members))
        case ast.Dict():
            for keys, values in zip(each_left_out(node.keys), each_left_out(node.values), strict=True):
                yield ast.Dict(keys, values)
        case ast.Expr(value=ast.Yield() | ast.YieldFrom()):
            yield ast.Expr(ast.YieldFrom(ast.Tuple([], ast.Load())))
        case ast.Expr(value=ast.Call()) | ast.AugAssign() | ast.Raise() | ast.Continue():
            yield ast.Pass()


def children(node):
    """The slot, the index in it, and the node of each child that may bear on a verdict."""
    is_report = isinstance(node, ast.Call) and last_name(node.func) in WORDING_CALLS
    for slot, value in ast.iter_fields(node):
        if slot in ANNOTATIONS or (is_report and slot != "func"):
            continue
        places = enumerate(value) if isinstance(value, list) else [(None, value)]
        yield from ((slot, i, child) for i, child in places if isinstance(child, ast.AST) and not is_wording(child))


def mutants_of(path, edits=edits):
    tree = ast.parse(path.read_text())
    members = {}
    for node in filter(is_member, ast.walk(tree)):
        members[node.value.id] = list(dict.fromkeys([*members.get(node.value.id, []), node.attr]))

    def visit(parent, outer):
        for slot, index, child in children(parent):
            owner = child if isinstance(parent, ast.Module | ast.ClassDef) else outer
            yield from (Mutant(path, tree, owner, parent, slot, index, new) for new in edits(child, members))
            yield from visit(child, owner)

    return list(visit(tree, None))
