"""Watch the arena, once for each file, side by side. Needs `pip install 'btopt[play]'`.

python trees/arena/watch.py trees/arena/npc.py npc-optimized/npc.py [--seed N] [--gif FILE]
"""

import argparse
import random
from itertools import count
from pathlib import Path

import pygame
from game import CRATE, FOUNTAIN, SIZE

from btopt.runtime import import_file

SCALE, MARGIN, BAR = 14, 12, 44
SIDE = int(SIZE * SCALE) + 2 * MARGIN
INK, PAPER, GRASS = "#1f2933", "#ffffff", "#e9f0e1"


class View:
    """One arena, with a `random` of its own, so that all of them start alike."""

    def __init__(self, title, path, seed):
        random.seed(seed)
        self.title, self.game = title, import_file(path).Arena()
        self.game.reset(seed)
        self.luck = random.getstate()

    def step(self):
        if not self.game.world.over:
            random.setstate(self.luck)
            self.game.step()
            self.luck = random.getstate()

    def draw(self, screen, font):
        world, ranger, tip = self.game.world, self.game.world.ranger, self.game.root.tip()
        pygame.draw.rect(screen, GRASS, (4, BAR + 4, SIDE - 8, SIDE - 8), border_radius=6)
        pygame.draw.rect(screen, "#a9743c", (*pixel(CRATE - (0.5 + 0.5j)), SCALE, SCALE))
        pygame.draw.circle(screen, "#7cc4f0", pixel(FOUNTAIN), 10)
        for frame, start, end in world.shots:
            if world.frame - frame < 4:
                pygame.draw.line(screen, INK, pixel(start), pixel(end), 2)
        for slime in world.slimes:
            pygame.draw.circle(screen, "#4c9f38", pixel(slime.position), 4 + 2 * slime.health)
        x, y = pixel(ranger.position)
        pygame.draw.circle(screen, "#2f55d4" if ranger.health > 0 else "#9aa5b1", (x, y), 7)
        pygame.draw.rect(screen, "#d64545", (x - 12, y - 14, 24 * max(ranger.health, 0) / 100, 3))
        doing = "fallen" if ranger.health <= 0 else "survived" if world.over else tip.name if tip else ""
        screen.blit(font.render(f"{self.title}: {doing}", False, INK), (8, 6))
        screen.blit(font.render(f"kills {world.kills}, arrows {ranger.arrows}", False, INK), (8, 26))


def pixel(position):
    return MARGIN + position.real * SCALE, BAR + MARGIN + position.imag * SCALE


def frames(views, screen):
    """Draws each frame on the screen, until every round is over."""
    font = pygame.font.Font(None, 22)
    for number in count():
        screen.fill(PAPER)
        for rank, view in enumerate(views):
            view.step()
            view.draw(screen.subsurface((rank * SIDE, 0, SIDE, SIDE + BAR)), font)
        yield number
        if all(view.game.world.over for view in views):
            return


def record(views, size, path):
    """At twice the speed, with no window."""
    from PIL import Image

    screen = pygame.Surface(size)
    shots = (pygame.image.tobytes(screen, "RGB") for number in frames(views, screen) if number % 3 == 2)
    first, *rest = (Image.frombytes("RGB", size, shot).quantize(16) for shot in shots)
    first.save(path, save_all=True, append_images=rest, duration=[70] * len(rest) + [2000], loop=0)


def show(views, size):
    screen, clock = pygame.display.set_mode(size), pygame.time.Clock()
    for _ in frames(views, screen):
        if pygame.event.get(pygame.QUIT):
            return
        pygame.display.flip()
        clock.tick(20)


def main():
    parser = argparse.ArgumentParser(description="Watch the arena before and after.")
    parser.add_argument("before", type=Path)
    parser.add_argument("after", type=Path, nargs="?")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gif", type=Path, help="write an animation instead of opening a window")
    arguments = parser.parse_args()
    files = {"Before": arguments.before, "After": arguments.after}
    views = [View(title, path, arguments.seed) for title, path in files.items() if path]
    pygame.font.init()
    size = (SIDE * len(views), SIDE + BAR)
    record(views, size, arguments.gif) if arguments.gif else show(views, size)


if __name__ == "__main__":
    main()
