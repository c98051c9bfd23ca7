"""Builds libdrmaa.so and drmaa.h. The library holds no logic: it calls the Gridweb that built it."""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import cffi

from gridweb_client.connection import Failure
from gridweb_client.drmaa.exports import INTERRUPTED
from gridweb_client.drmaa.standard import Errno, constants

HERE = Path(__file__).parent
MODULE, SONAME = "_gridweb_drmaa", "libdrmaa.so.1.0"
FUNCTION = re.compile(r"^(int|void) (\w+)\((.*?)\);", re.MULTILINE | re.DOTALL)
# The program that loads the library may be a Python with packages of its own. It gets these two, and nothing else.
IMPORTS = """
import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

for name, directory in {places!a}:
    if not find_spec(name):
        if not (spec := PathFinder.find_spec(name, [directory])):
            raise ImportError(f"there is no {{name}} in {{directory}}")
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
"""


def build(directory: Path) -> Path:
    """A program that has the old library open keeps it."""
    declarations = (HERE / "functions.h").read_text()
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory) as scratch:
            Path(scratch, "drmaa.h").write_text(_header(declarations))
            _write_source(declarations, Path(scratch, "drmaa.c"))
            _compile(Path(scratch))
            Path(scratch, "libdrmaa.so").symlink_to(SONAME)
            for name in "drmaa.h", SONAME, "libdrmaa.so":
                Path(scratch, name).replace(directory / name)
    except OSError as error:
        raise Failure(f"cannot build in {directory}: {error.strerror}: {error.filename}") from None
    return directory / "libdrmaa.so"


def _defines(values: dict[str, int | str]) -> str:
    return "".join(f"#define {name} {json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items())


def _header(declarations: str) -> str:
    opening = "/* DRMAA 1.0, as Gridweb provides it. */\n#pragma once\n#include <stddef.h>\n"
    in_cpp = "#ifdef __cplusplus\n{}\n#endif\n".format
    return "\n".join([opening, _defines(constants()), in_cpp('extern "C" {'), declarations, in_cpp("}")])


def _write_source(declarations: str, path: Path) -> None:
    backend = find_spec("_cffi_backend")
    assert backend and backend.origin
    places = [("_cffi_backend", os.path.dirname(backend.origin)), ("gridweb_client", str(HERE.parents[1]))]
    settings = {"PYTHON": os.path.realpath(sys.executable), "VERSION": sysconfig.get_python_version()}
    texts = ", ".join(json.dumps(code.name.lower().replace("_", " ")) for code in Errno)
    functions = FUNCTION.findall(declarations)
    source = [
        '#include "drmaa.h"',
        _defines({**settings, "IMPORTS": IMPORTS.format(places=places), "INTERRUPTED": INTERRUPTED}),
        f"#define ERROR_TEXTS {{{texts}}}",
        (HERE / "start.c").read_text(),
        *(_wrapper(*function) for function in functions),
    ]
    ffi = cffi.FFI()
    ffi.cdef("\n".join([*re.findall(r"^typedef .*", declarations, re.MULTILINE), "extern char **environ;"]))
    ffi.cdef("\n".join(f'extern "Python" {result} py_{name}({taken});' for result, name, taken in functions))
    ffi.set_source(MODULE, "\n".join(source))
    ffi.embedding_init_code(f"import {MODULE} as c, {__package__}.exports as exports; exports.bind(c.ffi, c.lib)")
    with redirect_stdout(None):
        ffi.emit_c_code(str(path))


def _wrapper(result: str, name: str, parameters: str) -> str:
    arguments = re.findall(r"(\w+)(?:,|$)", parameters)
    call = f"py_{name}({', '.join(arguments)})"
    ready = "is_ready(why, why_size)" if "why" in arguments else "is_ready(NULL, 0)"
    body = f"if ({ready}) {call};"
    if result == "int":
        body = f"return {ready} ? passed_on({call}) : DRMAA_ERRNO_DRMS_INIT_FAILED;"
    return f"static {result} py_{name}({parameters});\n{result} {name}({parameters}) {{ {body} }}"


def _compile(directory: Path) -> None:
    libraries, version = sysconfig.get_config_vars("LIBDIR", "LDVERSION")
    compiler = shlex.split(os.environ.get("CC") or "cc")
    options = "-shared", "-fPIC", "-pthread", "-O1", "-DNDEBUG", f"-I{sysconfig.get_path('include')}"
    # Python cannot be started twice in a process, so the library is never unloaded.
    linking = f"-L{libraries}", f"-Wl,-rpath,{libraries},-soname,{SONAME},-z,nodelete", f"-l:libpython{version}.so"
    command = [*compiler, *options, "drmaa.c", "-o", SONAME, *linking, "-ldl"]
    needs = "it needs a C compiler, and Python's headers and shared library (on Debian, gcc and python3-dev)"
    try:
        subprocess.run(command, cwd=directory, check=True)
    except (FileNotFoundError, subprocess.CalledProcessError):
        raise Failure(f"cannot compile libdrmaa.so with {compiler[0]}: {needs}") from None
