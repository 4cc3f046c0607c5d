"""Members that were replaced after their volume was inspected: their pages are read again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from pagemill.db.database import Store
from pagemill.db.document_leases import LEASES, DocumentLease
from pagemill.db.members import Member
from pagemill.db.records import Fingerprint
from pagemill.db.results import drop_unused
from pagemill.db.schema import documents, jobs, members, pages


@dataclass(frozen=True)
class Replacements:
    """The members as they are now, and the volume's fingerprint with them."""

    members: Sequence[Member]
    fingerprint: Fingerprint


def reviewed_members(store: Store, document_id: int) -> set[int]:
    """The first pages of those with a corrected or checked page, which is never read again."""
    is_reviewed = sa.or_(pages.c.revision + 0 > 0, pages.c.checked_at.is_not(None))
    query = sa.select(pages.c.member).where(pages.c.document_id == document_id, is_reviewed)
    with store.read() as connection:
        return set(connection.scalars(query))


def read_again(store: Store, held: DocumentLease, replaced: Replacements) -> None:
    """Ends the lease on the volume's export, which is due again once the pages are read."""
    with store.write() as connection:
        stale = [page for member in replaced.members for page in _locked_pages(connection, held, member)]
        is_reviewed = any(page.revision or page.checked_at for page in stale)
        if not connection.execute(LEASES.end(held)).rowcount or is_reviewed:
            return
        for member in replaced.members:
            its_row = members.c.document_id == held.id, members.c.first_page == member.first_page
            connection.execute(sa.update(members).where(*its_row).values(vars(member)))
        volume = sa.update(documents).where(documents.c.id == held.id).values(vars(replaced.fingerprint))
        connection.execute(volume.values(state="reading" if stale else "read", pages_open=len(stale)))
        unread = sa.update(pages).where(pages.c.id == sa.bindparam("page"))
        unread = unread.values(state="waiting", result_id=None, error=None, error_code=None)
        unread = unread.values(faults=0, lost_leases=0, reused=False, flagged=False)
        for page in stale:
            connection.execute(unread, {"page": page.id})
        done = [page for page in stale if page.state == "done"]
        fewer = {
            "pages_done": len(done),
            "pages_failed": len(stale) - len(done),
            "pages_reused": sum(page.reused for page in done),
            "pages_flagged": sum(page.flagged for page in done),
        }
        job = sa.update(jobs).where(jobs.c.id == held.document.job_id)
        connection.execute(job.values({name: jobs.c[name] - count for name, count in fewer.items()}))
        for page in done:
            drop_unused(connection, {page.result_id})


def _locked_pages(connection: sa.Connection, held: DocumentLease, member: Member) -> Sequence[sa.Row[Any]]:
    in_member = pages.c.number.between(member.numbers[0], member.numbers[-1])
    query = sa.select(pages).where(pages.c.document_id == held.id, in_member)
    return connection.execute(query.with_for_update(key_share=True)).all()
