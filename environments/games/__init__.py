"""Two-player PettingZoo games, as environments for one of the players."""
