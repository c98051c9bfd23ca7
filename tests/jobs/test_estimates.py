import threading
import time

import pytest

from gridweb.dispatch import forecasts, mirror
from gridweb.language.spec import JobSpec, Parallel
from gridweb.scheduler import forecast
from gridweb.services import advance, estimates, submission
from gridweb.services.reasons import why_waiting
from support.browsing import signed_in, words
from support.cluster import ALICE, ROOT
from support.commands import command

HOUR = {"h_rt": "1:00:00"}
ALL_SLOTS = Parallel("mpi", "8")


def estimate(played, job):
    return estimates.estimate(played.job(job), why_waiting(played.job(job)))


def test_each_door_gives_the_place_and_the_start(played):
    first, second, third = (played.submit(parallel=ALL_SLOTS, resources=HOUR) for _ in range(3))
    assert estimate(played, first).certainty == "now"
    played.settle()
    began = played.runs(first)[0].dispatched_at
    found = [estimate(played, job) for job in (second, third)]
    assert [(each.place, round(each.start - began)) for each in found] == [(1, 3600), (2, 7200)]
    assert estimate(played, first) is None
    shown = command(f"qstat -j {third}").out.splitlines()
    assert shown[-1] == f"{'':28}Number 2 in line. {found[1].summary}"
    assert f'"start":{found[1].start}' in command(f"qstat -j {third} -json").out
    assert "Number 2 in line. It should start" in words(signed_in(ALICE).get(f"/jobs/{third}"))
    played.end(first)
    played.settle()
    assert estimate(played, third).place == 1


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, "it waits for jobs that give no run time (h_rt) or have outlived it, such as job 1"),
        ({"hold": True}, "it joins the line when it is released"),
        ({"after": ["1"]}, "it joins the line when the jobs that it waits for have ended"),
        ({"start_after": 4e9}, "it joins the line at the time that it was given"),
    ],
)
def test_it_says_why_a_start_cannot_be_known(played, fields, reason):
    played.submit(parallel=ALL_SLOTS)
    played.settle()
    beforehand = estimates.dry_run(ALICE, JobSpec(command="true", **fields)).estimate
    assert beforehand == estimate(played, played.submit(**fields))
    assert (beforehand.start, beforehand.summary) == (None, f"Its start cannot be known: {reason}.")


def test_closed_queues_and_impossible_jobs_get_no_time(played):
    command("qmod -d all.q", caller=ROOT)
    assert "when the queues that it needs will take jobs" in estimate(played, played.submit()).summary
    assert estimate(played, played.submit(parallel=Parallel("smp", "9"))) is None


def test_an_array_at_its_limit_comes_back_for_its_room(played):
    array = played.submit(tasks="1-16", max_running=8, resources=HOUR)
    played.settle()
    behind, began = played.submit(), played.runs(array)[0].dispatched_at
    assert [round(estimate(played, job).start - began) for job in (array, behind)] == [3600, 7200]


def test_a_dry_run_says_what_would_start_sooner(played):
    start = int(time.time()) + 9000
    advance.reserve(ROOT, advance.AdvanceRequest(start=start, duration=600, parallel=ALL_SLOTS))
    found = estimates.dry_run(ALICE, JobSpec(command="true", resources={"h_rt": "8:00:00"})).estimate
    assert (found.place, found.start) == (1, start + 600)
    assert [each.text for each in found.sooner] == ["With h_rt up to 2:00:00: now."]
    form = {"script": "#$ -l h_rt=8:00:00\ntrue\n"}
    assert "With h_rt up to 2:00:00" in signed_in(ALICE).post("/submit/check", form).json()["parts"]["verdict"]
    job = played.submit(resources={"h_rt": "2:00:00"})
    played.settle()
    assert played.job(job).state == "running"


def test_a_queue_opens_by_its_calendar(played):
    day = time.strftime("%d.%m.%Y", time.gmtime(time.time() + 3 * 86400))
    calendar = f"calendar_name shut\nyear {day}=on\nweek mon-sun=off\n"
    assert not command(
        "qconf -Acal file -mattr queue calendar shut all.q", caller=ROOT, files={"file": calendar}
    ).status
    assert estimate(played, played.submit()).start - time.time() == pytest.approx(2.5 * 86400, abs=1.2 * 86400)


def test_far_back_in_a_long_line_it_says_how_far_it_saw(played, monkeypatch):
    monkeypatch.setattr(forecast, "MOST_PLACES", 10)
    monkeypatch.setattr(forecasts, "CPU_SECONDS", 1e-9)
    last = submission.submit(ALICE, [JobSpec(command="true", resources=HOUR)] * 50)[-1].id
    found = estimate(played, last)
    assert (found.certainty, found.place, found.place_text) == ("later", None, "Behind at least 10 jobs.")


def test_a_forecast_is_kept_until_something_changes_and_only_made_on_credit(played, monkeypatch):
    forecaster = forecasts.Forecaster()
    played.submit()
    monkeypatch.setattr(forecasts, "FRESH_SECONDS", 9999)
    monkeypatch.setattr(forecasts, "MOST_CREDIT", 1e-9)
    monkeypatch.setattr(forecasts, "CPU_SHARE", 0)
    first = forecaster.ask()
    assert forecaster.ask() is first
    played.submit()
    assert forecaster.ask() is first
    monkeypatch.setattr(forecasts, "CPU_SHARE", 1e6)
    assert forecaster.ask().last_job == 2


def test_an_earlier_forecast_says_nothing_of_a_job_that_was_held_then(played, monkeypatch):
    played.submit(parallel=ALL_SLOTS, resources=HOUR)
    played.settle()
    held = played.submit(hold=True)
    earlier = forecasts.forecaster.ask()
    monkeypatch.setattr(forecasts.forecaster, "ask", lambda: earlier)
    command(f"qrls {held}")
    assert estimate(played, held) == estimates.PENDING


def test_cycles_go_on_while_a_forecast_is_made(played, monkeypatch):
    job, reached, go_on = played.submit(), threading.Event(), threading.Event()
    play = forecast.Forecast.play
    monkeypatch.setattr(forecast.Forecast, "play", lambda self: reached.set() or (go_on.wait(60) and play(self)))
    monkeypatch.setattr(forecasts, "PATIENCE", 0)
    assert estimate(played, job) == estimates.PENDING
    assert reached.wait(60) and not mirror.is_in_use()
    played.settle()
    assert played.job(job).state == "running"
    go_on.set()
    monkeypatch.setattr(forecasts, "PATIENCE", 60)
    assert forecasts.forecaster.ask().last_job == job


def test_a_dry_run_does_not_promise_room_that_is_reserved(played):
    played.submit(resources=HOUR)
    played.settle()
    played.submit(parallel=ALL_SLOTS, resources=HOUR, reserve=True)
    played.settle()
    found = estimates.dry_run(ALICE, JobSpec(command="true"))
    assert (found.standing, found.estimate.place) == ("busy", 2)
    assert found.estimate.start == played.runs(1)[0].dispatched_at + 3600 + 3600
    assert found.estimate.sooner[0].option.startswith("-l h_rt=")
