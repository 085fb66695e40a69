import numpy as np
import pytest

from models.backends.ops import NUMPY
from models.backends.tf_ops import TENSORFLOW, tf
from models.training.adam import EPSILON, Adam, clip_norm
from ppo import algorithm as losses
from ppo.settings import PPOSettings, adapted_rate
from runtime.learning.batch_learner import linear_schedule


def column(*values):
    return tf.constant(values, tf.float32)[:, None]


RATIO, ADVANTAGE = column(1.5, 0.5, 1.5, 0.5, 1.1), column(1, 1, -1, -1, 2)


def test_the_surrogate_is_clipped_only_where_that_is_the_worse_bound():
    log_prob = tf.math.log(RATIO)
    with tf.GradientTape() as tape:
        tape.watch(log_prob)
        loss = losses.policy_loss(TENSORFLOW, tf.exp(log_prob), ADVANTAGE, 0.2)
    assert float(loss) == pytest.approx(-(1.2 + 0.5 - 1.5 - 0.8 + 2.2) / 5)
    np.testing.assert_allclose(tape.gradient(loss, log_prob)[:, 0], np.array([0, -0.5, 1.5, 0, -2.2]) / 5, atol=1e-6)


def test_the_value_loss_is_half_the_mean_square():
    assert float(losses.value_loss(TENSORFLOW, column(1, 2), column(2, 5))) == pytest.approx(0.5 * (1 + 9) / 2)


def test_adam_follows_tensorflows_own_kernel():
    rng = np.random.default_rng(0)
    ours, adam = np.zeros(5, np.float32), Adam.new(5)
    theirs, mean, square = (tf.Variable(tf.zeros(5)) for _ in range(3))
    for step in range(1, 30):
        gradient = tf.constant(rng.standard_normal(5, np.float32))
        direction, adam = adam.advanced(NUMPY, gradient.numpy())
        ours -= 0.01 * direction
        epsilon = EPSILON * (1 - 0.999**step) ** 0.5  # the kernel adds it before the bias correction
        tf.raw_ops.ResourceApplyAdam(
            var=theirs.handle, m=mean.handle, v=square.handle, beta1_power=0.9**step, beta2_power=0.999**step,
            lr=0.01, beta1=0.9, beta2=0.999, epsilon=epsilon, grad=gradient,
        )  # fmt: skip
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_only_a_long_gradient_is_shortened():
    np.testing.assert_allclose(clip_norm(NUMPY, np.array([3.0, 4.0]), 1.0), [0.6, 0.8], 1e-6)
    np.testing.assert_allclose(clip_norm(NUMPY, np.array([3.0, 4.0]), 9.0), [3, 4])


@pytest.mark.parametrize(("schedule", "rate"), [("constant", 1.0), ("linear", 0.7), ("cosine", 0.775)])
def test_schedules_a_third_of_the_way(schedule, rate):
    assert PPOSettings(learning_rate=1.0, schedule=schedule).scheduled_rate(1 / 3) == pytest.approx(rate)
    assert (linear_schedule(0.2, None, 0.5), linear_schedule(0.5, 0.0, 0.5)) == (0.2, 0.25)


@pytest.mark.parametrize(
    ("rate", "kl", "adapted"),
    [(3e-4, 0.05, 2e-4), (3e-4, 0.02, 3e-4), (2e-4, 0.001, 3e-4), (1e-2, 0, 1e-2), (1e-6, 9, 1e-6)],
)
def test_the_adaptive_rate_steers_the_kl_within_limits(rate, kl, adapted):
    assert adapted_rate(rate, kl, target=0.02) == pytest.approx(adapted)
