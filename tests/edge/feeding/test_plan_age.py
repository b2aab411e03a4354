"""When a plan is too old to run."""

from datetime import date

import pytest

from crabcore.codes import Code
from edge.feeding.preflight.rules import PreflightContext, objection
from maps.baiting.plan import MapTrust, read_plan
from tests.support.baiting import NEXT_MORNING_S
from tests.support.farm import DAY_S
from tests.support.paths import ROOT

FORECAST = MapTrust(nights=[date(2026, 6, 1)], share=0.4)


@pytest.mark.parametrize(
    ("trust", "limit_days", "accepted", "made_day", "last_good_day"),
    [
        (FORECAST, None, False, 0, 2),
        (FORECAST, None, False, 30, 32),  # its map has faded already
        (FORECAST, 20, False, 0, 20),
        (FORECAST, 20, True, 30, 30),
        (None, 7, False, 0, 7),  # as release 0.3.0 stored it
        (None, None, False, 0, 7),
    ],
)
def test_a_plan_goes_stale(trust, limit_days, accepted, made_day, last_good_day):
    stored = read_plan(ROOT / "tests" / "fixtures" / "0.3.0" / "plan.json")
    settings = stored.settings.model_copy(update={"max_map_age_days": limit_days})
    created_s = NEXT_MORNING_S + made_day * DAY_S
    changes = {"trust": trust, "settings": settings, "map_stale": accepted, "created_s": created_s, "refills": ()}
    good, late = (
        PreflightContext(stored.model_copy(update=changes), now_s=NEXT_MORNING_S + day * DAY_S)
        for day in (last_good_day, last_good_day + 1)
    )
    assert objection(good) is None
    assert objection(late).code is Code.PLAN_STALE
    assert objection(late, ["accept_stale"]) is None
