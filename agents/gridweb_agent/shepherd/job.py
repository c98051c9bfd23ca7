"""One run, from its TMPDIR and prolog to its epilog."""

import errno
import math
import os
import signal
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import NamedTuple

from gridweb_agent.shepherd import environment, limits, plan, spool, tokens
from gridweb_agent.shepherd.channel import Channel
from gridweb_agent.shepherd.control import DELETED, Action
from gridweb_agent.shepherd.failure import Failed, cause, ending
from gridweb_agent.shepherd.identity import Acting, user_named
from gridweb_agent.shepherd.messages import Assign, Pinning, Site, TokenCommand
from gridweb_agent.shepherd.pump import Pump
from gridweb_agent.shepherd.spawn import Context, Program, spawn
from gridweb_agent.shepherd.streams import Streams
from gridweb_agent.shepherd.tree import Tree
from gridweb_agent.shepherd.watch import SAMPLE_SECONDS, Children, Watch
from gridweb_agent.wire import SEAT, End, Failure, Hook, Launch, Start

ANOTHER_RUN = 99, 100  # exit statuses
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
    def __init__(self, post: Post, assignment: Assign, launch: Launch) -> None:
        if launch.refusal:
            raise Failed("owner", launch.refusal)
        self._site, self._channel, self._tree, self._spool = post
        run, self._lent_tmpdir = assignment.run, assignment.tmpdir
        self._run, self._launch, self._pinning = run, launch, assignment.pinning
        self._children = Children(post.channel, post.tree)
        self._owner = user_named(launch.owner)
        self._streams = Streams(launch, run, self._owner.home, post.site.host)
        self._env = environment.of_run(post.site, launch, run)
        self._token_env: dict[str, str] = {}
        self._end = End(0)
        self._pid = 0

    def run(self) -> End:
        launch = self._launch
        try:
            if self._run.member == SEAT:
                self._attempt(self._hold_seat)
            elif self._attempt(self._prepare):
                if self._attempt(self._hook, "prolog", launch.prolog):
                    if self._attempt(self._hook, "pe_start", launch.pe_start):
                        self._attempt(self._main)
                        self._clean_checkpoints()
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
                failed.describe(self._end)
            return False
        return True

    def _hold_seat(self) -> None:
        """Keep TMPDIR, the cores and the token for the tasks of a parallel job whose script runs elsewhere."""
        self._provide()
        channel, launch = self._channel, self._launch
        channel.status.start = Start(time.time(), "", "")
        channel.tell()
        renewal = launch.renew_token_seconds or math.inf
        renew_at = time.monotonic() + renewal
        while channel.wanted != "kill":
            self._children.wait(renew_at - time.monotonic())
            self._children.reap()
            if launch.set_token and time.monotonic() >= renew_at:
                renew_at += renewal
                with suppress(Failed, OSError):
                    tokens.start(self._site, self._token_command(launch.set_token))
        if channel.cut_off:
            raise Failed(*DELETED)

    def _provide(self) -> None:
        self._make_files()
        if self._pinning:
            self._check_pinning(self._pinning)
        if hook := self._launch.set_token:  # first, since the owner's directories may need it
            self._channel.tell()
            wait_for = partial(self._children.wait_for, killable=True, seconds=tokens.PATIENCE_SECONDS)
            self._token_env = tokens.give(self._site, self._token_command(hook), wait_for)

    def _prepare(self) -> None:
        self._provide()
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

    def _check_pinning(self, pinning: Pinning) -> None:
        if not pinning.processors:
            raise Failed("host", "this host has none of the queue's processors")
        if pinning.bound and not self._binds_by("pe"):
            self._env["SGE_BINDING"] = " ".join(map(str, pinning.bound))

    def _binds_by(self, instance: str) -> bool:
        return bool(self._launch.binding and self._launch.binding.instance == instance)

    def _token_command(self, hook: Hook) -> TokenCommand:
        token = tokens.command(self._site, self._launch, self._run, hook)
        token.env |= self._token_env
        return token

    def _make_files(self) -> None:
        launch, run, owner, env = self._launch, self._run, self._owner, self._env
        tmpdir = os.path.join(launch.tmpdir, f"{run.job}.{run.task}.{launch.queue}")
        try:
            if not self._lent_tmpdir:
                tmpdir = self._channel.status.tmpdir = spool.make_tmpdir(tmpdir, owner)
            env["TMP"] = env["TMPDIR"] = self._lent_tmpdir or tmpdir
        except OSError as error:
            raise Failed("host", f'can\'t make TMPDIR "{tmpdir}": {cause(error)}') from None
        try:
            self._spool.begin(run.job)
            env["SGE_JOB_SPOOL_DIR"] = self._spool.directory
            env["JOB_SCRIPT"] = launch.command or self._spool.put(str(run.job), launch.script or "", owner, 0o500)
            if (hostfile := launch.hostfile) is not None:
                if self._pinning and self._pinning.places and self._binds_by("pe"):
                    hostfile = plan.hostfile(hostfile, self._pinning.places)
                env["PE_HOSTFILE"] = self._spool.put("pe_hostfile", hostfile, owner, 0o444)
        except OSError as error:
            raise Failed("host", f'can\'t write to "{self._spool.directory}": {cause(error)}') from None
        except UnicodeError as error:
            raise Failed("shell", f"can't write the script: {error}") from None

    def _main(self) -> None:
        launch, env = self._launch, self._env
        pump = self._attach() if launch.attachment else None
        if self._channel.lease:  # it may have run out while a file system kept us
            self._children.wait(0)
        if self._channel.wanted == "kill":
            raise Failed(*DELETED)
        helpers = self._children.living()  # what the prolog or the PE's start command left running
        cgroup, pinning = self._tree.cgroup, self._pinning
        if cgroup:
            cgroup.begin(launch.slots, launch.limits.get("h_rss"))
        context = self._owner_context(pump.stdio if pump else self._stdio)._replace(
            terminal=launch.attachment == "terminal",
            rlimits=limits.rlimits(launch.limits | launch.ulimits),
            nice=launch.nice,
            processors=pinning.processors if pinning else (),
            cgroup=cgroup.limited if cgroup else None,
        )
        if launch.starter:
            context.env.update(environment.of_starter(launch))
        program = plan.attached_program(launch, self._owner.shell) if pump else plan.program(launch, env["JOB_SCRIPT"])
        if launch.checkpointing and launch.checkpointing.restart:
            program = plan.hook_program(launch.checkpointing.restart, self._hook_values())
        if program.argv[0] == "-bash":
            context.env.setdefault("BASH_ENV", self._site.bash_env_path())
        start = Start(time.time(), env["SGE_STDOUT_PATH"], env["SGE_STDERR_PATH"], pinning.outcome if pinning else "")
        self._pid = self._spawn("shell", program, context)
        self._channel.status.start = start
        if pump:
            pump.hand_over()
        watch = Watch(self._children, launch, helpers, self._start_checkpoint)
        self._end = watch.until_end(self._pid, lambda action: self._act(action, helpers))
        if pump:
            self._drain(pump)

    def _start_checkpoint(self, hook: Hook) -> int:
        try:
            pid = self._start_hook("shell", hook)
        except Failed as failed:
            with suppress(OSError):
                os.write(self._stdio[2], os.fsencode(f"no checkpoint was taken: {failed.reason}\n"))
            return 0
        self._children.statuses[pid] = None
        return pid

    def _clean_checkpoints(self) -> None:
        """Unless another run will need them. Its failure is not the job's."""
        checkpointing, end = self._launch.checkpointing, self._end
        moves = end.failure == "migrated" or self._channel.runs_again or self._channel.cut_off
        if checkpointing and self._pid and not (moves or end.exit_status in ANOTHER_RUN):
            with suppress(Failed):
                self._hook("epilog", checkpointing.clean)

    def _attach(self) -> Pump:
        channel, terminal = self._channel, self._launch.attachment == "terminal"
        try:
            with Acting(self._owner):
                pump = channel.pump = Pump(terminal)
        except OSError as error:
            raise Failed("stdin", f"can't make the job's {self._launch.attachment}: {cause(error)}") from None
        channel.status.output = pump.output
        if terminal:  # its size comes with the first input
            channel.tell()
            while not pump.output.turn and channel.wanted != "kill":
                self._children.wait(SAMPLE_SECONDS)
        return pump

    def _drain(self, pump: Pump) -> None:
        """The end is told once qrsh has all the output, so that no crash on the way can lose the last of it."""
        self._children.wait(0)
        while pump.output.pending and self._channel.wanted != "kill":
            self._children.wait(SAMPLE_SECONDS)

    def _act(self, action: Action, helpers: Collection[int]) -> None:
        if isinstance(action, Hook) and action is self._launch.set_token:
            with self._outside(), suppress(Failed, OSError):
                tokens.start(self._site, self._token_command(action))
        elif isinstance(action, Hook):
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
        if code:
            raise Failed(step, f"{PE_STEPS.get(step, f'the {step}')} {ending(code)}", 128 - code if code < 0 else code)

    def _start_hook(self, step: Failure, hook: Hook) -> int:
        stdio = 0, *(self._pe_outputs if step in PE_STEPS else self._stdio[1:])  # 0 is /dev/null
        program = plan.hook_program(hook, self._hook_values())
        if hook.user in (None, self._owner.name):
            return self._spawn(step, program, self._owner_context(stdio))
        try:
            user = user_named(hook.user or "")
        except Failed as failed:
            raise Failed(step, failed.reason) from None
        with self._outside():
            return self._spawn(step, program, Context(user, environment.of_user(self._site, user) | self._env, stdio))

    @contextmanager
    def _outside(self) -> Iterator[None]:
        """Another user's program must not start in the owner's directory, from which it might load the owner's code."""
        os.chdir("/")
        try:
            yield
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
        return Context(self._owner, {**env, **self._token_env, **self._env, "PWD": self._streams.workdir}, stdio)

    def _spawn(self, step: Failure, program: Program, context: Context) -> int:
        try:
            return spawn(program, context)
        except (OSError, ValueError) as error:
            lacks = isinstance(error, FileNotFoundError) and plan.is_provided(self._launch, program.path)
            reason = f'can\'t execute "{program.path}": {cause(error)}'
            raise Failed(_blamed(error, step), reason, host_lacks=lacks) from None

    def _clean_up(self) -> None:
        self._children.kill_all()
        self._streams.close()
        if pump := self._channel.pump:
            self._channel.pump = None
            pump.close()
        os.chdir("/")
        if self._tree.cgroup:
            self._tree.cgroup.end()
        if hook := self._launch.clear_token:
            wait_for = partial(self._children.wait_for, seconds=tokens.PATIENCE_SECONDS)
            self._attempt(tokens.take, self._site, self._token_command(hook), wait_for)
            self._children.kill_all()
        if tmpdir := self._channel.status.tmpdir:
            spool.remove_tmpdir(tmpdir, self._owner, self._children.wait_for)
