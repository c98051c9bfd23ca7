"""A configuration's files on disk. No Django."""

from pathlib import Path

from gridweb.language.configuration.layout import LAYOUT, PLACEHOLDER, Files, is_hidden
from gridweb.language.errors import Invalid

MOST_BYTES = 24 * 2**20
# What save_sge_config.sh writes besides.
OF_THE_INSTALLATION = {"arseqnum", "backup_date", "cell", "jobseqnum", "ports", "sge_cell", "sge_root", "version"}


def read(directory: Path) -> tuple[Files, list[str]]:
    """The files, and a note if the directory holds anything else."""
    present = {each.name for each in directory.iterdir() if not is_hidden(each.name)}
    paths = [each for entry in present & LAYOUT.keys() for each in _files_of(directory / entry)]
    if sum(path.stat().st_size for path in paths) > MOST_BYTES:
        raise Invalid(f"{directory} holds more than {MOST_BYTES >> 20} MiB of configuration")
    files = {f"{entry}/{PLACEHOLDER}": "" for entry in present & LAYOUT.keys() if (directory / entry).is_dir()}
    files |= {str(path.relative_to(directory)): path.read_text("utf-8", "surrogateescape") for path in paths}
    others = sorted(present - LAYOUT.keys() - OF_THE_INSTALLATION)
    return files, [f"in {directory}, no part of a configuration: {', '.join(others)}"] if others else []


def write(directory: Path, files: Files) -> None:
    """Files of objects that no longer exist are removed."""
    present = [directory / entry for entry in LAYOUT if (directory / entry).exists()]
    if present and not (directory / "centry").is_file():
        raise Invalid(f"{directory} is no earlier export, and its {present[0].name} would be overwritten")
    for path, text in sorted(files.items(), key=lambda file: file[0] != "centry"):
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text, "utf-8", "surrogateescape")
    for stale in (each for entry in present for each in _files_of(entry)):
        if str(stale.relative_to(directory)) not in files:
            stale.unlink()


def _files_of(entry: Path) -> list[Path]:
    return [each for each in entry.iterdir() if not is_hidden(each.name)] if entry.is_dir() else [entry]
