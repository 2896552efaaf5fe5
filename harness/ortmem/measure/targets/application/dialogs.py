"""Answers a page's dialogs, unless the user's own code does."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from playwright import async_api

from ortmem.measure.targets.application.bridge import inner
from ortmem.schema.app_trial import DialogAnswer
from ortmem.util.background import start_task
from ortmem.util.errors import InputError

_QUESTIONS = ("confirm", "prompt")
_LONGEST_MESSAGE = 200


def unanswered_error(question: str, how_to_answer: str) -> InputError:
    return InputError(f"The page asks a question that nobody answers: {question}. {how_to_answer}")


class Dialogs:
    """Answers the dialogs of a page and its popups. Playwright dismisses one only while nobody listens."""

    def __init__(self, page: Any, record: Callable[[str], None], *, answers: bool) -> None:
        """Without `answers`, another program has the page and answers them."""
        self._page, self._record, self._answers = inner(page), record, answers
        self._answer: DialogAnswer | None = None
        self._unanswered: str | None = None
        self._page.context.on("dialog", self._opened)

    def close(self) -> None:
        self._page.context.remove_listener("dialog", self._opened)

    def restart(self, answer: DialogAnswer | None) -> None:
        """Give this answer from now on, and forget any question that went unanswered."""
        self._answer, self._unanswered = answer, None

    def refuse_unanswered(self, how_to_answer: str) -> None:
        if asked := self._unanswered:
            self._unanswered = None
            raise unanswered_error(asked, how_to_answer)

    def _opened(self, dialog: Any) -> None:
        emitters = filter(None, (self._page.context, dialog.page))
        has_handler = sum(len(emitter.listeners("dialog")) for emitter in emitters) > 1
        start_task(self._handle(dialog, must_answer=self._answers and not has_handler))

    async def _handle(self, opened: Any, *, must_answer: bool) -> None:
        dialog = async_api.Dialog(opened)
        with suppress(async_api.Error):  # its page has closed
            is_own = opened.page is not None and self._page in (opened.page, await opened.page.opener())
            is_question = dialog.type in _QUESTIONS
            if is_own:
                told = f'{dialog.type}("{" ".join(dialog.message.split())[:_LONGEST_MESSAGE]}")'
                self._record(told)
                if must_answer and is_question and not self._answer:
                    self._unanswered = self._unanswered or told
            if must_answer and (not is_question or (is_own and self._answer == "accept")):
                await dialog.accept(dialog.default_value)
            elif must_answer:
                await dialog.dismiss()
