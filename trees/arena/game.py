"""A small top-down game: a ranger holds an arena against slimes. It knows nothing of btopt."""

import math
import random
from dataclasses import dataclass

SIZE = 20.0
FRAMES = 600
"""A round lasts 30 seconds, at 20 frames a second."""
CRATE, FOUNTAIN = complex(3, 3), complex(17, 16)


@dataclass
class Slime:
    position: complex
    health: int = 2


class Ranger:
    SPEED, RANGE, QUIVER = 0.3, 6.0, 8

    def __init__(self):
        self.position, self.health, self.arrows = complex(SIZE / 2, SIZE / 2), 100.0, self.QUIVER
        self.target = None
        self.drawing = 0
        """For how many frames the bow has been drawn."""

    def walk(self, towards):
        """Take one step. True once there."""
        way = towards - self.position
        step = self.position + way * min(self.SPEED / (abs(way) or 1), 1)
        self.position = complex(min(max(step.real, 0), SIZE), min(max(step.imag, 0), SIZE))
        return abs(way) <= self.SPEED


class World:
    def __init__(self):
        self.ranger, self.slimes, self.shots = Ranger(), [], []
        self.frame = self.kills = 0
        self.spawn()

    @property
    def over(self):
        return self.ranger.health <= 0 or self.frame >= FRAMES

    def spawn(self):
        angle = random.uniform(0, math.tau)
        self.slimes.append(
            Slime(complex(SIZE / 2, SIZE / 2) + complex(math.cos(angle), math.sin(angle)) * 10)
        )

    def nearest(self):
        return min(self.slimes, key=self.distance, default=None)

    def distance(self, slime):
        return abs(slime.position - self.ranger.position) if slime else SIZE

    def shoot(self, slime):
        self.ranger.arrows -= 1
        self.shots.append((self.frame, self.ranger.position, slime.position))
        if random.random() < 1.1 - self.distance(slime) / 8:
            slime.health -= 1

    def update(self):
        self.frame += 1
        self.kills += sum(slime.health <= 0 for slime in self.slimes)
        self.slimes = [slime for slime in self.slimes if slime.health > 0]
        for slime in self.slimes:
            way = self.ranger.position - slime.position
            if abs(way) > 0.8:
                slime.position += way / abs(way) * 0.11
            else:
                self.ranger.health -= 1.5
        if len(self.slimes) < 4 and random.random() < 0.03:
            self.spawn()
