"""Asking the archive by voice: hearing the question, and speaking the answer over its evidence."""

import asyncio
import re
from collections.abc import Callable
from typing import NamedTuple

from fieldterm.lenses.requests import Citation, RecallResult
from fieldterm.screens.base_app import BaseApp
from fieldterm.voice import messages

# A claim ends with its citations, and perhaps a warning. `rows[1]` in a quote is not a citation.
_CLAIM_END = re.compile(
    r" \[(?P<first>\d+)\](?:\[\d+\])*(?: \(not in the cited text: (?P<ungrounded>.*)\))?$",
    re.MULTILINE,
)


class Claim(NamedTuple):
    markdown: str
    citation: Citation | None


def claims_of(result: RecallResult) -> list[Claim]:
    """Split an answer into what is to be said, each part with the first block that it cites."""
    citations = dict(enumerate(result.citations, 1))
    claims = []
    start = 0
    for end in _CLAIM_END.finditer(result.answer):
        text = result.answer[start : end.start()].strip()
        if end["ungrounded"]:
            text += f"\n\nThe cited text does not mention {end['ungrounded']}."
        claims.append(Claim(text, citations.get(int(end["first"]))))
        start = end.end()
    if rest := result.answer[start:].strip():
        claims.append(Claim(rest, None))
    return claims


async def hear_question(app: BaseApp, on_words: Callable[[str], None]) -> str | None:
    """Listen for one utterance, and close the microphone. Returns None after a failure."""
    talk_key = app.speech.talk_key
    events: asyncio.Queue[messages.Event] = asyncio.Queue()
    talk_key.listen(events.put_nowait)
    app.send_speech_hints()
    try:
        while True:
            event = await events.get()
            if isinstance(event, messages.Partial):
                on_words(event.text)
            elif isinstance(event, messages.Heard):
                return event.text
            elif isinstance(event, messages.Failed):
                app.report_listening_failure(event)
                return None
    finally:
        talk_key.stop_listening(end_conversation=True)


async def speak_with_evidence(app: BaseApp, result: RecallResult) -> None:
    """Speak each claim while its block is on screen. A key stops there, and leaves it open."""
    speech = app.speech
    answer_screen = app.screen
    shown = answer_screen
    for claim in claims_of(result):
        if claim.citation:
            if shown is not answer_screen:
                await app.pop_screen()
            await app.navigator.open_chat(claim.citation.chat, claim.citation.address)
            shown = app.screen
        speech.narrator.say(claim.markdown)
        if not await speech.narrator.wait() or app.screen is not shown:
            break
    # Unless the person has taken over, end on the whole answer, ready for the next question.
    if shown is not answer_screen and app.screen is shown and not speech.last_key_stopped_speech:
        await app.pop_screen()
