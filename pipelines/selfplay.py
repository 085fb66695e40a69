"""Learn a two-player PettingZoo game in a league of its own earlier selves, and export the policy."""

import nodes


def trained(game: nodes.Env, steps: int) -> nodes.Actor:
    return nodes.train_league(
        nodes.simple_actor(game, hidden=(256, 128), activation="relu"),
        game,
        steps=steps,
        period=15,
        learning_rate=1e-3,
        schedule="linear",
        gamma=0.97,
        gae_lambda=0.8,
        entropy=0.05,
        final_entropy=0.02,
        critic_hidden=(256, 128),
        eval_episodes=100,
        eval_interval=50,
    )


def pipeline(env: str = "classic/connect_four-v3", steps: int = 1_500_000) -> dict[str, float]:
    game = nodes.game_env(env)
    actor = trained(game, steps)
    nodes.export(actor, game)
    figures = nodes.evaluate(actor, game, episodes=1000)
    return {f"{name}_vs_random": figures[name] for name in figures if "_rate" in name}
