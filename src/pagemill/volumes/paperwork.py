"""What a delivery says of its own pages: their order, their checksums, and which are missing."""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from pagemill.db.members import DeliveredMets, Delivery, Member
from pagemill.documents.sniff import is_image_name
from pagemill.errors import IN_VOLUME, DocumentError, shorten
from pagemill.nouns import plural
from pagemill.output_names import fold
from pagemill.storage.locations import is_archive_name
from pagemill.volumes.checksums import Checksum, is_checksum_file, parse_checksums
from pagemill.volumes.mets import MetsFile, files_in_order
from pagemill.volumes.order import doubles, gaps, natural_key

_ELSEWHERE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:")
_OWN_SUFFIX = re.compile(r"([._]mets)?\.(xml|mets|(md5|sha\d+)(sums?)?(\.txt)?)")
_METS_CANDIDATES = 16


class Paperwork:
    """`read` gives a file's content by its name in the delivery, or raises DocumentError.

    `trail` has the names of the folders down to the images', by which files above it name the pages.
    """

    def __init__(self, delivery: Delivery, trail: Sequence[str], read: Callable[[str], bytes]) -> None:
        self.warnings: list[str] = []
        self.mets: DeliveredMets | None = None
        self._delivery, self._read = delivery, read
        self._trail = [fold(name) for name in trail]
        self._folder = posixpath.dirname(delivery.images[0])
        self._images = {fold(name): name for name in delivery.images}
        self._exact = set(delivery.images)
        self._by_stem = {posixpath.splitext(key)[0]: name for key, name in self._images.items()}
        self.checksums: dict[str, list[Checksum]] = defaultdict(list)
        self._is_listed_elsewhere = False
        for file in filter(is_checksum_file, (*delivery.sidecars, *delivery.above)):
            if not is_archive_name(posixpath.splitext(file)[0]):
                self._add_checksums(file)

    def members(self) -> list[Member]:
        """In order, with those that are listed and absent."""
        if unread := self._delivery.unread:
            self._warn(f"these are leftovers or no supported images, so not read: {_listed(unread)}.")
        if twice := doubles(self._delivery.images):
            self._warn(f"some of these may be the same page, and all were read: {_listed(twice)}.")
        names = [*self._delivery.images, *self._absent_from_checksums()]
        names.sort(key=natural_key)
        if ordered := self._mets_order():
            listed = {member.name for member in ordered}
            if rest := [name for name in names if name not in listed]:
                self._warn(f"the METS file leaves these out, so they come last: {_listed(rest)}.")
            return [*ordered, *map(Member, rest)]
        if found := [f"between {before} and {after}" for before, after in gaps(names)]:
            self._warn(f"the numbering has a gap {_listed(found)}. Check that no scan is missing.")
        return list(map(Member, names))

    def _warn(self, sentence: str) -> None:
        self.warnings.append(IN_VOLUME + sentence)

    def _page_named(self, file: str, reference: str) -> str | None:
        """The name in the volume's folder that `file` means, whether or not it is there."""
        base = posixpath.basename(reference)
        # Paths of another machine, or from the folder above, can only be judged by their end.
        is_beside = posixpath.dirname(file) == self._folder
        names_folder = fold(posixpath.basename(posixpath.dirname(reference))) == self._trail[-1]
        if (reference == base and self._is_named_after_it(file)) or (is_beside and names_folder):
            is_here = True
        elif _ELSEWHERE.match(reference):
            steps = _levels_above(file, self._folder)
            is_here = is_beside or fold(reference).split("/")[-steps - 1 : -1] == self._trail[-steps:]
        else:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(file), reference))
            is_here = fold(posixpath.dirname(path)) == fold(self._folder) or self._leads_back(path)
        name = posixpath.join(self._folder, base)
        if not is_here:
            return None
        return name if name in self._exact else self._images.get(fold(name), name)

    def _is_named_after_it(self, file: str) -> bool:
        """As book.md5 is after book, and book.2.md5 is not."""
        name, own = fold(posixpath.basename(file)), self._trail[-1]
        return name.startswith(own) and bool(_OWN_SUFFIX.fullmatch(name, len(own)))

    def _leads_back(self, path: str) -> bool:
        """Whether a path such as ../../data/book/p1.tif goes up from the volume's folder and down again."""
        parts = posixpath.dirname(path).split("/")
        up = parts.count("..")
        return up > 0 and [fold(part) for part in parts[up:]] == self._trail[-up:]

    def _add_checksums(self, file: str) -> None:
        try:
            found, unclear = parse_checksums(file, self._read(file))
        except DocumentError as error:
            self._warn(f"the checksums in {file} were not checked. {error.message}")
            return
        if unclear:
            self._warn(f"{file} has {plural(unclear, 'line')} that pagemill cannot read as a checksum.")
        if posixpath.dirname(file) == self._folder:
            found = self._without_other_folders(found)
        for checksum in found:
            if name := self._page_named(file, checksum.name):
                # 0001.md5 may hold the bare digest of 0001.tif.
                name = name if name in self._exact else self._by_stem.get(fold(name), name)
                self.checksums[name].append(checksum)
            elif fold(posixpath.join(self._folder, posixpath.basename(checksum.name))) in self._images:
                self._is_listed_elsewhere = True

    def _without_other_folders(self, found: list[Checksum]) -> list[Checksum]:
        """Of another machine's folders, this one has the volume's name or else is the uppermost."""
        folders = {posixpath.dirname(item.name) for item in found if _ELSEWHERE.match(item.name)}
        ranked = sorted(folders, key=lambda f: (fold(posixpath.basename(f)) != self._trail[-1], len(f), f))
        others = set(ranked[1:])
        return [item for item in found if posixpath.dirname(item.name) not in others]

    def _absent_from_checksums(self) -> list[str]:
        known = {*self._exact, *self._delivery.sidecars}
        absent = [name for name in self.checksums if name not in known and is_image_name(name)]
        unlisted = [name for name in self._delivery.images if name not in self.checksums]
        has_own_list = any(map(is_checksum_file, self._delivery.sidecars))
        if unlisted and (self.checksums or has_own_list or self._is_listed_elsewhere):
            self._warn(f"the delivery has no checksum for {_listed(unlisted)}.")
        if absent and unlisted:
            # They may be the same files under other names, so they get no place among the pages.
            self._warn(f"the delivery has checksums for files that are not there: {_listed(absent)}.")
            return []
        return absent

    def _mets_order(self) -> list[Member]:
        stems, misplaced = set(map(_stem, self._exact)), []
        for file in self._mets_candidates():
            try:
                content = self._read(file)
                listed = files_in_order(content)
            except (DocumentError, ValueError) as error:
                self._warn(f"{file} cannot be read, so it gives the pages no order: {error}")
                continue
            if ordered := self._pages_in(file, listed or ()):
                self.mets = DeliveredMets(file, hashlib.sha256(content).hexdigest(), len(content))
                return ordered
            if listed is not None and file in self._delivery.sidecars:
                self._warn(f"{file} names none of the images, so it gives them no order.")
            elif listed and {_stem(item.href) for item in listed} >= stems:
                misplaced.append(file)
        if misplaced:
            self._warn(
                f"{misplaced[0]} names such images in another folder or with another extension, "
                "so it gives these no order."
            )
        return []

    def _mets_candidates(self) -> list[str]:
        """The likeliest first. A numbered XML file is mostly the text of one page."""

        def is_numbered(name: str) -> bool:
            return any(map(str.isdigit, _stem(name))) and not self._is_named_after_it(name)

        def is_candidate(name: str) -> bool:
            stem, suffix = posixpath.splitext(fold(name))
            return suffix in (".xml", ".mets") and not (stem in self._by_stem and is_numbered(name))

        files = filter(is_candidate, (*self._delivery.sidecars, *self._delivery.above))
        ranked = sorted(files, key=lambda name: ("mets" not in name.lower(), is_numbered(name)))
        return ranked[:_METS_CANDIDATES]

    def _pages_in(self, file: str, listed: Sequence[MetsFile]) -> list[Member]:
        named = [(name, item) for item in listed if (name := self._page_named(file, _local(item.href)))]
        present = [item for name, item in named if name in self._exact]
        if not present:
            return []
        kinds, with_image = set(map(_kind, present)), {item.div_id for item in present} - {None}
        # A division also points to thumbnails and text, which need not have come along.
        shown = {item.div_id for _, item in named if _kind(item) in kinds}
        pages: dict[str, Member] = {}
        for name, item in named:
            is_lost = item.div_id not in with_image and _kind(item) in kinds
            if name in self._exact or is_lost or (item.div_id not in shown and is_image_name(name)):
                shown.add(item.div_id)
                pages.setdefault(name, Member(name, mets_file_id=item.file_id, mets_div_id=item.div_id))
        return list(pages.values())


def _levels_above(file: str, folder: str) -> int:
    """Both are relative to the top of a ZIP file, or else `folder` is "" and `file` begins with ../."""
    below = [part for part in folder.split("/") if part]
    above = file.split("/")[:-1]
    return len(below) - len(above) + 2 * above.count("..")


def _stem(path: str) -> str:
    return posixpath.splitext(fold(posixpath.basename(path)))[0]


def _local(href: str) -> str:
    """Many programs write a relative path as file://./images/1.tif."""
    return re.sub(r"^file:/*\./|^file:(//)?(?!/)", "", href)


def _kind(item: MetsFile) -> tuple[str, str]:
    return posixpath.dirname(item.href), posixpath.splitext(item.href)[1].lower()


def _listed(names: Collection[str]) -> str:
    return shorten(", ".join(names), 400)
