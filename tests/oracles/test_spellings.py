"""The tables of tests/intrinsics/spellings.py against ptxas and LLVM 22."""

import re

import pytest

from gpudesc.intrinsics import parse
from tests.intrinsics.spellings import MISORDERED, OLDER_CALLS, SPELLED_DEFAULTS
from tests.oracles.compilers import ptxas_rejections
from tests.oracles.test_intrinsics import kernel_body


def test_ptxas_refuses_each_misordered_line():
    assert ptxas_rejections([*map(kernel_body, MISORDERED)], "sm_107a", "9.4") == set(range(len(MISORDERED)))


@pytest.mark.parametrize(("line", "first_versions"), SPELLED_DEFAULTS.items())
def test_spelled_out_defaults(line, first_versions):
    for target, first in first_versions.items():
        for version in ("9.3", "9.4"):
            assert bool(ptxas_rejections([kernel_body(line)], target, version)) == (version != first)


@pytest.mark.parametrize(("older", "current"), OLDER_CALLS.items())
def test_llvm_22_upgrades_the_older_calls(older, current):
    llvm = pytest.importorskip("llvmlite.binding")
    parameters = ", ".join(re.findall(r"(?:ptr(?: addrspace\(\d\))?|i\d+) %\w", older))
    declaration = re.sub(r" (?:%\w|\d+|false)(?=[,)])", "", older).replace("call", "declare")
    module = llvm.parse_assembly(f"{declaration}\ndefine void @k({parameters}) {{\n{older}\nret void\n}}")
    module.verify()
    assert parse(re.search(r"call void.*", str(module))[0]).to_intrinsic().pack(22).types == (
        parse(current).to_intrinsic().pack(22).types
    )
