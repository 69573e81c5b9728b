"""`import torch_scatter`, in a process of its own, since the other tests want the real one."""

from collections.abc import Callable


def test_other_peoples_imports_find_our_module(run_script: Callable[[str], str]) -> None:
    script = """
        import importlib.util
        import torch
        import omnatomic.torch_scatter

        omnatomic.torch_scatter.install()
        omnatomic.torch_scatter.install()

        import torch_scatter
        import torch_scatter.composite
        from torch_scatter.composite.softmax import scatter_softmax
        from torch_scatter.composite.std import scatter_std
        from torch_scatter.scatter import scatter_max
        from torch_scatter.segment_coo import gather_coo
        from torch_scatter.segment_csr import segment_csr
        from torch_scatter.utils import broadcast
        from torch_geometric import typing, utils

        assert torch_scatter is omnatomic.torch_scatter
        assert importlib.util.find_spec("torch_scatter") and typing.WITH_TORCH_SCATTER
        src = torch.tensor([[1.0, 2.0, 4.0]])
        # The function, and not the module of the same name.
        print(torch_scatter.scatter(src, torch.tensor([1, 0, 1])).tolist())
        # PyG can do this only with torch_scatter.
        print(utils.segment(src, torch.tensor([[0, 2, 3]])).tolist())
    """
    assert run_script(script).splitlines() == ["[[2.0, 5.0]]", "[[3.0, 4.0]]"]
