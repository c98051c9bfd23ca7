from collections import Counter
from types import SimpleNamespace

from gridweb import celery


def test_ticks_run_each_task_at_its_period_though_one_fails(monkeypatch, caplog):
    clock, ran = SimpleNamespace(now=0.0), Counter()
    monkeypatch.setattr(celery, "time", SimpleNamespace(monotonic=lambda: clock.now))
    tasks = {name: SimpleNamespace(run=lambda name=name: ran.update([name])) for name in celery.PERIODS}
    broken = next(iter(tasks))
    tasks[broken].run = lambda: 1 / 0
    monkeypatch.setattr(celery, "app", SimpleNamespace(tasks=tasks))
    timers = celery.Timers()
    for second in range(1, 21):
        clock.now = second + 0.25 * (second % 2)  # the worker looks for ticks four times a second
        timers.run_due()
    assert ran == {name: 20 // seconds for name, seconds in celery.PERIODS.items() if name != broken}
    assert caplog.text.count(f"{broken} failed") == 20
