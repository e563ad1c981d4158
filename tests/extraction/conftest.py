import pickle
from fractions import Fraction

import cv2
import numpy as np
import pytest

HEIGHT, WIDTH = 120, 240


class Film:
    """Stick people crossing a textured room. A person is (first frame, x, pixels a frame, colour)."""

    room = cv2.resize(np.random.default_rng(0).integers(150, 210, (12, 24, 3), np.uint8), (WIDTH, HEIGHT))

    @staticmethod
    def mask(x, phase):
        mask, x, swing = np.zeros((HEIGHT, WIDTH), np.uint8), round(x), round(12 * np.sin(phase * 0.6))
        cv2.circle(mask, (x, 28), 7, 255, -1)
        cv2.rectangle(mask, (x - 8, 34), (x + 8, 68), 255, -1)
        for foot in (x - swing, x + swing):
            cv2.line(mask, (x, 68), (foot, 104), 255, 6)
        return mask

    def frames(self, count, people=((0, 25, 6, (160, 30, 30)),), rate=10):
        for index in range(count):
            frame, time = self.room.copy(), index * 10 / rate
            for first, x, speed, colour in people:
                if time >= first:
                    frame[self.mask(x + speed * (time - first), time) > 0] = colour
            yield frame

    @staticmethod
    def save(path, frames, rate=10, rotation=0):
        import av

        path.parent.mkdir(parents=True, exist_ok=True)
        with av.open(str(path), "w", format="mp4") as video:
            stream = video.add_stream("libx264", rate, options={"crf": "10", "preset": "ultrafast"})
            stream.height, stream.width = (WIDTH, HEIGHT) if rotation % 180 else (HEIGHT, WIDTH)
            if rotation:
                stream.set_display_rotation(rotation)
            for frame in frames:
                stored = np.ascontiguousarray(np.rot90(frame, -rotation // 90))
                video.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "rgb24")))
            video.mux(stream.encode())
        return path

    @staticmethod
    def encode(path, frames, codec="ffv1", layout="bgr0", rate=10, stamps=None, options=None, setup=None):
        """Any video, lossless by default. ``stamps`` are milliseconds, and ``setup`` is given the stream."""
        import av

        frames = list(frames)
        with av.open(str(path), "w") as video:
            stream = video.add_stream(codec, rate, options=options or {})
            (stream.height, stream.width), stream.pix_fmt = frames[0].shape[:2], layout
            if stamps is not None:
                stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
            if setup:
                setup(stream)
            for index, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(
                    np.ascontiguousarray(pixels), "rgb24" if pixels.ndim == 3 else layout
                )
                if stamps is not None:
                    frame.pts, frame.time_base = stamps[index], Fraction(1, 1000)
                video.mux(stream.encode(frame))
            video.mux(stream.encode())
        return path

    @staticmethod
    def tracks(path, titled):
        """A Matroska file with a lossless track for each (title, frames, first frame's number)."""
        import av

        with av.open(str(path), "w") as video:
            streams = [video.add_stream("ffv1", 10) for _ in titled]
            for stream, (title, frames, _) in zip(streams, titled, strict=True):
                stream.height, stream.width = frames[0].shape[:2]
                stream.pix_fmt = "bgr0" if frames[0].ndim == 3 else "gray16le"
                stream.metadata.update({"title": title} if title else {})
            for stream, (_, frames, first) in zip(streams, titled, strict=True):
                for number, pixels in enumerate(frames, first):
                    frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.ndim == 3 else "gray16le")
                    frame.pts = number
                    video.mux(stream.encode(frame))
                video.mux(stream.encode())
        return path

    @staticmethod
    def folder(path, named):
        """A picture for each (name, frame)."""
        path.mkdir(parents=True, exist_ok=True)
        for name, frame in named:
            assert cv2.imwrite(str(path / name), frame[..., ::-1] if frame.ndim == 3 else frame)
        return path


@pytest.fixture
def camera():
    """The options that find a drawn figure, which a network does not take for a person."""
    return {"method": "background"}


@pytest.fixture
def film():
    return Film()


@pytest.fixture
def stored():
    return lambda path: pickle.loads(path.read_bytes())


@pytest.fixture
def echoes():
    """Radar rows of frame, x, y, z and Doppler: a person who paces along y, a fan, and empty rows."""

    def make(frames=80, seed=0):
        rng, rows = np.random.default_rng(seed), []
        for frame in range(frames):
            y = 6 - abs(frame % 80 - 40) / 10
            person = rng.uniform((-0.2, y - 0.15, -0.8), (0.2, y + 0.15, 0.9), (20, 3))
            fan = rng.normal((2.02, 3.07, 0.52), 0.01, (6, 3))
            rows += [(frame, *point, 0.3) for point in (*person, *fan)]
            rows += [(frame, 0, 0, 0, 0), (frame, 0.1, y, 1.2, 0)]
        return np.round(rows, 3)

    return make
