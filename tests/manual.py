"""The manual's examples."""

import re

from tests.programs import REPOSITORY


def examples(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (REPOSITORY / page).read_text("utf-8"))
