"""Invented records of AI Studio, Gemini's Takeout, DeepSeek and Grok."""

from html import escape

PNG = b"\x89PNG\r\n\x1a\n invented"
TAKEOUT = "Takeout/My Activity/Gemini Apps/"
GROK = "ttl/30d/export_data/u-1/"


def studio_chat(*chunks, **fields):
    prompt = {"chunks": list(chunks), "pendingInputs": [{"role": "user", "text": "a draft"}]}
    return {"runSettings": {"model": "models/gemini-x"}, **fields, "chunkedPrompt": prompt}


def chunk(role, text=None, **fields):
    return {"role": role, **({"text": text} if text else {}), **fields}


def fragment(kind, content=None, **fields):
    return {"type": kind, "content": content, **fields}


def deepseek_mapping(*messages):
    """Each message is its number, its parent's number and its fragments."""
    mapping = {"root": {"id": "root", "parent": None, "children": [], "message": None}}
    for number, parent, *fragments in messages:
        time = f"2026-03-01T18:00:{number:02}+08:00"
        message = {"model": "deepseek-reasoner", "inserted_at": time, "fragments": fragments}
        mapping[str(number)] = {"id": str(number), "parent": str(parent or "root")}
        mapping[str(number)]["message"] = message
    return {
        "id": "d-1",
        "title": "Kilns",
        "inserted_at": "2026-03-01T10:00:00Z",
        "mapping": mapping,
    }


def deepseek_session(*messages, current):
    listed = [
        {"id": number, "parent_id": parent, "fragments": fragments}
        for number, parent, *fragments in messages
    ]
    times = {"inserted_at": "2026-03-01T10:00:00Z", "updated_at": "2026-04-01T10:00:00Z"}
    return {"id": "d-1", **times, "current_message_id": current, "messages": listed}


def grok_response(number, parent, sender, message, **fields):
    time = {"$date": {"$numberLong": str(1_770_000_000_000 + number * 1000)}}
    ids = {"_id": f"r{number}", "parent_response_id": parent and f"r{parent}"}
    return {
        "response": {**ids, "sender": sender, "message": message, "create_time": time, **fields}
    }


def grok_export(*responses, **header):
    chat = {"conversation": {"id": "g-1", "title": "Kilns", **header}, "responses": list(responses)}
    return {"conversations": [chat], "projects": [{"name": "pots"}]}


def activity(title, time, reply="", chat="ab12", **fields):
    link = [{"url": f"https://gemini.google.com/app/{chat}"}] if chat else []
    record = {"header": "Gemini Apps", "title": title, "time": time, "details": link}
    return {**record, "safeHtmlItem": [{"html": reply}], **fields}


def html_record(title, time, reply="", chat="ab12", uploads="", product="Gemini Apps"):
    link = f'<a href="https://gemini.google.com/app/{chat}">link</a>' if chat else ""
    prompt = escape(title).replace("\n", "<br>")
    return (
        '<div class="outer-cell mdl-cell"><div class="mdl-grid">'
        f'<div class="header-cell mdl-cell"><p class="title">{product}<br></p></div>'
        f'<div class="content-cell mdl-cell">{prompt}<br>{uploads}{time}<br>{reply}</div>'
        '<div class="content-cell mdl-cell"></div>'
        f'<div class="content-cell mdl-typography--caption">{link}</div></div></div>'
    )


def html_log(*records):
    styles = ".mdl-cell{margin:8px}" * 7000
    return (
        f"<html><head><style>{styles}</style></head><body>{''.join(records)}</body></html>".encode()
    )
