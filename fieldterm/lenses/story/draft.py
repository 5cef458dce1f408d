"""The two lenses of a story: one with a block for each thread and chat, and its overview."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from datetime import date

from fieldterm.chatlog.addresses import join_range, node_of
from fieldterm.chatlog.chat import Chat
from fieldterm.chatlog.model import Block
from fieldterm.chatlog.text import format_count
from fieldterm.lenses.citations import resolve_each
from fieldterm.lenses.drafts.format import spell_count
from fieldterm.lenses.evidence import Evidence
from fieldterm.lenses.markup import LensBlock
from fieldterm.lenses.story.captions import chat_outcome, shorten_grounded
from fieldterm.lenses.story.outline import OutlineChat, OutlineThread
from fieldterm.lenses.story.periods import dateline, period_function

# What two screens of 80 by 24 show in the app, which has bars above and below.
_LINES = 39
_LINE_CHARS = 72
_LINES_AROUND_BLOCK = 3
_LINES_PER_SHARED_LINE = 6
_MAX_LISTED_CHARS = 50


def draft_story(outline: Sequence[OutlineThread]) -> list[LensBlock]:
    return [block for thread in outline for block in _thread_blocks(thread)]


def fits_two_screens(blocks: Sequence[LensBlock]) -> bool:
    lines = [line for block in blocks for line in block.text.splitlines()]
    wrapped = sum(1 + len(line) // _LINE_CHARS for line in lines)
    return wrapped + _LINES_AROUND_BLOCK * len(blocks) <= _LINES


def _thread_blocks(thread: OutlineThread) -> Iterator[LensBlock]:
    """Yield the thread's heading and a block for each chat, or one block if it has one chat."""
    if len(thread.chats) == 1:
        (chat,) = thread.chats
        heading = dateline(chat.days, project=thread.project)
        name = thread.name if chat.title.rstrip(".") not in thread.name else ""
        yield LensBlock("summary", _lines(heading, name, _chat_text(chat)), _cite([chat]))
        return
    heading = dateline(thread.days, len(thread.chats), thread.project)
    yield LensBlock("summary", _lines(heading, thread.name), _cite(thread.chats))
    for chat in thread.chats:
        yield LensBlock("ai", _lines(dateline(chat.days), _chat_text(chat)), _cite([chat]))


def _chat_text(chat: OutlineChat) -> str:
    outcome = chat_outcome(chat.title, chat.lens)
    return _lines(chat.title, outcome and f"→ {outcome}")


def _lines(*lines: str) -> str:
    return "\n".join(filter(None, lines))


def _cite(chats: Sequence[OutlineChat]) -> tuple[str, ...]:
    return tuple(join_range(chat.lens[0].address, chat.lens[-1].address) for chat in chats)


def draft_periods(
    outline: Sequence[OutlineThread], lenses: Chat, story: Chat, story_blocks: Sequence[LensBlock]
) -> list[LensBlock]:
    """Draft the overview of `story`, which is the lens `story_blocks` over the series `lenses`."""
    citing: defaultdict[str, set[int]] = defaultdict(set)
    for index, sources in enumerate(resolve_each(lenses, story_blocks)):
        for block in sources.blocks:
            citing[node_of(block.address)].add(index)
    blocks_below = story.branch()
    periods = _by_period(outline)
    drafted = []
    for threads, line_count in zip(periods, _share_lines(periods), strict=True):
        chats = [chat for thread in threads for chat in thread.chats]
        indexes = sorted(set().union(*(citing[node_of(chat.lens[0].address)] for chat in chats)))
        if not indexes:
            continue
        evidence = Evidence([blocks_below[index] for index in indexes])
        heading = dateline([day for thread in threads for day in _first_day(thread)], len(chats))
        items = [f"- {line}" for line in _period_lines(threads, line_count, evidence)]
        drafted.append(
            LensBlock("summary", _lines(heading, *items), _cite_runs(blocks_below, indexes))
        )
    return drafted


def _first_day(thread: OutlineThread) -> list[date]:
    return sorted(thread.days)[:1]


def _by_period(outline: Sequence[OutlineThread]) -> list[list[OutlineThread]]:
    """A thread belongs to the period in which it began."""
    period_of = period_function([day for thread in outline for day in _first_day(thread)])
    periods: defaultdict[Hashable, list[OutlineThread]] = defaultdict(list)
    for thread in outline:
        periods[tuple(map(period_of, _first_day(thread)))].append(thread)
    return list(periods.values())


def _share_lines(periods: Sequence[Sequence[OutlineThread]]) -> list[int]:
    """Give each period two lines, and each further line to the one that has the most left out."""
    counts = [min(2, len(threads)) for threads in periods]
    for _ in range(_LINES - len(periods) * (_LINES_AROUND_BLOCK + 1) - sum(counts)):
        crowding = [len(threads) / count for threads, count in zip(periods, counts, strict=True)]
        if max(crowding, default=0) <= 1:
            break
        counts[crowding.index(max(crowding))] += 1
    return counts


def _period_lines(threads: list[OutlineThread], count: int, evidence: Evidence) -> list[str]:
    """Give the largest threads a line each, in order of time, and the others the last lines."""
    if len(threads) <= count:
        return [_thread_line(thread, evidence) for thread in threads]
    shared_lines = 1 + count // _LINES_PER_SHARED_LINE
    own_lines = count - shared_lines
    by_size = sorted(range(len(threads)), key=lambda index: -threads[index].size)
    lines = [_thread_line(threads[index], evidence) for index in sorted(by_size[:own_lines])]
    others = [threads[index] for index in by_size[own_lines:]]
    opening = "Also: " if lines else ""
    room = shared_lines * _LINE_CHARS - len(opening)
    return [*lines, opening + _list_threads(others, room, evidence)]


def _thread_line(thread: OutlineThread, evidence: Evidence) -> str:
    count = f" · {format_count(len(thread.chats), 'chat')}" if len(thread.chats) > 1 else ""
    name = shorten_grounded(thread.full_name, _LINE_CHARS - len(count), evidence)
    return name if evidence.ungrounded(count) else name + count


def _list_threads(threads: Sequence[OutlineThread], room: int, evidence: Evidence) -> str:
    """Name the threads whose whole names fit, or else the first, and count the rest."""
    room -= len("; and thirteen others")
    names = []
    for thread in threads:
        name = thread.full_name
        if len(name) <= min(room, _MAX_LISTED_CHARS) and not evidence.ungrounded(name):
            names.append(name)
            room -= len(f"{name}; ")
    if not names:
        names.append(shorten_grounded(threads[0].full_name, room, evidence))
    if len(names) < len(threads):
        names.append(f"and {spell_count(len(threads) - len(names), 'other')}")
    return "; ".join(names)


def _cite_runs(blocks: Sequence[Block], indexes: Sequence[int]) -> tuple[str, ...]:
    """Cite the blocks at these sorted indexes, with a range for each run of neighbours."""
    cited = set(indexes)
    firsts = [index for index in indexes if index - 1 not in cited]
    lasts = [index for index in indexes if index + 1 not in cited]
    return tuple(
        join_range(blocks[first].address, blocks[last].address)
        for first, last in zip(firsts, lasts, strict=True)
    )
