"""Draws a square and asks the example model what and where it is."""

from pathlib import Path

import numpy as np

import rushlight

model = rushlight.load(Path(__file__).with_name("shapes.pt"))

image = np.zeros((1, 1, 32, 32), np.float32)
image[..., 6:18, 14:26] = 1
out = model(image)

left, top, right, bottom = np.asarray(out["boxes"])[0]
print("drew a square from (14, 6) to (26, 18)")
print(f"found a {model.names[int(out['labels'])]} from ({left:.0f}, {top:.0f}) to ({right:.0f}, {bottom:.0f})")
