"""People painted well enough for a pose network to see them, with their true masks and joints."""

from dataclasses import dataclass

import cv2
import numpy as np

SKIN, HAIR, SHOES = (222, 170, 140), (50, 35, 25), (30, 30, 30)


def room(width=480, height=270):
    texture = cv2.resize(np.random.default_rng(0).normal(0, 9, (height // 6, width // 6, 1)), (width, height))
    colours = np.where(np.arange(height)[:, None, None] < 0.6 * height, (205, 205, 195), (150, 140, 125))
    return (colours + texture[..., None]).astype(np.uint8)


@dataclass
class Walker:
    """Seen from the side. They walk from ``x`` with their soles at ``floor``, and stand still between two ticks."""

    x: float = 70
    floor: float = 240
    height: float = 190
    direction: int = 1
    shirt: tuple = (170, 40, 40)
    trousers: tuple = (40, 55, 110)
    pause: tuple = (0, 0)

    def joints(self, tick):
        """In pixels. Limbs have their near side first."""
        time = tick - np.clip(tick - self.pause[0], 0, self.pause[1] - self.pause[0])
        phase = 2 * np.pi * time / 11 + np.array([0, np.pi])

        def bone(length, angle):
            return length * np.column_stack([np.sin(angle), -np.cos(angle)])

        hips, shoulders = np.array([[0, 0.52]] * 2), np.array([[0.005, 0.81]] * 2)
        thigh = 0.08 + 0.38 * np.sin(phase)
        knees = hips + bone(0.24, thigh)
        ankles = knees + bone(0.24, thigh - 0.1 - 0.7 * np.cos(phase + 0.4).clip(0))
        elbows = shoulders + bone(0.17, -0.35 * np.sin(phase))
        wrists = elbows + bone(0.15, 0.35 - 0.5 * np.sin(phase))
        joints = {"hips": hips, "knees": knees, "ankles": ankles, "toes": ankles + np.array([0.08, -0.02])}
        joints |= {"shoulders": shoulders, "elbows": elbows, "wrists": wrists, "head": np.array([[0.02, 0.93]])}
        origin = self.x + self.direction * 0.065 * self.height * time, self.floor
        return {name: origin + self.height * points * (self.direction, -1) for name, points in joints.items()}

    def paint(self, frame, tick):
        """Returns the mask."""
        joints, mask = self.joints(tick), np.zeros(frame.shape[:2], np.uint8)

        def stroke(start, end, width, colour, light=1.0):
            ends = [tuple(np.rint(point).astype(int).tolist()) for point in (start, end)]
            cv2.line(mask, *ends, 255, round(width * self.height))
            for share, shade in ((1, 0.75), (0.6, 1)):
                shaded = [light * shade * value for value in colour]
                cv2.line(frame, *ends, shaded, max(round(share * width * self.height), 1), cv2.LINE_AA)

        def limbs(side, *chain):
            for start, end, width, colour in chain:
                stroke(joints[start][side], joints[end][side], width, colour, 1 - 0.25 * side)

        def face(forward, up):
            return joints["head"][0] + self.height * np.array([forward * self.direction, -up])

        arm = ("elbows", "wrists", 0.04, SKIN), ("shoulders", "elbows", 0.055, self.shirt)
        leg = ("ankles", "toes", 0.04, SHOES), ("knees", "ankles", 0.06, self.trousers)
        limbs(1, *arm, *leg, ("hips", "knees", 0.09, self.trousers))
        limbs(0, *leg, ("hips", "knees", 0.09, self.trousers))
        stroke(joints["shoulders"][0], face(-0.01, 0), 0.05, SKIN)
        stroke(face(-0.02, -0.15), face(-0.02, -0.35), 0.135, self.shirt)
        stroke(face(-0.005, 0.02), face(-0.012, 0.005), 0.1, HAIR)
        stroke(face(0.018, 0), face(0.02, -0.025), 0.07, SKIN)
        stroke(face(0.05, -0.005), face(0.058, -0.015), 0.015, SKIN)
        stroke(face(0.038, 0.006), face(0.042, 0.006), 0.01, HAIR)
        limbs(0, *arm)
        return mask


def film(walkers, ticks=26, scene=None):
    """Later walkers are in front."""
    frames = [(room() if scene is None else scene).copy() for _ in range(ticks)]
    for tick, frame in enumerate(frames):
        for walker in walkers:
            walker.paint(frame, tick)
    return frames
