"""The device as a whole: a real process, the real model, and real signals."""

import json
import signal
import socket
import subprocess
import sys
from pathlib import Path
from random import Random
from threading import Event, Thread

from gpiozero import Device as Gpio
from gpiozero.pins.mock import MockFactory

from calibration.profile import Profile
from edge_app import Screener
from edge_app.capture.profiles import save_profile
from edge_app.console.panel import Panel
from edge_app.stick import layout as stick
from edge_app.store import codes, files, slides
from tests.clinic import Clinic
from tests.device import sweep_frames, wait_until
from tests.kills import assert_nothing_lost, kill_once
from tests.slides import write_video


def test_slide_goes_from_a_button_press_to_a_verified_export(tmp_path, monkeypatch):
    monkeypatch.setattr(Gpio, "pin_factory", MockFactory())
    video = write_video(tmp_path / "sweep.avi", [frame.rgb for frame in sweep_frames()])
    clinic = Clinic(tmp_path, source=str(video), pins={"button": 17, "blue": 25})
    save_profile(clinic.store.folder, Profile(um_per_px=0.62))
    (label,) = codes.new_labels(clinic.store, 1)
    clinic.visit(drive := tmp_path / "media/sda1")
    root, stop = drive / stick.ROOT, Event()
    button, blue = map(Gpio.pin_factory.pin, (17, 25))
    panel = Thread(target=Panel(clinic.controls, lambda: None).run, args=(stop,))
    with clinic.running(load_screener=Screener.load):
        panel.start()
        try:
            wait_until(lambda: blue.state)
            button.drive_low()
            stop.wait(0.1)
            button.drive_high()
            wait_until(lambda: stick.read_stick(root) and files.is_whole(root))
        finally:
            stop.set()
            panel.join()
    (slide,) = slides.with_code(clinic.store, label)
    folder = stick.slide_folder(root, slide.uuid)
    assert files.is_whole(folder)
    result = json.loads((folder / "result.json").read_text("utf-8"))
    assert result["outcome"] == "review" and result["squamous_cells"] > 100


def test_service_reports_to_systemd_without_a_camera_and_stops_cleanly(tmp_path):
    program = Path(sys.executable).with_name("papscreen")
    command = [program, "run", "--data-dir", tmp_path / "data", "--port", "0"]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(tmp_path / "notify"))
        systemd.settimeout(60)
        with subprocess.Popen(command, env={"NOTIFY_SOCKET": address}) as service:
            try:
                assert systemd.recv(999) == b"READY=1"
                while b"WATCHDOG=1\nSTATUS=no" not in systemd.recv(999):
                    pass
            finally:
                service.send_signal(signal.SIGTERM)
    assert service.returncode == 0


def test_no_finished_slide_is_lost_to_kills_at_random_moments(tmp_path):
    random, finished = Random(0), set()
    for attempt in range(3):
        finished |= kill_once(tmp_path, attempt, random)[1]
        assert_nothing_lost(tmp_path, finished)
    assert finished
