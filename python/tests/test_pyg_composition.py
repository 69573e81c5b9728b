"""Accelerated models under the compiler, export, checkpoints and distributed training."""

import pytest
import torch
from pyg_layers import EDGES, FIVE, NODES, WIDTH, compare, graph, learned, pair
from stock_layers import LAYERS
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch_geometric import nn

from omnatomic import _native
from omnatomic.pyg import _sizes, unfused

SCALE = 2.0
OFFSET = torch.ones(WIDTH)


@pytest.fixture(autouse=True)
def small_graphs_are_fused(monkeypatch: pytest.MonkeyPatch):
    monkeypatch.setattr(_sizes, "FEWEST_VALUES", 1)
    # PyG's own removal of self-loops needs this.
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        yield
    torch.compiler.reset()


class Compiled:
    """A model in one graph, with the operators that the compiler's back end was given."""

    def __init__(self, model, fullgraph=True):
        from torch._dynamo.backends.common import aot_autograd

        self.operators = set()

        def note(graph, _):
            self.operators |= {str(node.target) for node in graph.graph.nodes}
            return torch._functorch.aot_autograd.make_boxed_func(graph)

        self.model = torch.compile(
            model, backend=aot_autograd(fw_compiler=note), fullgraph=fullgraph
        )

    def is_fused(self):
        return "omnatomic.kept_edges.default" in self.operators


def agree(plain, compiled, *arguments, **options):
    """Only the calls that compile record anything, so this does not ask which did."""
    compare((plain, compiled), *arguments, fused=None, **options)


QUICK = {"SAGEConv"}
COMPILED = ["GCNConv", "GATConv", "GATv2Conv", "GINEConv", "GENConv", "EdgeConv", "PNAConv", *QUICK]


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in COMPILED],
)
def test_a_compiled_layer_is_fused_and_keeps_its_plans(name, monkeypatch) -> None:
    plain, fused = pair(lambda: LAYERS[name].make(8))
    compiled = Compiled(fused)
    arguments = LAYERS[name].arguments(learned(NODES, 8), graph().contiguous())
    for _ in range(2):
        agree(plain, compiled.model, *arguments)
    with monkeypatch.context() as patch:
        patch.delattr(_native, "Plan")
        agree(plain, compiled.model, *arguments)
    arguments[1][1, 9] = NODES - 1
    agree(plain, compiled.model, *arguments)
    assert compiled.is_fused()
    assert unfused(fused) == {}


@pytest.mark.slow
def test_inductor_with_graphs_of_any_size() -> None:
    plain, fused = pair(lambda: nn.GAT(WIDTH, 4, num_layers=2, heads=2, v2=True))
    compiled = torch.compile(fused, fullgraph=True, dynamic=True)
    for nodes, edges in [(NODES, EDGES), (NODES + 5, EDGES + 9), (NODES, EDGES)]:
        agree(plain, compiled, learned(nodes, WIDTH), torch.randint(nodes, (2, edges)))
    assert unfused(compiled) == {}


@pytest.mark.slow
def test_compiled_attention_weights() -> None:
    plain, fused = pair(lambda: nn.TransformerConv(WIDTH, 4, heads=2))
    compiled = Compiled(fused)
    agree(plain, compiled.model, learned(NODES, WIDTH), graph(), return_attention_weights=True)
    assert compiled.is_fused()


@pytest.mark.slow
def test_a_model_that_was_compiled_before_any_was_accelerated(run_script) -> None:
    """The compiler has by then met the functions of PyG's that `accelerate` changes."""
    script = """
        import torch
        from torch_geometric import nn
        from omnatomic.pyg import accelerate

        arguments = torch.rand(5, 4), torch.randint(5, (2, 9))
        layer = nn.GATv2Conv(4, 4, add_self_loops=False)
        before = torch.compile(layer, backend="eager", fullgraph=True)(*arguments)
        after = torch.compile(accelerate(layer), backend="eager", fullgraph=True)(*arguments)
        print(torch.equal(before, after))
    """
    assert run_script(script) == "True"


@pytest.mark.slow
def test_pygs_own_graph_breaks_leave_a_layer_fused() -> None:
    plain, fused = pair(FIVE[0])
    compiled = Compiled(fused, fullgraph=False)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=False):
        agree(plain, compiled.model, learned(NODES, WIDTH), graph())
    assert compiled.is_fused()
    assert unfused(fused) == {}


class Settings(nn.MessagePassing):
    def __init__(self):
        super().__init__()
        self.slope = 0.5
        self.act = torch.nn.LeakyReLU(0.1)
        self.register_buffer("shift", torch.rand(WIDTH))

    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_i, x_j):
        return SCALE * self.act(x_j - self.slope * x_i - self.shift) + self.training


@pytest.mark.slow
def test_a_compiled_layer_follows_its_settings(monkeypatch) -> None:
    plain, fused = pair(Settings)
    compiled = Compiled(fused)
    for change in [
        lambda layer: None,
        lambda layer: layer.eval(),
        lambda layer: setattr(layer, "slope", 0.7),
        lambda layer: setattr(layer.act, "negative_slope", 0.3),
        lambda layer: setattr(layer, "act", torch.nn.Tanh()),
        lambda layer: layer.shift.mul_(2),
        lambda layer: monkeypatch.setitem(globals(), "SCALE", 3.0),
    ]:
        change(plain)
        change(fused)
        agree(plain, compiled.model, learned(NODES, WIDTH), graph())
    assert compiled.is_fused()
    assert unfused(fused) == {}


@pytest.mark.slow
def test_what_the_compiler_could_not_watch_runs_pygs_code() -> None:
    class Global(Settings):
        def message(self, x_j):
            return x_j + OFFSET

    class Counting(Settings):
        def message(self, x_j):
            self.slope += 1
            return x_j * self.slope

    for kind, words in [(Global, "reads the global OFFSET"), (Counting, "assigns to slope")]:
        plain, fused = pair(kind)
        compiled = Compiled(fused)
        for _ in range(2):
            agree(plain, compiled.model, learned(NODES, WIDTH), graph())
        assert not compiled.is_fused()
        assert words in unfused(fused)[""]


@pytest.mark.slow
@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_model_holds_only_pytorchs_operators(strict) -> None:
    plain, fused = pair(lambda: nn.GraphSAGE(WIDTH, 4, num_layers=2))
    program = torch.export.export(fused, (learned(NODES, WIDTH), graph()), strict=strict)
    assert not any("omnatomic" in str(node.target) for node in program.graph.nodes)
    x, edges = learned(NODES, WIDTH), graph()
    assert_close(program.module()(x, edges), plain(x, edges))


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace", "ignore::torch.jit.TracerWarning")
def test_a_trace_holds_no_graph() -> None:
    plain, fused = pair(FIVE[0])
    traced = torch.jit.trace(fused, (learned(NODES, WIDTH), graph()))
    x, edges = learned(NODES, WIDTH), graph()
    assert_close(traced(x, edges), plain(x, edges))


class Checkpointed(torch.nn.Module):
    """The second pass runs the pooling outside the model's call."""

    def __init__(self, is_reentrant):
        super().__init__()
        self.conv = nn.GATv2Conv(WIDTH, 4, heads=2, dropout=0.2)
        self.is_reentrant = is_reentrant

    def forward(self, x, edges, batch):
        def block(x):
            return nn.global_max_pool(self.conv(x, edges), batch)

        return checkpoint(block, x, use_reentrant=self.is_reentrant)


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_a_checkpoint_around_a_layer_and_its_pooling(is_reentrant) -> None:
    layers = pair(lambda: Checkpointed(is_reentrant))
    arguments = learned(NODES, WIDTH), graph(), torch.arange(NODES) // 4
    for layer in layers:
        torch.manual_seed(1)
        layer(*arguments).square().sum().backward()
    assert_close(*[[each.grad for each in layer.parameters()] for layer in layers])
    assert unfused(layers[1]) == {}


@pytest.mark.slow
def test_distributed_data_parallel(tmp_path) -> None:
    store = torch.distributed.FileStore(str(tmp_path / "store"), 1)
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    try:
        for make in [*FIVE, lambda: LAYERS["EdgeConv"].make(WIDTH)]:
            layers = pair(make)
            parallel = torch.nn.parallel.DistributedDataParallel(layers[1])
            # The second step raises if the first gave a parameter no gradient, or two.
            for _ in range(2):
                arguments = learned(NODES, WIDTH), graph()
                for model in (layers[0], parallel):
                    model(*arguments).square().sum().backward()
            assert_close(*[[each.grad for each in layer.parameters()] for layer in layers])
            assert unfused(parallel) == {}
    finally:
        torch.distributed.destroy_process_group()
