"""Run learned walking policies on a Unitree Go2, with a learned estimate of its velocity.

The names below, and `legbridge.train.vector_env.Go2VectorEnv`, are the whole supported Python interface.
"""

from legbridge.core.errors import LegbridgeError
from legbridge.core.state import RobotState
from legbridge.files.estimator import Estimator
from legbridge.files.policy import Policy

__all__ = ["Estimator", "LegbridgeError", "Policy", "RobotState"]
__version__ = "0.1.0"
