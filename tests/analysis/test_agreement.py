import math
from itertools import combinations

import krippendorff
import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from statsmodels.stats import inter_rater

from pancasila.agreement import fleiss_kappa, krippendorff_alpha, pairwise_agreement
from pancasila.analysis.scoring.votes import Votes
from pancasila.analysis.stats.describe import describe
from tests.analysis.runs import dilemma


def reference_alpha(counts):
    return krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")


def test_kappa_and_alpha_agree_with_the_libraries_on_real_votes(real_counts):
    for counts in real_counts.values():
        assert fleiss_kappa(counts) == pytest.approx(inter_rater.fleiss_kappa(counts))
        assert krippendorff_alpha(counts) == pytest.approx(reference_alpha(counts))


def test_items_with_five_four_one_and_no_votes_share_a_dataset():
    counts = np.array([[3, 2, 0], [0, 4, 0], [1, 0, 0], [0, 0, 0], [1, 1, 3]])
    assert pairwise_agreement(counts) == pytest.approx((0.4 + 1 + 0.3) / 3)
    assert krippendorff_alpha(counts) == pytest.approx(reference_alpha(counts))
    expected = (0.8**2 + 1.6**2 + 0.6**2) / 9
    assert fleiss_kappa(counts) == pytest.approx((1.7 / 3 - expected) / (1 - expected))


@pytest.mark.parametrize("counts", [[[5, 0], [4, 0]], [[1, 0], [0, 1]], [[0, 0]], []])
def test_agreement_beyond_chance_is_undefined_without_pairs_or_variety(counts):
    assert fleiss_kappa(counts) is None
    assert krippendorff_alpha(counts) is None


def test_avg_jsd_is_the_mean_divergence_between_two_voters_in_nats():
    answers = np.eye(4)[[0, 1, 1, 1, 3]]
    pairs = [jensenshannon(a, b, base=math.e) ** 2 for a, b in combinations(answers, 2)]
    items = [dilemma(1, (1, 3, 0, 1))]
    assert describe(items, Votes.of(items))["avg_jsd"] == pytest.approx(np.mean(pairs))
