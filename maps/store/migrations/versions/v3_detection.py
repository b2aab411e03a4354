"""Format 3: the chance of detection behind each effort row, and the name of the model that counted."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("survey", sa.Column("model_name", sa.String))
    op.add_column("survey", sa.Column("model_is_starter", sa.Boolean))
    for name in ("searched_m2", "passed_m2", "chance_error"):
        op.add_column("effort", sa.Column(name, sa.Double))
