"""The script that adds the command `gpudesc` to gdb. Its code is gdb_command.py.in, which only gdb can import."""

import textwrap
from importlib import resources

# gdb reads a file as Python if its name ends in .py, and as commands otherwise. This frame is right as both. The
# function keeps the script's names out of the one namespace that all of gdb's scripts share.
_FRAME = """\
# Adds the command `gpudesc EXPRESSION [options]` to gdb or cuda-gdb. Load it with `source FILE`.
# Written by `gpudesc export gdb`. It works under any file name: gdb takes the next line for a part of this comment. \\
python = end = None
python
def _add_gpudesc():
{body}

_add_gpudesc()
end
"""


def gdb_script() -> str:
    body = resources.files("gpudesc.export").joinpath("gdb_command.py.in").read_text("utf-8")
    return _FRAME.format(body=textwrap.indent(body, "    "))
