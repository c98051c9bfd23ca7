class Fatal(Exception):
    """The agent cannot go on. The message is for the person who started it."""


class Unreachable(Exception):
    """The server did not take a request, which may be tried again."""


class WrongProtocol(Unreachable):
    """Until the agent or the server is upgraded."""
