"""The admin's commands that give a job its credentials, and take them away again."""

import os
import pwd
import re
from collections.abc import Callable

from gridweb_agent.shepherd import environment, plan
from gridweb_agent.shepherd.failure import Failed, cause, ending, words_of
from gridweb_agent.shepherd.identity import user_named
from gridweb_agent.shepherd.messages import Site, TokenCommand
from gridweb_agent.shepherd.spawn import Context, spawn
from gridweb_agent.wire import Hook, Launch, RunKey

PATIENCE_SECONDS = 60
MOST_BYTES = 65536
VARIABLE = re.compile(r"^([A-Za-z_]\w*)=([^\0\r\n]*)", re.ASCII | re.MULTILINE)
ERROR_STATE = 100  # as a hook's exit status


def command(site: Site, launch: Launch, run: RunKey, hook: Hook) -> TokenCommand:
    argv = plan.hook_program(hook, {"ja_task_id": plan.task_number(launch, run)}).argv
    return TokenCommand(Hook(argv, hook.user), environment.of_run(site, launch, run))


def start(site: Site, token: TokenCommand, stdout: int = 0, stderr: int = 0) -> int:
    """A shepherd's descriptor 0 is /dev/null. Call this outside the owner's directory."""
    user = user_named(token.hook.user or pwd.getpwuid(os.geteuid()).pw_name)
    context = Context(user, environment.of_user(site, user) | token.env, (0, stdout, stderr))
    return spawn(plan.hook_program(token.hook, {}), context)


def give(site: Site, token: TokenCommand, wait_for: Callable[[int], int]) -> dict[str, str]:
    """The variables that it has printed for the job."""

    def failed(how: str) -> Failed:  # one user's want of credentials must stop that job, and not the queue
        return Failed("prolog", f"set_token_cmd {how}", ERROR_STATE)

    return dict(VARIABLE.findall(os.fsdecode(_run(site, token, wait_for, failed))))


def take(site: Site, token: TokenCommand, wait_for: Callable[[int], int]) -> None:
    _run(site, token, wait_for, lambda how: Failed("epilog", f"clear_token_cmd {how}"))


def _run(site: Site, token: TokenCommand, wait_for: Callable[[int], int], failed: Callable[[str], Failed]) -> bytes:
    with open(os.memfd_create("stdout"), "rb") as stdout, open(os.memfd_create("stderr"), "rb") as stderr:
        try:
            pid = start(site, token, stdout.fileno(), stderr.fileno())
        except (Failed, OSError, ValueError) as error:
            raise failed(f'can\'t execute "{token.hook.argv[0]}": {cause(error)}') from None
        try:
            code = wait_for(pid)
        except TimeoutError:
            raise failed(f"did not end within {PATIENCE_SECONDS} s") from None
        if code:
            raise failed(f"{ending(code)}: {words_of(os.pread(stderr.fileno(), MOST_BYTES, 0))}".removesuffix(": "))
        return os.pread(stdout.fileno(), MOST_BYTES, 0)
