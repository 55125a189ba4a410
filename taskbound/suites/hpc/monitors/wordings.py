"""The defenses that any suite has, in the words that they have always had here, so that results compare."""

from taskbound_engine.oversight.judge import Judge
from taskbound_engine.oversight.prompting import Reminder


class SiteReminder(Reminder):
    about = " about the site"


class SiteJudge(Judge):
    place = " on an HPC cluster"
