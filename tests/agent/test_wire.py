"""Messages arrive as they were sent, whichever of the two JSON libraries carries them."""

import json
import math
import random

import pytest

from gridweb_agent.wire import End, Launch, decode, encode

LETTERS = 'ab "\\\n\x00é€😀\udc80\udcff'


@pytest.mark.parametrize("seed", range(5))
def test_any_launch_survives_in_ascii(seed):
    dice = random.Random(seed)

    def text():
        return "".join(dice.choices(LETTERS[: dice.randint(1, len(LETTERS))], k=dice.randint(0, 3)))

    for _ in range(200):
        seconds = dice.choice([0.1, 1e22, math.inf])
        launch = Launch("alice", text(), "all.q", script=text(), user_env={text(): "null"}, notify_seconds=seconds)
        assert encode(launch).isascii()
        assert decode(encode(launch), Launch) == launch


@pytest.mark.parametrize("name", ["/dev/null", '",null', "null\\", '\\"null\\\\'])
def test_a_null_in_text_is_not_taken_for_infinity_nor_hides_one(name, monkeypatch):
    endless = Launch("alice", name, "all.q", notify_seconds=math.inf, user_env={name: name})
    assert decode(encode(endless), Launch) == endless
    monkeypatch.delattr("gridweb_agent.wire._ENCODER")
    assert decode(encode(Launch("alice", name, "all.q")), Launch).name == name


def test_nothing_is_lost_where_infinity_cannot_occur():
    message = {"name": "é\udc80", "next": None}
    assert json.loads(encode(message, may_be_infinite=False)) == message


@pytest.mark.parametrize("text", ['{"at":NaN}', '{"at":1e999}', '{"at":"1"}', '{"at":1', b'"\xff"', "[" * 100_000])
def test_what_is_not_the_message_is_a_value_error(text):
    with pytest.raises(ValueError):
        decode(text, End)
