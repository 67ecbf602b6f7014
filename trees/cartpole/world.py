"""Gymnasium's CartPole: btopt optimize trees/cartpole/cartpole.xml --world trees/cartpole/world.py"""

import gymnasium

import btopt

world = btopt.GymWorld(
    lambda: gymnasium.make("CartPole-v1"),
    actions=["PushLeft", "PushRight"],
    observe=lambda seen: dict(zip(["position", "speed", "angle", "spin"], seen, strict=True)),
    discount=0.99,
)
