"""The variables of a job and of its hooks. No I/O."""

from gridweb_agent.shepherd import plan
from gridweb_agent.shepherd.identity import User
from gridweb_agent.shepherd.messages import Site
from gridweb_agent.wire import Launch, RunKey

SYSTEM_PATH = "/usr/local/bin:/bin:/usr/bin"
# Debian's /etc/profile replaces PATH. Bash reads BASH_ENV after it, so the q-commands can be put back.
BASH_ENV = 'unset BASH_ENV; case :$PATH: in *:"$SGE_BINARY_PATH":*) ;; *) PATH=$PATH:$SGE_BINARY_PATH ;; esac\n'
# What one job has and the next may lack. Any other variable of ours is always set, and so never inherited.
OCCASIONAL = "PE", "PE_HOSTFILE"
OCCASIONAL_PREFIXES = "SGE_O_", "SGE_CKPT_", "SGE_STARTER_"
GRANT_PREFIXES = "SGE_HGR_", "SGE_BINDING"  # these say what a job holds, so never come from its submitter


def of_site(site: Site) -> dict[str, str]:
    return {
        "ARC": site.arch,
        "GRIDWEB_SOCKET": site.socket,
        "SGE_ARCH": site.arch,
        "SGE_BINARY_PATH": site.bin_directory(),
        "SGE_CELL": "default",
        "SGE_ROOT": site.sge_root,
    }


def of_run(site: Site, launch: Launch, run: RunKey) -> dict[str, str]:
    """Which job this is, and where. None of it comes from the submitter's environment."""
    return {
        **of_site(site),
        "ENVIRONMENT": "BATCH",
        "HOSTNAME": site.host,
        "JOB_ID": str(run.job),
        "JOB_NAME": launch.name,
        "QUEUE": launch.queue,
        "REQNAME": launch.name,
        "REQUEST": launch.name,
        "SGE_TASK_ID": str(run.task) if launch.is_array else "undefined",
        **launch.job_env,
    }


def of_user(site: Site, user: User) -> dict[str, str]:
    """All that a hook gets, beside the run's variables, when it runs as someone other than the job's owner."""
    timezone = {"TZ": site.timezone} if site.timezone else {}
    return {"PATH": f"{site.bin_directory()}:{SYSTEM_PATH}", **timezone, **_account(user)}


def of_owner(site: Site, launch: Launch, owner: User, tmpdir: str) -> dict[str, str]:
    given = {name: value for name, value in launch.user_env.items() if not name.startswith(GRANT_PREFIXES)}
    if "JOB_ID" in given:  # submitted with -V from within a job
        given = {
            name: value
            for name, value in given.items()
            if name not in OCCASIONAL and not name.startswith(OCCASIONAL_PREFIXES)
        }
    env = {**of_user(site, owner), **given, **launch.submit_env, **_account(owner)}
    if not launch.attachment or launch.interpreter:
        env["SHELL"] = plan.shell(launch)
    if site.bin_directory() not in env["PATH"].split(":"):
        env["PATH"] += f":{site.bin_directory()}"
    env["PATH"] = f"{tmpdir}:{env['PATH']}"
    return env


def of_starter(launch: Launch) -> dict[str, str]:
    login = {"SGE_STARTER_USE_LOGIN_SHELL": "true"} if plan.is_login_shell(launch) else {}
    return {
        "SGE_STARTER_SHELL_PATH": plan.shell(launch),
        "SGE_STARTER_SHELL_START_MODE": "unix_behavior" if launch.honour_shebang else "posix_compliant",
        **login,
    }


def _account(user: User) -> dict[str, str]:
    return {"HOME": user.home, "LOGNAME": user.name, "SHELL": user.shell, "USER": user.name}
