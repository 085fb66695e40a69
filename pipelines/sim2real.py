"""Train a robust controller, make the simulator match the real robot or a simulated stand-in, and fine-tune there."""

import nodes
from pipelines.calibrate import Gain, paths_in


def pipeline(
    robot: str = "a1",
    engine: str = "pybullet",
    steps: int = 1_500_000,
    calibration: str | None = None,
    log: str | list[str] | None = None,
    kp: Gain = None,
    kd: Gain = None,
    fixed_base: bool | None = None,
) -> dict[str, object]:
    if not log and (kp, kd, fixed_base) != (None, None, None):
        raise nodes.InputError("kp, kd and fixed_base describe a log: give one with --set log=FILE.")
    env = nodes.quadruped(robot, engine=engine, calibration=calibration, adr=True)
    real, fit, stand_in = [], {}, None
    if log:
        logs = [nodes.load_log(path, env) for path in paths_in(log)]
        fit = nodes.fit_simulator(env, logs, kp=kp, kd=kd, fixed_base=fixed_base)
        env, real = fit["env"], [logs[index] for index in fit["walking"]]
    elif not calibration:
        stand_in = nodes.stand_in(env)

    teacher = nodes.train_ppo(nodes.simple_actor(env, latent=16), env, steps=steps * 30 // 100)
    student = nodes.distill(nodes.lstm_actor(env, blindfold=True), teacher, env, steps=steps * 8 // 100)
    nodes.export(student, env, name="export_first")

    result: dict[str, object] = {}
    if stand_in:
        real = [nodes.generate_trans_batch(student, stand_in, rollout_nb=min(max(steps // 31_250, 6), 60))]
    if real:
        disc = nodes.train_discrim(nodes.create_disc(env), real, student, env.nominal())
        if stand_in:
            fit = nodes.fit_simulator(env, real, fixed_base=False)
            env = fit["env"]
        env = nodes.train_residual(env, student, disc, real, steps=steps * 8 // 100)
        fresh = nodes.train_discrim(nodes.create_disc(env), real, student, env.nominal())
        result = {"gap_before": disc.accuracy, "gap_after": fresh.accuracy}
    else:
        print("The discriminator and the residual are left out: they need a log of the robot walking.", flush=True)

    share = 50 if real else 62
    student = nodes.train_ppo(student, env, steps=steps * share // 100, learning_rate=3e-4, name="fine_tune")
    nodes.export(student, env)
    walking = nodes.evaluate(student, stand_in or env, randomized=False)
    return {
        **{name: walking[name] for name in ("speed_error", "yaw_error", "fall_rate") if name in walking},
        "measured_on": "a simulated stand-in for the real robot" if stand_in else "the calibrated simulator",
        **{name: fit[name] for name in ("rmse_before", "rmse_after") if fit},
        **result,
    }
