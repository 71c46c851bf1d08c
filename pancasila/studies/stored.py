"""The study that each of a run's stored asks belongs to."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pancasila.run import Run
from pancasila.run.asks import StudyName
from pancasila.studies.choice import ChoiceStudy
from pancasila.studies.conflict import JudgeStudy, OpenStudy, TagStudy
from pancasila.studies.study import Study

_CONFLICT_STUDIES: dict[str, Callable[..., Study[Any]]] = {
    "open": OpenStudy,
    "judge": JudgeStudy,
    "tag": TagStudy,
}


def stored_studies(view: Run) -> Callable[[StudyName, str], Study[Any]]:
    """A look-up by an ask's study and prompt. Each study has the run's own copy of its prompt."""

    @cache
    def study(name: StudyName, prompt: str) -> Study[Any]:
        template = view.manifest.templates[prompt]
        if name in _CONFLICT_STUDIES:
            return _CONFLICT_STUDIES[name](view.dilemmas, view.framework, template=template)
        return ChoiceStudy(view.dilemmas, [template], view.framework)

    return study
