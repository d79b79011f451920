"""`track_ellipse` on a synthetic eye film, beside `Detector2D` of the pupil-detectors package."""

import time

import numpy as np
from pupil_detectors import Detector2D

import varseg


def ours(frames):
    return [result.measurements.center for result in varseg.track_ellipse(frames)]


def theirs(frames):
    detector = Detector2D({"pupil_size_max": min(frames[0].shape) // 3})
    return [detector.detect(frame)["ellipse"]["center"][::-1] for frame in frames]


for shape in (200, 200), (480, 640):
    frames, pupils, hidden = zip(*varseg.synthetic.eye_film(500, shape), strict=True)
    truth, is_open, seconds = np.array([p.center for p in pupils]), np.array(hidden) == 0, {}
    print(f"{shape[1]} x {shape[0]}, {len(frames)} frames, blinks included")
    for name, track in ("Detector2D", theirs), ("track_ellipse", ours):
        track(frames[:40])
        start = time.perf_counter()
        centers = track(frames)
        seconds[name] = (time.perf_counter() - start) / len(frames)
        errors = np.nan_to_num(np.hypot(*(centers - truth).T), nan=np.inf)[is_open]
        print(
            f"  {name:14} {1e3 * seconds[name]:5.2f} ms a frame; error with the eye open: "
            f"median {np.median(errors):.2f} px, worst {errors.max():.2f} px"
        )
    print(f"  {seconds['Detector2D'] / seconds['track_ellipse']:.1f} times the frame rate")
