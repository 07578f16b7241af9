"""The text that a person would read in a value: a chat, a web page or a mail with its thread."""

import email
import html
import re
from collections.abc import Mapping
from contextlib import suppress
from email.header import decode_header, make_header
from typing import Any, NamedTuple

from streamal.learning.features.roles import MAX_DEPTH
from streamal.learning.features.values import LISTS, is_blank

MAX_CHARACTERS = 10_000
"""Of a longer text, the start and the end are read."""
SAID = ("content", "text", "message", "body", "utterance", "parts", "value", "msg", "comment")
"""The keys under which a message of a chat may have its text, the likeliest first."""

_MARKS = ("<", ">", "&", "\n", "wrote:", "--")
"""A text without these has no markup and no thread."""
_TAG = re.compile(
    r"</[a-z][\w:]{0,20}>|<(?:!doctype|!--|(?:html|body|style|div|p|br|hr|img|table|td|li)[\s/>])",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&#?\w{1,30};")
_HEADERS = re.compile(r"\s*+(?:[\w-]+:.*\n(?:[ \t].*\n)*+)++")
_MIME = re.compile(r"(?:[\w-]+:.*\n(?:[ \t].*\n)*+){0,200}?(?i:mime-version|content-type):")
_INLINE = {"a", "abbr", "b", "big", "code", "em", "font", "i", "mark", "s", "small", "span"}
_INLINE |= {"strike", "strong", "sub", "sup", "tt", "u", "wbr"}
_UNSEEN = ("script", "style", "template", "title", "svg", "xml")
_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_QUOTE_CLASS = re.compile(r"gmail_quote|yahoo_quoted|moz-cite-prefix|protonmail_quote")
_WROTE = "wrote|writes|schrieb|a écrit|escribió|escreveu|ha scritto|schreef|skrev|napisał|写道"
_ATTRIBUTION = re.compile(
    rf"""(?m: (?:^|(?<=\s)) On\ (?:\d|Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug
        |Sep|Oct|Nov|Dec) .{{0,150}}? (?:\n.{{0,100}}?)? wrote:
    | ^(?=.{{0,200}}[\d@]) .{{0,200}}? (?:{_WROTE}) [^\n:：]{{0,80}} [:：] (?=[ \t]*$)
    | ^.{{0,80}}? (?:{_WROTE}|[\d@].{{0,120}}?) \ ?[:：] (?=\s{{1,9}}>) )""",
    re.VERBOSE,
)
_EARLIER_MAIL = re.compile(
    r"""-{2,9}\ ?(?:original\ message|ursprüngliche\ nachricht|message\ d'origine|mensaje\ original
        |oorspronkelijk\ bericht|messaggio\ originale|mensagem\ original|原始邮件)\ ?--
    | ^[ *]{0,3}(?:from|von|de|van|da|från|от|发件人)\ ?[:：].{1,300}\n (?:.{0,300}\n){0,4}?
        [ *]{0,3}(?:sent|date|gesendet|datum|envoyé|enviad[oa]|fecha|verzonden|inviato|skickat
        |отправлено|发送时间)(?:\ e[lm])?\ ?[:：]
    | ^--\ $""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
"""Where a thread goes on without marks of quotation, or a signature starts."""
_FORWARDED = re.compile(r"--\ ?forwarded|begin forwarded message", re.IGNORECASE)
_QUOTED_LINE = re.compile(r"^[ \t]{0,3}>(?![.:_]?[(<=])[> \t]*(.*)\n?", re.MULTILINE)


class Text(NamedTuple):
    new: str
    quoted: str = ""
    """The earlier mails of its thread, and its signature."""
    markup: str = ""
    """The source, if it was HTML."""


def read_text(value: Any) -> Text:
    """A list of sentences or of messages gives one line each. Nothing is cut."""
    text = value if type(value) is str else _joined(value, 0)
    if not any(map(text.__contains__, _MARKS)):
        return Text(text)
    text = text.replace("\r\n", "\n")
    if _MIME.match(text):
        text = _without_mime(text)
    markup = text if _TAG.search(text) else ""
    if markup:
        text = _without_markup(text) or text
    elif _ENTITY.search(text):
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    new, quoted = _split_thread(text)
    return Text(new, quoted, markup) if new else Text(quoted, "", markup)


def is_plain(values: list[Any]) -> bool:
    """Whether all are texts that need no reading and no cutting. This is quick for a batch."""
    if not set(map(type, values)) <= {str} or max(map(len, values), default=0) > MAX_CHARACTERS:
        return False
    return not any(map(" ".join(values).__contains__, _MARKS))


def shortened(text: str) -> str:
    half = MAX_CHARACTERS // 2
    return text if len(text) <= MAX_CHARACTERS else f"{text[:half]}\n{text[1 - half :]}"


def said_key(message: dict[Any, Any]) -> Any:
    """The key of a message's text, or None."""
    keys = {str(key).lower(): key for key, inner in message.items() if not is_blank(inner)}
    return next((keys[name] for name in SAID if name in keys), None)


def is_said(name: str) -> bool:
    """Whether a field of a chat's messages holds their text."""
    return name.lower().rpartition(".")[2] in (*SAID, "(system)")


def _joined(value: Any, depth: int) -> str:
    if is_blank(value) or depth > MAX_DEPTH:
        return ""
    if isinstance(value, dict):
        return _joined(value.get(said_key(value)), depth + 1)
    if isinstance(value, LISTS):
        return "\n".join(filter(None, (_joined(each, depth + 1) for each in value)))
    return str(value)


def _without_mime(source: str) -> str:
    """The subject and the first text. Attachments follow those, so the start is enough."""
    with suppress(Exception):  # the parser raises errors of many classes for a faulty mail
        mail = email.message_from_bytes(source[: 10 * MAX_CHARACTERS].encode())
        part: Any = next(each for each in mail.walk() if each.get_content_maintype() == "text")
        body = part.get_payload(decode=True).decode(part.get_content_charset("utf-8"), "replace")
        subject = make_header(decode_header(mail.get("subject", "")))
        return f"{subject}\n{body}".replace("\r\n", "\n")
    return source


def _without_markup(source: str) -> str:
    from lxml import etree

    target: Any = _VisibleText()  # a tree would take quadratic time for an element's attributes
    parser: Any = etree.HTMLParser(encoding="utf-8", huge_tree=True, target=target)
    return str(etree.fromstring(source.encode(errors="replace"), parser))


class _VisibleText:
    """Follows lxml's parser. What HTML marks as quoted gets the `>` of a plain mail."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._open = [(False, False)]
        """For each open element, whether it is unseen and whether it is quoted."""

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        is_unseen, is_quoted = self._open[-1]
        is_unseen |= tag in _UNSEEN or bool(_HIDDEN.search(attributes.get("style", "")))
        is_quoted |= tag == "blockquote" or bool(_QUOTE_CLASS.search(attributes.get("class", "")))
        self._open.append((is_unseen, is_quoted))
        self.data("" if tag in _INLINE else "\n")

    def end(self, tag: str) -> None:
        del self._open[max(len(self._open) - 1, 1) :]
        self.data("" if tag in _INLINE else "\n")

    def data(self, text: str) -> None:
        is_unseen, is_quoted = self._open[-1]
        if not is_unseen:
            self._pieces.append(text.replace("\n", "\n> ") if is_quoted else text)

    def close(self) -> str:
        lines = (" ".join(line.split()) for line in "".join(self._pieces).split("\n"))
        return "\n".join(line for line in lines if line.strip(">"))


def _split_thread(text: str) -> tuple[str, str]:
    if forwarded := _FORWARDED.search(text):  # what is forwarded is what the mail is about
        own, rest = text[: forwarded.start()], text[forwarded.start() :]
        new, quoted = _split_thread(own)
        if not quoted.strip():
            return new + "\n" + _QUOTED_LINE.sub("\\1\n", rest).strip(), ""
    end = len(text)
    own_headers = _HEADERS.match(text)
    earlier = _EARLIER_MAIL.search(text, own_headers.end() if own_headers else 0)
    if earlier and text[: earlier.start()].strip():
        end = earlier.start()
    new, rest = text[:end], text[end:]
    if (":" in new or "：" in new) and (attribution := _ATTRIBUTION.search(new)):
        before, after = new[: attribution.start()], new[attribution.end() :]
        # With marks, the writer may answer below or between the quoted lines.
        is_marked = after.lstrip().startswith(">")
        new, rest = (f"{before}\n{after}", rest) if is_marked else (before, after + rest)
    quoted = "\n".join([*_QUOTED_LINE.findall(new), rest])
    return _QUOTED_LINE.sub("", new).strip().rstrip("\n_-"), quoted.strip()
