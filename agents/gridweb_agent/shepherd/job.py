"""One run, from its TMPDIR and prolog to its epilog."""

import errno
import os
import signal
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import NamedTuple

from gridweb_agent.shepherd import environment, limits, plan, spool
from gridweb_agent.shepherd.channel import Channel
from gridweb_agent.shepherd.control import DELETED, Action
from gridweb_agent.shepherd.failure import Failed, cause
from gridweb_agent.shepherd.identity import Acting, user_named
from gridweb_agent.shepherd.messages import Site
from gridweb_agent.shepherd.spawn import Context, Program, spawn
from gridweb_agent.shepherd.streams import Streams
from gridweb_agent.shepherd.tree import Tree
from gridweb_agent.shepherd.watch import Children, Watch
from gridweb_agent.wire import End, Failure, Hook, Launch, RunKey, Start

PE_STEPS = {"pe_start": "the PE's start command", "pe_stop": "the PE's stop command"}


class Post(NamedTuple):
    """What a shepherd keeps from one job to the next."""

    site: Site
    channel: Channel
    tree: Tree
    spool: spool.Spool


def _blamed(error: Exception, step: Failure) -> Failure:
    """A failed hook or host closes the queue, which no variable or argument of a job may bring about."""
    if not isinstance(error, OSError) or error.errno == errno.E2BIG:
        return "shell"
    return "host" if error.errno == errno.EAGAIN else step


class Job:
    def __init__(self, post: Post, run: RunKey, launch: Launch) -> None:
        self._site, self._channel, self._tree, self._spool = post
        self._run, self._launch = run, launch
        self._children = Children(post.channel, post.tree)
        self._owner = user_named(launch.owner)
        self._streams = Streams(launch, run, self._owner.home, post.site.host)
        self._env = environment.of_run(post.site, launch, run)
        self._end = End(0)
        self._pid = 0

    def run(self) -> End:
        launch = self._launch
        try:
            if self._attempt(self._prepare):
                if self._attempt(self._hook, "prolog", launch.prolog):
                    if self._attempt(self._hook, "pe_start", launch.pe_start):
                        self._attempt(self._main)
                    self._attempt(self._hook, "pe_stop", launch.pe_stop)
                self._attempt(self._hook, "epilog", launch.epilog)
        finally:
            self._clean_up()
        self._end.at = self._end.at or time.time()
        return self._end

    def _attempt(self, step: Callable[..., None], *arguments: object) -> bool:
        """Take a step, and keep the first failure."""
        try:
            step(*arguments)
        except Failed as failed:
            if not self._end.failure:
                self._end.failure, self._end.reason = failed.step, failed.reason
                self._end.hook_status = failed.hook_status
            return False
        return True

    def _prepare(self) -> None:
        self._make_files()
        streams = self._streams
        with Acting(self._owner):
            streams.enter_workdir()
            paths, outputs = streams.open_outputs()
            self._stdio = streams.open_input(), *outputs
            has_pe_hooks = self._launch.pe_start or self._launch.pe_stop
            self._pe_outputs = streams.open_outputs("p")[1] if has_pe_hooks else outputs
        self._env |= {
            "SGE_CWD_PATH": streams.workdir,
            "SGE_STDIN_PATH": streams.input_path(),
            "SGE_STDOUT_PATH": paths[0],
            "SGE_STDERR_PATH": paths[1],
        }

    def _make_files(self) -> None:
        launch, run, owner, env = self._launch, self._run, self._owner, self._env
        tmpdir = os.path.join(launch.tmpdir, f"{run.job}.{run.task}.{launch.queue}")
        try:
            env["TMP"] = env["TMPDIR"] = self._channel.status.tmpdir = spool.make_tmpdir(tmpdir, owner)
        except OSError as error:
            raise Failed("host", f'can\'t make TMPDIR "{tmpdir}": {cause(error)}') from None
        try:
            self._spool.begin(run.job)
            env["SGE_JOB_SPOOL_DIR"] = self._spool.directory
            env["JOB_SCRIPT"] = launch.command or self._spool.put(str(run.job), launch.script or "", owner, 0o500)
            if launch.hostfile is not None:
                env["PE_HOSTFILE"] = self._spool.put("pe_hostfile", launch.hostfile, owner, 0o444)
        except OSError as error:
            raise Failed("host", f'can\'t write to "{self._spool.directory}": {cause(error)}') from None
        except UnicodeError as error:
            raise Failed("shell", f"can't write the script: {error}") from None

    def _main(self) -> None:
        launch, env = self._launch, self._env
        if self._channel.wanted == "kill":
            raise Failed(*DELETED)
        helpers = self._children.living()  # what the prolog or the PE's start command left running
        context = self._owner_context(self._stdio)._replace(rlimits=limits.rlimits(launch.limits), nice=launch.nice)
        if launch.starter:
            context.env.update(environment.of_starter(launch))
        program = plan.program(launch, env["JOB_SCRIPT"])
        if program.argv[0] == "-bash":
            context.env.setdefault("BASH_ENV", self._site.bash_env_path())
        start = Start(time.time(), env["SGE_STDOUT_PATH"], env["SGE_STDERR_PATH"])
        self._pid = self._spawn("shell", program, context)
        self._channel.status.start = start
        watch = Watch(self._children, launch, helpers)
        self._end = watch.until_end(self._pid, lambda action: self._act(action, helpers))

    def _act(self, action: Action, helpers: Collection[int]) -> None:
        if isinstance(action, Hook):
            with suppress(Failed):  # a terminate method that fails is followed by SIGKILL like any other
                self._start_hook("shell", action)
        elif action in (signal.SIGSTOP, signal.SIGCONT, signal.SIGKILL):
            self._tree.signal(action, helpers)
        else:  # a launcher such as mpirun passes these on, and its ranks must not get them twice
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._pid, action)

    def _hook(self, step: Failure, hook: Hook | None) -> None:
        if not hook:
            return
        self._channel.tell()
        # A delete cuts short what comes before the job. What cleans up after it runs to its end.
        code = self._children.wait_for(self._start_hook(step, hook), killable=step in ("prolog", "pe_start"))
        name = PE_STEPS.get(step, f"the {step}")
        if code is None:
            raise Failed(*DELETED)
        if code < 0:
            raise Failed(step, f"{name} was ended by signal {-code}", 128 - code)
        if code:
            raise Failed(step, f"{name} exited with status {code}", code)

    def _start_hook(self, step: Failure, hook: Hook) -> int:
        stdio = 0, *(self._pe_outputs if step in PE_STEPS else self._stdio[1:])  # 0 is /dev/null
        program = plan.hook_program(hook, self._hook_values())
        if hook.user in (None, self._owner.name):
            return self._spawn(step, program, self._owner_context(stdio))
        try:
            user = user_named(hook.user or "")
        except Failed as failed:
            raise Failed(step, failed.reason) from None
        # Not in the owner's directory, from which an interpreter would load the owner's code.
        os.chdir("/")
        try:
            return self._spawn(step, program, Context(user, environment.of_user(self._site, user) | self._env, stdio))
        finally:
            with Acting(self._owner), suppress(Failed):  # the job may have removed it
                self._streams.enter_workdir()

    def _hook_values(self) -> dict[str, str]:
        names = "pe_hostfile", "sge_root", "sge_cell"
        return {
            **{name: self._env.get(name.upper(), "") for name in names},
            **{f"{name}_path": self._env[f"SGE_{name.upper()}_PATH"] for name in ("stdin", "stdout", "stderr")},
            "ja_task_id": plan.task_number(self._launch, self._run),
            "job_pid": str(self._pid),
        }

    def _owner_context(self, stdio: tuple[int, ...]) -> Context:
        env = environment.of_owner(self._site, self._launch, self._owner, self._env["TMPDIR"])
        return Context(self._owner, {**env, **self._env, "PWD": self._streams.workdir}, stdio)

    def _spawn(self, step: Failure, program: Program, context: Context) -> int:
        try:
            return spawn(program, context)
        except (OSError, ValueError) as error:
            raise Failed(_blamed(error, step), f'can\'t execute "{program.path}": {cause(error)}') from None

    def _clean_up(self) -> None:
        self._children.kill_all()
        self._streams.close()
        os.chdir("/")
        if tmpdir := self._env.get("TMPDIR"):
            spool.remove_tmpdir(tmpdir, self._owner, self._children.wait_for)
