"""Format 3: the chance of detection, the name of the model that counted, the ponds' records and the farm's settings."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("survey", sa.Column("model_name", sa.String))
    op.add_column("survey", sa.Column("model_is_starter", sa.Boolean))
    for name in ("searched_m2", "passed_m2", "chance_error"):
        op.add_column("effort", sa.Column(name, sa.Double))
    op.create_table(
        "entry",
        sa.Column("id", sa.String(36), primary_key=True),
        sa.Column("stored_s", sa.Double, nullable=False),
        sa.Column("entry_id", sa.String(36), nullable=False),
        sa.Column("pond_id", sa.String(36)),
        *(sa.Column(name, sa.String) for name in ("day", "kind", "note")),
        *(sa.Column(name, sa.Double) for name in ("value", "spread_g", "weight_kg")),
        sa.Column("weighed", sa.Integer),
    )
    op.create_table(
        "farm_setting",
        sa.Column("id", sa.String(36), primary_key=True),
        sa.Column("stored_s", sa.Double, nullable=False),
        sa.Column("name", sa.String, nullable=False),
        sa.Column("pond_id", sa.String(36)),
        sa.Column("value", sa.JSON),
    )
