"""Format 1: surveys with their footage, effort, sightings, pictures and gaps, and ponds."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    def required(**kinds: type) -> list[sa.Column]:
        return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]

    def optional(**kinds: type) -> list[sa.Column]:
        return [sa.Column(name, kind) for name, kind in kinds.items()]

    def edits(name: str, *columns: sa.Column) -> None:
        op.create_table(name, sa.Column("id", sa.String(36), primary_key=True), *required(stored_s=sa.Double), *columns)

    def child(name: str, *items: sa.schema.SchemaItem, key: sa.Column | None = None) -> None:
        survey_id = sa.Column("survey_id", sa.String(36), sa.ForeignKey("survey.id"), primary_key=True)
        seq = sa.Column("seq", sa.Integer, primary_key=True, autoincrement=False)
        op.create_table(name, survey_id, seq if key is None else key, *items)

    text, real = sa.String, sa.Double
    op.create_table(
        "survey",
        sa.Column("id", sa.String(36), primary_key=True),
        *required(boat=text, start_s=real, model_sha256=text, threshold=real, backend=text, software=text),
        *required(stored_s=real, settings=sa.JSON),
    )
    child(
        "footage",
        *required(fingerprint=text, start_s=real, end_s=real),
        *optional(spans_s=sa.JSON),
        key=sa.Column("camera", text, primary_key=True),
    )
    child(
        "supersession",
        sa.Column("old_survey_id", sa.String(36), sa.ForeignKey("survey.id"), primary_key=True),
        sa.Column("old_camera", text, primary_key=True),
        *optional(start_s=real, end_s=real),
        key=sa.Column("camera", text, primary_key=True),
    )
    child(
        "effort",
        *required(camera=text, start_s=real, end_s=real, start_lat=real, start_lon=real, end_lat=real, end_lon=real),
        *required(width_m=real, area_m2=real, height_m=real, height_source=text, clarity=real, fix_quality=text),
    )
    child(
        "sighting",
        *required(effort_seq=sa.Integer, time_s=real, lat=real, lon=real, confidence=real, size_m=real),
        sa.ForeignKeyConstraint(["survey_id", "effort_seq"], ["effort.survey_id", "effort.seq"]),
    )
    child(
        "picture",
        *required(effort_seq=sa.Integer),
        sa.Column("sighting_seq", sa.Integer),
        *required(boxes_xyxy=sa.JSON, jpeg=sa.LargeBinary),
        sa.ForeignKeyConstraint(["survey_id", "effort_seq"], ["effort.survey_id", "effort.seq"]),
        sa.ForeignKeyConstraint(["survey_id", "sighting_seq"], ["sighting.survey_id", "sighting.seq"]),
    )
    child(
        "gap",
        *required(camera=text, start_s=real, end_s=real, cause=text),
        *optional(start_lat=real, start_lon=real, end_lat=real, end_lon=real),
    )
    edits(
        "exclusion",
        sa.Column("survey_id", sa.String(36), sa.ForeignKey("survey.id"), nullable=False),
        *required(excluded=sa.Boolean),
    )
    edits("pond", sa.Column("pond_id", sa.String(36), nullable=False), *optional(name=text, water=text, no_go=text))
