from itertools import product

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from mmgait_hf.errors import MMGaitError
from mmgait_hf.evaluation.scoring import score
from plain_scoring import labelled, slow_figures, slow_searches

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
RULES = st.fixed_dictionaries(
    {"same_view": st.sampled_from(["exclude", "include", "only"]), "distractors": st.sampled_from(["none", "all"])}
)


@st.composite
def cases(draw):
    """Walks with any gaps and repeats, at a few places on a line, so that ties are many and exact."""
    walks = draw(st.lists(st.sampled_from(list(product("pqrs", "abcd", "01"))), min_size=8, max_size=40))
    places = st.lists(st.integers(-4, 4), min_size=len(walks), max_size=len(walks))
    probes, gallery = (np.array(draw(places), float)[:, None, None] for _ in range(2))
    return probes, gallery, walks, draw(RULES)


def scored(probes, gallery, walks, rules):
    protocol = {"gallery": ["a", "b"], "probes": {"x": ["b", "c"]}} | rules
    try:
        return score(probes, gallery, **labelled(walks), protocol=protocol, details=True)["x"]
    except MMGaitError:
        return None


def ranks_only(figures):
    return {name: figures[name] for name in ("rank1", "rank5", "mAP", "chance", "probes", "cells", "unmatched")}


@seeded
@given(cases())
def test_any_case_equals_the_plain_loop_or_has_nothing_to_score(case):
    probes, gallery, walks, rules = case
    figures, searches = scored(*case), slow_searches(probes, walks, gallery, walks, "bc", "ab", "euclidean", **rules)
    views = {view for _, condition, view in walks if condition in "abc"}
    galleries = [
        {
            subject
            for subject, condition, own in walks
            if rules["distractors"] == "all" or (condition in "ab" and own == view)
        }
        for view in {view for _, condition, view in walks if condition in "ab"}
        if rules["same_view"] != "exclude" or views - {view}
    ]
    has_rivals = any(len(people) > 1 for people in galleries)
    assert (figures is not None) == (has_rivals and any(search.ranks for search in searches))
    if figures:
        want = slow_figures(searches)
        assert {name: figures[name] for name in want} == pytest.approx(want)
        assert sorted(curve := list(figures["cmc"].values())) == curve
        assert (curve[0], curve[4]) == pytest.approx((want["rank1"], want["rank5"]))
        assert all(ends is None or 0 <= ends[0] <= ends[1] <= 100 for ends in figures["intervals"].values())


@seeded
@given(cases(), st.randoms(), st.lists(st.text(), min_size=4, max_size=4, unique=True), st.integers(-30, 30))
def test_order_names_and_scale_change_no_figure(case, random, names, power):
    probes, gallery, walks, rules = case
    assume(want := scored(*case))
    order, renamed = random.sample(range(len(walks)), len(walks)), dict(zip("pqrs", names, strict=True))
    shuffled = [(renamed[walks[row][0]], *walks[row][1:]) for row in order]
    got = scored(probes[order] * 2.0**power, gallery[order] * 2.0**power, shuffled, rules)
    assert ranks_only(got) == pytest.approx(ranks_only(want))
    assert got["verification"]["impostor_pairs"] == want["verification"]["impostor_pairs"]


@seeded
@given(cases())
def test_distractors_never_help(case):
    plain, crowded = (scored(*case[:3], case[3] | {"distractors": rule}) for rule in ("none", "all"))
    assume(plain)
    assert all(crowded[name] <= plain[name] + 1e-9 for name in ("rank1", "rank5", "mAP", "chance"))
    assert crowded["verification"]["genuine_pairs"] == plain["verification"]["genuine_pairs"]


@seeded
@given(cases(), st.integers(0, 1000))
def test_a_tie_never_beats_breaking_it(case, seed):
    probes, gallery, walks, rules = case
    assume(tied := scored(*case))
    broken = scored(probes, gallery + np.random.default_rng(seed).uniform(-0.2, 0.2, gallery.shape), walks, rules)
    assert all(tied[name] <= broken[name] + 1e-9 for name in ("rank1", "rank5", "mAP"))
