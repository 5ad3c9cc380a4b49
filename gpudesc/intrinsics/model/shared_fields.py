"""Fields that families in several files have: the multicast mask, and the count of groups that a wait leaves."""

from collections.abc import Iterator

from gpudesc import targets
from gpudesc.findings import Finding, Rule
from gpudesc.intrinsics.dialects.tables.mlir import Value
from gpudesc.intrinsics.dialects.tables.pieces import TraitText, each, flag
from gpudesc.intrinsics.dialects.tables.ptx import PtxSlot, Synonym
from gpudesc.intrinsics.model import roles
from gpudesc.intrinsics.model.form import Form
from gpudesc.phrases import quote

# The field `multicast_mask`, with its width in `multicast_bits`, and their spellings in PTX, LLVM IR and MLIR.

MASK_WIDTHS = (16, 32)
MASK_BITS = roles.qualifier("width of the multicast mask", MASK_WIDTHS, needs={32: targets.WIDE_MULTICAST})

MASK_MODIFIERS = flag("multicast_mask?", ".multicast::cluster"), TraitText("multicast_bits", {16: "", 32: "::32b"})
MASK_SYNONYMS = (
    Synonym(".multicast::cluster::16b", {"multicast_mask?": True}, needs=targets.SPELLED_16B),
    Synonym(".multicast::cluster::32b", {"multicast_mask?": True, "multicast_bits": 32}),
)
MASK_SLOT = PtxSlot("multicast_mask", optional=True, immediates=range(1 << 32))
MASK_TYPE = each("multicast_bits", "i{}", MASK_WIDTHS)
MASK_SUFFIX = each("multicast_bits", ".i{}", MASK_WIDTHS)
MASK_VALUE = Value("multicast_mask", "multicast_mask")

# The field `count` of a wait for groups of bulk copies or wgmmas.

_MOST_PENDING = (1 << 31) - 1


def pending_count_faults(form: Form, rule: Rule) -> Iterator[Finding]:
    if not 0 <= (count := form.number("count") or 0) <= _MOST_PENDING:
        yield rule.error(f"count is {quote(count)}, must be 0 to {_MOST_PENDING}")
