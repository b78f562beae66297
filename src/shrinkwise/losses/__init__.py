"""The cost of being wrong, and the action that makes it least.

Wherever a loss is asked for, a function `f(truth, action)` will do as well.
"""

from shrinkwise.losses.loss import Loss
from shrinkwise.losses.standard import Absolute, Linear, Linex, Squared, ZeroOne

__all__ = ["Absolute", "Linear", "Linex", "Loss", "Squared", "ZeroOne"]
