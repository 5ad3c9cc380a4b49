"""Variables lie in shared memory where ptxas puts them."""

import random
import re

import pytest

from gpudesc.scan import scan
from tests.oracles.compilers import call, cuda_tool, wheel_path

SIZES = [8, 24, 1024, 3000]


def kernel(rng, target):
    """Each variable that is used gets an mbarrier, in a random order. Some are the module's, and some unused."""
    static = [
        f".shared .align {rng.choice([8, 16, 128, 1024])} .b8 {rng.choice('amz')}{i}[{rng.choice(SIZES)}];"
        for i in range(rng.randint(0, 4))
    ]
    dynamic = [
        f".extern .shared .align {rng.choice([8, 128, 1024, 2048])} .b8 d{i}[];" for i in range(rng.randint(1, 2))
    ]
    outside = [declaration for declaration in static if rng.random() < 0.4]
    inside = [declaration for declaration in static if declaration not in outside]
    used = [name for name in re.findall(r"(\w+)\[", "".join(static + dynamic)) if name == "d0" or rng.random() < 0.8]
    rng.shuffle(used)
    uses = [f"mov.u32 r, {name}; st.volatile.global.u32 [q+{4 * i}], r; INIT" for i, name in enumerate(used)]
    lines = [f".version 8.7\n.target {target}\n.address_size 64", *outside, *dynamic]
    lines += [".visible .entry k(.param .u64 p) { .reg .b32 r; .reg .b64 q;", *inside, "ld.param.u64 q, [p];", *uses]
    return "\n".join([*lines, "ret; }"]), used


def stored_offsets(listing):
    """Runs the few instructions that make the addresses, with the CTA's rank as 0."""
    registers, stored = {}, {}

    def value(operand):
        return int(operand, 16) if "0x" in operand else registers.get(operand.removesuffix(".reuse"), 0)

    for opcode, text in re.findall(r"\*/\s+(\w+)\S* ([^;]*);", listing):
        first, *others = (operand.strip() for operand in text.split(",") if "PT" not in operand or "," not in text)
        if opcode == "STG":
            stored[int((re.findall(r"\+(0x\w+)", first) or ["0"])[0], 16) // 4] = value(others[0])
        elif opcode in ("MOV", "UMOV", "VIADD", "IADD3", "UIADD3"):
            registers[first] = sum(map(value, others))
        elif opcode in ("LEA", "ULEA", "IMAD"):
            registers[first] = value(others[2 if opcode == "IMAD" else 1])
    return stored


@pytest.mark.parametrize("target", ["sm_90a", "sm_100a"])
@pytest.mark.parametrize("seed", range(12))
def test_variables_lie_where_ptxas_puts_them(seed, target, tmp_path):
    text, used = kernel(random.Random(f"{seed}{target}"), target)
    (tmp_path / "k.ptx").write_text(text.replace("INIT", ""))
    call([cuda_tool("ptxas"), f"-arch={target}", tmp_path / "k.ptx", "-o", tmp_path / "k.cubin"])
    stored = stored_offsets(
        call([wheel_path("nvidia-cuda-nvdisasm", "nvidia/cu13/bin/nvdisasm"), "-c", tmp_path / "k.cubin"])
    )
    (memory,) = scan(text.replace("INIT", "mbarrier.init.shared.b64 [r], 1;")).memory
    # Dynamic variables overlap, so a report shows each address under one name.
    found = {
        buffer.address + region.offset + i * region.stride
        for buffer in memory.buffers
        for region in buffer.regions
        for i in range(region.count)
    }
    assert found == set(stored.values())
    assert all(stored[used.index(buffer.name)] == buffer.address for buffer in memory.buffers if buffer.size)
