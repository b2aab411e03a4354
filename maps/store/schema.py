"""The tables as the newest migration leaves them. Counts are added, and never changed."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
)

metadata = MetaData()


def _key() -> list[Column]:
    return [
        Column("survey_id", String(36), ForeignKey("survey.id"), primary_key=True),
        Column("seq", Integer, primary_key=True, autoincrement=False),
    ]


def _required(kind: type, *names: str) -> list[Column]:
    return [Column(name, kind, nullable=False) for name in names]


def _edit() -> list[Column]:
    return [Column("id", String(36), primary_key=True), *_required(Double, "stored_s")]


def _within(table: str) -> ForeignKeyConstraint:
    return ForeignKeyConstraint(["survey_id", f"{table}_seq"], [f"{table}.survey_id", f"{table}.seq"])


survey = Table(
    "survey",
    metadata,
    Column("id", String(36), primary_key=True),
    *_required(String, "boat", "model_sha256", "backend", "software"),
    *_required(Double, "start_s", "stored_s", "threshold"),
    *_required(JSON, "settings"),
    Column("model_name", String),
    Column("model_is_starter", Boolean),
)

footage = Table(
    "footage",
    metadata,
    Column("survey_id", String(36), ForeignKey("survey.id"), primary_key=True),
    Column("camera", String, primary_key=True),
    *_required(String, "fingerprint"),
    *_required(Double, "start_s", "end_s"),
    Column("spans_s", JSON(none_as_null=True)),
)

supersession = Table(
    "supersession",
    metadata,
    Column("survey_id", String(36), ForeignKey("survey.id"), primary_key=True),
    Column("camera", String, primary_key=True),
    Column("old_survey_id", String(36), ForeignKey("survey.id"), primary_key=True),
    Column("old_camera", String, primary_key=True),
    # Both null where all of the old footage is superseded.
    Column("start_s", Double),
    Column("end_s", Double),
)

effort = Table(
    "effort",
    metadata,
    *_key(),
    *_required(String, "camera", "height_source", "fix_quality"),
    *_required(Double, "start_s", "end_s", "start_lat", "start_lon", "end_lat", "end_lon"),
    *_required(Double, "width_m", "area_m2", "height_m", "clarity"),
    *(Column(name, Double) for name in ("searched_m2", "passed_m2", "chance_error")),
)

sighting = Table(
    "sighting",
    metadata,
    *_key(),
    *_required(Integer, "effort_seq"),
    *_required(Double, "time_s", "lat", "lon", "confidence", "size_m"),
    _within("effort"),
)

picture = Table(
    "picture",
    metadata,
    *_key(),
    *_required(Integer, "effort_seq"),
    Column("sighting_seq", Integer),  # null for a whole frame
    *_required(JSON, "boxes_xyxy"),
    *_required(LargeBinary, "jpeg"),
    Column("counted", JSON(none_as_null=True)),
    _within("effort"),
    _within("sighting"),
)

gap = Table(
    "gap",
    metadata,
    *_key(),
    *_required(String, "camera", "cause"),
    *_required(Double, "start_s", "end_s"),
    *(Column(name, Double) for name in ("start_lat", "start_lon", "end_lat", "end_lon")),
)

exclusion = Table(
    "exclusion",
    metadata,
    *_edit(),
    Column("survey_id", String(36), ForeignKey("survey.id"), nullable=False),
    *_required(Boolean, "excluded"),
)

pond = Table(
    "pond",
    metadata,
    *_edit(),
    Column("pond_id", String(36), nullable=False),
    # All null once it is removed. The shapes are GeoJSON geometries.
    *(Column(name, String) for name in ("name", "water", "no_go")),
)

feeding = Table(
    "feeding",
    metadata,
    *_edit(),
    *_required(Double, "ration_kg"),
    *_required(String, "boat", "pond", "plan"),  # the plan is its file's text
)

feed = Table(
    "feed",
    metadata,
    Column("run_id", String(36), primary_key=True),  # each start of the loop numbers its own rows
    Column("seq", Integer, primary_key=True, autoincrement=False),
    Column("feeding_id", String(36), ForeignKey("feeding.id"), nullable=False),
    *_required(Double, "start_s", "end_s", "start_lat", "start_lon", "end_lat", "end_lon", "kg"),
    *_required(Integer, "leg"),
    *_required(Boolean, "dry_run"),
)

answer = Table(
    "answer",
    metadata,
    *_edit(),
    Column("survey_id", String(36), ForeignKey("survey.id"), nullable=False),
    *_required(Integer, "picture_seq", "effort_seq"),  # no foreign key, since a live survey replaces its pictures
    Column("sighting_seq", Integer),  # null for a whole frame
    *_required(JSON, "verdict"),
)

entry = Table(
    "entry",
    metadata,
    *_edit(),
    Column("entry_id", String(36), nullable=False),
    # All null once it is removed. The day is an ISO date.
    Column("pond_id", String(36)),
    *(Column(name, String) for name in ("day", "kind", "note")),
    *(Column(name, Double) for name in ("value", "spread_g", "weight_kg")),
    Column("weighed", Integer),
)

farm_setting = Table(
    "farm_setting",
    metadata,
    *_edit(),
    *_required(String, "name"),
    Column("pond_id", String(36)),  # null for the whole farm
    Column("value", JSON(none_as_null=True)),  # null for the default
)
