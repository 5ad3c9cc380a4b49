"""Where gpudesc and a compiler differ on purpose. Each entry has its reason."""

# Combinations that we refuse although ptxas assembles them: by class and rule, the reason.
ONLY_WE_REFUSE = {
    ("Mma", "mma.scale-input-d"): "the ISA and LLVM allow scale-input-d for f16 and tf32 only",
    ("ProxyFence", "fence.form"): "the ISA gives the tensormap fence no state space; ptxas takes one on a release",
}

# Variants that LLVM verifies but its back end cannot select: by class, a test of the variant and the target.
NOT_SELECTED = {
    # The ISA and ptxas have tcgen05.shift on sm_107a.
    "TmemShift": lambda variant, target: target == "sm_107a",
    # LLVM takes a kernel's generic pointer for a global one, where an mbarrier cannot lie, and emits a trap.
    "MbarrierInit": lambda variant, target: variant.space == "generic",
    # The op takes a generic pointer and casts it, so the call does not have the op's operand.
    "TensorMapPrefetch": lambda variant, target: variant.space == "param",
    # LLVM 24 has the 96B swizzle for sm_103a only.
    "TensorMapReplace": lambda variant, target: (
        (variant.field, variant.value, target) == ("swizzle_mode", 4, "sm_107a")
    ),
}

# Variants that ptxas refuses if their operands are the kernel's parameters: by class, a test of the variant.
NOT_FROM_PARAMETERS = {
    # A constant-space pointer that is a parameter cannot be made generic, as ptxas does for this prefetch.
    "TensorMapPrefetch": lambda variant: variant.space == "const",
}

# Fields that LLVM's PTX has whatever the call says: by class, their values.
PRINTED_WITH = {
    # LLVM writes .shared::cluster for a generic pointer too. The ISA has no state space there.
    "TmemCommit": {"generic": False},
}
