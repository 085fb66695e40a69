"""The trainer starts without Keras, and a user's node can still have it."""

import subprocess
import sys

SCRIPT = """
import sys
from models.backends.tf_ops import Compiled, tf

assert Compiled(lambda x: 2 * x)(tf.constant(3.0)) == 6
print("keras" in sys.modules, tf.keras.optimizers.SGD().name)
"""


def test_keras_is_loaded_only_on_use():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).split() == ["False", "sgd"]
