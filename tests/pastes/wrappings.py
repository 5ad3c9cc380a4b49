"""What loggers, launchers and chats do to a program's output. Each wrapping turns one text into another."""

import html
import json


def each_line(form, **fields):
    """In `form`, {n} is the line's number, and {level} and {id} change from line to line."""

    def wrap(text):
        return "".join(
            form.format(
                n=n, s=n % 60, level=("INFO", "DEBUG")[n % 2], id=f"{n * 0x9E3779B1:x}"[-6:], line=line, **fields
            )
            + "\n"
            for n, line in enumerate(text.splitlines(), 1)
        )

    return wrap


def first_line(prefix):
    """A logger puts its prefix only before the first line of a message."""
    return lambda text: prefix + text


def each_record(record, dump=json.dumps):
    return lambda text: "".join(dump(record(line)) + "\n" for line in text.splitlines())


def around(before, after):
    return lambda text: before + text + after


def without_trailing_spaces(text):
    return "".join(line.rstrip() + "\n" for line in text.splitlines())


TIME = "2026-01-05T12:00:{s:02}.{n:07}Z"

# Prefixes that name a process, {p}.
LAUNCHERS = {
    "torch rank": "[rank{p}]: {line}",
    "torchrun tee": "[default{p}]:{line}",
    "srun": " {p}: {line}",
    "mpirun": "[1,{p}]<stdout>:{line}",
    "mpirun 5": "[prterun-n1-4242@1,{p}]<stdout>: {line}",
    "horovod": "[{p}]<stdout>:{line}",
    "open mpi": "[box:4123{p}] {line}",
    "mpich": "[{p}] {line}",
    "pdsh": "10.0.0.{p}: {line}",
    "pdsh by name": "node0{p}: {line}",
    "ray": "\x1b[36m(RayWorker pid=41{p}, ip=10.0.0.2)\x1b[0m {line}",
    "vllm": "\x1b[1;36m(Worker_TP{p} pid=8{p})\x1b[0;0m {level} 01-05 12:00:{s:02} [core.py:88] {line}",
    "sglang": "[2026-01-05 12:00:{s:02} TP{p}] {line}",
    "compose": "trainer-{p}  | {line}",
    "kubectl": "[pod/train-7d9f-x{p}k/main] {line}",
    "journald": "Jan 05 12:00:{s:02} box python3[41{p}]: {line}",
    "nccl": "box:41{p}:52{p} [{p}] NCCL INFO {line}",
    "celery": "[2026-01-05 12:00:{s:02},123: WARNING/ForkPoolWorker-{p}] {line}",
    "valgrind": "==412{p}== {line}",
    "stern": "vllm-7d9f-x{p}k2 server {line}",
    "glog's pid": "I0105 12:00:{s:02}.{n:06} 41{p} gemm.cc:88] {line}",
    "xdist": "[gw{p}] {line}",
}
LOGGERS = {
    "basicConfig": "{level}:root:{line}",
    "logging with dashes": "2026-01-05 12:00:{s:02},{n:03} - train.gemm - {level} - {line}",
    "logging with a name": "2026-01-05 12:00:{s:02},{n:03} {level} train.gemm: {line}",
    "deepspeed": "[2026-01-05 12:00:{s:02},123] [{level}] [launch.py:88:main] {line}",
    "loguru": "2026-01-05 12:00:{s:02}.123 | {level:8} | __main__:dump:12 - {line}",
    "glog": "I0105 12:00:{s:02}.{n:06} 139888158572544 gemm.cc:88] {line}",
    "torch's logs": "V0105 12:00:{s:02}.123000 4242 torch/graph.py:2014] [0/0] [__output_code] {line}",
    "transformers": "01/05/2026 12:00:{s:02} - {level} - __main__ - {line}",
    "airflow": "[2026-01-05, 12:00:{s:02} UTC] {{subprocess.py:93}} {level} - {line}",
    "compute-sanitizer": "========= {line}",
    "tensorflow": "2026-01-05 12:00:{s:02}.{n:06}: E xla/gpu/gemm.cc:88] {line}",
    "spdlog": "[2026-01-05 12:00:{s:02}.123] [engine] [info] {line}",
    "trt-llm": "[TensorRT-LLM][ERROR] {line}",
    "tracing": TIME + "  {level} engine::launch: {line}",
    "actions": TIME + " {line}",
    "gh run view": "test (3.11)\tRun it\t" + TIME + " {line}",
    "cri": TIME + " stdout F {line}",
    "buildkit": "#12 3.{n:03} {line}",
    "dmesg": "[  12.{n:06}] {line}",
    "pytest": "E       {line}",
    "pytest's log": "{level:8} root:test_gemm.py:12 {line}",
    "quote": "> {line}",
    "cat -n": "{n:6}\t{line}",
    "numbered": "{n}: {line}",
    "grep": "out/run.log:{n}:{line}",
    "box": "│ {line:100} │",
    "indented": "    {line}",
    "colour": "\x1b[32m{line}\x1b[0m",
    "unknown": "<{id}> gemm says>> {line}",
}
PREFIXES = {name: each_line(form, p=3) for name, form in (LAUNCHERS | LOGGERS).items()}
OTHERS = {
    "one message": first_line("2026-01-05 12:00:01,123 ERROR "),
    "one message of a rank": first_line("[2026-01-05 12:00:01 TP1] "),
    "docker": each_record(lambda line: {"log": f"{line}\n", "stream": "stdout", "time": "2026-01-05T12:00:01.1Z"}),
    "json logger": each_record(lambda line: {"ts": 1767614401.5, "level": "info", "message": line, "rank": 3}),
    "journald json": each_record(lambda line: {"_PID": "413", "MESSAGE": line, "__CURSOR": "s=1;i=2f"}),
    "journald bytes": each_record(lambda line: {"_PID": "413", "MESSAGE": list(f"\x1b[0m{line}".encode())}),
    "indented json": each_record(
        lambda line: {"severity": "INFO", "textPayload": line, "labels": {"zone": "b"}},
        lambda record: json.dumps(record, indent=2),
    ),
    "loguru's json": each_record(lambda line: {"text": f"12:00:01 | INFO | {line}\n", "record": {"message": line}}),
    "cloudwatch": lambda text: json.dumps({"events": [{"message": line} for line in text.splitlines()]}) + "\n",
    "logfmt": each_record(json.dumps, lambda message: f"time=2026-01-05T12:00:01Z level=info msg={message}"),
    "one json string": lambda text: json.dumps({"name": "k", "stderr": text}) + "\n",
    "go's json": lambda text: json.dumps({"msg": text}).replace("<", "\\u003c").replace(">", "\\u003e") + "\n",
    "repr": lambda text: f"RuntimeError({text!r})\n",
    "repr of bytes": lambda text: f"{text.encode()!r}\n",
    "inside a string": lambda text: json.dumps(text)[1:-1] + "\n",
    "notebook": lambda text: json.dumps({"name": "stdout", "text": text.splitlines(keepends=True)}, indent=1) + "\n",
    "syslog": lambda text: "Jan  5 12:00:01 box app: " + text.replace("\n", "#012").replace("\t", "#011") + "\n",
    "fence": around("Why does this fail?\n```text\n", "```\nThanks\n"),
    "slack's fence": lambda text: f"```{text.rstrip()}```\n",
    "html": html.escape,
    "prompt": around("me@box:~/work$ ./run\n", "me@box:~/work$ \n"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
}
WRAPPINGS = PREFIXES | OTHERS | {"trimmed": without_trailing_spaces}

# Innermost first.
COMBINED = [
    ("torch rank", "docker"),
    ("glog", "torch rank", "torchrun tee", "srun"),
    ("json logger", "docker"),
    ("json logger", "compose"),
    ("one json string", "ray", "cri"),
    ("repr", "vllm", "docker"),
    ("one message", "torch rank", "actions"),
    ("one message of a rank", "compose"),
    ("colour", "pytest", "gh run view", "crlf"),
    ("vllm", "one message of a rank"),
    ("srun", "trimmed"),
    ("loguru", "trimmed", "fence", "quote"),
    ("mpirun", "fence", "one json string"),
    ("unknown", "kubectl"),
    ("torch rank", "unknown"),
    ("basicConfig", "journald json"),
    ("vllm", "notebook"),
    ("sglang", "cat -n"),
    ("ray", "grep"),
]
