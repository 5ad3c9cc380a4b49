"""Where gpudesc and a compiler differ on purpose. Each entry has its reason."""

# Combinations that we refuse although ptxas assembles them: by class and rule, the reason.
ONLY_WE_REFUSE = {
    ("Mma", "mma.scale-input-d"): "the ISA and LLVM allow scale-input-d for f16 and tf32 only",
}

# Variants that LLVM verifies but its back end cannot select: by class, a test of the variant and the target.
NOT_SELECTED = {
    # The ISA and ptxas have tcgen05.shift on sm_107a.
    "TmemShift": lambda variant, target: target == "sm_107a",
}

# Fields that LLVM's PTX has whatever the call says: by class, their values.
PRINTED_WITH = {
    # LLVM writes .shared::cluster for a generic pointer too. The ISA has no state space there.
    "TmemCommit": {"generic": False},
}
