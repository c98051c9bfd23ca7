"""Which account each user has on one host. An account that is mapped is that user's alone, and their only one."""

from collections.abc import Mapping

from gridweb.language.errors import Denied


class UserMap:
    def __init__(self, host: str, accounts: Mapping[str, str]) -> None:
        self._host, self._accounts = host, accounts

    def account_of(self, user: str) -> str:
        if user not in self._accounts and (holder := self._holder(user)):
            raise Denied(f'user "{user}" has no account on {self._host}, where that name is mapped to "{holder}"')
        return self._accounts.get(user, user)

    def user_of(self, account: str) -> str:
        holder = self._holder(account)
        if not holder and account in self._accounts:
            raise Denied(f'denied: on {self._host}, user "{account}" has the account "{self._accounts[account]}"')
        return holder or account

    def _holder(self, account: str) -> str | None:
        return next((user for user, own in self._accounts.items() if own == account), None)
