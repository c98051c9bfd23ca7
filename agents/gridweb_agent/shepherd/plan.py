"""A job's command line and file names, worked out from its launch. No I/O."""

import os
import re

from gridweb_agent.shepherd.spawn import Program
from gridweb_agent.wire import Hook, Launch, RunKey

PATH_VARIABLE = re.compile(r"\$(HOME|USER|JOB_ID|JOB_NAME|HOSTNAME|TASK_ID)")
HOOK_VARIABLE = re.compile(r"\$([a-z_]+)")
OTHER_HOME = re.compile(r"~[\w.@-]+(?=/|$)")
SHEBANG = re.compile(r"#![ \t]*([^ \t\n]+)[ \t]*([^\n]*)")


def shell(launch: Launch) -> str:
    return launch.interpreter or launch.queue_shell


def is_login_shell(launch: Launch) -> bool:
    return os.path.basename(shell(launch)) in launch.login_shells


def is_provided(launch: Launch, path: str) -> bool:
    """Whether this is a program that the admin, and not the user, counts on every host having."""
    directory, name = os.path.split(path)
    starter = launch.starter.argv[0] if launch.starter else None
    return path in (launch.queue_shell, starter) or (directory in ("/bin", "/usr/bin") and name in launch.login_shells)


def hostfile(text: str, places: str) -> str:
    """With the job's cores in the fourth column."""
    return "".join(f"{row.rpartition(' ')[0]} {places}\n" for row in text.splitlines())


def program(launch: Launch, target: str) -> Program:
    """`target` is the path of the job's script, or else its command."""
    argv = [target, *launch.args]
    if launch.starter:
        return Program(launch.starter.argv[0], launch.starter.argv + argv)
    if launch.script is None:
        if not launch.use_shell:
            return Program(target, argv)
        argv = ["-c", " ".join(argv)]
    elif launch.honour_shebang and not launch.interpreter and (shebang := SHEBANG.match(launch.script)):
        # As the kernel would do it, but also where the spool is mounted noexec.
        interpreter, option = shebang[1], shebang[2].rstrip()
        return Program(interpreter, [interpreter, option, *argv] if option else [interpreter, *argv])
    path = shell(launch)
    return Program(path, ["-" + os.path.basename(path) if is_login_shell(launch) else path, *argv])


def attached_program(launch: Launch, login_shell: str) -> Program:
    """As with rsh, the account's shell reads the words. Launchers quote theirs for that."""
    argv = [launch.command or "", *launch.args]
    if launch.use_shell:
        argv = [launch.interpreter or login_shell, "-c", " ".join(argv)]
    argv = [*(launch.starter.argv if launch.starter else ()), *argv]
    return Program(argv[0], argv)


def hook_program(hook: Hook, values: dict[str, str]) -> Program:
    argv = [HOOK_VARIABLE.sub(lambda found: values.get(found[1], found[0]), word) for word in hook.argv]
    return Program(argv[0], argv)


def task_number(launch: Launch, run: RunKey) -> str:
    return str(run.task if launch.is_array else 0)


def expand(path: str, launch: Launch, run: RunKey, home: str, host: str) -> str:
    """Fill in a path's pseudo variables and its ~."""
    if path == "~" or path.startswith("~/"):
        path = "$HOME" + path[1:]
    elif tilde := OTHER_HOME.match(path):
        path = os.path.expanduser(tilde[0]) + path[tilde.end() :]
    values = {
        "HOME": home,
        "USER": launch.owner,
        "JOB_ID": str(run.job),
        "JOB_NAME": launch.name,
        "HOSTNAME": host,
        "TASK_ID": task_number(launch, run),
    }
    return PATH_VARIABLE.sub(lambda found: values[found[1]], path)


def output_name(launch: Launch, run: RunKey, letters: str) -> str:
    """The default name of an output file, such as name.o12 or name.pe12.3."""
    return f"{launch.name}.{letters}{run.job}" + (f".{run.task}" if launch.is_array else "")
