"""Reads and analyses frames on other threads, and hands the results on in the order given."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from queue import SimpleQueue

from edge_app.capture.source import Frame
from edge_app.errors import InputError
from edge_app.screener import Screener
from edge_app.screener.candidates import thrift
from edge_app.slide.view import Skip, View
from edge_app.sweep.examining import Examined, Examiner
from edge_app.sweep.intake import Intake
from edge_app.tracking.tracker import Tracked


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    read: Callable[[], Frame]
    """May raise `InputError`."""
    pixels: int = 0
    tracked: Tracked | None = None
    receipt: str = ""
    is_sharp: bool = True


class AnalysisQueue:
    """Every job ends as a view on the slide: analysed, passed over, or named as unreadable."""

    def __init__(self, screeners: Sequence[Screener], examiner: Examiner, intake: Intake) -> None:
        self._examiner, self._intake, self._screening = examiner, intake, screeners[0].screening
        self.threads = len(screeners)
        self._idle: SimpleQueue[Screener] = SimpleQueue()
        for screener in screeners:
            self._idle.put(screener)
        self._pool = ThreadPoolExecutor(self.threads, "analysis")
        self._jobs: deque[tuple[Job, Future[Examined] | None]] = deque()

    @property
    def analysing(self) -> list[Job]:
        return [job for job, future in self._jobs if future]

    @property
    def passed_over(self) -> list[Job]:
        return [job for job, future in self._jobs if not future]

    def submit(self, job: Job) -> None:
        future = self._pool.submit(self._analyse, job, self._intake.slide.allowance)
        self._jobs.append((job, future))

    def pass_over(self, job: Job) -> None:
        """For a frame that there is no time to analyse."""
        self._jobs.append((job, None))

    def collect(self, wait: bool = False) -> None:
        while self._jobs and (wait or not (future := self._jobs[0][1]) or future.done()):
            self.collect_one()

    def collect_one(self) -> None:
        job, future = self._jobs.popleft()
        try:
            seen = self._result(job, future)
        except InputError as error:
            self._intake.name(left_out(job.name, Skip.UNREADABLE, str(error), job.receipt))
        else:
            self._intake.take(seen)

    def close(self) -> None:
        self.collect(wait=True)
        self._pool.shutdown()

    def _result(self, job: Job, future: Future[Examined] | None) -> Examined:
        if future is None:
            return self._examiner.examine(job.read(), job.tracked, None, 0)
        seen, allowance = future.result(), self._intake.slide.allowance
        # The jobs ahead of it have spent their share since. Were it not done again with what is
        # left, the result would depend on the number of threads.
        is_stricter = thrift(self._screening, seen.allowance) != thrift(self._screening, allowance)
        if seen.field and (is_stricter or seen.field.second_readings > allowance):
            return self._analyse(job, allowance)
        return seen

    def _analyse(self, job: Job, allowance: int) -> Examined:
        screener = self._idle.get()
        try:
            return self._examiner.examine(job.read(), job.tracked, screener, allowance)
        finally:
            self._idle.put(screener)


def left_out(name: str, why: Skip, message: str = "", receipt: str = "") -> View:
    return View(source=name, skipped=why, message=message, receipt=receipt)
