"""All that a farmer reads, in English and in Chinese."""

from collections.abc import Iterable, Mapping
from typing import Any

from maps.export.gap_messages import CAUSE_WORDS

LANGUAGES = ("en", "zh")

_WORDS = {
    "title": ("Crab map", "蟹塘密度图"),
    "range": ("{estimate} ({low} to {high})", "{estimate}（{low} 至 {high}）"),
    "total": ("About {total} visible crabs in {where}, {pattern}.", "{where}约有可见螃蟹 {total}只，{pattern}。"),
    "none_seen": (
        "No crab was seen in {where}; there may be up to {high} visible.",
        "{where}未发现螃蟹，可见螃蟹最多约 {high} 只。",
    ),
    "part_of": ("the surveyed {share} of {pond}", "{pond}已调查的 {share} 水面"),
    "gathered": ("gathered in hot spots", "有明显聚集区"),
    "not_gathered": ("with no clear hot spot", "未见明显聚集区"),
    "plain": ("{density} visible crabs per m² where the boat looked.", "船所经之处每平方米有可见螃蟹 {density} 只。"),
    "no_survey": ("There is no survey to map.", "没有可用的调查数据。"),
    "no_effort": ("No clear bottom was seen on {days}, so there is no map.", "{days} 未看清池底，无法成图。"),
    "too_little": ("Too little bottom was seen on {days} for a map.", "{days} 看清的池底太少，无法成图。"),
    "main_cause": ("Main cause: {cause}. {remedy}", "主要原因：{cause}。{remedy}"),
    "not_zero": ("This does not mean that there are no crabs.", "这不表示池中没有螃蟹。"),
    "last_effort": ("The last survey day with clear bottom is {day}.", "最近一次看清池底的调查日是 {day}。"),
    "days": ("{first} to {last}", "{first} 至 {last}"),
    "pond": ("Pond", "池塘"),
    "pond_area": ("{name}, {mu} mu", "{name}，{mu} 亩"),
    "survey_day": ("Survey day, noon to noon", "调查日（正午至次日正午）"),
    "trips": ("{days}; trips: {count}", "{days}，共 {count} 航次"),
    "per_mu": ("Visible crabs per mu", "每亩可见螃蟹（只）"),
    "per_m2": ("Visible crabs per m²", "每平方米可见螃蟹（只）"),
    "stock": ("Stock in that water, if {share} are visible", "该水面存塘量（按可见比例 {share}）"),
    "seen": ("Counted", "实际计数"),
    "seen_on": ("{crabs} on {area} m²", "{area} 平方米上 {crabs} 只"),
    "how_seen": ("How well the bottom was seen", "池底看清程度"),
    "seen_of": ("{share} of the {area} m² passed over", "经过的 {area} 平方米池底中看清 {share}"),
    "seen_unknown": ("Not recorded by the older crabmap", "旧版本未记录"),
    "counted_by": ("Counted by", "计数模型"),
    "is_starter": ("{model}, the starter model", "{model}，入门模型"),
    "not_starter": ("{model}, not a starter", "{model}，非入门模型"),
    "more_models": ("{count} more", "另外 {count} 个"),
    "row": ("{label}: {value}", "{label}：{value}"),
    "sentence": ("{text}.", "{text}。"),
    "rests_on": ("Rests on", "估计依据"),
    "shares": (
        "{viewed} of the bottom seen; {surveyed} of the pond surveyed",
        "看清池底 {viewed}，已调查水面 {surveyed}",
    ),
    "since": ("Change since {day}", "与 {day} 相比"),
    "rose": ("Up by {crabs}", "增加 {crabs}只"),
    "fell": ("Down by {crabs}", "减少 {crabs}只"),
    "steady": ("No clear change: {crabs}", "无明显变化：{crabs}只"),
    "shared": ("{change}, in the {share} surveyed both times", "{change}（两次均调查的 {share} 水面）"),
    "about_ranges": (
        "Figures in brackets are 95% ranges. They do not allow for crabs that the detector misses or invents.",
        "括号内为 95% 置信区间，未计入识别的漏检和误检。",
    ),
    "about_chance": (
        "Figures in brackets are 95% ranges. They allow for the estimated chance of finding a crab, "
        "and not for false crabs.",
        "括号内为 95% 置信区间，已按估计的发现概率计入漏检，未计入误检。",
    ),
    "about_mixed": (
        "Some trips were counted by an older crabmap, with no allowance for murk, and may read low beside the rest.",
        "部分航次由旧版本计数，未考虑水体浑浊，与其余航次相比可能偏低。",
    ),
    "about_checked": (
        "Figures in brackets are 95% ranges. They allow for the misses and false crabs that the field check found.",
        "括号内为 95% 置信区间，已计入人工核对发现的漏检和误检。",
    ),
    "about_as_counted": (
        "Days are compared without the field check's correction.",
        "各日之间的比较未计入人工核对的校正。",
    ),
    "field_check": ("Field check", "人工核对"),
    "not_checked": ("Not checked", "未核对"),
    "check_begun": (
        "Not checked: too few answers so far, or not from every trip",
        "未核对：回答还不够，或未覆盖每个航次",
    ),
    "checked": (
        "Checked on {sightings} sightings and {stretches} stretches, and corrected",
        "已核对 {sightings} 个目标和 {stretches} 段池底，并已校正",
    ),
    "precision": ("Sightings that are crabs", "计数中确是螃蟹的比例"),
    "recall": ("Visible crabs that were counted", "可见螃蟹被计入的比例"),
    "stated_chance": ("Share that the map had expected", "核对前估计的计入比例"),
    "factor": ("The map is multiplied by", "密度图校正倍数"),
    "about_hiding": (
        "Crabs hide in weed and mud, so the stock is higher than the visible count. Hatched water may hold many.",
        "螃蟹会藏在水草和泥中，存塘量高于可见数量。斜线区域未调查，不表示没有螃蟹。",
    ),
    "about_plain": (
        "No pond is chosen, so there is no total, and each square shows only its own strip. Trust groups of squares.",
        "未指定池塘，因此没有总数，每个方格只反映船经过的窄条，请结合相邻方格判断。",
    ),
    "density": ("Density", "密度"),
    "certainty": ("Certainty", "可信度"),
    "visibility": ("Seen", "看清程度"),
    "change": ("Change", "变化"),
    "track": ("Track", "航迹"),
    "gaps": ("Gaps", "盲区"),
    "sightings": ("Crabs", "螃蟹"),
    "not_surveyed": ("Not surveyed", "未调查"),
    "hot": ("Hot spot", "聚集区"),
    "no_go": ("No-go zone", "禁行区"),
    "good": ("Good: within ×1.5", "高：误差 1.5 倍以内"),
    "fair": ("Fair: within ×2.5", "中：误差 2.5 倍以内"),
    "poor": ("Poor", "低"),
    "seen_well": ("Well: 70% or more", "好：70% 以上"),
    "seen_partly": ("Partly: 40 to 70%", "一般：40% 至 70%"),
    "seen_poorly": ("Poorly: 10 to 40%", "差：10% 至 40%"),
    "seen_hardly": ("Hardly: under 10%", "看不清：不足 10%"),
    "not_passed": ("Unknown", "未经过或未记录"),
    "more": ("Clearly more", "明显增多"),
    "fewer": ("Clearly fewer", "明显减少"),
    "same": ("Within the noise", "无明显变化"),
    "with_picture": ("Crab with a picture", "螃蟹（有照片）"),
    "without_picture": ("Crab", "螃蟹"),
    "thinned": (
        "Only the latest part of the track, gaps and crabs is drawn.",
        "图中只画出最近的部分航迹、盲区和螃蟹。",
    ),
    "confidence": ("Confidence", "置信度"),
    "north": ("N", "北"),
    "metres": ("{length} m", "{length} 米"),
    "trend": ("Visible crabs per m², by survey day", "各调查日每平方米可见螃蟹（只）"),
    "about_trend": (
        "Lines are 95% ranges. Hollow points cover under 80% of the pond.",
        "竖线为 95% 置信区间。空心点的调查水面不足 80%。",
    ),
    "shells": ("Shell width in cm, estimated from leg span", "壳宽（厘米，按步足跨度估算）"),
    "lost_time": ("Time that could not be counted", "未能计数的时间"),
    "seconds": ("{seconds} camera-seconds", "{seconds} 秒（各相机合计）"),
} | CAUSE_WORDS


class Translator:
    def __init__(self, language: str, more: Mapping[str, tuple[str, str]] | None = None) -> None:
        self.language = language
        self.all = {key: texts[LANGUAGES.index(language)] for key, texts in {**_WORDS, **(more or {})}.items()}

    def __call__(self, key: str, **values: Any) -> str:
        return self.all[key].format(**values)

    def joined(self, sentences: Iterable[str]) -> str:
        return ("" if self.language == "zh" else " ").join(sentences)
