"""Reads a camera on its own thread, keeps only the newest frame, and reopens it after a fault."""

import threading
import time
from collections.abc import Callable
from contextlib import closing

from edge_app.capture.source import CameraError, CameraHungError, Frame, FrameSource
from edge_app.messages import _

_SILENCE_S = 2.0


class LiveSource:
    def __init__(
        self, open_camera: Callable[[], FrameSource], retry_s: float = 1.0, hung_s: float = 30.0
    ) -> None:
        self._open_camera, self._retry_s, self._hung_s = open_camera, retry_s, hung_s
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self.camera: FrameSource | None = None
        """The one that was opened last."""
        self._frame: Frame | None = None
        self._error: Exception | None = None
        self._alive_at = time.monotonic()
        # A daemon, because a driver that never returns must not keep the process from ending.
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
        self._thread.start()

    def read(self, timeout_s: float) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._frame is not None, timeout_s)
            frame, self._frame = self._frame, None
            if frame is not None:
                return frame
            silent_s = time.monotonic() - self._alive_at
            if silent_s > self._hung_s and self._thread.is_alive():
                raise CameraHungError(f"the camera's driver has been stuck for {silent_s:.0f} s")
            if self._error:
                raise self._error.with_traceback(None)
            return None

    def close(self) -> None:
        self._closed.set()
        self._thread.join(2 * _SILENCE_S)

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                self._stream()
            except CameraError as error:
                self._publish(None, error)
                self._closed.wait(self._retry_s)
            except Exception as error:  # noqa: BLE001 - raised again on the reader's thread
                self._publish(None, error)
                return

    def _stream(self) -> None:
        with closing(self._open_camera()) as camera:
            self.camera = camera
            while not self._closed.is_set():
                frame = camera.read(_SILENCE_S)
                if frame is None:
                    raise CameraError(_("the camera sends nothing: check its cable"))
                self._publish(frame, None)

    def _publish(self, frame: Frame | None, error: Exception | None) -> None:
        with self._changed:
            self._frame, self._error, self._alive_at = frame, error, time.monotonic()
            self._changed.notify_all()
