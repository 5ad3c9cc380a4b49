import re
import subprocess
import tempfile
from pathlib import Path

from gpudesc.scan import scan
from tests.benchmarks.measure import GPUDESC, best_times, larger, peak_bytes, slower
from tests.oracles.compilers import call, cuda_tool
from tests.scan.kernels import MMA, ptx
from tests.scan.pipelines import gemm
from tests.support import DATA

STEP = """	@q bra 	$L__BB0_{0};
	add.s32 	%r{0}1, x, {1};
	bfe.u32 	%r{0}2, %r{0}1, 4, 14;
	or.b32  	%r{0}3, %r{0}2, 65536;
	mov.b64 	a, {{%r{0}3, 1073758272}};
$L__BB0_{0}:
	mad.lo.s32 	%r{0}4, n, {1}, y;
	ld.global.b32 	y, [w+{1}];
	{2}
"""


def many_kernels(size):
    head, kernel = re.split(
        r"(?=\.visible \.entry)", (DATA / "kernels" / "triton_sm100_attention_f16_d128.ptx").read_text()
    )
    return head + "".join(kernel.replace("attention", f"attention{i}") for i in range(size // len(kernel)))


def one_long_kernel(size):
    """Dense in what the analysis must follow: every step branches, builds a descriptor and issues an MMA."""
    steps = size // len(STEP.format(10000, 4096, MMA))
    body = "".join(STEP.format(i, i % 64 * 1024, MMA) for i in range(1, steps))
    return ptx(f".reg .b32 %r<{10 * steps}>; mov.u32 x, smem; mov.b32 y, 0;\n{body}")


def one_unrolled_pipeline(size):
    """A GEMM whose loops are unrolled: thousands of MMAs into one accumulator, and a copy phase for every four."""
    head, produce, consume, tail = re.split(r"produce:|consume:|(?=tcgen05.dealloc)", gemm())
    trip = re.sub(r"setp.lt.s32 q.*|mov.b32 trip, 0;", "", produce + consume)
    return head + trip * (size // len(trip)) + tail


def assemble(path):
    target = re.search(r"\.target (\w+)", path.read_text())[1]
    call([cuda_tool("ptxas"), f"-arch={target}", path, "-o", "/dev/null"])


def command(*paths, jobs=1):
    return lambda: subprocess.run([GPUDESC, "scan", f"--jobs={jobs}", *paths], stdout=subprocess.DEVNULL)


SHAPES = {
    "many kernels": many_kernels,
    "one long kernel": one_long_kernel,
    "one unrolled pipeline": one_unrolled_pipeline,
}


def rows():
    corpus = sorted((DATA / "kernels").glob("*.ptx"))
    one, two, theirs = best_times(
        command(*corpus), command(*corpus, jobs=2), lambda: [*map(assemble, corpus)], rounds=7
    )
    yield slower(f"`gpudesc scan` on the {len(corpus)} PTX test kernels, one job", one, "ptxas", theirs)
    yield slower("The same, two jobs", two, "ptxas", theirs)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "big.ptx")
        path.write_text(many_kernels(10**7))
        ours, theirs = best_times(command(path), lambda: assemble(path), rounds=1)
        yield slower("`gpudesc scan` on 10 MB of kernels", ours, "ptxas", theirs)
        for what, make in SHAPES.items():
            small, large = make(10**6), make(10**7)
            assert not scan(small).findings
            times = best_times(lambda text=large: scan(text), lambda text=small: scan(text), rounds=2)
            yield slower(f"Scan 10 MB, {what}", times[0], "1 MB", times[1])
            path.write_text(large)
            yield larger(
                f"Peak memory of that process, {what}", peak_bytes(GPUDESC, "scan", path), "the file", len(large)
            )
