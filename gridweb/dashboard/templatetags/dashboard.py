"""`{% load dashboard %}`: icons, states, times and amounts, shown alike on every page."""

import re
import secrets
from datetime import UTC, datetime
from itertools import pairwise

from django import template
from django.conf import settings
from django.utils.html import escape, format_html
from django.utils.safestring import mark_safe

register = template.Library()

TIME_UNITS = ("d", 86400), ("h", 3600), ("min", 60), ("s", 1)
SIZE_UNITS = "B", "KiB", "MiB", "GiB", "TiB", "PiB"
TONE_ICONS = {
    "good": "circle-check",
    "busy": "player-play",
    "wait": "clock",
    "warn": "alert-triangle",
    "bad": "circle-x",
    "off": "circle-minus",
}


@register.simple_tag
def icon(name: str) -> str:
    """One of the symbols in static/vendor/tabler/icons.svg."""
    sprite = f"{settings.STATIC_URL}vendor/tabler/icons.svg"
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', sprite, name)


@register.simple_tag
def badge(text: str, tone: str, symbol: str = "") -> str:
    """A state, told by word, shape and colour. The tone is a key of TONE_ICONS."""
    return format_html('<span class="state tone-{}">{}{}</span>', tone, icon(symbol or TONE_ICONS[tone]), text)


@register.filter
def with_code(text: str) -> str:
    """What is between backquotes is a command."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


@register.filter
def moment(seconds: float | None, style: str = "date") -> str:
    """The browser rewrites it in its own zone: as a `date`, as `ago`, or ticking, as `elapsed` or `ahead`."""
    if not seconds:
        return ""
    when = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
    return format_html('<time datetime="{}" data-style="{}">{} {} UTC</time>', when, style, when[:10], when[11:19])


@register.filter
def duration(seconds: float | None) -> str:
    """In its two largest units: `3 h 20 min`."""
    if not isinstance(seconds, int | float):
        return ""
    if seconds < 10:
        return f"{seconds * 1000:.0f} ms" if 0 < seconds < 1 else f"{round(seconds, 1):g} s"
    for (name, length), (smaller, part) in pairwise(TIME_UNITS):
        if seconds >= length:
            whole, rest = divmod(int(seconds), length)
            return f"{whole:,} {name}" + (f" {rest // part} {smaller}" if rest >= part else "")
    return f"{int(seconds)} s"


@register.filter
def size(count: float | None) -> str:
    """Of bytes."""
    if not isinstance(count, int | float):
        return ""
    power = sum(count >= 1024**step for step in range(1, len(SIZE_UNITS)))
    return f"{round(count / 1024**power, 1):g} {SIZE_UNITS[power]}"


@register.filter
def number(count: float) -> str:
    return f"{count:,.0f}"


@register.simple_tag
def fresh_key() -> str:
    """An idempotency key, so that a form that is sent twice makes one job."""
    return secrets.token_hex(16)
