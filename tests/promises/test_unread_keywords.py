"""A keyword that the chosen method does not read is never passed over in silence."""

import pytest
from solver_table import SOLVERS, bits

UNREAD = [
    ("direct", {"iter_callback": print}),
    ("direct", {"eps": 0.1}),
    ("direct", {"init": "scores"}),
    ("direct", {"max_num_iter": 5}),
    ("direct_learned", {"polarity": "dark"}),
    ("dual", {"kind": "mask"}),
    ("std", {"ellipse_class": 0}),
    ("star", {"kind": "logits"}),
    ("nested", {"max_num_iter": 5}),
    ("nested", {"tol": 0}),
    ("nested", {"kind": "logits"}),
    ("nested", {"classes": (0, 1, 2)}),
    ("track_learned", {"polarity": "dark"}),
]


@pytest.mark.parametrize(("name", "keywords"), UNREAD, ids=str)
def test_an_unread_keyword_is_named(name, keywords):
    solver = SOLVERS[name]
    with pytest.warns(UserWarning, match=f"`{next(iter(keywords))}` will have no effect") as heard:
        result = solver(solver.picture(), **keywords)
    assert [warning.filename.endswith("solver_table.py") for warning in heard] == [True]
    assert bits(result) == bits(solver(solver.picture()))
