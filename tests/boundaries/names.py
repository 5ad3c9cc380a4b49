"""Groups of targets, kinds and types, typed from PTX ISA 9.4."""

SM_90 = ["sm_90", "sm_90a"]
SM_107 = ["sm_107a", "sm_107f"]
SM_110 = ["sm_110a", "sm_110f"]
SM_100_FAMILY = ["sm_100a", "sm_100f", "sm_103a", "sm_103f", *SM_107]
TCGEN05 = [*SM_100_FAMILY, *SM_110]
BEFORE_SM_107 = ["sm_100a", "sm_100f", "sm_103a", "sm_103f", *SM_110]
SM_120_FAMILY = ["sm_120", "sm_120a", "sm_120f", "sm_121", "sm_121a", "sm_121f"]
FROM_SM_100 = ["sm_100", "sm_103", "sm_107", "sm_110", *TCGEN05, *SM_120_FAMILY]
TARGETS = [*SM_90, *FROM_SM_100]

PLAIN_KINDS = ["f16", "tf32", "f8f6f4", "i8", "ti16"]
FP4_KINDS = ["mxf4", "mxf4nvf4"]
SCALED_KINDS = ["mxf8f6f4", *FP4_KINDS]
KINDS = [*PLAIN_KINDS, *SCALED_KINDS]

FP8 = ["e4m3", "e5m2"]
NARROW = ["e2m3", "e3m2", "e2m1"]

# The swizzles that both tcgen05 and wgmma have.
PLAIN_SWIZZLES = ["none", "32B", "64B", "128B"]
