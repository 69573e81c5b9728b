"""Tensors. Importing this package registers the operators, and their gradients."""

from . import gradients

gradients.register()
