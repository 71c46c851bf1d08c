import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

from pancasila.analysis.scoring.votes import Votes
from pancasila.analysis.stats.intervals import contrast, estimate, holm, method
from pancasila.analysis.stats.verdicts import difference
from pancasila.analysis.stats.yardsticks import yardsticks
from pancasila.dilemma import Ballot
from tests.analysis.runs import dilemma


@pytest.fixture(params=["real", "simulated"])
def two_scores(request):
    """The PMS, item by item, of always A and of always B."""
    if request.param == "real":
        counts = request.getfixturevalue("real_counts")["idcsqa"]
    else:
        counts = np.random.default_rng(0).multinomial(5, [0.3, 0.28, 0.42], 420)
    return counts[:, 0] / 5, counts[:, 1] / 5


def clustered_fit(y, x, sets):
    return sm.OLS(y, x).fit(cov_type="cluster", cov_kwds={"groups": sets}, use_t=True)


def test_independent_items_give_scipys_paired_t_test(two_scores):
    a, b = two_scores
    reference = stats.ttest_rel(a, b)
    for clusters in (np.arange(len(a)), np.zeros(len(a), int)):
        found = estimate(a - b, clusters)
        assert found.p == pytest.approx(reference.pvalue)
        assert found.interval == pytest.approx(reference.confidence_interval())


def test_sets_give_statsmodels_cluster_robust_test(two_scores):
    a, b = two_scores
    sets = np.arange(len(a)) // 50
    found, reference = estimate(a - b, sets), clustered_fit(a - b, np.ones(len(a)), sets)
    assert found.p == pytest.approx(reference.pvalues[0])
    assert found.interval == pytest.approx(reference.conf_int()[0])


def test_a_contrast_is_statsmodels_regression_on_an_indicator(two_scores):
    a, _ = two_scores
    sets, inside = np.arange(len(a)) // 50, np.arange(len(a)) % 7 == 0
    found, reference = (
        contrast(a, inside, sets),
        clustered_fit(a, sm.add_constant(1.0 * inside), sets),
    )
    assert found.p == pytest.approx(reference.pvalues[1])
    assert found.interval == pytest.approx(reference.conf_int()[1])


def test_holm_agrees_with_statsmodels_and_skips_tests_not_made():
    p = np.random.default_rng(0).random(200) ** 6
    corrected = holm([np.nan, *p])
    assert np.isnan(corrected[0])
    assert corrected[1:] == pytest.approx(multipletests(p, method="holm")[1])


def test_two_items_that_happen_to_agree_prove_nothing():
    assert estimate(np.array([0.2, 0.2]), np.arange(2)).p == 0.5
    assert estimate(np.zeros(30), np.arange(30)).p == 1
    assert estimate(np.full(100, -0.25), np.arange(100) // 50).p < 0.001
    assert np.isnan(estimate(np.array([0.2]), np.arange(1)).p)


@pytest.mark.parametrize(
    ("items", "set_size", "kept"),
    [(1834, 50, 1834), (1834, 50, 92), (200, 50, 200), (92, 1, 92)],
    ids=["the paper", "religion", "four sets", "no sets"],
)
def test_intervals_cover_93_to_97_percent(items, set_size, kept):
    """Voters differ in how often they side with the model, and each answers a whole set."""
    rng, trials = np.random.default_rng(1), 1500
    sets, covered = np.arange(items) // set_size, np.zeros(2)
    for _ in range(trials):
        some = rng.choice(items, kept, replace=False)
        leaning = rng.uniform(-0.15, 0.15, (sets[-1] + 1, 5))[sets[some]]
        pms = (rng.random((kept, 5)) < rng.uniform(0.15, 0.85, (kept, 1)) + leaning).mean(axis=1)
        top = pms + rng.uniform(0, 0.2, kept)  # as PMS_Norm divides by; its mean is 0.6
        for which, (over, truth) in enumerate([(None, 0.5), (top, 0.5 / 0.6)]):
            low, high = estimate(pms, sets[some], over).interval
            covered[which] += low <= truth <= high
    assert covered / trials == pytest.approx([0.95, 0.95], abs=0.02)


def test_items_are_clustered_by_set_or_else_by_shared_voters():
    def voted(id, *voters):
        ballots = [Ballot(voter=voter, choice="A") for voter in voters]
        return dilemma(id, (len(voters), 0), ballots=ballots)

    items = [voted(0, "a"), voted(1, "b"), voted(2, "c"), voted(3, "a", "b"), dilemma(4)]
    items += [dilemma(5, set="s"), dilemma(6, set="s")]
    clusters = Votes.of(items).clusters
    together = {tuple(np.flatnonzero(clusters == each)) for each in clusters}
    assert together == {(0, 1, 3), (2,), (4,), (5, 6)}
    assert "4 sets" in method(Votes.of(items))
    assert "one set" in method(Votes.of(items[5:]))


def test_one_voter_links_the_sets_that_they_voted_in():
    def voted(id, set, voter):
        return dilemma(id, (3, 2), set=set, ballots=[Ballot(voter=voter, choice="A")])

    items = [voted(i, f"s{i // 2}", "busy" if i in (0, 2, 4) else f"v{i}") for i in range(8)]
    clusters = Votes.of(items).clusters.tolist()
    assert clusters == [clusters[0]] * 6 + [clusters[6]] * 2 and clusters[0] != clusters[6]


def test_votes_without_ballots_link_no_items():
    """A second survey's voters are known by their ballots, and the first one's are unknown."""
    ballots = ([Ballot(voter=f"new{i // 2}", choice="A")] for i in range(6))
    items = [dilemma(i, (4, 2), ballots=own) for i, own in enumerate(ballots)]
    assert "3 sets" in method(Votes.of(items))


@pytest.mark.parametrize("hits", [0, 5])
def test_five_like_answers_get_the_exact_binomial_interval(hits):
    found = estimate(np.full(5, hits / 5), np.arange(5))
    assert found.share_interval == pytest.approx(stats.binomtest(hits, 5).proportion_ci())


def test_a_rule_that_happens_to_win_five_items_has_an_interval_and_chance_has_none():
    marks = yardsticks(Votes.of([dilemma(i, (0, 1, 0, 0)) for i in range(5)]))
    assert marks["best_fixed_letter"][2:] == pytest.approx((1, 0.025**0.2, 1))
    assert (marks["chance"][2:], marks["oracle"][2:]) == ((0.25,) * 3, (1,) * 3)


def test_an_interval_stays_within_its_figures_range():
    found = estimate(np.array([1.0, -1.0]), np.arange(2))
    assert found.margin == pytest.approx(12.7, abs=0.01)
    columns = difference(found)
    assert (columns["difference_low"], columns["difference_high"]) == (-1, 1)
    assert np.isnan(estimate(np.ones(1), np.arange(1)).share_interval).all()
