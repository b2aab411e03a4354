"""A report as a PDF: the totals and the map, what needs attention, the table, and each pond's charts."""

from pathlib import Path

import numpy as np

from crabcore.translation import Translator
from maps.export.farm_layout import WIDTH_PX
from maps.export.fonts import families_for
from maps.export.palette import COLOURS
from maps.export.report import wording
from maps.export.report.charts import CHART_SIZE, pond_charts
from maps.export.report.farm_sketch import attention_mark, farm_sketch
from maps.export.report.marks import DrawnLabel, DrawnLines
from maps.export.report.messages import report_translator
from maps.export.report.sheets import FOOT, LEFT, LINE_HEIGHT, RIGHT, TOP, SheetStack, pdf_sheets
from maps.export.trimmed_fonts import with_trimmed_first
from maps.farm.report import FarmReport

_INK = COLOURS["ink"]
_QUIET = "#55626b"
_MAP_WIDTH = 310
_TEXT_RIGHT = RIGHT - _MAP_WIDTH - 24
_BODY, _CELL, _NOTE, _SMALL = 9.5, 8.0, 7.5, 6.3
_MARK_WIDTH = 13
_MOST_NAME_WIDTH = 105
_GUTTER = 6


def write_pdf(report: FarmReport, path: Path, language: str | None) -> None:
    say = report_translator(language)
    names = "".join(pond.name for pond in report.ponds)
    sentences = [text for *_, text in wording.attention(report, say)]
    sentences += [wording.remarks(pond, say) for pond in report.ponds]
    # A symbol in one pond's name that no font has is drawn as a box, and does not cost the farm its report.
    letters = [letter for letter in names + "".join(sentences) if letter.isalnum()]
    families = families_for("".join([*say.all.values(), *letters]), names + "".join(sentences))
    title = say("row", label=say("title"), value=wording.headline(report, say))
    with pdf_sheets(path, with_trimmed_first(families), title, say) as stack:
        _summary(stack, report, say)
        _table(stack, report, say)
        _charts(stack, report, say)


def _heading(stack: SheetStack, text: str, room: float) -> None:
    """`room` is what must fit under it on the same sheet."""
    stack.y += 8
    stack.make_room(20 + room)
    stack.write(text, 12)


def _height_of(stack: SheetStack, note: str) -> float:
    return LINE_HEIGHT * _NOTE * len(stack.wrapped(note, _NOTE, RIGHT - LEFT))


def _rule(stack: SheetStack, right: float = RIGHT, colour: str = "#d3dade") -> None:
    stack.add(DrawnLines([np.array([[LEFT, stack.y], [right, stack.y]])], stroke=colour, width=0.5))


def _summary(stack: SheetStack, report: FarmReport, say: Translator) -> None:
    sketch, height_px = farm_sketch(report, say)
    scale = min(_MAP_WIDTH / WIDTH_PX, (FOOT - TOP) / height_px)
    stack.place(sketch, RIGHT - scale * WIDTH_PX, TOP, scale)
    stack.write(say("title"), _BODY, colour=_QUIET)
    stack.write(wording.headline(report, say), 16, right=_TEXT_RIGHT)
    if report.period.ends_with_data:
        stack.write(say("ends_with_data"), _BODY, colour=_QUIET)

    _heading(stack, say("totals"), 0)
    for label, value, covers in wording.totals(report, say):
        y = stack.y + 11
        stack.add(DrawnLabel(LEFT, y, label, _BODY), DrawnLabel(LEFT + 130, y, value, _BODY, colour=_INK))
        stack.add(DrawnLabel(_TEXT_RIGHT, y, covers, _CELL, "end"))
        stack.y += 15.5
        _rule(stack, _TEXT_RIGHT)

    _heading(stack, say("attention", day=report.period.last_day), 0)
    for urgent, names, text in wording.attention(report, say):
        stack.make_room(2 * LINE_HEIGHT * _BODY)
        stack.add(attention_mark(LEFT + 4.5, stack.y + 6, urgent))
        right = _TEXT_RIGHT if len(stack.sheets) == 1 else RIGHT
        stack.write(say("row", label=names, value=text), _BODY, LEFT + _MARK_WIDTH, right)
    if not report.attention:
        stack.write(say("no_attention"), _BODY)
    if len(stack.sheets) == 1:
        stack.y = max(stack.y, TOP + scale * height_px)


def _table(stack: SheetStack, report: FarmReport, say: Translator) -> None:
    rows = [wording.cells(pond, say) for pond in report.ponds]
    titles = [say(column.name) for column in wording.COLUMNS]
    units = [say(column.unit) if column.unit else "" for column in wording.COLUMNS]
    name_width = min(max(stack.width_of(pond.name, _CELL) for pond in report.ponds) + 1, _MOST_NAME_WIDTH)
    left = LEFT + _MARK_WIDTH + max(name_width, 24)
    widths = np.array([_column_width(stack, title, [row[index] for row in rows]) for index, title in enumerate(titles)])
    # Long names and large figures together make the text smaller, and never run into each other.
    shrink = min((RIGHT - left) / widths.sum(), 1)
    widths = widths * shrink + (RIGHT - left - shrink * widths.sum()) / len(widths)
    rights = (left + np.cumsum(widths)).tolist()
    cell, small = shrink * _CELL, shrink * _SMALL
    heads = [
        stack.wrapped(title, small, width - shrink * _GUTTER + 0.1) for title, width in zip(titles, widths, strict=True)
    ]
    head_height = LINE_HEIGHT * small * (max(map(len, heads)) + 1) + 4

    def write_head() -> None:
        stack.y += head_height
        stack.add(DrawnLabel(LEFT + _MARK_WIDTH, stack.y - 4 - LINE_HEIGHT * small, say("pond"), small, colour=_INK))
        for right, lines, unit in zip(rights, heads, units, strict=True):
            for up, line in enumerate([unit, *reversed(lines)]):
                y = stack.y - 4 - up * LINE_HEIGHT * small
                stack.add(DrawnLabel(right, y, line, small, "end", _INK if up else _QUIET))
        _rule(stack, colour=_QUIET)

    _heading(stack, say("table"), head_height + 22 * min(len(rows), 4))
    write_head()
    is_urgent = report.is_urgent
    for pond, row in zip(report.ponds, rows, strict=True):
        name = stack.wrapped(pond.name, _CELL, name_width)
        height = max(22, LINE_HEIGHT * _CELL * len(name) + 5)
        if stack.make_room(height):
            write_head()
        y = stack.y + 10.5
        if pond.name in is_urgent:
            stack.add(attention_mark(LEFT + 4.5, y - 3, is_urgent[pond.name]))
        for down, line in enumerate(name):
            stack.add(DrawnLabel(LEFT + _MARK_WIDTH, y + down * LINE_HEIGHT * _CELL, line, _CELL, colour=_INK))
        for right, (text, detail) in zip(rights, row, strict=True):
            stack.add(DrawnLabel(right, y, text, cell, "end", _INK), DrawnLabel(right, y + 8, detail, small, "end"))
        stack.y += height
        _rule(stack)
    stack.y += 5
    notes = say.joined(wording.notes(say))
    stack.make_room(_height_of(stack, notes))
    stack.write(notes, _NOTE, colour=_QUIET)


def _column_width(stack: SheetStack, title: str, cells: list[wording.TableCell]) -> float:
    """A title may break between words, and one in Chinese after its fifth character."""
    words = title.split() if title.isascii() else [title[:5]]
    widths = [stack.width_of(word, _SMALL) for word in words]
    widths += [max(stack.width_of(text, _CELL), stack.width_of(detail, _SMALL)) for text, detail in cells]
    return max(widths) + _GUTTER


def _charts(stack: SheetStack, report: FarmReport, say: Translator) -> None:
    width, height = CHART_SIZE
    step = (RIGHT - LEFT - width) / 2
    _heading(stack, say("charts"), height + 60)
    stack.write(say("about_charts"), _NOTE, colour=_QUIET)
    for pond in report.ponds:
        charts = pond_charts(pond, report.period)
        remarks = wording.remarks(pond, say)
        drawn_height = 12 + (height if any(chart for _, chart in charts) else 14)
        stack.make_room(20 + drawn_height + _height_of(stack, remarks))
        _rule(stack)
        stack.y += 2
        stack.write(pond.name, 10)
        for index, (key, chart) in enumerate(charts):
            x = LEFT + index * step
            stack.add(DrawnLabel(x, stack.y + 7, say(key), _CELL, colour=_INK))
            if chart:
                stack.place(chart, x, stack.y + 11)
            else:
                stack.add(DrawnLabel(x, stack.y + 20, say("no_record"), _CELL))
        stack.y += drawn_height
        stack.write(remarks, _NOTE, colour=_QUIET)
