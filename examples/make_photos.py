"""Make a small photo library: real photos that scikit-image ships, each tinted in several colours.

    python examples/make_photos.py FOLDER

The photos are in the public domain or under CC0.
"""

import sys
from pathlib import Path

from PIL import Image, ImageOps
from skimage import data

SUBJECTS = {
    "astronaut": data.astronaut,
    "cat": data.chelsea,
    "coffee": data.coffee,
    "rocket": data.rocket,
    "cameraman": data.camera,
    "coins": data.coins,
    "bricks": data.brick,
    "gravel": data.gravel,
}
TINTS = {
    "red": (220, 25, 25),
    "orange": (250, 130, 10),
    "yellow": (245, 220, 20),
    "green": (30, 165, 50),
    "blue": (25, 70, 225),
    "purple": (135, 40, 190),
}


def make_photos(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for subject, load in SUBJECTS.items():
        grey = ImageOps.autocontrast(ImageOps.fit(Image.fromarray(load()).convert("L"), (320, 320)), cutoff=1)
        for name, tint in TINTS.items():
            dark, light = (
                tuple(round(value * share + rest) for value in tint)
                for share, rest in ((0.2, 0), (0.35, 165))
            )
            ImageOps.colorize(grey, dark, light, mid=tint).save(folder / f"{subject}-{name}.jpg", quality=90)


if __name__ == "__main__":
    make_photos(Path(sys.argv[1]))
