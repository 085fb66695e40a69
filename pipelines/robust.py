"""Train a privileged teacher under ADR, distil it into a student with memory, fine-tune that, and export it."""

import nodes


def pipeline(
    robot: str = "a1", engine: str = "pybullet", steps: int = 1_500_000, calibration: str | None = None
) -> dict[str, float]:
    varied = nodes.quadruped(robot, engine=engine, calibration=calibration, adr=True)
    teacher = nodes.train_ppo(nodes.simple_actor(varied, latent=16), varied, steps=steps * 30 // 100)
    student = nodes.distill(nodes.lstm_actor(varied, blindfold=True), teacher, varied, steps=steps * 8 // 100)
    student = nodes.train_ppo(student, varied, steps=steps * 62 // 100, learning_rate=3e-4, name="fine_tune")
    nodes.export(student, varied)
    walking = nodes.evaluate(student, varied, randomized=False)
    return {
        **{name: walking[name] for name in ("speed_error", "yaw_error", "fall_rate") if name in walking},
        "student_return": nodes.evaluate(student, varied, name="evaluate_student")["mean_return"],
        "teacher_return": nodes.evaluate(teacher, varied, name="evaluate_teacher")["mean_return"],
    }
