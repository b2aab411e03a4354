"""Decoding a live link: NMEA without delay, and MAVLink."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as mav

from crabcore.translation import translate
from firmware_bridge.decoder import LinkDecoder
from firmware_bridge.nmea.live import LiveNmeaReader
from firmware_bridge.nmea.reader import NmeaReader
from firmware_bridge.readings import Attitude, Depth, Fix, FixQuality, Heading, NoFix
from pondsim.receiver import Receiver
from pondsim.trip import Scenario, Trip
from tests.crabmap.chinese import english_in
from tests.support.autopilot import attitude, boot_ms, bursts, clock, fused, heartbeat, packed, raw

START_S, PLACE = 1_790_000_000, (31.62, 119.74)
TRIP = Trip(Scenario(receiver=Receiver(compass=True, sounder=True, dropouts=0), max_duration_s=6))


def readings(decoder, data, arrival_s=0.0):
    return [each.reading for each in decoder.feed(data, arrival_s).readings]


def greeted(**options):
    decoder = LinkDecoder(**options)
    assert readings(decoder, packed(heartbeat(), clock(0, START_S), raw(0, *PLACE))) == []
    return decoder


def test_an_epoch_comes_out_as_it_ends_with_the_time_that_it_began():
    decoder, log = LinkDecoder(), NmeaReader()
    for second, burst in enumerate(TRIP.nmea()):
        received = [
            each
            for at, line in enumerate(burst.splitlines(True))
            for each in decoder.feed(line, second + at / 9).readings
        ]
        expected = log.feed(burst) + log.flush()
        if second > 2:
            assert [each.reading for each in received] == expected
            assert [type(each) for each in expected] == [Fix, Heading, Depth]
            assert {each.arrival_s for each in received} == {second}


def test_real_receivers_give_the_same_places_live(data):
    compared = 0
    for path in sorted((data / "gnss").glob("*.log")):
        content, live, log = path.read_bytes(), LiveNmeaReader(), NmeaReader()
        early = [each.reading for each in live.feed(content, 0) + live.flush() if isinstance(each.reading, Fix)]
        whole = [each for each in log.feed(content) + log.flush() if isinstance(each, Fix)]
        assert [(fix.time_s % 86400, fix.lat) for fix in early] == [
            pytest.approx((fix.time_s % 86400, fix.lat), abs=1e-4) for fix in whole
        ], path.name
        compared += len(whole)
    assert compared > 700


def test_mavlink_gives_place_heading_attitude_depth_and_time():
    sounder = mav.MAVLink_distance_sensor_message(boot_ms(1), 20, 5000, 135, 1, 0, mav.MAV_SENSOR_ROTATION_PITCH_270, 0)
    depth = mav.MAVLink_water_depth_message(boot_ms(1), 0, 1, 0, 0, 0, 0, 0, 0, 1.5, 20)
    data = packed(fused(1, *PLACE, -0.6, 0.8, 320), attitude(1, math.pi / 18, -math.pi / 36), sounder, depth)
    fix, heading, lean, *depths = readings(greeted(), data)
    assert (fix.time_s, fix.lat, fix.lon, fix.quality) == (START_S + 1, *PLACE, FixQuality.STANDALONE)
    assert (fix.speed_m_s, fix.course_deg, fix.hdop, fix.satellites) == pytest.approx((1, 323.13, 0.8, 14), abs=0.01)
    assert heading == Heading(START_S + 1, 320)
    assert lean == Attitude(START_S + 1, pytest.approx(10), pytest.approx(-5))
    assert depths == [Depth(START_S + 1, 1.35), Depth(START_S + 1, 1.5)]


def test_a_sounder_that_looks_elsewhere_or_has_lost_the_bottom_gives_no_depth():
    ahead = mav.MAVLink_distance_sensor_message(boot_ms(1), 20, 5000, 135, 1, 0, 0, 0)
    lost = mav.MAVLink_distance_sensor_message(boot_ms(1), 20, 5000, 0, 1, 0, mav.MAV_SENSOR_ROTATION_PITCH_270, 0)
    unhealthy = mav.MAVLink_water_depth_message(boot_ms(1), 0, 0, 0, 0, 0, 0, 0, 0, 1.5, 20)
    assert readings(greeted(), packed(ahead, lost, unhealthy)) == []


@pytest.mark.parametrize(
    ("receiver", "quality"),
    [
        (raw(2, *PLACE, mav.GPS_FIX_TYPE_RTK_FIXED), FixQuality.RTK_FIXED),
        (raw(2, *PLACE, mav.GPS_FIX_TYPE_2D_FIX), None),
        (raw(2, *PLACE, mav.GPS_FIX_TYPE_NO_GPS), None),
        (raw(0, *PLACE), FixQuality.ESTIMATED),  # the same fix again
        (raw(2, PLACE[0] + 0.0001, PLACE[1]), FixQuality.ESTIMATED),  # 11 m from the filter's
    ],
)
def test_the_filters_place_is_only_as_good_as_the_receivers(receiver, quality):
    (fix,) = readings(greeted(), packed(receiver, fused(2, *PLACE, heading_deg=None)), 2)
    assert fix.quality is quality if quality else isinstance(fix, NoFix)


def test_no_time_is_made_up():
    decoder = greeted()
    assert readings(decoder, packed(fused(-95, *PLACE))) == []  # it has restarted
    assert readings(decoder, packed(mav.MAVLink_system_time_message(0, boot_ms(-94)), fused(-94, *PLACE))) == []
    assert readings(decoder, packed(clock(-93, START_S + 200), fused(-93, *PLACE)))[0].time_s == START_S + 107


def test_another_vehicles_place_is_never_taken():
    other = packed(heartbeat(), clock(1, START_S), raw(1, 31.7, 119.8), fused(1, 31.7, 119.8), system=2)
    station = packed(heartbeat(mav.MAV_TYPE_GCS, mav.MAV_AUTOPILOT_INVALID), fused(1, 31.7, 119.8), system=255)
    own = packed(fused(1, *PLACE))
    for decoder, data in ((greeted(), station), (greeted(system_id=1), other)):
        assert [each.lat for each in readings(decoder, data + own) if isinstance(each, Fix)] == [PLACE[0]]
    unsure = greeted()
    assert readings(unsure, other + own) == []
    assert "autopilots 1 and 2 share the link" in unsure.problem
    assert not english_in(translate(unsure.problem, "zh"))


@pytest.mark.parametrize("sent", [list(TRIP.nmea()), [burst for _, burst in bursts(TRIP)]], ids=["NMEA", "MAVLink"])
@given(
    noise=st.lists(st.binary(max_size=200) | st.sampled_from([b"\xfd\xff", b"\xfe\x09", b"$GNGGA,"]), max_size=4),
    size=st.integers(1, 300),
)
def test_noise_makes_up_no_fix_and_is_recovered_from(sent, noise, size):
    def fixes(data):
        decoder = LinkDecoder()
        found = [each for at in range(0, len(data), size) for each in readings(decoder, data[at : at + size])]
        return [(each.time_s, each.lat, each.lon) for each in found if isinstance(each, Fix)]

    clean, noisy = fixes(b"".join(sent)), fixes(b"".join([sent[0], *noise, *sent[1:]]))
    assert set(noisy) <= set(clean)
    assert noisy[-3:] == clean[-3:] != []
