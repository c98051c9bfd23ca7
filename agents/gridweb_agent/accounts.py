"""Unix accounts, from this host's name service. An unknown user raises KeyError."""

import grp
import os
import pwd

from gridweb_agent.wire import Account


def account_of(uid: int) -> Account:
    return _account(pwd.getpwuid(uid))


def account_named(name: str) -> Account:
    return _account(pwd.getpwnam(name))


def _account(entry: pwd.struct_passwd) -> Account:
    groups = [_group_name(gid) for gid in os.getgrouplist(entry.pw_name, entry.pw_gid)]
    return Account(entry.pw_name, entry.pw_uid, _group_name(entry.pw_gid), entry.pw_gid, groups)


def _group_name(gid: int) -> str:
    try:
        return grp.getgrgid(gid).gr_name
    except KeyError:  # a group needs no name
        return str(gid)
