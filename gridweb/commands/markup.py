"""XML in Grid Engine's layout, which is well-formed whatever the text."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

Node = tuple[str, object]  # a tag, perhaps with attributes; then text, a number or a list of nodes

DECLARATION = "<?xml version='1.0'?>"
NAMESPACE = 'xmlns:xsd="http://www.w3.org/2001/XMLSchema"'
ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;", "\r": "&#13;"}
SPECIAL = re.compile(r"""[&<>"'\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]""")


def escape(text: object) -> str:
    """What XML cannot hold at all becomes U+FFFD."""
    return SPECIAL.sub(_entity, str(text))


def _entity(found: re.Match[str]) -> str:
    return ENTITIES.get(found[0], "\ufffd")


def render(nodes: Iterable[Node], depth: int = 0) -> Iterator[str]:
    indent = "  " * depth
    for tag, content in nodes:
        name = tag.partition(" ")[0]
        if isinstance(content, list):
            yield f"{indent}<{tag}>"
            yield from render(content, depth + 1)
            yield f"{indent}</{name}>"
        else:
            yield f"{indent}<{tag}>{str(content).lower() if isinstance(content, bool) else escape(content)}</{name}>"


def document(root: str, lines: Iterable[str]) -> Iterator[str]:
    return chain((DECLARATION, f"<{root}  {NAMESPACE}>"), lines, [f"</{root}>"])
