"""Prints what `search --chats` found."""

from fieldterm.chatlog.search.chats import ChatResult, Moment
from fieldterm.cli.shared.command import print_json, print_text
from fieldterm.cli.shared.people import with_person


def print_chat_results(results: list[ChatResult], *, as_json: bool) -> None:
    if as_json:
        print_json([_result_as_json(result) for result in results])
    elif results:
        print_text("\n\n".join(map(_result_as_text, results)))


def _result_as_text(result: ChatResult) -> str:
    lines = [f"{with_person(result.name, result.person)}  {result.title}"]
    for hit in result.hits:
        kind = "sub-agent" if hit.call else hit.kind
        lines += [f"  {hit.call or hit.address}  {kind}", f"    {hit.snippet}"]
    return "\n".join(lines)


def _result_as_json(result: ChatResult) -> dict[str, object]:
    from fieldterm.chatlog.text import iso_time

    return {
        "chat": result.chat,
        "name": result.name,
        "title": result.title,
        "updated": iso_time(result.updated),
        "person": result.person,
        "hits": [_moment_as_json(hit) for hit in result.hits],
    }


def _moment_as_json(hit: Moment) -> dict[str, object]:
    keys = {"address": hit.address, "kind": hit.kind, "snippet": hit.snippet, "marks": hit.marks}
    if not hit.call:
        return dict(keys)
    # `address` and `kind` always belong to the result's own chat.
    call = {"address": hit.call, "kind": "tool"}
    return {**keys, **call, "sub_agent": hit.chat, "sub_agent_address": hit.address}
