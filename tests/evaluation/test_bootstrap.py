import numpy as np
import pytest
from scipy import stats

from fusebank.evaluation.bootstrap import bootstrap
from fusebank.evaluation.draws import draw_groups
from fusebank.evaluation.paired import behind_best, best_against_best, differences

TRIALS = 200


def study(rng, groups, size, skills, *, within=0.0, uneven=False, mixed=False):
    """Labels, groups and right predictions. A candidate's true score is the normal CDF of its skill.

    `groups` gives their number for each class, and `within` the correlation of the rows of one.
    """
    classes = np.repeat(np.arange(len(groups)), groups)
    sizes = np.ceil(size * rng.lognormal(0, uneven, len(classes))).astype(int)
    group = np.repeat(np.arange(len(classes)), sizes)
    truth = np.where(rng.random(len(group)) < 0.4 * mixed, 0, classes[group])

    def hardness(count):
        return (rng.normal(size=(count, 1)) + rng.normal(size=(count, len(skills)))) / np.sqrt(2)

    hard = np.sqrt(within) * hardness(len(classes))[group] + np.sqrt(1 - within) * hardness(len(group))
    return truth, group, hard < skills


@pytest.mark.parametrize(
    ("groups", "size", "skill", "options", "widest"),
    [
        pytest.param([50, 50], 1, 0.0, {}, 0.25, id="noise"),
        pytest.param([60, 60, 60], 5, 0.5, {"within": 0.5}, 0.12, id="correlated rows"),
        pytest.param([4, 4], 20, 0.7, {"within": 0.3}, 0.5, id="four groups a class"),
        pytest.param([4, 4], 20, 1.5, {"within": 0.9}, 0.5, id="a few groups fail whole"),
        pytest.param([4, 40], 10, 1.0, {"within": 0.5, "uneven": True}, 0.7, id="uneven groups and classes"),
        pytest.param([6, 6, 6], 20, 1.0, {"within": 0.5, "mixed": True}, 0.4, id="mixed labels"),
    ],
)
def test_intervals_cover_the_truth_without_being_useless(groups, size, skill, options, widest):
    rng, winners, firsts = np.random.default_rng(0), [], []
    for seed in range(TRIALS):
        skills = skill * (1 + 0.1 * rng.normal(size=40))
        sample = bootstrap(*study(rng, groups, size, skills, **options), seed=seed, draws=300)
        winners.append(np.array(sample.corrected()) - stats.norm.cdf(skills[sample.scores.argmax()]))
        firsts.append(np.array(sample.estimate(0)) - stats.norm.cdf(skills[0]))
    for errors, lows, highs in (np.transpose(winners), np.transpose(firsts)):
        assert np.mean((lows <= 0) & (highs >= 0)) >= 0.9
        assert abs(errors.mean()) < 0.02
        assert np.mean(highs - lows) < widest


def test_cross_validation_on_noise_is_corrected_to_chance_and_covered():
    rng, found = np.random.default_rng(0), []
    group = np.repeat(np.arange(60), 3)
    truth, fold = group % 2, group // 2 % 5
    for seed in range(TRIALS):
        rows = rng.normal(size=(60, 60))[group] + rng.normal(size=(180, 60))
        columns, correct = rng.random((60, 40)) < 0.3, np.empty((180, 40), bool)
        for held in (fold == number for number in range(5)):
            first, second = ((rows[held] - rows[~held & (truth == c)].mean(axis=0)) ** 2 for c in (0, 1))
            correct[held] = ((first - second) @ columns > 0) == truth[held, None]
        sample = bootstrap(truth, group, correct, folded=True, seed=seed, draws=300)
        found.append([sample.scores.max(), *sample.corrected()])
    best, corrected, lows, highs = np.transpose(found)
    assert best.mean() > 0.58
    assert corrected.mean() == pytest.approx(0.5, abs=0.03)
    assert np.mean((lows <= 0.5) & (highs >= 0.5)) >= 0.9


@pytest.mark.parametrize("wrong", [0, 10, 100])
def test_independent_rows_get_the_binomial_interval(wrong):
    rows = np.arange(400)
    found = bootstrap(rows % 2, rows, (rows >= wrong)[:, None]).corrected()
    jeffreys = stats.beta(400.5 - wrong, wrong + 0.5).interval(0.95)
    assert found.value == pytest.approx(1 - wrong / 400)
    assert found[1:] == pytest.approx(jeffreys, abs=0.004)


def test_repeating_the_same_predictions_adds_no_certainty():
    truth, group, correct = study(np.random.default_rng(0), [10, 10], 3, np.ones(5))
    repeated = bootstrap(np.tile(truth, 4), np.tile(group, 4), np.tile(correct, (4, 1)))
    assert repeated.corrected() == pytest.approx(bootstrap(truth, group, correct).corrected())


def test_every_draw_has_every_class_on_both_sides_though_groups_are_mixed():
    holders = [np.array(groups) for groups in ([0, 1], [2, 3], [0, 2, 4], [1, 3, 5], [0, 3, 6, 7])]
    times = np.hstack(list(draw_groups(holders, 500, seed=0)))
    for holder in holders:
        assert (times[holder] > 0).any(axis=0).all()
        assert (times[holder] == 0).any(axis=0).all()
    assert (times > 0).any(axis=1).all()
    assert (times == 0).any(axis=1).all()


def test_one_group_a_class_is_still_corrected_and_claims_next_to_nothing():
    sample = bootstrap(*study(np.random.default_rng(0), [1, 1], 30, np.zeros(80)))
    value, low, high = sample.corrected()
    assert value < sample.scores.max() - 0.05
    assert high - low > 0.9


@pytest.mark.parametrize("groups", [4, 40])
def test_equal_candidates_are_seldom_told_apart_and_more_tries_win_nothing(groups):
    rng, apart, gains = np.random.default_rng(0), [], []
    for seed in range(TRIALS):
        sample = bootstrap(*study(rng, [groups] * 2, 5, np.full(24, 0.5), within=0.3), seed=seed, draws=300)
        apart.append(min(gap.p_adjusted for gap in behind_best(sample, sample.scores.argmax())) < 0.05)
        gains.append(best_against_best(sample, np.arange(2, 24), np.arange(2)))
    assert np.mean(apart) <= 0.06
    assert np.mean([gain.p_value < 0.05 for gain in gains]) <= 0.06
    assert np.mean([gain.difference for gain in gains]) == pytest.approx(0, abs=0.015)


def test_a_real_gain_is_found_at_its_size():
    skills = stats.norm.ppf([0.7] * 4 + [0.85] * 20)
    sample = bootstrap(*study(np.random.default_rng(0), [150, 150], 3, skills, within=0.3))
    gain = best_against_best(sample, np.arange(4, 24), np.arange(4))
    assert 0 < gain.ci_low < 0.15 < gain.ci_high
    assert all(gap.p_adjusted < 0.05 for gap in behind_best(sample, sample.scores.argmax())[:4])


def test_one_pair_on_independent_rows_agrees_with_the_paired_t_test():
    truth, group, correct = study(np.random.default_rng(1), [300, 300], 1, np.array([0.7, 0.5]))
    (found,) = differences(bootstrap(truth, group, correct), [(0, 1)])
    expected = stats.ttest_rel(*correct.T.astype(float)).confidence_interval()
    assert (found.ci_low, found.ci_high) == pytest.approx(tuple(expected), abs=0.003)
