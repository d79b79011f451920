"""
Tracking a pupil
================

Through saccades and a blink, during which the tracker says that it has found nothing.
"""

import matplotlib.pyplot as plt
import numpy as np

import varseg

frames, pupils, _ = zip(*varseg.synthetic.eye_film(60, (240, 320)), strict=True)
results = list(varseg.track_ellipse(frames))

found = np.array([result.measurements.center for result in results])  # NaN during the blink.
true = np.array([pupil.center for pupil in pupils])
print(f"median error of the centre: {np.nanmedian(np.hypot(*(found - true).T)):.3f} px")

figure, axes = plt.subplot_mosaic("abcd;tttt", figsize=(11, 5), layout="constrained")
for name, index in zip("abcd", (5, 27, 30, 50), strict=True):
    title = f"frame {index}: {results[index].status}"
    varseg.plot.overlay(frames[index], results[index], title=title, ax=axes[name])
axes["t"].plot(true, color="0.7")
axes["t"].plot(found, ".", label=["row", "column"])
axes["t"].set(xlabel="frame", ylabel="pupil centre (px)")
axes["t"].legend()
figure.savefig("eye_tracking.png")
