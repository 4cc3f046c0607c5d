"""What read each result, signs that a source or an output folder is still the same, and long requests."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

# Every result of the earlier schemas was read by pipeline 1 with these. They must not follow later pins.
_MODELS = {
    "PP-OCRv6_tiny_det_onnx": "193bab7a04fca699a6c82e6abb5b81bdb28177f0abd4062552b04908dafb19f8",
    "PP-OCRv6_tiny_rec_onnx": "9ef676d6ed3c88256a2d92c640c44f25b0c40947e111b14b8be8f594091563e6",
    "PP-OCRv6_small_rec_onnx": "5435fd747c9e0efe15a96d0b378d5bd157e9492ed8fd80edf08f30d02fa24634",
    "PP-OCRv6_small_det_onnx": "d73e0058b7a8086bbd57f3d10b8bcd4ff95363f67e06e2762b5e814fe9c9410e",
    "PP-OCRv6_medium_det_onnx": "eb13b44b25bb36f89528b68720af8a61d9cf381176107f465db1757b65d086e1",
    "PP-OCRv6_medium_rec_onnx": "9c09abf0957f7968c7586464b7397b84ad2387a0497a351af40e9acc71b673ba",
}
_PROFILES = {
    "fast": ("PP-OCRv6_tiny_det_onnx", "PP-OCRv6_tiny_rec_onnx"),
    "standard": ("PP-OCRv6_tiny_det_onnx", "PP-OCRv6_small_rec_onnx"),
    "accurate": ("PP-OCRv6_small_det_onnx", "PP-OCRv6_small_rec_onnx"),
    "medium": ("PP-OCRv6_medium_det_onnx", "PP-OCRv6_medium_rec_onnx"),
}


def upgrade() -> None:
    _add_provenance()
    _move_long_requests()
    op.add_column("documents", sa.Column("signature", sa.Text(), nullable=True))
    op.add_column("documents", sa.Column("warnings", sa.Text(), nullable=True))
    op.add_column("watches", sa.Column("folder_identities", sa.Text(), nullable=True))
    op.add_column("jobs", sa.Column("has_written", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.execute(
        "UPDATE jobs SET has_written = true "
        "WHERE state = 'active' AND documents_total > documents_open + documents_failed"
    )


def _add_provenance() -> None:
    provenances = op.create_table(
        "provenances",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("profile", sa.Text(), nullable=False),
        sa.Column("facts", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", "profile", name=op.f("provenances_pk")),
    )
    for profile, names in _PROFILES.items():
        facts = json.dumps({"pipeline": 1, "models": {name: _MODELS[name] for name in names}})
        op.execute(provenances.insert().values(id="0005", profile=profile, facts=facts))
    # With a constant default, neither database rewrites the results.
    op.add_column("results", sa.Column("provenance_id", sa.Text(), server_default="0005", nullable=False))


def _move_long_requests() -> None:
    op.create_table(
        "long_requests",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("job_id", name=op.f("long_requests_pk")),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("long_requests_job_id_fk"), ondelete="CASCADE"
        ),
    )
    op.execute("INSERT INTO long_requests SELECT id, request FROM jobs WHERE length(request) > 2000")
    connection = op.get_bind()
    read = sa.text("SELECT request FROM jobs WHERE id = :id")
    abridge = sa.text("UPDATE jobs SET request = :request WHERE id = :id")
    for job_id in connection.scalars(sa.text("SELECT job_id FROM long_requests")).all():
        fields = json.loads(connection.execute(read, {"id": job_id}).scalar_one())
        fields |= {"sources": fields["sources"][:1], "labels": {}}
        connection.execute(abridge, {"id": job_id, "request": json.dumps(fields)})
