"""The whole configuration as files, and back. A kind that has no file or folder among them is left as it is."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from gridweb.cluster import text
from gridweb.cluster.checks import References
from gridweb.cluster.complexes import check_complexes
from gridweb.cluster.description import Kind, Values
from gridweb.cluster.inventory import Draft, Inventory
from gridweb.cluster.kinds import KINDS
from gridweb.cluster.kinds.hosts import COMPLEX
from gridweb.cluster.kinds.settings import GLOBAL, HOST_CONFIGURATION
from gridweb.cluster.kinds.sharing import QUOTA_SET, SHARE_TREE
from gridweb.cluster.standard import STANDARD_COMPLEXES
from gridweb.language.configuration.files import logical_lines
from gridweb.language.configuration.layout import GLOBAL_FILE, LAYOUT, PLACEHOLDER, Files, is_hidden, path_of
from gridweb.language.errors import Invalid

ONLY_WHOLE = COMPLEX, QUOTA_SET, SHARE_TREE  # with one setting at its default, these would mean something else


def as_files(inventory: Inventory) -> Files:
    """Lines are not folded, so that a change shows in its own."""
    files = {GLOBAL_FILE: _text(GLOBAL, {"global": inventory[GLOBAL]["global"].values})}
    for entry, place in LAYOUT.items():
        kind = KINDS[place.kind]
        objects = {name: inventory[kind][name].values for name in sorted(inventory[kind])}
        if place.names:
            files[f"{entry}/{PLACEHOLDER}"] = ""
            files |= {path_of(entry, name): _text(kind, {name: values}) for name, values in objects.items()}
        else:
            files[entry] = _text(kind, objects)
    return files


def _text(kind: Kind, objects: Mapping[str, Values]) -> str:
    if kind is SHARE_TREE and not objects[kind.key]["nodes"]:
        return ""
    return "".join(f"{line}\n" for line in (text.show(kind, objects) if kind.fields else objects) if line)


class Reader:
    """Makes a draft like the files. If they are `foreign`, what Gridweb cannot take is noted instead of refused."""

    def __init__(self, draft: Draft, foreign: bool = False) -> None:
        self._draft, self._foreign = draft, foreign
        self._paths: defaultdict[Kind, dict[str, str]] = defaultdict(dict)  # by name
        self.notes: list[str] = []

    def read(self, files: Mapping[str, str]) -> None:
        if not files:
            raise Invalid(f"there is no configuration here: none of {', '.join(LAYOUT)}")
        for path in sorted(files):
            with _naming(path):
                self._read_file(path, files[path].removeprefix("\ufeff"))
        for kind, paths in self._paths.items():
            lasting = STANDARD_COMPLEXES if kind is COMPLEX and self._foreign else (kind.permanent,)
            for name in sorted(self._draft.objects[kind].keys() - paths.keys() - {*lasting}):
                self._draft.delete(kind, name)

    def check(self) -> None:
        """Only so that a refusal names its file; a plan checks all this again."""
        with _naming("centry"):
            check_complexes(self._draft)
        references = References(self._draft)
        for kind, name, _, after in self._draft.changes():
            if after and name in self._paths.get(kind, ()):
                with _naming(self._paths[kind][name]):
                    references.checked(kind, name, after.values)

    def _read_file(self, path: str, content: str) -> None:
        entry, slash, file_name = path.partition("/")
        if entry not in LAYOUT or bool(slash) != bool(LAYOUT[entry].names):
            raise Invalid(f"a configuration has no such file, only {', '.join(LAYOUT)}")
        kind = GLOBAL if path == GLOBAL_FILE else KINDS[LAYOUT[entry].kind]
        paths = self._paths[kind]
        for name, given in {} if is_hidden(file_name) else self._objects(kind, path, content).items():
            if name in paths:
                raise Invalid(f"{kind.title(name)} is also in {paths[name]}")
            if (values := self._values(kind, name, given, path)) is not None:
                paths[name] = path
                self._draft.put(kind, name, values)

    def _objects(self, kind: Kind, path: str, content: str) -> dict[str, text.Given]:
        if not kind.fields:
            return {kind.parse_name(line): {} for line in logical_lines(content)}
        if kind is SHARE_TREE and not any(logical_lines(content)):
            return {kind.key: {}}
        name = kind.parse_name(path.partition("/")[2]) if kind is HOST_CONFIGURATION else kind.permanent
        if not self._foreign:
            return text.read(kind, content, name or "")
        objects = text.read(kind, content, name or "", whole=False)
        for given in objects.values() if kind is not SHARE_TREE else ():
            self.notes += (f"{path}: {key} is missing, and takes its default" for key in text.missing(kind, given))
        return objects

    def _values(self, kind: Kind, name: str, given: text.Given, path: str) -> Values | None:
        values = kind.defaults()
        try:
            return kind.updated(values, given)
        except Invalid as refusal:
            if not self._foreign:
                raise
            if kind in ONLY_WHOLE:
                self.notes.append(f"{path}: {kind.title(name)} is left out: {refusal.message}")
                return None
        for key, value in given.items():
            try:
                values = kind.updated(values, {key: value})
            except Invalid as refusal:
                self.notes.append(f"{path}: a setting is left out: {refusal.message}")
        return values


@contextmanager
def _naming(path: str) -> Iterator[None]:
    try:
        yield
    except Invalid as refusal:
        raise Invalid(f"{path}: {refusal.message}", path) from None
