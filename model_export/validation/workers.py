"""Screens slides side by side, on this computer's cores or on a Dask cluster."""

import multiprocessing
import signal
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from pathlib import Path

import cv2

from edge_app.atomic import write_whole
from edge_app.errors import InputError
from edge_app.inference.bundle import open_bundle
from edge_app.scan.building import build_scan
from edge_app.scan.tiles import has_scan
from edge_app.slide.result import SlideResult
from edge_app.store.slides import RESULT
from edge_app.sweep.files import gather, gather_one_slide
from edge_app.sweep.from_files import FileScreening, Options, cores
from edge_app.sweep.stored_scan import screen_again
from model_export.validation.archive import Entry

_CRASHED = "the program that read it crashed, or ran out of memory"
_CONNECTING_S = 10


@dataclass(frozen=True)
class Task:
    entry: Entry
    options: Options
    folder: Path
    """For the result and the scan."""


@dataclass(frozen=True)
class Done:
    problem: str = ""
    """Why there is no result."""
    remark: str = ""


def screen_slide(task: Task) -> Done:
    cv2.setNumThreads(1)  # the other cores have slides of their own
    try:
        result, remark = _result(task)
        build_scan(task.folder, result.layout)
        write_whole(task.folder / RESULT, result.to_bytes())
    except (InputError, OSError) as error:
        return Done(str(error))
    except Exception as error:  # noqa: BLE001 - one slide must not end a night's run
        return Done(f"it could not be screened ({error!r})")
    return Done(remark=remark)


def on_this_computer(
    tasks: Sequence[Task], work: Callable[[Task], Done] = screen_slide
) -> Generator[tuple[Task, Done], None, None]:
    """Each core has a pool of one process, so that a decoder's crash takes only its own slide."""
    waiting, count = list(reversed(tasks)), min(cores(), len(tasks))
    idle = [_process() for _ in range(count)]
    running: dict[Future[Done], tuple[Task, ProcessPoolExecutor]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                task, process = waiting.pop(), idle.pop()
                options = replace(task.options, threads=-(-cores() // count))
                running[process.submit(work, replace(task, options=options))] = task, process
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task, process = running.pop(future)
                is_broken = isinstance(future.exception(), BrokenProcessPool)
                idle.append(_process() if is_broken else process)
                yield task, Done(_CRASHED) if is_broken else future.result()
    finally:
        for process in idle:
            process.shutdown()
        for child in multiprocessing.active_children() if running else ():
            child.terminate()


def on_cluster(tasks: Sequence[Task], address: str) -> Generator[tuple[Task, Done], None, None]:
    """The workers need this version of papscreen, and the same paths as this computer."""
    from distributed import Client, KilledWorker, as_completed

    try:
        client = Client(address, timeout=_CONNECTING_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        alone = [replace(task, options=replace(task.options, threads=1)) for task in tasks]
        futures = dict(zip(client.map(screen_slide, alone, pure=False), tasks, strict=True))
        for future in as_completed(futures, loop=client.loop):
            try:
                done = future.result()
            except KilledWorker:
                done = Done(_CRASHED)
            except Exception as error:  # noqa: BLE001 - as when a worker lacks papscreen
                done = Done(f"the cluster could not screen it ({error!r})")
            yield futures[future], done


def _process() -> ProcessPoolExecutor:
    """It leaves Ctrl-C to the command."""
    ignoring = (signal.SIGINT, signal.SIG_IGN)
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), signal.signal, ignoring)


def _result(task: Task) -> tuple[SlideResult, str]:
    entry, options = task.entry, task.options
    assert entry.path
    if not entry.is_stored:
        files = (gather if entry.is_listed else gather_one_slide)([entry.path])
        screening = FileScreening(files, options, task.folder)
        for _ in screening.steps():
            pass
        result = screening.finish()
        lost = [f"{field.source}: {field.reason}" for field in result.fields if not field.width_px]
        unread = f"({len(lost):,} not screened, such as {lost[0]}) " if lost else ""
        return result, unread + screening.remark
    try:
        earlier = SlideResult.from_bytes((entry.path / RESULT).read_bytes())
    except ValueError as error:
        raise InputError(f"its {RESULT} is damaged") from error
    if has_scan(entry.path):
        return screen_again(entry.path, earlier, options.screeners(), task.folder), ""
    if earlier.bundle != open_bundle(options.bundle).identity:
        raise InputError(f"{earlier.bundle} screened it, and it has no scan to screen again")
    return earlier.model_copy(update={"layout": None}), ""
