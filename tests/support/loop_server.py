"""A loop's socket with no loop behind it."""

from contextlib import closing, contextmanager

from crabcore.codes import Code
from crabcore.errors import Problem
from crabcore.translation import tr
from edge.ipc.instance_lock import InstanceLock
from edge.ipc.server import RpcServer
from edge.ipc.status import CameraStatus, FeedingStatus, FixStatus, LoopIdentity, LoopStatus

_DARK = Problem(Code.CAMERA_DARK, tr("its picture is black; check its lamp and its lens cap"))
STATUS = LoopStatus(
    uptime_s=90.0,
    time_utc="2026-06-01T12:00:00.000Z",
    survey_id="0123abcd",
    crabs_seen=12,
    area_viewed_m2=8.0,
    fix=FixStatus(lat=31.62, lon=119.74, quality="rtk-fixed", speed_m_s=1.0),
    cameras=[
        CameraStatus(
            name="port",
            fps=5.0,
            counted_fps=4.5,
            delay_s=0.25,
            gap="weed",
            problem=_DARK,
            seen_share=0.5,
            better_height_m=None,
        )
    ],
    model="/models/a.onnx",
    backend="onnxruntime-cpu",
    fallback=tr("TensorRT or pycuda is not installed"),
    recording=None,
    rows_waiting=0,
    feeding=FeedingStatus(
        mode="dry-run",
        state="feeding",
        feeding_id="4567",
        pond="东塘",
        ration_kg=12.0,
        fed_kg=3.0,
        missed_kg={"no-fix": 0.5},
        kg_per_min=1.5,
    ),
    problems={"camera port": _DARK},
    contradictions=[],
)


@contextmanager
def loop_server(folder, status=None, boat="boat", store="crabs.db", config="boat.toml"):
    """It is starting unless it has a `status`."""
    identity = LoopIdentity(boat=boat, store=str(folder / store), config=str(folder / config))
    with closing(InstanceLock(folder / store, folder / config)) as lock, closing(RpcServer(lock, identity)) as server:
        if status:
            server.publish(status)
        yield server
