"""What an ArduPilot boat would send on a simulated trip, packed by pymavlink."""

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mav

BOOTED_S = 100


def packed(*messages, system=1, component=1):
    codec = mav.MAVLink(None, system, component)
    return b"".join(message.pack(codec) for message in messages)


def heartbeat(kind=mav.MAV_TYPE_SURFACE_BOAT, autopilot=mav.MAV_AUTOPILOT_ARDUPILOTMEGA):
    return mav.MAVLink_heartbeat_message(kind, autopilot, 0, 0, mav.MAV_STATE_ACTIVE, 3)


def clock(time_s, start_utc_s):
    return mav.MAVLink_system_time_message(round((start_utc_s + time_s) * 1e6), boot_ms(time_s))


def boot_ms(time_s):
    return round((BOOTED_S + time_s) * 1000)


def raw(time_s, lat, lon, fix_type=mav.GPS_FIX_TYPE_3D_FIX):
    place = round(lat * 1e7), round(lon * 1e7)
    return mav.MAVLink_gps_raw_int_message(boot_ms(time_s) * 1000, fix_type, *place, 0, 80, 120, 100, 0, 14)


def fused(time_s, lat, lon, east_m_s=0, north_m_s=1, heading_deg=0):
    place, velocity = (round(lat * 1e7), round(lon * 1e7)), (round(north_m_s * 100), round(east_m_s * 100))
    heading = 65535 if heading_deg is None else round(heading_deg * 100) % 36000
    return mav.MAVLink_global_position_int_message(boot_ms(time_s), *place, 0, 0, *velocity, 0, heading)


def attitude(time_s, roll_rad, pitch_rad):
    return mav.MAVLink_attitude_message(boot_ms(time_s), roll_rad, pitch_rad, 0, 0, 0, 0)


def bursts(trip, roll_rad=lambda time_s: 0):
    """Five a second, each with its time from the start of the trip."""
    for index in range(int(trip.duration_s * 5) + 1):
        state = trip.boat.at(time_s := index / 5)
        lat, lon = trip.pond.lat_lon(state.antenna_m)
        messages = [] if index % 5 else [heartbeat(), clock(time_s, trip.start_utc_s)]
        messages += [raw(time_s, lat, lon), attitude(time_s, state.roll_rad + roll_rad(time_s), state.pitch_rad)]
        yield time_s, packed(*messages, fused(time_s, lat, lon, *state.velocity_m_s, np.degrees(state.heading_rad)))
