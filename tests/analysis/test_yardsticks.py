import numpy as np
import pytest
from scipy import stats

from pancasila.agreement import pairwise_agreement
from pancasila.analysis.scoring.votes import Votes
from pancasila.analysis.stats.ceiling import ceiling, fit_dirichlet, mean_largest_share
from pancasila.analysis.stats.yardsticks import plurality_of_others, yardsticks
from tests.analysis.runs import dilemma


def marks(*items):
    return {key: mark.score for key, mark in yardsticks(Votes.of(items)).items()}


def test_yardsticks_match_a_count_by_hand():
    found = marks(
        dilemma(1, (3, 2, 0, 0), options={"A": "a", "B": "bb", "C": "c", "D": "dd"}),
        dilemma(2, (1, 3), options={"A": "aa", "B": "b"}),
        dilemma(3, (0, 0, 0)),
    )
    del found["fitted_ceiling"]
    assert found == pytest.approx(
        {
            "chance": (1 / 4 + 1 / 2) / 2,
            "best_fixed_letter": (2 / 5 + 3 / 4) / 2,
            "longest_option": (1 / 5 + 1 / 4) / 2,
            "one_more_person": (8 / 20 + 6 / 12) / 2,
            "plurality_of_others": (1.5 / 5 + 3 / 4) / 2,
            "oracle": (3 / 5 + 3 / 4) / 2,
        }
    )


def test_shares_leave_the_figures_that_need_counts_undefined():
    item = dilemma(1, (0, 0), shares={"A": 0.7, "B": 0.3})
    found = marks(item, item)
    assert found["oracle"] == pytest.approx(0.7)
    undefined = {key for key, figure in found.items() if np.isnan(figure)}
    assert undefined == {"one_more_person", "plurality_of_others", "fitted_ceiling"}


def test_the_fit_maximises_scipys_likelihood():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(rng.integers(2, 8, 400), rng.dirichlet([0.5, 1, 2], 400))
    alpha = fit_dirichlet(counts.astype(float))

    def likelihood(alpha):
        return stats.dirichlet_multinomial.logpmf(counts, alpha, counts.sum(axis=1)).sum()

    steps = np.vstack([np.eye(3), -np.eye(3), np.ones(3), -np.ones(3)]) * 0.02
    assert all(likelihood(alpha) > likelihood(alpha * (1 + step)) for step in steps)


@pytest.mark.parametrize("alpha", [[1, 1], [0.01] * 4, [1, 2, 3], [5000] * 4, [5000, 1e-5]])
def test_the_mean_largest_share_matches_sampling(alpha):
    drawn = np.random.default_rng(0).dirichlet(alpha, 100_000).max(axis=1).mean()
    assert mean_largest_share(np.array(alpha, float)) == pytest.approx(drawn, abs=0.002)


def test_the_band_holds_the_true_ceiling_and_not_the_oracle():
    rng = np.random.default_rng(0)
    truth = rng.dirichlet([1] * 4, 1834)
    items = [dilemma(i, counts) for i, counts in enumerate(rng.multinomial(5, truth))]
    found = yardsticks(Votes.of(items))
    band = found["fitted_ceiling"]
    assert found["plurality_of_others"].score < band.low < truth.max(axis=1).mean() < band.high
    assert band.high < found["oracle"].low


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("alphanli", (0.822, 0.854, 0.871, 0.878)),
        ("mnli_m", (0.537, 0.580, 0.653, 0.640)),
        ("snli", (0.659, 0.705, 0.756, 0.751)),
    ],
)
def test_five_real_votes_predict_what_the_other_95_favour(real_counts, name, expected):
    rng, counts, draws = np.random.default_rng(0), real_counts[name], []
    for _ in range(10):
        five = np.array([rng.multivariate_hypergeometric(row, 5) for row in counts], float)
        fitted = ceiling(five, np.full(len(five), five.shape[1]))
        real = five[np.arange(len(five)), (counts - five).argmax(axis=1)].mean() / 5
        draws.append((pairwise_agreement(five), plurality_of_others(five).mean(), fitted, real))
    assert np.mean(draws, axis=0) == pytest.approx(expected, abs=0.008)
