"""Why time gave no effort, and what to do about it, in English and in Chinese."""

from maps.density.density_map import SHORT_TRIP
from maps.records import GapCause

_RECEIVER = ("Check the receiver's cable and power.", "请检查定位设备的连线和电源。")
_CAMERA = ("Check the camera's cable and power.", "请检查摄像头的连线和电源。")

_CAUSES = {
    GapCause.NO_FIX: (
        ("No usable fix", "无有效定位"),
        ("Give the antenna a clear view of the sky, and wait for a fix.", "请让天线上方没有遮挡，定位成功后再出发。"),
    ),
    GapCause.NO_FRAMES: (("No frames", "无画面"), _CAMERA),
    GapCause.NO_LINK: (("Receiver unplugged or silent", "定位设备断开或无数据"), _RECEIVER),
    GapCause.GARBLED_LINK: (
        ("Garbage from the receiver", "定位数据乱码"),
        ("Check the receiver's cable and baud rate.", "请检查定位设备的连线和波特率。"),
    ),
    GapCause.NO_CAMERA: (("Camera disconnected", "摄像头断开"), _CAMERA),
    GapCause.SLOW_DETECTOR: (
        ("Detector too slow", "识别速度过慢"),
        ("Drive more slowly, or replay the recording.", "请放慢船速，或用录像重新计数。"),
    ),
    GapCause.FAILED_DETECTOR: (
        ("Detector failed", "识别出错"),
        ("Switch the boat off and on, or replay the recording.", "请将船断电后重新开机，或用录像重新计数。"),
    ),
    GapCause.NO_STORE: (
        ("Store full or locked", "存储已满或被占用"),
        ("Make room on the boat's disk.", "请清理船上的存储空间。"),
    ),
    GapCause.HEELED: (
        ("Boat heeled or lifted", "船体倾斜或被抬起"),
        ("Balance the load, and survey in calm water.", "请把船配平，并在风浪小时调查。"),
    ),
    GapCause.STUCK_CAMERA: (("Stuck camera", "画面卡住"), ("Switch the boat off and on.", "请将船断电后重新开机。")),
    GapCause.STUCK_RECEIVER: (
        ("Stuck receiver or slow drift", "定位卡住或缓慢漂移"),
        ("Keep the boat under way, and check the receiver.", "请让船保持航行，并检查定位设备。"),
    ),
    GapCause.NO_BOTTOM: (
        ("No bottom in view", "看不到池底"),
        (
            "Put the camera under water, facing the bottom and clear of bubbles.",
            "请让摄像头没入水中、朝向池底并避开气泡。",
        ),
    ),
    GapCause.DARK: (
        ("Darkness or glare", "过暗或反光"),
        ("Check the lamps and their aim, and clean the lens.", "请检查补光灯及其照射方向，并擦净镜头。"),
    ),
    GapCause.MURKY: (
        ("Silt or blur", "浑浊或模糊"),
        (
            "Lower the camera, clean its lens, or wait for clearer water.",
            "请放低摄像头、擦净镜头，或等水变清后再调查。",
        ),
    ),
    GapCause.WEED: (
        ("Weed", "水草遮挡"),
        ("Drive over the open bottom between the weed beds.", "请沿水草之间的空白池底行驶。"),
    ),
    GapCause.TOO_SMALL: (
        ("Crabs too small in the picture", "螃蟹在画面中太小"),
        ("Lower the camera, or fit a narrower lens.", "请放低摄像头，或换用视角更窄的镜头。"),
    ),
    GapCause.CARRIED: (
        ("Boat carried", "船被搬运"),
        ("Only a boat that is afloat is counted.", "船在水中航行时才会计数。"),
    ),
}
_NAMED = {cause.value: texts for cause, texts in _CAUSES.items()} | {
    SHORT_TRIP: (("Trip too short", "航程太短"), ("Drive lanes across the pond.", "请在塘中来回多走几趟。"))
}

CAUSE_WORDS = {cause: name for cause, (name, _) in _NAMED.items()} | {
    f"remedy {cause}": remedy for cause, (_, remedy) in _NAMED.items()
}
