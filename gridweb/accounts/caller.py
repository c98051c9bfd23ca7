"""Who is calling, as the kernel or a credential says."""

from dataclasses import dataclass

from gridweb_agent.wire import Account


@dataclass(frozen=True, slots=True)
class Caller:
    account: Account
    host: str  # where the call, or the credential, comes from
    # Set if an agent vouched for this identity, which is then an operator or a manager only on an admin host.
    vouched: bool = False
    # That agent took an admin host's name with a token for any host, so the name proves nothing.
    unproven: bool = False

    @property
    def name(self) -> str:
        return self.account.name

    def __str__(self) -> str:
        return f"{self.name}@{self.host}"
