"""An instruction names its targets, each with the first PTX version that has both the target and the instruction."""

from gpudesc.intrinsics import parse
from tests.boundaries.tables.features import FEATURES, FIRST_VERSIONS


def test_each_instruction_lists_the_isas_targets_and_versions():
    first = {target: version for version, targets in FIRST_VERSIONS.items() for target in targets}
    for line, targets, version in FEATURES:
        assert parse(line).targets == {target: max(version, first[target]) for target in targets}, line
