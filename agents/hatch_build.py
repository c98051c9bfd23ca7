"""Takes this package's version, libraries and commands from the whole project's, so that they are written once."""

import os
import tomllib
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface

LIBRARIES = ("msgspec",)


class FromTheProject(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        with open(os.path.join(self.root, "..", "pyproject.toml"), "rb") as file:
            project = tomllib.load(file)["project"]
        metadata |= {key: project[key] for key in ("version", "requires-python")}
        metadata["dependencies"] = [each for each in project["dependencies"] if each.startswith(LIBRARIES)]
        metadata["scripts"] = {name: at for name, at in project["scripts"].items() if not at.startswith("gridweb.")}
