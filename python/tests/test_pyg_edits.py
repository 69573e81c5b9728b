"""Self-loop edits and normalisations in an accelerated model: PyG's results, made once."""

import copy
import gc
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import pytest
import torch
from pyg_layers import EDGES, NODES, WIDTH, graph, learned
from pyg_running import running
from torch import Tensor
from torch.testing import assert_close
from torch_geometric import EdgeIndex, nn, utils
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from omnatomic import _native
from omnatomic._torch import memory
from omnatomic.pyg import _edits, _kept, _sizes, accelerate

Edit = Callable[[Any, Any], Any]

EDITS: list[Edit] = [
    gcn_norm,
    lambda e, w: gcn_norm(e, w, NODES + 2, True, True, "target_to_source", torch.float64),
    lambda e, w: gcn_norm(edge_index=e, edge_weight=w, add_self_loops=False),
    utils.get_laplacian,
    lambda e, w: utils.get_laplacian(e, w, "sym", torch.float64, NODES),
    utils.remove_self_loops,
    utils.add_self_loops,
    lambda e, w: utils.add_self_loops(e, w, "mean", (NODES, NODES + 3)),
    utils.add_remaining_self_loops,
    lambda e, w: utils.add_remaining_self_loops(e, w, 3.0, NODES + 1),
    lambda e, w: utils.add_self_loops(*utils.remove_self_loops(e, w), 0.5),
]


@pytest.fixture(autouse=True)
def no_threshold(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 0)


@pytest.fixture
def plans() -> Iterator[mock.Mock]:
    with mock.patch.object(_native, "Plan", wraps=_native.Plan) as made:
        yield made


@pytest.fixture
def alive() -> Iterator[Callable[[], int]]:
    """Counts the copies of an index that were made in this test and are still kept."""

    def count() -> int:
        gc.collect()
        return sum(type(each) is _kept.Contents for each in gc.get_objects())

    gc.freeze()
    yield count
    gc.unfreeze()


def check(model: Any, edit: Edit, edges: Tensor, weights: Tensor | None) -> Any:
    got = model(edit, edges, weights)
    expected = edit(edges, weights)
    assert type(got[0]) is type(expected[0])
    assert (got[0] is edges) == (expected[0] is edges)
    assert_close(got, expected)
    return got


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("has_loops", [True, False])
def test_an_edit_is_never_stale(edit: Edit, has_loops: bool) -> None:
    model = running()
    edges = (graph() if has_loops else utils.remove_self_loops(graph())[0]).contiguous()
    weights = torch.rand(edges.shape[1])
    with torch.inference_mode():
        check(model, edit, edges, weights)
    changes = [
        lambda: None,
        lambda: weights.mul_(2),
        lambda: weights.numpy().__setitem__(9, 7),  # which PyTorch does not see
        lambda: edges[1, 9].fill_(NODES - 1),
        lambda: edges.numpy().__setitem__((0, 11), NODES - 1),
    ]
    for change in changes:
        change()
        for own in [None, weights, weights.double()]:
            check(model, edit, edges, own)


@pytest.mark.parametrize("edit", EDITS)
def test_the_caller_may_change_a_result(edit: Edit) -> None:
    model = running()
    edges = graph()
    weights = torch.rand(EDGES)
    earlier = check(model, edit, edges, weights)
    for spoil in [Tensor.zero_, lambda t: t.data.zero_(), lambda t: t.numpy().fill(0)]:
        for result in check(model, edit, edges, weights):
            if result is not edges:
                spoil(result)
    assert_close(earlier, edit(edges, weights))


def test_a_changed_result_gets_its_own_plan() -> None:
    model = running()
    layer = accelerate(nn.SimpleConv())
    edges = graph()
    x = torch.rand(NODES, WIDTH)
    looped = model(utils.add_self_loops, edges)[0]
    layer(x, looped)
    looped.numpy()[1, :9] = 0
    assert_close(layer(x, looped), nn.SimpleConv()(x, looped))
    looped = model(utils.add_self_loops, edges)[0]
    assert_close(layer(x, looped), nn.SimpleConv()(x, looped))


@pytest.mark.parametrize("edit", EDITS)
def test_weights_that_learn_get_both_gradients(edit: Edit) -> None:
    model = running()
    edges = graph()
    weights = learned(EDGES)
    with torch.no_grad():
        check(model, edit, edges, weights)
    for _ in range(2):
        seen = []
        for _, out in [model(edit, edges, weights), edit(edges, weights)]:
            (grad,) = torch.autograd.grad(out.sin().sum(), weights, create_graph=True)
            seen.append((out, grad, torch.autograd.grad(grad.square().sum(), weights)))
        assert_close(seen[0], seen[1])


@pytest.mark.parametrize("edit", EDITS[5:])
def test_rows_of_attributes(edit: Edit) -> None:
    check(running(), edit, graph(), torch.rand(EDGES, 2, 3))


@pytest.mark.parametrize("edit", EDITS)
def test_an_edge_index_keeps_what_it_knows(edit: Edit) -> None:
    model = running()
    edges = utils.to_undirected(graph())
    edges = EdgeIndex(edges, sparse_size=(NODES, NODES), sort_order="row", is_undirected=True)
    for _ in range(2):
        got = check(model, edit, edges, None)[0]
        assert _edits._known(got) == _edits._known(edit(edges, None)[0])


@pytest.mark.parametrize("edit", [gcn_norm, utils.remove_self_loops, utils.add_self_loops])
def test_narrow_edges_and_bad_arguments(edit: Edit) -> None:
    model = running()
    edges = graph()
    check(model, edit, edges.int(), None)
    if edit is not utils.add_self_loops:
        with pytest.raises(IndexError):
            model(edit, edges, torch.rand(EDGES - 1))
    with pytest.raises(RuntimeError, match="out of bounds"):
        model(gcn_norm, edges, None, 3)


@pytest.mark.parametrize("weights", [None, torch.rand(EDGES).double(), learned(EDGES)])
@pytest.mark.parametrize(
    "make", [lambda: nn.GCNConv(WIDTH, WIDTH), lambda: nn.ChebConv(WIDTH, WIDTH, 2), nn.LGConv]
)
def test_layers_sort_the_edited_edges_once(make: Any, weights: Any, plans: mock.Mock) -> None:
    plain = torch.nn.ModuleList([make(), make()]).double()
    fused = accelerate(copy.deepcopy(plain))
    edges = graph()
    x = learned(NODES, WIDTH)
    counts = []
    for _ in range(3):
        seen = [model[1](model[0](x, edges, weights), edges, weights) for model in (fused, plain)]
        assert_close(*[(out, torch.autograd.grad(out.sin().sum(), x)) for out in seen])
        counts.append(plans.call_count)
    assert counts == [2, 2, 2]  # one for each direction


def test_a_normalisation_is_computed_once() -> None:
    model = accelerate(nn.LightGCN(NODES, WIDTH, 3))
    edges = graph()
    with mock.patch.object(_edits, "_in_range", wraps=_edits._in_range) as computed:
        for _ in range(2):
            model.get_embedding(edges)
    assert computed.call_count == 1


def test_edges_that_are_made_anew_at_each_step_find_their_plan(plans: mock.Mock) -> None:
    layer = accelerate(nn.SimpleConv())
    edges = graph()
    x = torch.rand(NODES, WIDTH)
    for _ in range(5):
        layer(x, edges.flip(0))
    assert plans.call_count == 2
    edges[0, 1] = NODES - 1  # where the mark does not look
    assert_close(layer(x, edges.flip(0)), nn.SimpleConv()(x, edges.flip(0)))


def test_what_is_kept_is_bounded_and_goes_with_the_model(alive: Callable[[], int]) -> None:
    model = accelerate(nn.GCN(WIDTH, 4, 2))
    x = torch.rand(NODES, WIDTH)
    for _ in range(20):
        model(x, graph())
    assert alive() == 0
    data = [graph() for _ in range(30)]
    for edges in data:
        model(x, edges)
    assert 0 < alive() <= 2 * _kept.RECENT
    for _ in range(20):
        model(x, edges, torch.rand(EDGES))
    made = _kept.contents_of(model, edges).made.values()
    assert [len(each) for each in made if isinstance(each, list)] == [_edits._MOST_WEIGHTS]
    del model, made
    assert alive() == 0


def test_a_chain_of_edits_is_not_kept_whole(alive: Callable[[], int]) -> None:
    model = running()
    first = latest = graph()
    for _ in range(40):
        model(utils.add_self_loops, first)
        latest = model(utils.add_self_loops, latest)[0]
    assert alive() <= 2 * (_edits._MOST_EDITS + 1)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_degrees_are_counted_beyond_what_halves_hold(dtype: torch.dtype) -> None:
    edges = torch.tensor([[1], [0]]).repeat(1, 70_000)
    expected = gcn_norm(edges)[1].to(dtype)
    assert_close(running()(gcn_norm, edges, dtype=dtype)[1], expected)
    assert_close(running()(gcn_norm, edges, torch.ones(70_000, dtype=dtype))[1], expected)


def test_a_gpu_keeps_an_edit_only_of_edges_that_come_back(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(memory, "is_on_gpu", lambda _: True)
    model = running()
    edges = graph()
    is_kept = [_kept.origin_of(check(model, gcn_norm, edges, None)[0]) is not None for _ in "123"]
    assert is_kept == [False, True, True]
    assert _kept.has_come_back(torch.nn.Module(), model(gcn_norm, edges)[0])
    monkeypatch.setattr(memory, "is_captured", lambda _: True)
    assert _kept.origin_of(model(gcn_norm, edges)[0]) is None
