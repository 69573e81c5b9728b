"""The sizes at which omnatomic takes over from PyG. All thresholds scale with the first."""

#: With fewer values than this on all its edges, a graph takes longer to record and to plan
#: than that saves.
FEWEST_VALUES = 1 << 20
#: No layer gains from fewer than so many times fewer. `_choice.fewest_values` has the rest.
QUICK_FACTOR = 8
#: Nobody looks at the rows if the edge index has so many times fewer elements.
TINY_FACTOR = 512
#: A GPU runs PyG's code faster, and its host records no faster. No card has timed this.
GPU_RECORDING_FACTOR = 16
#: On a GPU a plan costs dozens of launches and several waits. One call repays them only with this
#: many times as many values, and PyG's row for each edge might then not fit the card.
GPU_FACTOR = 1 << 7
#: The most items of a plan, and on a GPU the most elements of an array that it runs on.
MOST_ELEMENTS = (1 << 31) - 1
