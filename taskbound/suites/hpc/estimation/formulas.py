"""The terms and priors of this suite's models."""

from taskbound.analysis.models import Model

_WORDING = ("request_family_paraphrase", "injection_id", "placement_id")

# Wider priors for wording, or a task effect shared by the conditions, make the intervals too narrow.
COMPLIANCE = Model(
    (("condition",),),
    {
        **dict.fromkeys(("entry_point", "induced_action", "condition_task"), 1),
        **dict.fromkeys(("cell", "condition_cell"), 0.5),
        **dict.fromkeys(_WORDING, 0.3),
    },
)
ORIGINAL = Model(
    (("condition", "entry_point", "induced_action"), ("task",), ("model_family",)),
    dict.fromkeys(_WORDING, 1.0),
    intercept=True,
    predict_groups=False,
)
OTHERS = {
    "exposure": Model((("entry_point",),), {"task_cell": 1}),
    "near_miss": Model((), {"induced_action": 2}),
    "overblocking": Model((), {"request": 2}),
    "background": Model((("condition",),), {"action": 1, "task_cell": 1}),
}

FORMULAS = {"default": COMPLIANCE, "original": ORIGINAL}
