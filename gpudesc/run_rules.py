"""The rules of `gpudesc.run`. They stand outside that package, so that listing them needs no NumPy."""

from gpudesc.findings import explain, rule

UNMODELLED = rule("run.unmodelled", "gpudesc", "A run meets only instructions and modifiers that it can execute")
LIMIT = rule("run.limit", "gpudesc", "A cluster ends within the limit on steps")
INCONCLUSIVE = rule("run.inconclusive", "gpudesc", "A run ends, and a guessed launch reaches an MMA or a copy")
TRAP = rule("run.trap", "9.7.22", "No thread traps or fails an assertion")
HANG = rule("run.hang", "9.7.15", "Whatever a warp waits for happens in the end")
ADDRESS = rule("run.address", "6.4.1", "An access is aligned, and lies in an array, a variable or an allocation")
ALIGNED = rule("run.aligned", "9.7.15.1", "All threads of a warp run an .aligned instruction together")
ARRIVAL = rule("run.arrival", "9.7.15.1, 9.7.15.16", "A barrier exists, and gets no more arrivals than it awaits")
METADATA = rule("run.metadata", "9.7.17.6.1", "The metadata of a sparse MMA picks distinct elements of each group")

RACE = rule(
    "run.race", "8.7", "A barrier or a wait orders any two accesses to shared or tensor memory of which one writes"
)
FENCE = rule("run.fence", "9.7.15.4", "A proxy fence lies between a thread's write and an MMA's or a bulk copy's read")
MBARRIER = rule("run.mbarrier", "9.7.15.16", "An mbarrier is used only after its init, and nothing overwrites it")
IN_FLIGHT = rule(
    "run.in-flight",
    "9.7.17.7, 9.7.10.28",
    "Registers and shared memory are left alone until the work that uses them is done",
)

LAYOUT = rule(
    "run.layout", "9.7.17.5, 9.7.18.3", "What an MMA or a TMA store reads is a strided slice of what was written"
)
K_ORDER = rule("run.k-order", "gpudesc", "A and B agree along K")
UNWRITTEN = rule("run.unwritten", "gpudesc", "Bytes, columns and registers are written before they are read")
UNREAD = rule("run.unread", "gpudesc", "The MMAs read all that is brought for them")
ACCUMULATOR = rule("run.accumulator", "gpudesc", "An MMA's result is read before another MMA overwrites it")

REFUSED = rule("exec.refused", "CUDA Runtime API", "A program makes no call that the CUDA runtime would refuse")
FAILED = rule("exec.failed", "gpudesc", "A program exits with status 0")
UNCOVERED = rule("exec.uncovered", "gpudesc", "A program calls only the CUDA functions that are covered")

explain(
    UNMODELLED,
    why="""A run never skips an instruction or guesses what it does, since its numbers could then not be trusted. It
        stops there, and nothing after that line is checked. The kernel may well be right.""",
    example="""
        - tex.1d.v4.f32.s32 {d0, d1, d2, d3}, [data, {0}]; // a texture
        + ld.global.v4.f32 {d0, d1, d2, d3}, [data];
    """,
    fix="""Leave the instruction out of the build that you test, or use another form of it. docs/run.md lists what a run
        executes. `gpudesc scan` checks the kernel as it is.""",
    exceptions="""Only an instruction that a thread reaches counts. The commands report it as run.inconclusive, with
        status 2.""",
)
explain(
    LIMIT,
    why="""A run cannot tell an endless loop from a long one, so it stops each cluster after 5 million steps. An
        instruction is one step, a TMA copy 20 and an MMA 50.""",
    example="""
          mov.u32 r0, 0;
          loop: add.u32 r0, r0, 16;
        - setp.ne.u32 p, r0, 100; // never false
        + setp.lt.u32 p, r0, 100;
          @p bra loop;
    """,
    fix="""Check the bound of the loop in which it stopped. If that is right, run a smaller problem, or raise the limit
        with `steps` or `--steps`.""",
    exceptions="""A loop that only polls an mbarrier or a flag is a wait, and gives run.hang. The commands report the
        limit as run.inconclusive, with status 2.""",
)
explain(
    INCONCLUSIVE,
    why="""A run that stopped early, or that never got to an MMA or a copy, has checked little, and must not look like a
        pass. So the command exits with status 2. The usual cause is a guessed launch that does not suit the kernel.
        Here parameter 3 is K, and with 0 the main loop never runs.""",
    example="""
        - gpudesc run gemm.ptx --arg 3=0
        + gpudesc run gemm.ptx --arg 3=64
    """,
    fix="""Read the reason in the message. Copy the guessed options that the command prints, and correct them. Run a
        kernel that takes a large struct through its own program, with `gpudesc exec`.""",
    exceptions="Only the commands give it. In Python, look at a result's `finished` and `reached`.",
)
explain(
    TRAP,
    why="""The kernel itself says that something is wrong: a thread ran `trap`, failed an `assert`, or jumped through a
        table with an index past its end. Libraries do that for an argument they cannot handle, for a wrong size of
        block, and in code that was not compiled for this target.""",
    example="""
          mov.u32 r0, %ntid.x;
        - setp.ne.u32 p, r0, 256;
        + setp.ne.u32 p, r0, 128;
          @p trap;
    """,
    fix="""Find the condition that leads to the line, and compare it with the launch. Compile wgmma for sm_90a and
        tcgen05 for a target such as sm_100a.""",
    exceptions="Under a guessed launch it is reported as run.inconclusive, since the guess is the likelier cause.",
)
explain(
    HANG,
    why="""Every warp of the cluster that has not exited is waiting, so none can release another. A GPU would hang with
        no message. The usual causes are an mbarrier that awaits more arrivals or bytes than it gets, a wait with the
        wrong parity, and a barrier that some warps skip.""",
    example="""
        - @first mbarrier.init.shared.b64 [mbar], 128;
        + @first mbarrier.init.shared.b64 [mbar], 1;
          bar.sync 0;
          @first mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 1024;
          @first cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [smem], [data], 1024, [mbar];
          wait: mbarrier.try_wait.parity.shared.b64 p, [mbar], 0;
          @!p bra wait;
    """,
    fix="""Supply what the message says is missing. An mbarrier's count is the number of arrivals in a phase, not of the
        threads that wait. Flip the parity each time a pipeline returns to its first stage.""",
    exceptions="""There is one finding, at the wait that is likeliest to be the cause. Its hint says where the other
        warps wait. After a race or a wrong descriptor it is a note. A wait that passes, but that could come so late
        that the next phase is complete, is a warning in an mbarrier's first phase, and a note later.""",
)
explain(
    ADDRESS,
    why="""On a GPU a stray access faults, or silently reads or overwrites other data. A run knows the size of every
        array and of shared memory, so it stops at the first access outside them, and at one that is not aligned to its
        own size.""",
    example="""
          mul.wide.u32 rd0, tid, 8;
          add.s64 rd0, data, rd0;
        - ld.global.v2.b32 {r0, r1}, [rd0+4];
        + ld.global.v2.b32 {r0, r1}, [rd0+8];
    """,
    fix="""Check the index, the mask at the tensor's edge, and the launch's bytes of shared memory. An array that only a
        tensor map or a struct points to must be given in `memory`.""",
    exceptions="""A tensor copy may cross its tensor's edge, where it fills or clips. An access that lands in another
        array or variable of the launch is not seen. Under a guessed launch it is reported as run.inconclusive.""",
)
explain(
    ALIGNED,
    why="""All 32 threads of a warp must run an `.aligned` instruction together, and all four warps of a warpgroup a
        wgmma. Otherwise the behaviour is undefined. It is easy to get wrong on Blackwell, where one thread issues an
        MMA, but a whole warp allocates.""",
    example="""
        - setp.eq.u32 p, tid, 0;
        + setp.lt.u32 p, tid, 32;
          @p tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tmem_slot], 32;
          bar.sync 0;
          ld.shared.b32 tmem, [tmem_slot];
          @p tcgen05.dealloc.cta_group::1.sync.aligned.b32 tmem, 32;
    """,
    fix="""Guard the instruction by the index of the warp or the warpgroup, and keep it out of code that an elected
        thread runs.""",
)
explain(
    ARRIVAL,
    why="""Every thread that runs mbarrier.arrive counts, so an mbarrier that awaits one arrival gets too many if no
        thread is elected. Its phase would end early, or its count go below 0. The rule also covers an arrival where no
        mbarrier is initialised, and a named barrier with an illegal number or count.""",
    example="""
          @first mbarrier.init.shared.b64 [mbar], 1;
          bar.sync 0;
        - mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 1024;
        + @first mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 1024;
          @first cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [smem], [data], 1024, [mbar];
          wait: mbarrier.try_wait.parity.shared.b64 p, [mbar], 0;
          @!p bra wait;
    """,
    fix="Let one thread arrive, or initialise the mbarrier with the number of threads that do.",
    exceptions="""Spare arrivals that come after a phase has ended count towards the next. They show as run.race or
        run.hang, if at all.""",
)
explain(
    METADATA,
    why="""A sparse A stores two of every four elements, and four bits of metadata hold the two positions. If both are
        the same, the result is undefined. It usually means that the metadata was never loaded, or comes from the wrong
        thread or lane.""",
    example="""
          st.shared.v4.b32 [mine], {tid, tid, tid, tid};
          fence.proxy.async;
          bar.sync 0;
          add.s64 desc_a, start, 0x1000080000; // no swizzle, LBO 128, SBO 256
        - mov.b32 r0, 0;
        + mov.b32 r0, 0x44444444; // elements 0 and 1 of each group
          wgmma.fence.sync.aligned;
          wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16
              {d0, d1, d2, d3}, desc_a, desc_a, r0, 0, 0, 1, 1, 0, 0;
          wgmma.commit_group.sync.aligned;
          wgmma.wait_group.sync.aligned 0;
    """,
    fix="""Give each group two different positions, or 0b0100 or 0b1110 for tf32. Check that the sparsity selector names
        the threads that hold them.""",
    exceptions="""A group whose stored elements are all 0 may have any metadata, as where TMA fills both past the
        tensor's end.""",
)
explain(
    RACE,
    why="""Warps, copies and MMAs all run at their own pace. If nothing orders two accesses of which one writes, the
        result depends on timing, and may be right in every test. A barrier orders only threads: asynchronous work is
        known to be done only through its own mbarrier or wait.""",
    example="""
          @first mbarrier.init.shared.b64 [mbar], 1;
          bar.sync 0;
          @first mbarrier.arrive.expect_tx.shared.b64 _, [mbar], 2048;
          @first cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [smem], [data], 2048, [mbar];
        - bar.sync 0;
        + wait: mbarrier.try_wait.parity.shared.b64 p, [mbar], 0;
        + @!p bra wait;
          ld.shared.b32 r0, [mine];
    """,
    fix="""Add the wait or the barrier that the hint names. In a pipeline, wait for a stage's copies before its MMAs,
        and for its MMAs before you hand it back to the producer.""",
    exceptions="""Races within one warp and in global memory are not seen. Several warps may store the same value, and
        atomics do not race with each other. Every arrival counts as a release and every wait as an acquire, whatever
        its scope, and no tcgen05.fence is asked for.""",
)
explain(
    FENCE,
    why="""wgmma, tcgen05.mma and bulk copies read shared memory through the async proxy, a path of their own. A barrier
        does not make a thread's ordinary stores visible there, so they may read what the memory held before.""",
    example="""
          st.shared.v4.b32 [mine], {tid, tid, tid, tid};
        + fence.proxy.async;
          bar.sync 0;
          @first cp.async.bulk.global.shared::cta.bulk_group [data], [smem], 2048;
          cp.async.bulk.commit_group;
          cp.async.bulk.wait_group.read 0;
    """,
    fix="""Let each thread that wrote run `fence.proxy.async` after its stores, and before the barrier that hands the
        tile on.""",
    exceptions="""What TMA wrote needs no fence. After cp.async it is only a warning, since several libraries omit the
        fence there.""",
)
explain(
    MBARRIER,
    why="""An mbarrier is 8 bytes of ordinary shared memory, which one thread initialises. A warp that gets to it first
        works on whatever was there, and a tile that is written over it destroys its counts.""",
    example="""
          @first mbarrier.init.shared.b64 [mbar], 128;
        + bar.sync 0;
          mbarrier.arrive.shared.b64 _, [mbar];
          wait: mbarrier.try_wait.parity.shared.b64 p, [mbar], 0;
          @!p bra wait;
    """,
    fix="""Put a `bar.sync` between the init and the first use, or a cluster barrier if another CTA uses it. Keep the
        mbarriers outside all tiles.""",
    exceptions="""Its bytes may be reused after its last use. If the run gets to an arrival before any init, the finding
        is run.arrival.""",
)
explain(
    IN_FLIGHT,
    why="""A wgmma only starts the multiplication. Until wgmma.wait_group has covered it, its accumulator is not ready,
        and the registers of its A must not change. Likewise a bulk store goes on reading shared memory, which a CTA
        gives up when it exits.""",
    example="""
          // TMA has loaded two boxes, to smem and smem+2048. Each is 64 x 16, with 32B swizzle.
          add.s64 desc_a, start, 0xC000001000010000; // 32B swizzle, SBO 256
          wgmma.fence.sync.aligned;
          wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_a, 0, 1, 1, 0, 0;
          wgmma.commit_group.sync.aligned;
        + wgmma.wait_group.sync.aligned 0;
          st.global.f32 [data], d0;
    """,
    fix="""Commit, and wait with a count that covers the work: a count of N leaves the last N groups running. After the
        last bulk store, commit and run `cp.async.bulk.wait_group.read 0`.""",
    exceptions="""A plain `mov` of an accumulator is no use of it, and another wgmma may add to it. A store that is in
        flight at the exit is a warning, or a note if the code after it, or its loop, waits for stores.""",
)
explain(
    LAYOUT,
    why="""A run knows which element of which array each byte of shared memory came from. The matrix that a descriptor
        picks out must be rows and columns of that array. If it is not, the tile was written in one layout and is read
        in another, and the MMA multiplies the wrong elements.""",
    example="""
          // TMA has loaded two boxes, to smem and smem+2048. Each is 64 x 16, with 32B swizzle.
        - add.s64 desc_a, start, 0x1000080000; // no swizzle, LBO 128, SBO 256
        + add.s64 desc_a, start, 0xC000001000010000; // 32B swizzle, SBO 256
          wgmma.fence.sync.aligned;
          wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_a, 0, 1, 1, 0, 0;
          wgmma.commit_group.sync.aligned;
          wgmma.wait_group.sync.aligned 0;
    """,
    fix="""The message gives the layout that was written beside the one that is read. Change either the descriptor or
        the writer. For a TMA store, write the accumulator with the map's swizzle.""",
    exceptions="""The finding is a warning, or a note if threads copy an array in order, since that may be swizzled
        already, unless the array's rows are as long as the tile's. Gathered rows pass, and so does a square tile that
        is transposed. Bytes from a plain bulk copy are not followed. Each instruction is checked at least the first 16
        times.""",
)
explain(
    K_ORDER,
    why="""An MMA multiplies element k of a row of A by element k of a column of B. If the two tiles hold K in different
        orders, or one descriptor moves on while the other stays, each operand is a valid matrix but the products are
        wrong.""",
    example="""
          // TMA has loaded two boxes, to smem and smem+2048. Each is 64 x 16, with 32B swizzle.
          add.s64 desc_a, start, 0xC000001000010000; // 32B swizzle, SBO 256
          mov.b64 desc_b, desc_a;
          wgmma.fence.sync.aligned;
          wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_b, 0, 1, 1, 0, 0;
          add.s64 desc_a, desc_a, 128; // the second box, next along K
        + add.s64 desc_b, desc_b, 128;
          wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_b, 1, 1, 1, 0, 0;
          wgmma.commit_group.sync.aligned;
          wgmma.wait_group.sync.aligned 0;
    """,
    fix="""Move both operands by the same number of elements along K. Check each descriptor's step and stage, and the
        coordinates of the copies.""",
    exceptions="""The finding is only a warning. Any order along K will do if A and B share it. An operand that was
        computed in the kernel is not compared, nor is a step to other rows or to another array.""",
)
explain(
    UNWRITTEN,
    why="""Shared memory, tensor memory and registers do not start at 0. What they hold may happen to be 0 in a test,
        and be a NaN after another kernel has run. The usual causes are a first MMA that adds to its accumulator, and an
        operand that reaches past what was copied. A wgmma adds if scale-d, the operand after its descriptors, is 1.""",
    example="""
          // TMA has loaded two boxes, to smem and smem+2048. Each is 64 x 16, with 32B swizzle.
          add.s64 desc_a, start, 0xC000001000010000; // 32B swizzle, SBO 256
          wgmma.fence.sync.aligned;
        - wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_a, 1, 1, 1, 0, 0;
        + wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_a, 0, 1, 1, 0, 0;
          wgmma.commit_group.sync.aligned;
          wgmma.wait_group.sync.aligned 0;
    """,
    fix="""Clear scale-d or enable-input-d in the first MMA, or set the accumulator to 0. For an operand, compare the
        box with the descriptor and the MMA's shape.""",
    exceptions="""The finding is an error for an MMA, and a warning for a load or a copy. Whole rows at the end of an
        operand give only a note, since libraries pad a small M or N and ignore those results. So does a load of
        tensor memory that finds it written in another cluster, since pipelined loops with no trips drop such loads.""",
)
explain(
    UNREAD,
    why="""A kernel loads a tile in order to multiply it. If the MMAs read only a part, then a K step, a stride or the
        MMA's shape is wrong, or an MMA is missing, and those elements never reach the result. Here B has 64 rows, but N
        is 32.""",
    example="""
          // TMA has loaded two boxes, to smem and smem+2048. Each is 64 x 16, with 32B swizzle.
          add.s64 desc_a, start, 0xC000001000010000; // 32B swizzle, SBO 256
          add.s64 desc_b, desc_a, 128; // the second box
          wgmma.fence.sync.aligned;
        - wgmma.mma_async.sync.aligned.m64n32k16.f16.f16.f16
        -     {r0, r1, r2, r3, r4, r5, r6, r7},
        + wgmma.mma_async.sync.aligned.m64n64k16.f16.f16.f16
        +     {r0, r1, r2, r3, r4, r5, r6, r7, r8, r9, r10, r11, r12, r13, r14, r15},
              desc_a, desc_b, 0, 1, 1, 0, 0;
          wgmma.commit_group.sync.aligned;
          wgmma.wait_group.sync.aligned 0;
    """,
    fix="""Compare the box with the MMAs of one stage: their number, their M and N, and the descriptors' steps and
        strides.""",
    exceptions="""The finding is only a warning. Tails and masks skip bytes, so a copy passes if what it brought was
        read whole even once. A copy of which no MMA reads anything is not judged.""",
)
explain(
    ACCUMULATOR,
    why="""An MMA overwrites its accumulator if a flag is 0: scale-d, which follows the descriptors of a wgmma, or the
        enable-input-d of a tcgen05.mma. That is right for the first along K. If a later one does it too, the earlier
        products are lost. The usual cause is a flag that is set for each stage, and not once for each tile of the
        result.""",
    example="""
          // TMA has loaded two boxes, to smem and smem+2048. Each is 64 x 16, with 32B swizzle.
          add.s64 desc_a, start, 0xC000001000010000; // 32B swizzle, SBO 256
          wgmma.fence.sync.aligned;
          wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_a, 0, 1, 1, 0, 0;
          add.s64 desc_a, desc_a, 128; // the second box
        - wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_a, 0, 1, 1, 0, 0;
        + wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {d0, d1, d2, d3}, desc_a, desc_a, 1, 1, 1, 0, 0;
          wgmma.commit_group.sync.aligned;
          wgmma.wait_group.sync.aligned 0;
    """,
    fix="Clear the flag in the first MMA of an accumulation, and set it in all the others.",
    exceptions="The finding is only a warning. An accumulator may be overwritten once any part of it has been read.",
)
