"""What a rehearsal on emulated devices cannot show: `python -m unittest try_gpu.tests`."""

import unittest

from . import devices, markdown
from .sections import cells

LISTING = """\
cpu       x86_64 (16 threads)
vulkan:0  NVIDIA H100 (NVIDIA 550.54)
          subgroupBallot
vulkan:1  llvmpipe (Mesa, emulated on the CPU)
cuda:0    NVIDIA H100 (CUDA 12.4)
          79.11 GiB of memory
          sm_90, PTX up to 8.4
cuda:1    Tesla T4 (CUDA 12.4)
          sm_75, PTX up to 8.4
hip:0     AMD Instinct MI300X (HIP 6.4)
          gfx942, code objects up to version 6
hip:1     AMD Radeon RX 7900 XTX (HIP 6.4)
          note: there are none: run `cargo xtask hip gfx1100`
"""


class Tests(unittest.TestCase):
    def test_the_default_is_one_real_device_of_each_kind(self) -> None:
        found = devices.parse(LISTING)
        chosen = [(each.id, each.sm, each.ptx) for each in devices.choose(found, [])]
        others = [(name, 0, (0, 0)) for name in ("hip:0", "vulkan:0")]
        self.assertEqual(chosen, [("cuda:0", 90, (8, 4)), *others])
        self.assertEqual([each.id for each in found if each.lacks], ["hip:1"])
        self.assertEqual(devices.choose(found, ["cuda:1"])[0].sm, 75)
        self.assertRaises(LookupError, devices.choose, found[1:2], [])

    def test_a_verdict_needs_a_clear_majority_of_enough_samples(self) -> None:
        def judge(wins: int, losses: int, cell: str = "u32_add") -> str:
            ours = [98.0] * wins + [96.0] * losses
            samples = {"omnatomic": ours, "builtin": [100.0] * len(ours)}
            return cells.judge({"cell": cell, "addresses": 1, "samples": samples})

        verdicts = [judge(wins, 15 - wins) for wins in (12, 11, 4, 3)]
        self.assertEqual(verdicts, ["met", "unclear", "unclear", "missed"])
        self.assertEqual(judge(5, 0), "unclear")
        self.assertEqual(judge(15, 0, "f32_add_aggregated"), "missed")

    def test_a_drivers_words_cannot_break_a_table(self) -> None:
        row = markdown.table(["a"], [["x|y\n<f32>"]]).splitlines()[-1]
        self.assertEqual(row, r"| x\|y \<f32\> |")
