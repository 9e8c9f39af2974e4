import errno
from dataclasses import replace
from threading import Event

import numpy as np
import pytest
from PIL import Image

from calibration.profile import Exposure
from edge_app.capture.live import LiveSource
from edge_app.capture.opening import open_source
from edge_app.capture.profiles import FOLDER
from edge_app.capture.source import CameraError, CameraHungError, Frame, Origin
from edge_app.console.controls import RefusedError, State
from edge_app.errors import BundleError, InputError
from edge_app.store import files, slides
from tests.device import Device, stored_slide, sweep_frames, wait_until


def step_until(device, holds):
    wait_until(lambda: device.wait(0.01) or holds())


def test_device_waits_for_its_camera_and_starts_no_slide_meanwhile(tmp_path):
    device = Device(tmp_path)
    device.show([CameraError("check the cable")])
    assert (device.status.state, device.status.detail) == (State.NO_CAMERA, "check the cable")
    with pytest.raises(RefusedError):
        device.loop.start("A-1")
    device.show(sweep_frames()[:1])
    assert device.status.state is State.READY


def test_camera_that_hangs_ends_the_process_and_its_slide_is_kept(tmp_path):
    released, frames = Event(), iter(sweep_frames() * 1000)

    class Hanging:
        hangs = False

        def read(self, timeout_s):
            released.wait(None if Hanging.hangs else 0.01)
            return next(frames)

        def close(self):
            pass

    device = Device(tmp_path, open_camera=lambda *_: LiveSource(Hanging, hung_s=1))
    step_until(device, lambda: device.status.state is State.READY)
    device.loop.start("A-1")
    step_until(device, lambda: device.cells > 0)
    Hanging.hangs = True
    with pytest.raises(CameraHungError):
        step_until(device, lambda: False)
    seen = device.cells
    released.set()
    device.loop.close()
    after = Device(tmp_path)
    assert after.status.slide.code == "A-1"
    assert after.cells >= seen  # a view that was still being analysed is kept too


def test_nothing_is_screened_without_a_scale(tmp_path):
    device = Device(tmp_path, calibrated=False)
    assert device.status.state is State.NO_SCALE
    with pytest.raises(RefusedError):
        device.loop.start("A-1")
    device.loop.calibrate_scale("10x", 0.62)
    assert device.loop.start("A-1").calibration.startswith("10x-")


def test_damaged_calibration_is_a_fault_until_it_is_made_anew(tmp_path):
    device = Device(tmp_path)
    (device.store.folder / FOLDER / "10x.profile").write_bytes(b"x")
    device.wait(3)
    assert device.status.state is State.FAULT
    assert "Calibrate again" in device.status.detail
    device.loop.calibrate_scale("10x", 0.62)
    assert device.status.state is State.READY


def test_new_objective_needs_its_own_scale_and_locks_its_own_exposure(tmp_path):
    device, exposure = Device(tmp_path), Exposure(time_s=0.005)
    empty = Frame(np.full((480, 640, 3), 220, np.uint8), Origin.CAMERA, exposure=exposure)
    device.camera.frames.extend([empty] * 7)
    (warning,) = device.loop.calibrate_light("20X")
    assert "smears" in warning
    assert (device.status.state, device.status.objective) == (State.READY, "10x")
    device.loop.calibrate_scale("20x", 0.31)
    device.show([empty])
    assert (device.status.state, device.status.objective) == (State.READY, "20x")
    assert device.camera.exposures[-2:] == [None, exposure]

    device.show([replace(empty, rgb=empty.rgb[:240])])
    assert "calibrate again" in device.status.detail


def test_objective_cannot_change_within_a_slide(tmp_path):
    device = Device(tmp_path)
    device.loop.start("A-1")
    with pytest.raises(RefusedError):
        device.loop.calibrate_scale("10x", 0.3)


def test_model_that_fails_its_self_test_screens_nothing(tmp_path):
    def failing(bundle):
        raise BundleError("it fails its self-test")

    device = Device(tmp_path, failing)
    assert (device.status.state, device.status.detail) == (State.FAULT, "it fails its self-test")
    with pytest.raises(RefusedError):
        device.loop.start("A-1")


def test_nearly_full_disk_refuses_slides_and_deletes_only_those_with_a_receipt(tmp_path):
    store = Device(tmp_path).store
    received, waiting = stored_slide(store, "A-1"), stored_slide(store, "A-2")
    slides.mark_exported(store, waiting.uuid)
    slides.acknowledge(store, received.uuid)
    device = Device(tmp_path, reserve_mb=10**9)
    assert device.status.state is State.DISK_FULL
    with pytest.raises(RefusedError):
        device.loop.start("A-3")
    assert files.is_whole(store.slide_folder(waiting.uuid))
    assert not store.slide_folder(received.uuid).exists()
    assert slides.find(store, received.uuid).outcome == "review"


def test_result_that_the_disk_refused_is_stored_at_the_next_try(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    device = Device(tmp_path)
    device.loop.start("A-1")
    device.show(sweep_frames())
    with monkeypatch.context() as disk, pytest.raises(InputError, match="finish again"):
        disk.setattr(files, "write_sealed", full)
        device.loop.finish()
    assert (device.status.state, device.status.finished) == (State.FAULT, None)
    device.show(sweep_frames(1)[:5])
    assert device.loop.finish().squamous_cells == Device(tmp_path).screen("A-2").squamous_cells


def test_video_waits_for_its_slide_and_ends_it(tmp_path):
    device = Device(tmp_path)
    device.camera.frames.extend(replace(frame, origin=Origin.VIDEO) for frame in sweep_frames())
    device.camera.frames.append(EOFError())
    device.wait(1)
    device.wait(1)
    assert len(device.camera.frames) == len(sweep_frames())
    device.loop.start("A-1")
    step_until(device, lambda: device.status.finished)
    assert device.status.finished.squamous_cells > 100
    assert device.status.state is State.NO_CAMERA


def test_only_photos_taken_after_the_start_belong_to_the_slide(tmp_path):
    photos = tmp_path / "photos"
    photos.mkdir()
    device = Device(tmp_path, open_camera=open_source, source=str(photos))
    Image.fromarray(sweep_frames(1)[0].rgb).save(photos / "the last woman's.png")
    device.loop.start("A-1")
    Image.fromarray(sweep_frames(0)[0].rgb).save(photos / "hers.png")
    step_until(device, lambda: device.cells > 0)
    slide = device.loop.finish()
    result = slides.read_result(device.store.slide_folder(slide.uuid), slide)
    assert [field.source for field in result.fields] == ["hers.png"]
