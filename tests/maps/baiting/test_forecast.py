"""What a plan makes of several nights in a real store."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from crabcore.progress import silent
from maps.baiting.basis import basis_of, recent_history
from maps.baiting.persistence import _gaussian_terms
from maps.baiting.plan import Plan
from maps.baiting.planner import plan_pond
from maps.baiting.settings import DEFAULTS
from maps.density.farm_index import read_index
from maps.export.plan.messages import plan_translator
from maps.export.plan.report import PlanReport
from maps.store.answers import PictureSubject, add_answer
from maps.store.database import writing
from pondsim import strips
from pondsim.boat import BoatSettings, route
from pondsim.season import CrabHabits, SimulatedSeason
from pondsim.world import PondSettings, SimulatedPond
from tests.support.baiting import NEXT_MORNING_S, metres
from tests.support.farm import DAY_S, name_pond
from tests.support.seasons import efforts_of, log_feed
from tests.support.stores import store

PATCHY = SimulatedPond(PondSettings(60, 72, crabs_per_m2=1, clusters=3, cluster_sigma_m=7), 3)
EVEN = SimulatedPond(replace(PATCHY.settings, clustered_share=0), 3)
CORNERS_M = route(BoatSettings(lane_spacing_m=8), PATCHY.size_m)
_ALONG_M = np.cumsum([0, *np.hypot(*np.diff(CORNERS_M, axis=0).T)])
TRACK_M = np.column_stack([np.interp(np.arange(_ALONG_M[-1]), _ALONG_M, axis) for axis in CORNERS_M.T])
STARTER = ("slim", True)
LASTING = CrabHabits()
NEW_PATCHES = CrabHabits(new_patches_every=1)


def season_in(db, nights, pond=PATCHY, habits=LASTING, model=(None, None), seen=lambda night, crabs_m: crabs_m):
    """Survey these nights along the same lanes. Returns the surveys' ids."""
    name_pond(db, pond)
    season = SimulatedSeason(pond, habits)
    ids = []
    for night in nights:
        while season.night < night:
            season.next_night()
        rows = efforts_of(strips.count_along(seen(night, season.crabs_m), TRACK_M, TRACK_M), night)
        ids.append(store(db, rows, model)[0])
    return ids


def basis(db, day, accept_stale=False):
    """On the morning after that night."""
    index, now_s = read_index(db), NEXT_MORNING_S + day * DAY_S
    history, _ = recent_history(db, index, index.ponds[0], DEFAULTS, now_s, silent)
    return basis_of(history, DEFAULTS, now_s, pooled=False, accept_stale=accept_stale, unmapped=None)


def places_m(found):
    history = found.history
    return metres(np.transpose(history.pond.plane.lat_lon(*history.mesh.centres_m.T)))


def unevenness(found):
    return np.abs(found.forecast.multiples - 1).mean() / 2


def error(found, pond=PATCHY):
    return np.abs(found.forecast.multiples - pond.density_per_m2(places_m(found))).mean() / 2


def said(db, day, language="en", **options):
    plan = plan_pond(db, "A", 5, now_s=NEXT_MORNING_S + day * DAY_S, **options)
    assert Plan.from_json(plan.to_json()) == plan
    report, say = PlanReport(plan), plan_translator(language)
    return " ".join(
        [report.finding(say), *(f"{key}: {value}." for key, value in report.figures(say)), *report.notes(say)]
    )


@pytest.fixture(scope="module")
def lasting(tmp_path_factory):
    season_in(db := tmp_path_factory.mktemp("lasting") / "crabs.db", range(6))
    return db


@pytest.fixture
def db(tmp_path):
    return tmp_path / "crabs.db"


def test_the_likelihood_is_scipys():
    rng = np.random.default_rng(0)
    roots, noise, (a, b) = rng.normal(size=(3, 5, 5)), rng.uniform(0.1, 2, (5, 4)), rng.normal(size=(2, 5, 4))
    covariances = roots @ roots.transpose(0, 2, 1)
    misfits, crossed, squared = _gaussian_terms(covariances, noise, a, b)
    by_scipy = [
        sum(multivariate_normal(0.7 * b[:, i], each + np.diag(noise[:, i])).logpdf(a[:, i]) for i in range(4))
        for each in covariances
    ]
    assert -(misfits - 1.4 * crossed + 0.49 * squared + 20 * np.log(2 * np.pi)) / 2 == pytest.approx(by_scipy)


def test_patches_that_last_earn_trust_and_one_night_does_not(lasting, db):
    season_in(db, [0])
    many, one = basis(lasting, 5), basis(db, 0)
    assert (many.trust.share, many.trust.lasting_share) == pytest.approx((1, 1), abs=0.07)
    assert error(many) < 0.08
    assert 0.3 < one.trust.share < 0.5
    assert 0.3 < unevenness(one) / unevenness(many) < 0.5
    assert "follows 6 nights. Nearly all of the pattern lasts" in said(lasting, 5)
    assert "from 1 night. " in (words := said(db, 0))
    assert "One night cannot show" in words


@pytest.mark.parametrize("staying_share", [0, 0.5])
def test_the_share_that_lasts_is_measured(db, staying_share):
    """Some crabs keep to their patches and the rest find new ones. The truth is from all the crabs, in blocks."""
    roaming = SimulatedSeason(SimulatedPond(replace(PATCHY.settings, clusters=12, cluster_sigma_m=3.5), 4), NEW_PATCHES)
    staying = SimulatedSeason(SimulatedPond(roaming.pond.settings, 5), LASTING)
    counts = []

    def mixed(night, crabs_m):
        count = round(staying_share * len(crabs_m))
        crabs_m = np.vstack([staying.next_night()[:count], roaming.next_night()[count:]])
        counts.append(np.histogramdd(crabs_m, (6, 6), [(0, 60), (0, 72)])[0].ravel())
        return crabs_m

    season_in(db, range(10), seen=mixed)
    truth = np.corrcoef(counts)[np.triu_indices(10, 1)].mean()
    assert basis(db, 9).trust.lasting_share == pytest.approx(truth, abs=0.15)


def test_a_murky_night_or_a_short_one_is_no_change_of_pattern(lasting, db):
    shutil.copy(lasting, db)
    season = SimulatedSeason(SimulatedPond(PATCHY.settings, 3), LASTING)
    for _ in range(6):
        season.next_night()
    for night, found, part in [(6, 5, slice(None)), (7, 1, slice(150)), (8, 3, slice(300, None))]:
        store(db, efforts_of(strips.count_along(season.next_night()[::found], TRACK_M, TRACK_M), night)[part])
    found = basis(db, 8)
    assert found.trust.share > 0.9
    assert error(found) < 0.09


def test_halves_that_were_seen_in_different_water_are_fed_alike(db):
    name_pond(db, EVEN)
    season = SimulatedSeason(EVEN, LASTING)
    for night in range(6):
        rows = efforts_of(strips.count_along(season.next_night()[:: 1 + 2 * (night % 2)], TRACK_M, TRACK_M), night)
        store(db, rows[len(rows) // 2 :] if night % 2 else rows[: len(rows) // 2])
    assert unevenness(basis(db, 5)) < 0.03


def test_crabs_that_never_move_are_not_counted_afresh_each_night(db):
    season_in(db, range(10), EVEN, CrabHabits(settled_share=1))
    assert unevenness(basis(db, 9)) < 0.04


def test_patches_that_have_all_moved_are_left_behind(db):
    season = SimulatedSeason(PATCHY, moving := CrabHabits(new_patches_every=6))
    season_in(db, range(8), habits=moving)
    for _ in range(8):
        crabs_m = season.next_night()
    found = basis(db, 7)
    cells = found.history.mesh.locate(crabs_m + (found.history.mesh.centres_m - places_m(found))[0])[0]
    now = np.bincount(cells, minlength=len(found.history.mesh))
    before = PATCHY.density_per_m2(places_m(found))
    assert np.corrcoef(found.forecast.multiples, now)[0, 1] > 0.8 > 0.5 > np.corrcoef(before, now)[0, 1]


def test_a_map_fades_smoothly_unless_it_is_accepted(lasting):
    by_age = [basis(lasting, 5 + days) for days in (0, 1, 7, 8, 60)]
    shares = [unevenness(each) / unevenness(by_age[0]) for each in by_age]
    assert shares == sorted(shares, reverse=True)
    assert (shares[1] > 0.8, shares[2] - shares[3] < 0.05, shares[4] < 0.05) == (True, True, True)
    assert [each.trust.age_days for each in by_age] == [1, 2, 8, 9, 61]
    accepted = basis(lasting, 65, accept_stale=True)
    assert accepted.forecast.multiples == pytest.approx(by_age[0].forecast.multiples)
    assert (accepted.is_stale, basis(lasting, 5, accept_stale=True).is_stale) == (True, False)
    words = said(lasting, 65)
    assert all(part in words for part in ("spread almost evenly", "61 days before this feeding"))


def test_a_night_that_found_nothing_does_not_renew_an_old_map(db):
    season_in(db, [0, 1, 40], seen=lambda night, crabs_m: crabs_m[: 10 if night == 40 else None])
    assert basis(db, 40).trust.share < 0.1


def test_a_small_pond_earns_trust_too(db):
    name_pond(db, pond := SimulatedPond(PondSettings(40, 48, crabs_per_m2=1, cluster_sigma_m=7), 3))
    season, track_m = SimulatedSeason(pond, LASTING), TRACK_M[(pond.size_m > TRACK_M).all(axis=1)]
    for night in range(5):
        rows = efforts_of(strips.count_along(season.next_night(), track_m, track_m), night)
        store(db, [row for row in rows if row.area_m2 < 1.1])
    assert basis(db, 4).trust.share > 0.85


def test_weekly_surveys_earn_a_week(lasting, db):
    season_in(db, range(0, 42, 7))
    assert basis(db, 41).trust.share > 0.7 > 0.5 > basis(lasting, 11).trust.share


def test_the_days_that_are_asked_for_are_all_followed(db):
    season_in(db, range(15))

    def nights(**days):
        return [day.day for day in plan_pond(db, "A", 5, now_s=NEXT_MORNING_S + 14 * DAY_S, **days).trust.nights]

    assert nights() == [*range(4, 16)]
    assert nights(last_day="2026-06-14") == [*range(1, 15)]
    assert nights(first_day="2026-06-02", last_day="2026-06-02") == [2]


def test_a_starter_is_trusted_as_far_as_its_check_says(lasting, db):
    first, *_ = season_in(db, range(6), model=STARTER)

    def share_after(answers):
        with writing(db) as connection:
            for seq, crab in enumerate(answers):
                add_answer(connection, PictureSubject(first, seq, seq), seq, {"crab": crab})
        return unevenness(basis(db, 5)) / unevenness(basis(lasting, 5))

    assert share_after([True] * 29 + [None] * 5) == pytest.approx(0.5)
    assert "Check 30 of its sightings in this pond" in said(db, 5)
    assert share_after([True] * 40) == pytest.approx(1)
    assert share_after([False] * 16) == pytest.approx(0.2)
    assert "60% of the starter model's sightings in this pond were crabs. So the feed leans" in said(db, 5)
    assert "入门模型" in said(db, 5, "zh")


@pytest.mark.parametrize(("lured_share", "dry_run", "pull"), [(0.6, False, 0.6), (0, False, 0), (0.6, True, 0)])
def test_crabs_that_come_to_the_feed_are_no_pattern(db, even_plan, lured_share, dry_run, pull):
    """The east gets three times the west's feed, from the third night on."""
    name_pond(db, EVEN)
    season = SimulatedSeason(EVEN, CrabHabits(lured_share=lured_share))
    for night in range(8):
        store(db, efforts_of(strips.count_along(season.crabs_m, TRACK_M, TRACK_M), night))
        kg = 0.01 * np.where((TRACK_M[:-1, 0] > 30) & (night > 1), 3, 1)
        log_feed(db, even_plan, night, TRACK_M, kg, dry_run)
        across_m = np.linspace(-3.5, 3.5, 8)[:, None, None] * [1, 0]
        season.next_night(((TRACK_M[:-1] + across_m).reshape(-1, 2), np.tile(kg, 8)))
    found = basis(db, 7)
    assert found.trust.pull == pytest.approx(pull, abs=0.15)
    assert (unevenness(found) > 0.08) == dry_run
