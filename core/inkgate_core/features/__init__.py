"""Numbers that each describe a whole signature: the 33 of the 2006 paper, and then the rest."""

import numpy as np

from inkgate_core.features.dynamic import DYNAMIC, Kinematics
from inkgate_core.features.feature import Feature, Source
from inkgate_core.features.static import STATIC, Drawing
from inkgate_core.features.table_2006 import FEATURES_2006, features_2006
from inkgate_core.trace import Floats, Trace

__all__ = ["FEATURES", "FEATURES_2006", "Feature", "Source", "all_features", "features_2006"]

FEATURES = (*FEATURES_2006, *DYNAMIC, *STATIC)


def all_features(trace: Trace) -> Floats:
    """Return the values of `FEATURES`. It loads SciPy, and is too slow for the live gate."""
    motion, drawing = Kinematics(trace), Drawing(trace)
    dynamic = [measure(motion) if trace.is_timed else np.nan for measure in DYNAMIC.values()]
    static = [measure(drawing) for measure in STATIC.values()]
    return np.concatenate([features_2006(trace), dynamic, static])
