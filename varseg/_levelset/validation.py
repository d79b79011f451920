"""The accuracy to expect on new images.

A forest's held-out answers share its questions, which every example helped to choose. That serves
to compare settings, but flatters by far too much to report. So each fold gets a cascade of its
own, a smaller one that is quick to learn.
"""

import numpy as np

from varseg._levelset.appearance.cascade import Trial, learn_cascade
from varseg._levelset.appearance.description import Description
from varseg._levelset.expert import Expert
from varseg._levelset.views import View

_NUM_VIEWS = 12
_NUM_SAMPLES = 8_000


def unseen_dice(expert: Expert, views: list[View], num_examples: int, fold: int) -> list[float]:
    """For each example of a fold, by a cascade that has seen nothing of that fold."""
    shown = [view for view in views if view.fold != fold][:_NUM_VIEWS]
    rng, use_position = np.random.default_rng(0), expert.setting != "anywhere"
    cascade, _ = learn_cascade(shown, use_position, rng, _NUM_SAMPLES)

    def trial(view: View) -> Trial:
        description = Description(view.canvas)
        return Trial(view, description, cascade.expected(view.canvas), cascade.stages(description))

    unseen = [trial(view) for view in views[:num_examples] if view.fold == fold]
    return expert.tuning.dice(unseen, expert.photometry)
