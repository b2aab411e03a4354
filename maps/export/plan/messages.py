"""All that a farmer reads of a plan or a ration, in English and in Chinese."""

from maps.baiting.plan import UnmappedDay
from maps.export.finding import why_unmapped
from maps.export.messages import LANGUAGES, Translator

_WORDS = {
    "title": ("Baiting plan", "投饵方案"),
    "by_map": ("{kg} kg for {pond}, shared by the map of {days}.", "{pond}投饵 {kg} 公斤，按 {days} 的密度图分配。"),
    "evenly": ("{kg} kg for {pond}, spread evenly.", "{pond}投饵 {kg} 公斤，均匀投撒。"),
    "was_fed": (
        "{fed} of the {kg} kg planned for {pond} was commanded.",
        "{pond}计划投饵 {kg} 公斤，已下达投饵指令 {fed} 公斤。",
    ),
    "was_dry": (
        "A dry run: {fed} of the {kg} kg planned for {pond} would have been fed.",
        "空跑演练：{pond}计划投饵 {kg} 公斤，模拟投出 {fed} 公斤。",
    ),
    "when": ("Fed, in UTC", "投饵时间（UTC）"),
    "missed": ("Planned and not commanded", "计划内未投出"),
    "kg": ("{kg} kg", "{kg} 公斤"),
    "g_per_m2": ("Feed, in g per m²", "每平方米投饵量（克）"),
    "doses": ("{mean} on average, from {low} to {high}", "平均 {mean}，最少 {low}，最多 {high}"),
    "fed_water": ("Water that is fed", "投饵水面"),
    "share_of": ("{share} of {mu} mu", "全塘 {mu} 亩的 {share}"),
    "surveyed": ("Water that the map covers", "已调查水面"),
    "route": ("Route", "航线"),
    "route_is": ("{metres} m, about {minutes} min under way", "{metres} 米，航行约 {minutes} 分钟"),
    "speed": ("Speed", "航速"),
    "m_s": ("{speed} m/s", "每秒 {speed} 米"),
    "feeder": ("Feeder", "投饵机"),
    "rates": (
        "up to {rate} kg a minute; pulsed on {share} of the lanes",
        "最高每分钟 {rate} 公斤，{share} 的航段间歇投饵",
    ),
    "hopper": ("Hopper", "料箱"),
    "one_load": ("{kg} kg, in one load", "一次装料 {kg} 公斤"),
    "loads": ("{count} loads, of {kg} kg", "分 {count} 次装料，依次为 {kg} 公斤"),
    "dock": ("Start, refill and end", "起点、加料点和终点"),
    "mission": ("Mission items", "航点任务条数"),
    "items": ("{count}, of the autopilot's {limit}", "{count}（自驾仪上限 {limit}）"),
    "too_many_items": ("{count}: too many for the autopilot's {limit}", "{count}，超出自驾仪上限 {limit}"),
    "planned": ("Planned", "计划"),
    "commanded": ("Commanded", "实际指令"),
    "dry_run": ("Dry run", "空跑演练"),
    "feeding": ("Feeding", "投饵航段"),
    "transit": ("Not feeding", "空驶航段"),
    "not_fed": ("No feed", "未投饵水面"),
    "about_stale": (
        "The map was stale when this plan was made, and the crabs may have moved.",
        "制定方案时密度图已过期，螃蟹可能已经移动。",
    ),
    "about_map": (
        "Weedy and unsurveyed water gets the mean. No fed water gets less than {floor} or more than {cap} times it.",
        "水草区和未调查水面按平均量投饵。投饵水面的投饵量在平均量的 {floor} 至 {cap} 倍之间。",
    ),
    "about_even": (
        "With the cameras on, this trip also surveys the pond, and the next plan can follow its map.",
        "开启摄像头后，本次航行同时完成调查，下次即可按密度图投饵。",
    ),
    "about_unfed": (
        "The boat cannot throw to {share} of the water, and the whole ration goes on the rest.",
        "有 {share} 的水面船无法投到，全部饵料都投在其余水面。",
    ),
    "about_dock": (
        "Bring the boat to the start by hand: the autopilot goes there in a straight line.",
        "请先手动把船开到起点：自驾仪会沿直线驶向起点，不会绕开障碍。",
    ),
    "about_commands": (
        "This is what the feeder was told. Nothing weighs the feed, so a jam or an empty hopper does not show.",
        "图中是下达给投饵机的指令。饵料未经称重，堵料或料箱已空不会显示出来。",
    ),
    "biomass": ("{stock} crabs x {weight} g = {kg} kg of crabs", "{stock} 只 × {weight} 克 = 存塘 {kg} 公斤"),
    "table_cell": (
        "The table gives {percent}% at {water} C and {weight} g",
        "查表：水温 {water}℃、体重 {weight} 克为 {percent}%",
    ),
    "between": (
        "In proportion between those, {percent}% at {water} C and {weight} g",
        "按比例插值：水温 {water}℃、体重 {weight} 克为 {percent}%",
    ),
    "ration": ("{biomass} kg x {percent}% = {kg} kg a day", "{biomass} 公斤 × {percent}% = 每天 {kg} 公斤"),
    "about_ration": (
        "The built-in table is a rough guide. Check what is left uneaten, and correct the table to suit your feed.",
        "内置投饵率表仅供参考。请检查残饵，并按所用饵料修改该表。",
    ),
}


class PlanTranslator(Translator):
    """The map's words too."""

    def __init__(self, language: str) -> None:
        super().__init__(language)
        self.all |= {key: texts[LANGUAGES.index(language)] for key, texts in _WORDS.items()}


def about_unmapped(unmapped: UnmappedDay | None, say: Translator) -> list[str]:
    """Why a plan could not follow the latest survey day, if it could not."""
    if not unmapped:
        return []
    return [say.joined([say("too_little", days=unmapped.day), *why_unmapped(unmapped.cause, say)])]
