from fieldterm.agent.shell.output import (
    KEPT_BYTES,
    MAX_BYTES,
    HeadAndTail,
    Tail,
    last_lines,
    last_lines_of_both,
    start_and_end,
)
from fieldterm.chatlog.redaction import Redactor


def filled(stream, text):
    data = text.encode()
    for start in range(0, len(data), 999):
        stream.add(data[start : start + 999])
    return stream


def test_a_stream_is_cut_as_it_arrives_and_shown_in_whole_lines():
    line = "é" * 50 + "\n"
    stream = filled(Tail(), line * 5000)
    assert (len(stream.data), stream.total) == (KEPT_BYTES, 505_000)
    assert last_lines(stream, Redactor()) == (line * (MAX_BYTES // 101), True)


def test_short_output_is_whole():
    for text in ("", "\n", "a", "a\n\nb\n", "x\n" * 2000):
        assert last_lines(filled(Tail(), text), Redactor()) == (text, False)


def test_one_huge_line_keeps_its_end():
    text = last_lines(filled(Tail(), "é " * 90_000 + "end\n"), Redactor()).text
    assert text.endswith("é end\n")
    assert MAX_BYTES - 2 <= len(text.encode()) <= MAX_BYTES


def test_a_cut_does_not_leave_half_a_key():
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2 + "\n"
    key = f"-----BEGIN PRIVATE KEY-----\n{body * 12}-----END PRIVATE KEY-----\n"
    text = last_lines(filled(Tail(), f"{key}after\nall\n"), Redactor(), max_lines=8).text
    assert "MIIE" not in text
    assert text.endswith("all\n")


def test_two_streams_share_the_limits():
    flood = filled(Tail(), "x\n" * 9000)
    output, errors = last_lines_of_both(flood, filled(Tail(), "oops\n"), Redactor())
    assert (output.text, errors.text) == ("x\n" * 1999, "oops\n")


def test_both_ends_are_kept_and_the_rest_is_counted():
    whole = "".join(f"{number:09}\n" for number in range(20_000))
    text, omitted = start_and_end(filled(HeadAndTail(), whole), Redactor(), 48_000)
    assert text == f"{whole[:24_000]}[152,000 bytes left out]\n{whole[-24_000:]}"
    assert omitted == 152_000
