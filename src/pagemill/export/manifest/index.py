"""What the lines of a manifest say, looked up in constant time and bounded memory."""

import json
from array import array
from typing import Any

from pagemill.db.scratch import ScratchMap
from pagemill.output_names import fold

# One line, as parsed. Fields that a later version adds are carried along.
Entry = dict[str, Any]

# Of the inputs with one path and content, so many of the oldest and of the newest are remembered.
_COPIES = 8


class ManifestIndex:
    """`superseded` has the offsets of lines that a later one replaced, and `wasted` their bytes."""

    def __init__(self) -> None:
        self._map = ScratchMap()
        self.superseded = array("q")
        self.wasted = 0

    def close(self) -> None:
        self._map.close()

    def add(self, entry: Entry, offset: int, length: int) -> None:
        location, moved_from = entry["location"], entry.get("moved_from")
        if moved_from:
            self._supersede(moved_from, "")
        self._supersede(location, f"{offset} {length}")
        for job in set(
            map(
                str,
                (entry.get("job"), *entry.get("earlier_jobs", ()), *(o.get("job") for o in entry["outputs"])),
            )
        ):
            self._map[f"job:{job}"] = ""
        if entry["name"]:
            self._map[f"name:{fold(entry['name'])}"] = location
            sha256 = entry.get("sha256")
            copies = [c for c in self.copies(entry["path"], sha256) if c not in (location, moved_from)]
            copies.append(location)
            del copies[_COPIES:-_COPIES]
            self._map[f"content:{sha256} {entry['path']}"] = json.dumps(copies)
        for output in entry["outputs"]:
            self._map[f"file:{fold(output['path'])}"] = location
            self._map[f"hashes:{output['path']}"] = f"{output.get('sha256')} {output.get('replaces', '')}"
        for kept in entry.get("edited", ()):
            self._map[f"edited:{kept['path']}"] = ""

    def _supersede(self, location: str, place: str) -> None:
        if before := self._map.get(f"input:{location}"):
            offset, length = map(int, before.split())
            self.superseded.append(offset)
            self.wasted += length
        self._map[f"input:{location}"] = place

    def offset(self, location: str) -> int | None:
        """Where an input's current line begins."""
        place = self._map.get(f"input:{location}")
        return int(place.split()[0]) if place else None

    def copies(self, path: str, sha256: str | None) -> list[str]:
        """Locations that have had outputs for this relative path and content."""
        locations: list[str] = json.loads(self._map.get(f"content:{sha256} {path}") or "[]")
        return locations

    def hashes(self, file: str) -> list[str]:
        """What an output may hold: its listed content or, until that is in place, the one before."""
        return (self._map.get(f"hashes:{file}") or "").split()

    def knows_file(self, file: str) -> bool:
        """As an output, or as the edited copy of one."""
        return bool(self.hashes(file)) or self._map.get(f"edited:{file}") is not None

    def knows_job(self, job_id: str) -> bool:
        return self._map.get(f"job:{job_id}") is not None

    def owner_of_file(self, file: str) -> str | None:
        return self._map.get(f"file:{fold(file)}")

    def owner_of_name(self, name: str) -> str | None:
        return self._map.get(f"name:{fold(name)}")
