"""What the docs should say where they are generated. `python -m tests.docs.pages` rewrites those parts."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import gpudesc
from gpudesc.descriptors import CLASSES
from gpudesc.descriptors.base import format_of
from gpudesc.memory.maps.format import IM2COL, TILED
from gpudesc.phrases import bit_ranges, one_of
from gpudesc.render.rules import KERNEL_FRAME, LOADED_TILES, RUN_COMMAND, as_markdown, explanation_of
from gpudesc.targets import FEATURES, TCGEN05, Target, target_list
from tests.docs.signatures import signatures
from tests.support import DATA, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def markdown(head, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *rows])


def span_text(span):
    limits = [target_list(span.needs.targets, "and")] if span.needs else []
    limits += [one_of(span.kinds, "and")] if span.kinds else []
    return bit_ranges(span.mask) + (f" ({'; '.join(limits)})" if limits else "")


def encoding(declared, kinds):
    def listed(codes):
        return ", ".join(f"{code} = {value}" for code, value in codes.items())

    if declared.kind_codes:
        groups = {}
        for kind in kinds:
            groups.setdefault(listed(declared.kind_codes[kind]), []).append(kind)
        return "<br>".join(f"{', '.join(names)}: {codes}" for codes, names in groups.items())
    if declared.codes:
        return "flag" if declared.codes.get(0) is False else listed(declared.codes)
    return f"{declared.suffix.strip() or 'value'} / {declared.unit}" if declared.unit > 1 else "value"


def bit_table(name):
    form = format_of(next(cls for cls in CLASSES if cls.__name__ == name))
    rows = [
        (
            d.spans[0].low if d.spans else 99,
            ", ".join(map(span_text, d.spans)) or "none",
            f"`{field}`",
            encoding(d, form.kinds),
            d.about,
        )
        for field, d in form.declarations.items()
    ]
    if constant := form.layout(None, next(iter(form.kinds), None)).constant:
        rows.append((constant.runs[0][0], bit_ranges(constant.mask), "version", "constant", constant.declared.about))
    return markdown(["Bits", "Field", "Holds", "Meaning"], [row[1:] for row in sorted(rows)])


# What was seen to agree with each field: ptxas, the CuTe DSL, and drivers. All three, for a field not listed.
CONFIRMED_BY = {
    **dict.fromkeys(["im2col", "version", "lower_corner", "upper_corner"], "C D"),
    **dict.fromkeys(["channels_per_pixel", "pixels_per_column"], "C D"),
    **dict.fromkeys(["interleave", "oob_fill"], "P D"),
    **dict.fromkeys(["l2_promotion", "driver_box_bytes", "swizzle_repeat"], "D"),
    "swizzle_96b": "P",
}


def map_bit_table():
    rows = []
    for field, d in (TILED.declarations | IM2COL.declarations).items():
        calls = [call for call, form in (("Tiled", TILED), ("Im2col", IM2COL)) if field in form.declarations]
        place = ", ".join(map(span_text, d.spans)) + (f" ({calls[0].lower()})" if len(calls) == 1 else "")
        holds = f"value - {d.minus}" if d.minus else encoding(d, ())
        order = (d.spans[0].low >= 512, calls == ["Im2col"], d.spans[0].low)
        rows.append((order, place, f"`{field}`", holds, d.about, CONFIRMED_BY.get(field, "P C D")))
    return markdown(["Bits", "Field", "Holds", "Meaning", "Confirmed by"], [row[1:] for row in sorted(rows)])


RULE_GROUPS = {
    "smem": "tcgen05's shared-memory descriptor, and the ends of shared variables",
    "wgmma": "wgmma's descriptor, shapes and types",
    "idesc": "tcgen05's instruction descriptors",
    "zero-column-mask": "The mask descriptor of tcgen05.mma.ws",
    "decode": "How `decode` read its input",
    "layout": "The bytes that one descriptor reads",
    "tile": "A whole operand in shared memory",
    "slice": "How a kernel's MMAs step through a tile",
    "tensormap": "Tensor maps, and whether they suit their copies and MMAs",
    "replace": "tensormap.replace",
    "copy": "Bulk copies and tensor copies",
    "mbarrier": "Mbarrier operations, and the bytes that they expect",
    "fence": "Proxy fences",
    "tmem": "Tensor memory: addresses, allocations, loads and stores",
    "mma": "The qualifiers and operands of tcgen05.mma",
    "intrinsic": "An instruction's form and target, in any language",
    "fortran": "CUDA Fortran's calls",
    "kernel": "A kernel's cluster and cta_group",
    "scan": "What `scan` could not work out",
    "run": "What a run of a kernel finds: hangs, races and wrong layouts",
    "exec": "A program under `gpudesc exec`",
    "input": "Input that cannot be read",
}


def rule_group(group):
    """The table of a group's rules, and a section for each that explains itself."""
    rows, sections = [], []
    for rule in gpudesc.rules(group):
        name = f"`{rule.name}`"
        if explanation := explanation_of(rule):
            sections.append(f"### {rule.name}\n\n{rule.summary}.\n\n{as_markdown(explanation)}")
            name = f"[{name}](#{rule.name.replace('.', '')})"
        rows.append((name, rule.summary, rule.source))
    table = markdown(["Rule", "Demands", "Source"], rows)
    return "\n\n".join([f"## {group}", f"{RULE_GROUPS[group]}. [All groups](#groups)", table, *sections])


def rules_reference():
    assert RULE_GROUPS.keys() == {rule.name.partition(".")[0] for rule in gpudesc.rules()}
    index = markdown(["Group", "Covers"], [(f"[`{group}`](#{group})", about) for group, about in RULE_GROUPS.items()])
    return "\n\n".join([index, *map(rule_group, RULE_GROUPS)])


def example_frame():
    kernel = KERNEL_FRAME.replace("COMMAND", RUN_COMMAND)
    return f"```ptx\n{kernel}```\n\nThe comment about two boxes stands for these lines:\n\n```ptx\n{LOADED_TILES}\n```"


def targets_of(feature):
    groups = {"all": set(Target), "all but 90 and 90a": set(Target) - {Target.SM_90, Target.SM_90A}}
    if feature is not TCGEN05:
        groups["those with tcgen05"] = TCGEN05.targets
    listed = target_list(feature.targets, "and").replace("sm_", "")
    return next((name for name, targets in groups.items() if targets == feature.targets), listed)


def generated(name):
    if name == "CUtensorMap":
        return map_bit_table()
    if name == "rules":
        return rules_reference()
    if name == "example-frame":
        return example_frame()
    if name == "api":
        return signatures()
    if name == "features":
        rows = [(f.name, targets_of(f), f.ptx) for f in FEATURES]
        return markdown(["Feature", "Targets (sm_)", "From PTX"], rows)
    return bit_table(name)


def transcript(block, folder):
    """Run each `$ ` line of a console block in a shell, and put its real output below it."""
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    text = ""
    for command in re.findall(r"^\$ ((?:.*\\\n)*.*)", block, re.M):
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        text += f"$ {command}\n" + subprocess.run(command, shell=True, cwd=folder, env=environment, **output).stdout
    return text


def link_samples(folder):
    """The examples name the test kernels and dumps as if they lay in the working folder."""
    for sample in [path for part in ("kernels", "slips", "runs", "dumps") for path in DATA.glob(f"{part}/*")]:
        Path(folder, sample.name).symlink_to(sample)


def refreshed(page):
    text = re.sub(
        r"(<!-- generated: (\S+) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}{generated(match[2])}\n{match[3]}",
        page.read_text(),
        flags=re.S,
    )
    with tempfile.TemporaryDirectory() as folder:
        link_samples(folder)
        return re.sub(r"(```console\n)(.*?)(```)", lambda m: m[1] + transcript(m[2], folder) + m[3], text, flags=re.S)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(refreshed(path))
