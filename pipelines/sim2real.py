"""Train a robust controller, make the simulator match the real robot or a simulated stand-in, and fine-tune there."""

import nodes
from pipelines.shared import Gain, Recipe, first_controller, for_body, paths_in, until_ready

STEPS = {"compiled": 8_000_000, "pybullet": 1_500_000, "mujoco": 2_000_000}
STEPS_FOR_A_LOG = 24_000_000  # in the compiled engine: that controller is for a real robot
MOST_RESIDUAL_STEPS = 120_000


def pipeline(
    robot: str = "a1",
    engine: str = "compiled",
    steps: int | None = None,
    calibration: str | None = None,
    log: str | list[str] | None = None,
    kp: Gain = None,
    kd: Gain = None,
    fixed_base: bool | None = None,
    mapping: str | None = None,
    walk_kp: Gain = None,
    walk_kd: Gain = None,
    recipe: Recipe | None = None,
) -> dict[str, object]:
    if not log and (kp, kd, fixed_base, mapping) != (None,) * 4:
        raise nodes.InputError(
            "kp, kd, fixed_base and mapping describe a log: give one with --set log=FILE. "
            "The gains to walk with are walk_kp and walk_kd."
        )
    env = nodes.quadruped(robot, engine=engine, calibration=calibration, adr=True)
    is_given = steps is not None
    if steps is None:
        usual = STEPS.get(getattr(env, "engine", ""), STEPS["mujoco"])
        steps = for_body(env, STEPS_FOR_A_LOG if env.steps_are_cheap and (log or calibration) else usual)
    real, fit, stand_in, lacking = [], {}, None, "a log of the robot walking"
    if log:
        logs = [nodes.load_log(path, env, mapping=mapping) for path in paths_in(log)]
        fit = nodes.fit_simulator(env, logs, kp=kp, kd=kd, fixed_base=fixed_base)
        env, real = fit["env"], [logs[index] for index in fit["walking"]]
    if (walk_kp, walk_kd) != (None, None):
        env = nodes.with_gains(env, kp=walk_kp, kd=walk_kd)
        real, lacking = [], "a log of the robot walking at the gains that it is to walk with"
    if not log and not calibration:
        stand_in = nodes.stand_in(env)

    # The run with a stand-in is there to show the whole chain, and so has a teacher.
    _, student = first_controller(env, steps, recipe or ("distilled" if stand_in and not nodes.has_init() else None))
    nodes.export(student, env, name="export_first")

    result: dict[str, object] = {}
    residual_steps = min(steps * 8 // 100, MOST_RESIDUAL_STEPS)
    if "joint_pos" in env.spaces.privileged:
        real, lacking = [], "a robot that senses its joint angles"
    elif stand_in:
        rollouts = min(max(steps // 31_250, 6), 60)
        real = [nodes.generate_trans_batch(student, stand_in, rollout_nb=rollouts, rollout_len=250)]
    if real:
        disc = nodes.train_discrim(nodes.create_disc(env), real, student, env.nominal())
        if stand_in:
            fit = nodes.fit_simulator(env, real, fixed_base=False, trust_motors=False)
            env = fit["env"]
        env = nodes.train_residual(env, student, disc, real, steps=residual_steps)
        fresh = nodes.train_discrim(nodes.create_disc(env), real, student, env.nominal())
        result = {"gap_before": disc.accuracy, "gap_after": fresh.accuracy}
    else:
        print(f"The discriminator and the correction of the simulator are left out: they need {lacking}.", flush=True)

    rest = steps * 70 // 100 - residual_steps * bool(real)
    student = nodes.train_ppo(student, env, steps=rest, sized_for=steps, name="fine_tune")
    student = until_ready(student, env, steps, is_given)
    nodes.export(student, env)
    walking = nodes.evaluate(student, stand_in or env, randomized=False)
    return {
        **{name: walking[name] for name in ("speed_error", "yaw_error", "fall_rate") if name in walking},
        "measured_on": "a simulated stand-in"
        if stand_in
        else f"a simulator fitted to {env.calibrated_on or calibration}",
        **{name: fit[name] for name in ("rmse_before", "rmse_after") if fit},
        **result,
    }
