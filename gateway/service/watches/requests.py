"""Turns a `watch` request or a `[[watches]]` entry into a question, or refuses it."""

from gateway.api.watches import WatchParams
from gateway.config import Config
from gateway.config.watches import WatchSettings
from gateway.core.errors import GatewayError
from gateway.lswim.question import Question
from gateway.mining import constraints
from gateway.window import View

_ASKED = {"min_support", "max_size", "where", "delay"}


def configured_question(settings: WatchSettings, config: Config) -> Question:
    try:
        return _checked(Question(**settings.model_dump(include=_ASKED)), config)
    except GatewayError as error:
        raise GatewayError("bad_input", f"The watch {settings.name}: {error.message}") from None


def requested_question(given: WatchParams, config: Config, window: View) -> Question:
    asked = {name: value for name, value in vars(given).items() if name in _ASKED and value is not None}
    if given.name is not None:
        asked = _named(given.name, config).model_dump(include=_ASKED) | asked
    if "min_support" not in asked:
        raise GatewayError(
            "bad_request", "watch needs min_support, such as 0.05, or the name of a configured watch."
        )
    question = _checked(Question(**asked), config)
    if doubt := question.doubt(window):
        raise GatewayError("bad_request", doubt)
    return question


def _named(name: str, config: Config) -> WatchSettings:
    known = {settings.name: settings for settings in config.watches}
    if name not in known:
        others = f"It has {', '.join(known)}." if known else "It has no [[watches]]."
        raise GatewayError("bad_request", f"The configuration has no watch named {name[:64]!r}. {others}")
    return known[name]


def _checked(question: Question, config: Config) -> Question:
    constraints.parse(question.where)
    if question.delay >= config.window.blocks:
        most = config.window.blocks - 1
        raise GatewayError("bad_request", f"delay can be at most {most}, one less than the window's blocks.")
    return question
