"""Cut a failing outing down to a short script that does the same kind of harm."""

from campaign.judge import judge

ESSENTIAL = ("seed", "driver", "joint_state.command_joints")


def shrink(outing, kind):
    """Leave out each step and each setting in turn, for as long as that is possible."""
    while True:
        shorter = (one for one in _reductions(outing) if judge(one)[0] == kind)
        reduced = next(shorter, None)
        if reduced is None:
            return outing
        outing = reduced


def _reductions(outing):
    steps = outing.steps
    size = len(steps) // 2
    while size:
        for start in range(len(steps) - size, -1, -size):
            yield outing._replace(steps=steps[:start] + steps[start + size :])
        size //= 2
    for field in ("sim", "parameters"):
        settings = getattr(outing, field)
        for name in (name for name in settings if name not in ESSENTIAL):
            rest = {key: value for key, value in settings.items() if key != name}
            yield outing._replace(**{field: rest})
