"""A row of arrays for each run, in place of a row for each result; each commit's place."""

import json
import struct
from typing import Any

import sqlalchemy as sa
from alembic import op

from perfwatch.model.columns import Columns
from perfwatch.store.encoding import STATUSES, encode_columns
from perfwatch.store.layouts import store_layout

revision = "0002"
down_revision = "0001"

_ARRAYS = ("values", "numbers", "calls", "q25", "q75", "sample_sizes", "samples")
_OLD_RESULTS = sa.text("SELECT * FROM results WHERE run_id = :run ORDER BY position")


def upgrade() -> None:
    op.add_column("runs", sa.Column("committed_at", sa.BigInteger))
    op.add_column("runs", sa.Column("parent", sa.Text))
    op.add_column("runs", sa.Column("depth", sa.Integer))
    op.create_table(
        "layouts",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("series", sa.LargeBinary, nullable=False),
        sa.Column("definitions", sa.LargeBinary, nullable=False),
    )
    table = op.create_table(
        "run_results",
        sa.Column("run_id", sa.Integer, sa.ForeignKey("runs.id"), primary_key=True),
        sa.Column("layout_id", sa.Integer, sa.ForeignKey("layouts.id"), nullable=False),
        sa.Column("statuses", sa.LargeBinary, nullable=False),
        *(sa.Column(name, sa.LargeBinary) for name in _ARRAYS),
        sa.Column("details", sa.Text),
    )
    connection = op.get_bind()
    for run_id in connection.scalars(sa.text("SELECT id FROM runs ORDER BY id")).all():
        if rows := connection.execute(_OLD_RESULTS, {"run": run_id}).all():
            ids = [row.series_id for row in rows], [row.definition_id for row in rows]
            keys = {"run_id": run_id, "layout_id": store_layout(connection, *ids)}
            connection.execute(table.insert(), keys | encode_columns(_columns(rows)))
    op.drop_table("results")


def _columns(rows: Any) -> Columns:
    details = [json.loads(row.details or "{}") for row in rows]
    samples = [_samples(row.samples) if row.samples else ((), ()) for row in rows]
    return Columns(
        statuses=[STATUSES[row.status] for row in rows],
        values=[row.value for row in rows],
        q25=[row.q25 for row in rows],
        q75=[row.q75 for row in rows],
        numbers=[row.number for row in rows],
        calls=[one.pop("calls", None) for one in details],
        samples=[values for _, values in samples],
        group_sizes=[sizes for sizes, _ in samples],
        details={position: one for position, one in enumerate(details) if one},
    )


def _samples(blob: bytes) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """The number of groups and each one's size as uint32, then float64 values."""
    (groups,) = struct.unpack_from("<I", blob)
    sizes = struct.unpack_from(f"<{groups}I", blob, 4)
    return sizes, struct.unpack_from(f"<{sum(sizes)}d", blob, 4 + 4 * groups)
