"""Celery's application. Its worker and beat run as threads of the server, and its messages only say "tick"."""

from celery import Celery

TICKS = {  # seconds
    "gridweb.dispatch.tasks.schedule": 1,
    "gridweb.dispatch.tasks.sweep_deadlines": 1,
    "gridweb.dispatch.tasks.send_mail": 5,
    "gridweb.usage.tasks.record_usage": 5,
}

app = Celery("gridweb", broker="memory://localhost/", include=["gridweb.dispatch.tasks", "gridweb.usage.tasks"], fixups=[])
app.conf.update(
    task_ignore_result=True,
    worker_enable_remote_control=False,
    broker_transport_options={"polling_interval": 0.25},
    beat_schedule={
        name: {"task": name, "schedule": seconds, "options": {"expires": 2 * seconds}}
        for name, seconds in TICKS.items()
    },
)
