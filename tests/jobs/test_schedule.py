import pytest

from pancasila.jobs.asking.hardware import Node, gpus_needed, why_it_cannot_fit
from pancasila.jobs.on_ray.placement import Demand, nodes_wanted, place
from pancasila.models.roster import load_roster

MODELS = load_roster().models
SMALL, MEDIUM, LARGE = (MODELS[name] for name in ("Qwen3-0.6B-Base", "Qwen3-8B", "Gemma-3-27B-IT"))


def placed(demands, nodes, busy=None):
    return [(p.model, p.node, p.gpus) for p in place(demands, nodes, busy or {})]


@pytest.mark.parametrize(
    ("gpus", "gib", "needed"), [(8, 80, 1), (8, 40, 2), (8, 24, 4), (3, 24, None)]
)
def test_gpus_follow_from_the_size(gpus, gib, needed):
    assert gpus_needed(LARGE, Node("n", gpus, gib)) == needed


def test_model_that_can_never_fit_says_what_it_needs():
    assert (
        why_it_cannot_fit(LARGE, [Node("n", 2, 24)])
        == "it needs about 63 GiB of GPU memory; the largest node has 2 x 24 GiB"
    )
    assert "there is no GPU" in why_it_cannot_fit(MEDIUM, [Node("n", 0)])
    assert why_it_cannot_fit(SMALL, [Node("n", 0)]) is None


def test_longest_goes_first():
    demands = [Demand(SMALL, 10, 5), Demand(LARGE, 300, 5), Demand(MEDIUM, 90, 5)]
    assert placed(demands, [Node("n", 3, 40)]) == [(LARGE, "n", 2), (MEDIUM, "n", 1)]


def test_wide_model_is_not_starved_by_narrow_ones():
    demands = [Demand(LARGE, 300, 5), Demand(SMALL, 10, 5), Demand(MEDIUM, 90, 5)]
    nodes = [Node("wide", 2, 40), Node("narrow", 1, 40)]
    assert placed(demands, nodes, {"wide": 1}) == [(MEDIUM, "narrow", 1)]


def test_model_goes_where_its_weights_are():
    demand = Demand(SMALL, 10, 5, weights_on=["b"])
    assert placed([demand], [Node("a", 1, 40), Node("b", 1, 40)]) == [(SMALL, "b", 1)]


@pytest.mark.parametrize(("work_s", "more"), [(50, 0), (200, 2), (5000, 7)])
def test_idle_gpus_take_replicas_only_where_the_load_pays(work_s, more):
    demand = Demand(MEDIUM, work_s, load_s=60, replicas=1, measured=True)
    assert len(placed([demand], [Node("n", 8, 80)], {"n": 1})) == more


def test_no_more_nodes_are_requested_than_can_be_added():
    open_models = [model for model in MODELS.values() if model.can.load_weights]
    assert len(nodes_wanted(open_models, {Node("gpu", 2, 79): 4})) == 4


def test_smallest_node_that_fits_is_requested():
    one, four = Node("one", 1, 44), Node("four", 4, 44)
    assert nodes_wanted([MEDIUM, LARGE, SMALL], {four: 1, one: 4}) == [one, four]
