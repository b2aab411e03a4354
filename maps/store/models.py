"""Which model counted a survey."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, select

from maps.store.schema import survey

_UNNAMED_STARTERS = {
    "ee5d9aa2ee8b06c36f4035d7b37be2d4d4d2eeff044827e563a7c0699e5711f8": "slim",
    "3d95dfbee74bff2457e76ae3fbd8a072cc038029e448cd76c6a6041e5ca38a6e": "slim",
    "0f5cfebc3562fdb9c93e42e3933caa51199248ee7a50472be9efb83202007659": "full",
}
"""By SHA-256: those that shipped while a store kept no name, before format 3."""
_SHORT_DIGEST = 8
_LONGEST_NAME = 60


@dataclass(frozen=True)
class CountingModel:
    """A model that counted a survey. Of an old survey, the digest may be all that is known."""

    sha256: str
    name: str | None = None
    is_starter: bool | None = None

    @property
    def label(self) -> str:
        """One printable line. It has the digest, since a retrained model often keeps its file's name."""
        name = "".join(each if each.isprintable() else "?" for each in (self.name or "")[:_LONGEST_NAME])
        digest = self.sha256[:_SHORT_DIGEST]
        return f"{name} ({digest})" if name else f"SHA-256 {digest}"


def read_models(connection: Connection, survey_ids: Collection[str]) -> dict[str, CountingModel]:
    """By survey, the earliest first."""
    query = select(survey.c.id, survey.c.model_sha256, survey.c.model_name, survey.c.model_is_starter)
    rows = connection.execute(query.where(survey.c.id.in_(survey_ids)).order_by(survey.c.start_s, survey.c.id))
    return {survey_id: _model(*about) for survey_id, *about in rows}


def named_surveys(connection: Connection) -> set[str]:
    """Those that name their model, as all do that were counted with a chance of detection."""
    return set(connection.scalars(select(survey.c.id).where(survey.c.model_name.is_not(None))))


def _model(sha256: str, name: str | None, is_starter: bool | None) -> CountingModel:
    if name is None and sha256 in _UNNAMED_STARTERS:
        return CountingModel(sha256, _UNNAMED_STARTERS[sha256], True)
    return CountingModel(sha256, name, is_starter)
