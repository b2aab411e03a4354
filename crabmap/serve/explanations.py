"""The doctor's findings and the commands' refusals, in a farmer's words."""

import re
from dataclasses import dataclass

from crabcore.problems import Code, ProblemError
from crabcore.text import without_passwords
from edge.feeding.preflight.rules import RULES
from maps.export.messages import LANGUAGES, Translator

_CABLE = ("Check its cable and power.", "请检查连线和电源。")
_SKY = ("Give the antenna a clear view of the sky, and wait a minute.", "请让天线上方没有遮挡，再等一分钟。")
_INSTALLER = ("Ask whoever set up the boat.", "请联系安装人员。")
_RESTART = ("Switch the boat off and on.", "请将船断电后重新开机。")
_WAIT = ("Wait a moment.", "请稍等。")
_NOTHING = ("", "")

FINDINGS = {
    Code.CAMERA_UNSET: ("It has not been set up.", "尚未设置。", _INSTALLER),
    Code.CAMERA_CONNECTING: ("It is connecting.", "正在连接。", _WAIT),
    Code.CAMERA_MISSING: ("It is not plugged in.", "没有接上。", _CABLE),
    Code.CAMERA_FORBIDDEN: ("The boat is not allowed to use it.", "没有使用权限。", _INSTALLER),
    Code.CAMERA_PASSWORD: ("It refuses the password in the settings.", "设置中的密码不对。", _INSTALLER),
    Code.CAMERA_ADDRESS: ("It does not answer at its address.", "连不上它的地址。", _CABLE),
    Code.CAMERA_GSTREAMER: ("Software that it needs is missing.", "缺少所需的软件。", _INSTALLER),
    Code.CAMERA_CLOSED: ("It does not start.", "无法打开。", _CABLE),
    Code.CAMERA_LOST: ("It was disconnected.", "连接已断开。", _CABLE),
    Code.CAMERA_STALLED: ("It sends no new pictures.", "没有新的画面。", _CABLE),
    Code.CAMERA_FROZEN: ("Its picture is frozen.", "画面卡住了。", _RESTART),
    Code.CAMERA_DARK: (
        "Its picture is black. Check the lamp and the lens.",
        "画面全黑，请检查补光灯和镜头。",
        _NOTHING,
    ),
    Code.CAMERA_DAEMON: ("The camera service is stuck.", "摄像头服务卡住了。", _RESTART),
    Code.CAMERA_SLOW: ("It sends too few pictures. Check the lamp.", "画面太少，请检查补光灯。", _NOTHING),
    Code.CAMERA_HIGH: ("Crabs are too small in the picture to count.", "螃蟹在画面中太小，无法计数。", _NOTHING),
    Code.WATER_MURKY: ("The water is too murky to count from this height.", "水太浑，在这个高度无法计数。", _NOTHING),
    Code.WATER_DARK: (
        "The bottom is too dark or too bright to count. Check the lamp and the lens.",
        "池底过暗或过亮，无法计数。请检查补光灯和镜头。",
        _NOTHING,
    ),
    Code.PORT_UNSET: ("It has not been set up.", "尚未设置。", _INSTALLER),
    Code.PORT_MISSING: ("It is not plugged in.", "没有接上。", _CABLE),
    Code.PORT_FORBIDDEN: ("The boat is not allowed to use it.", "没有使用权限。", _INSTALLER),
    Code.PORT_BUSY: ("Another program is using it.", "被其他程序占用。", _RESTART),
    Code.PORT_DRIVER: ("The boat has no driver for its USB adapter.", "缺少 USB 转串口的驱动。", _INSTALLER),
    Code.PORT_LOST: ("It was disconnected.", "连接已断开。", _CABLE),
    Code.LINK_SILENT: ("The receiver sends nothing.", "定位设备没有数据。", _CABLE),
    Code.LINK_BAUD: ("The receiver cannot be understood.", "定位数据是乱码。", _INSTALLER),
    Code.AUTOPILOT_RIVALS: ("More than one autopilot is heard.", "收到了不止一个自驾仪的信号。", _INSTALLER),
    Code.AUTOPILOT_SILENT: ("The autopilot sends no position.", "自驾仪没有发来位置。", _CABLE),
    Code.FIX_NONE: ("No satellites have been found yet.", "还没有搜到卫星。", _SKY),
    Code.FIX_UNDATED: ("The receiver sends no date.", "定位设备没有发来日期。", _INSTALLER),
    Code.FIX_RECKONED: ("The position is only a guess.", "位置只是推算的。", _SKY),
    Code.FIX_POOR: ("The position is too rough.", "定位精度太差。", _SKY),
    Code.FIX_LATE: ("Positions arrive late.", "定位数据有延迟。", _INSTALLER),
    Code.FIX_SELDOM: ("Positions come too seldom.", "定位更新太慢。", _INSTALLER),
    Code.CLOCK_UNKNOWN: ("It comes from the satellites, with the position.", "定位成功后会自动对时。", _NOTHING),
    Code.MODEL_STARTER: (
        "The boat has the starter model, which has never seen a real pond. Check the count before you trust it.",
        "船上用的是入门模型，它没有见过真实的蟹塘。请先核对计数再使用。",
        _NOTHING,
    ),
    Code.MODEL_UNUSABLE: ("It cannot be loaded.", "无法加载。", _INSTALLER),
    Code.MODEL_EARLIER: ("It is damaged, so an earlier one is in use.", "已损坏，正在使用较早的模型。", _INSTALLER),
    Code.BACKEND_CPU: ("The fast processor is not in use.", "没有用上加速芯片。", _INSTALLER),
    Code.DETECTOR_FAILED: ("It fails to search the pictures.", "识别出错。", _RESTART),
    Code.DETECTOR_SLOW: ("It cannot keep up. Drive slowly.", "识别跟不上，请慢速行驶。", _INSTALLER),
    Code.DISK_UNUSABLE: ("It is full, or cannot be written to.", "已满或无法写入。", _INSTALLER),
    Code.STORE_UNAVAILABLE: (
        "Counts are not being saved. Do not switch off.",
        "计数没有保存，请不要断电。",
        _INSTALLER,
    ),
    Code.RECORDING_FAILED: ("Video is not being saved.", "录像没有保存。", _INSTALLER),
    Code.FEEDER_UNCALIBRATED: ("It has not been calibrated.", "尚未标定。", _INSTALLER),
    Code.FEEDER_SILENT: ("It does not answer.", "没有回应。", _CABLE),
    Code.FEEDER_REFUSES: ("It refuses commands.", "不接受指令。", _INSTALLER),
    Code.FEEDER_CHECKING: ("Its safety is being checked.", "正在做安全检查。", _WAIT),
    Code.FEEDER_UNSAFE: ("It could stick on, so it is not used.", "可能关不掉，因此已停用。", _INSTALLER),
    Code.FEEDER_STUCK: ("It has not stopped. Cut its power now.", "没有停下，请立即切断它的电源。", _NOTHING),
    Code.PLAN_UNUSABLE: ("The boat cannot use the plan. Make it again.", "船无法使用这个方案，请重新生成。", _NOTHING),
    Code.RATION_UNKEPT: (
        "The feed given cannot be recorded, so feeding has stopped.",
        "无法记录投饵量，已停止投饵。",
        _INSTALLER,
    ),
    Code.FEED_MISSED: (
        "Some feed was missed. When the boat has finished, give the rest under Feed.",
        "有一部分饵料漏投。船走完后，可在“投饵”页补投。",
        _NOTHING,
    ),
    Code.AUTOPILOT_PARAMETER: ("A setting of the autopilot is unsafe.", "自驾仪有一项参数不安全。", _INSTALLER),
    Code.FENCE_UNSENT: ("The autopilot takes no fence.", "自驾仪无法接收电子围栏。", _INSTALLER),
    Code.PLAN_DROPPED: (
        "Feeding was stopped meanwhile. Do not start the boat.",
        "投饵已被停止，请不要开船。",
        _NOTHING,
    ),
    Code.UPLOAD_FAILED: ("The autopilot did not take the route.", "航线没有传到自驾仪。", _CABLE),
} | {rule.code: (*rule.words, _NOTHING) for rule in RULES}

REFUSALS = {
    r"already a pond named": ("A pond has that name already.", "已有同名的池塘。"),
    r"pond's name must be": ("A pond needs a name of at most 60 characters.", "池塘名称须为 1 至 60 个字。"),
    r"there is no pond named": ("There is no such pond.", "没有这个池塘。"),
    r"give the boundary as a file": ("Choose a lap or a file.", "请选择一次绕塘航行或一个文件。"),
    r"is not a boundary": ("That kind of file cannot be a boundary.", "这种文件不能用作边界。"),
    r"larger than the limit of 10 MB": ("The file is larger than 10 MB.", "文件超过 10 MB。"),
    r"seem to be GCJ-02": (
        "Its points seem to come from Amap or Tencent. Say so under “More”.",
        "这些坐标像是来自高德或腾讯地图，请在“更多”中选择。",
    ),
    r"seem not to be GCJ-02|cannot be GCJ-02": (
        "Its points do not seem to come from Amap or Tencent. Choose GPS under “More”.",
        "这些坐标不像来自高德或腾讯地图，请在“更多”中选择 GPS。",
    ),
    r"longitude are swapped": ("Latitude and longitude are swapped.", "经度和纬度写反了。"),
    r"outline crosses itself": (
        "The outline crosses itself. List the corners in order.",
        "边界有交叉，请按顺序列出各角点。",
    ),
    r"not (a|one) lap|finish the lap": (
        "That trip is not one lap. Drive once round the bank, and back past the start.",
        "这个航次不是绕塘一圈。请沿岸行驶一圈，并驶过起点。",
    ),
    r"choose one of its": (
        "The file has several ponds. Name one under “More”.",
        "文件中有多个池塘，请在“更多”中指定一个。",
    ),
    r"distance from the bank must": ("The distance from the bank must be 0 to 20 m.", "离岸距离须为 0 至 20 米。"),
    r"no survey has entered": ("The boat has not been in this pond yet.", "船还没有调查过这个池塘。"),
    r"is not a number": ("Enter a number such as 12.5.", "请输入数字，例如 12.5。"),
    r"ration must be more than": ("The ration must be more than 0 kg.", "投饵量须大于 0 公斤。"),
    r"too little to spread": ("That is too little to spread over this pond.", "投饵量太少，无法撒遍全塘。"),
    r"kg .*would take|loads of": ("That is too much for one feeding.", "投饵量太多，一次投不完。"),
    r"no room for the boat|from every bank|can feed only": (
        "The boat cannot get round this pond. Check its boundary.",
        "船无法走遍这个池塘，请检查边界。",
    ),
    r"no room to wait": (
        "The boat has no room to wait for a refill. Feed one hopper at a time.",
        "没有足够的水面供船等待加料，请每次只投一料箱。",
    ),
    r"has no rest|nothing is left of": ("Nothing is left to give.", "没有需要补投的饵料。"),
    r"this needs \w+; in crabmap": (
        "The boat lacks the software for that kind of file. Use another kind.",
        "船上缺少处理这种文件的软件，请改用其他格式。",
    ),
    r"the mission needs": ("The route is too long for the autopilot.", "航线太长，自驾仪存不下。"),
    r"no longer held": ("That plan is no longer held. Make it again.", "这个方案已失效，请重新生成。"),
    r"the stock is the number": ("Enter how many crabs the pond holds.", "请输入塘中螃蟹的只数。"),
    r"the mean weight is of": ("Enter the weight of one crab, in grams.", "请输入一只螃蟹的重量（克）。"),
    r"the table is for water": ("The table has no rate for that temperature.", "投饵率表中没有这个水温。"),
    r"is just starting": ("The boat is starting. Try again in a moment.", "船正在启动，请稍后再试。"),
    r"no answers yet": ("No check has been done yet.", "还没有做过核对。"),
    r"no font on this": ("This computer has no Chinese font. Save the web page.", "本机没有中文字体，请改存网页。"),
    r"there is no store|holds no survey": ("There is no trip yet.", "还没有航次。"),
    r"as a store|No space left": ("The storage is busy or full. Try again.", "存储正忙或已满，请重试。"),
}
"""By a piece of the command line's message. Any other is shown in English, under a general sentence."""


@dataclass(frozen=True)
class Explanation:
    text: str
    detail: str = ""
    """The command line's own words, for whoever is asked to help."""


def explain_problem(code: Code, detail: str, say: Translator) -> Explanation:
    *states, remedies = FINDINGS[code]
    index = LANGUAGES.index(say.language)
    return Explanation((" ", "")[index].join([str(states[index]), remedies[index]]).strip(), without_passwords(detail))


def explain_error(error: Exception, say: Translator, otherwise: str = "failed") -> Explanation:
    if isinstance(error, ProblemError):
        return explain_problem(error.problem.code, str(error), say)
    texts = next((texts for pattern, texts in REFUSALS.items() if re.search(pattern, str(error))), None)
    return Explanation(texts[LANGUAGES.index(say.language)] if texts else say(otherwise), without_passwords(str(error)))


def part_name(part: str, say: Translator) -> str:
    kind, _, camera = part.partition(" ")
    if kind in ("camera", "water") and camera:
        return say({"water": "view_of_camera"}.get(kind, kind), name=camera)
    return say.all.get(f"part {part}", part)
