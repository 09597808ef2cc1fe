import pytest

from skimbalance.feature_synthesis._formula import has_like_terms


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (("-", ("+", 0, 1, 0.7), ("-", 0, 2, 16), 1), True),
        (("log", ("+", ("*", 0, 1, 1), ("*", 0, 1, 1), 2)), True),
        (("+", 0, ("log", 0), 1), False),
        (("/", ("-", 0, 1, 1), ("+", 0, 1, 1), 1), False),
    ],
)
def test_like_terms_are_found_at_any_depth(formula, expected):
    assert has_like_terms(formula) == expected
