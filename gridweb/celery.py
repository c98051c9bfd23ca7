"""Celery's application. Its worker and beat run as threads of the server, and its messages only say "tick"."""

from celery import Celery

TICKS = {"schedule": 1, "sweep_deadlines": 1, "send_mail": 5}  # seconds

app = Celery("gridweb", broker="memory://", include=["gridweb.dispatch.tasks"], fixups=[])
app.conf.update(
    task_ignore_result=True,
    worker_enable_remote_control=False,
    broker_transport_options={"polling_interval": 0.25},
    beat_schedule={
        name: {"task": f"gridweb.dispatch.tasks.{name}", "schedule": seconds, "options": {"expires": 2 * seconds}}
        for name, seconds in TICKS.items()
    },
)
