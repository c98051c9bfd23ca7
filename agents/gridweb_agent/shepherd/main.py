"""A shepherd's life: it runs the jobs that it is given, one at a time, until it is retired or orphaned."""

import os
import socket
import time
import traceback
from contextlib import suppress

from gridweb_agent.durable import write_durably
from gridweb_agent.shepherd.cgroups import Cgroup
from gridweb_agent.shepherd.channel import Channel
from gridweb_agent.shepherd.control import CUT_OFF
from gridweb_agent.shepherd.failure import Failed
from gridweb_agent.shepherd.job import Job, Post
from gridweb_agent.shepherd.messages import Assign, Site, Status
from gridweb_agent.shepherd.spool import Spool, remove_spool
from gridweb_agent.shepherd.tree import Tree
from gridweb_agent.wire import End, Launch, encode

FAREWELL_RETRY_SECONDS = 5


def serve(site: Site, name: str, listener: socket.socket, parent_cgroup: str | None) -> None:
    spool = Spool(site.spool_directory(name))
    cgroup = Cgroup.join(parent_cgroup, name)
    post = Post(site, Channel(listener), Tree(cgroup), spool)
    channel, launch = post.channel, None
    while not channel.retired:
        if assignment := channel.assignment:
            channel.assignment = None
            launch = assignment.launch or launch
            assert launch
            _run(post, assignment, launch)
        elif channel.connected:
            channel.wait()
        elif _leave_farewell(site.farewell_path(name), channel.status):
            break
        else:
            channel.wait(FAREWELL_RETRY_SECONDS)
    remove_spool(spool.directory)
    if cgroup:
        cgroup.leave()


def _run(post: Post, assignment: Assign, launch: Launch) -> None:
    status = post.channel.status = Status(os.getpid(), assignment.run)
    try:
        status.end = Job(post, assignment, launch).run()
    except Failed as failed:
        status.end = failed.describe(End(time.time()))
    except Exception as error:
        status.crash = traceback.format_exc()
        status.end = End(
            time.time(), failure="lost" if status.start else "host", reason=f"its shepherd failed: {error}"
        )
    if post.channel.cut_off and status.end.failure == "killed":
        status.end.failure, status.end.reason = CUT_OFF
    post.channel.lease = None
    status.usage, status.end.attached = {}, bool(launch.attachment)
    post.channel.tell()
    if not launch.is_array:
        with suppress(OSError):  # the next job tries again, and reports it
            post.spool.clear()


def _leave_farewell(path: str, status: Status) -> bool:
    """Tell the next agent how the last run ended, and that no later one arrived. False if the disk refuses for now."""
    try:
        write_durably(path, encode(status))
    except FileNotFoundError:  # the data directory has been removed, so no agent will ask
        return True
    except OSError:
        return False
    return True
