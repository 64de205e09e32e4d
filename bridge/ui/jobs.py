"""A browser's jobs: each shown where its result will be, and all of them in a corner of every page."""

import threading
import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from bridge.core import counted
from bridge.ui.state import browser_state
from bridge.ui.widgets import plain, show_error
from bridge.workspace.jobs import Job

MAX_ENDED = 20  # that one browser's list remembers
MOMENT = 1.0  # seconds; a job that ends within them shows no progress
_shared: "weakref.WeakValueDictionary[Hashable, Job]" = weakref.WeakValueDictionary()
_waiting: "weakref.WeakSet[Entry]" = weakref.WeakSet()  # of all browsers
_lock = threading.Lock()


@dataclass(eq=False)
class Entry:
    """A job that this browser asked for. Others may be waiting for the same one."""

    job: Job
    page: str = field(default_factory=lambda: st.session_state.get("page", "pages/evaluate.py"))
    query: dict[str, str] = field(default_factory=st.query_params.to_dict)
    has_left: bool = False  # it pressed Stop, and the job went on for someone else
    is_seen: bool = False  # how it ended
    is_wanted_again: bool = False

    @property
    def running(self) -> bool:
        return self.job.running and not self.has_left

    def stop(self) -> None:
        with _lock:
            _waiting.discard(self)
            self.has_left = any(other.job is self.job for other in _waiting)
            if not self.has_left:
                self.job.stop()


def entries() -> dict[Hashable, Entry]:
    return browser_state().setdefault("jobs", {})


def start(key: Hashable, job: Job, *, shared: bool = False) -> Entry:
    """A `shared` job uses nothing private, so a visitor joins one that is under way with the same key."""
    with _lock:
        under_way = _shared.get(key) if shared else None
        if under_way and under_way.running and not under_way.was_stopped:
            job = under_way
        else:
            job.start()
        if shared:
            _shared[key] = job
        _waiting.add(entry := Entry(job))
    entries()[key] = entry
    for ended in [key for key, other in entries().copy().items() if not other.running][:-MAX_ENDED]:
        entries().pop(ended, None)
    return entry


def finished(
    key: Hashable,
    make: Callable[[], Job],
    *,
    shared: bool = False,
    holds_page: bool = False,
    draw: Callable[[Any], None] = lambda _: None,
) -> Job | None:
    """Start the job with this key unless the browser has one, and show how it stands. Return it once, when it is done.

    One that failed or was stopped waits for a button. With `holds_page`, nothing further is drawn until it ends.
    Otherwise `draw` is given the job each second, to show more than its progress.
    """
    if (entry := entries().get(key)) is None or entry.is_wanted_again:
        entry = start(key, make(), shared=shared)
        entry.job.wait(0 if holds_page else MOMENT)
    if entry.running and holds_page:
        _hold_page(entry)
    elif entry.running:
        live(entry, draw)
        return None
    entry.is_seen = True
    if entry.job.is_done and not entry.has_left:
        entries().pop(key, None)
        return entry.job
    if entry.job.error and not entry.has_left:
        show_error(entry.job.error)
    else:
        st.write(plain(f"{entry.job.title}: stopped."))
    if st.button("Try again", key=f"again:{id(entry)}", icon=":material/refresh:"):
        entry.is_wanted_again = True
        st.rerun()
    return None


def _progress_row(entry: Entry, where: str = "page") -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(*_progress(entry.job))
        _stop_button(entry, where)


def _progress(job: Job) -> tuple[float, str]:
    job.watch()
    return job.fraction, plain(f"{job.title}: {'Stopping' if job.was_stopped else job.doing}")


def _stop_button(entry: Entry, where: str) -> None:
    # Streamlit would keep a callback, and so the job, for the whole session.
    if st.button("Stop", key=f"stop:{where}:{id(entry)}", icon=":material/stop:", disabled=entry.job.was_stopped):
        entry.stop()
        st.rerun()


@st.fragment(run_every=1)
def live(entry: Entry, draw: Callable[[Any], None]) -> None:
    """Show the progress and call `draw` with the job each second. When the job ends, the page is drawn again."""
    if not entry.running:
        st.rerun()
    _progress_row(entry)
    draw(entry.job)


def _hold_page(entry: Entry) -> None:
    """A click ends this wait, and not the job."""
    with (place := st.empty()).container(horizontal=True, vertical_alignment="center"):
        bar = st.empty()
        _stop_button(entry, "page")
    while entry.running:
        bar.progress(*_progress(entry.job))
        entry.job.wait(0.2)
    place.empty()


def job_list() -> None:
    """List what is under way, and what has ended since its page was last drawn."""
    if listed := _listed():
        st.fragment(_job_list, run_every=2 if any(entry.running for entry in listed) else None)()


def _listed() -> list[Entry]:
    return [entry for entry in entries().copy().values() if entry.running or not entry.is_seen]


def _job_list() -> None:
    if not (listed := _listed()):
        return
    n_running = sum(entry.running for entry in listed)
    label = f"{counted(n_running, 'job')} running" if n_running else f"{counted(len(listed), 'job')} ended"
    icon = ":material/pending:" if n_running else ":material/task_alt:"
    with st.popover(label, icon=icon, key="job_list"), st.container(width=460):
        for entry in listed:
            with st.container(horizontal=True, vertical_alignment="center"):
                if entry.running:
                    _progress_row(entry, "list")
                else:
                    st.markdown(plain(f"{entry.job.title}: {_ending(entry)}"), width="stretch")
                    if st.button("Dismiss", key=f"dismiss:{id(entry)}", type="tertiary"):
                        entry.is_seen = True
                        st.rerun()
                st.page_link(entry.page, label="Open", query_params=entry.query)


def _ending(entry: Entry) -> str:
    return "stopped" if entry.has_left or entry.job.was_stopped else "failed" if entry.job.error else "done"
