"""Add aliases, blocked tags and the review queue."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "collections",
        sa.Column("tags_version", sa.BigInteger(), nullable=False, server_default="0"),
    )
    op.add_column("tags", sa.Column("alias_of", sa.Integer()))
    op.add_column("tags", sa.Column("blocked", sa.Boolean(), nullable=False, server_default="0"))
    op.add_column("tags", sa.Column("listed", sa.Boolean(), nullable=False, server_default="0"))
    op.create_index("tags_by_alias", "tags", ["collection_id", "alias_of"])
    op.create_index(
        "tag_assignments_to_review",
        "tag_assignments",
        ["confidence"],
        sqlite_where=sa.text("origin IS NOT NULL"),
    )
