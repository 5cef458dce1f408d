"""Tells the English sentences that state something from those that only keep a chat going."""

import re

_PLEASANTRY = re.compile(
    r"(?:(?:ok(?:ay)?|so|well|great|perfect|excellent|sure|certainly|absolutely|of course|got it|"
    r"alright|all right|thanks|thank you|hi|hello|hey|good|nice|cool|done|ah|i see|found it|"
    r"(?:great|good) (?:question|catch|point|idea|call)|you're (?:absolutely )?right)"
    r"(?:[,.!]+(?: |$)| [—–-] ))+",
    re.IGNORECASE,
)
_NARRATION = re.compile(
    r"\b(?:let me|i'll|i will|i'm going to|i need to|would you like|do you want|want me to|"
    r"feel free|shall i|should i)\b|"
    r"^(?:(?:now|first|next|then),? )?(?:let's|i (?:can |now )?(?:see|understand) (?:the|what))\b|"
    r"^now,? (?:i|add|update|run|fix|check|remove)\b|^here(?:'s| is| are)\b",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(
    r"(?:it|its|this|that|these|those|they|both|also|or|and|but|so|then|instead|however|"
    r"otherwise|therefore)\b",
    re.IGNORECASE,
)


def without_pleasantry(sentence: str) -> str:
    """The sentence without an opening such as "Great, thanks!". Nothing may be left."""
    opening = _PLEASANTRY.match(sentence)
    if not opening:
        return sentence
    rest = sentence[opening.end() :]
    first_word = rest.partition(" ")[0]
    if first_word.islower() and first_word.replace("'", "").isalpha():
        return rest[0].upper() + rest[1:]
    return rest


def is_narration(sentence: str) -> bool:
    """Whether an assistant's sentence only announces or offers its next step."""
    return _NARRATION.search(sentence.replace("’", "'")) is not None


def refers_back(sentence: str) -> bool:
    """Whether the sentence cannot be understood without the one before it."""
    return _REFERS_BACK.match(sentence) is not None
