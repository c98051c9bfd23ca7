"""Celery's application. Its worker and beat run as threads of the server, and its messages only say "tick"."""

from celery import Celery

TICKS = {  # seconds
    "gridweb.dispatch.tasks.schedule": 1,
    "gridweb.dispatch.tasks.sweep_deadlines": 1,
    "gridweb.dispatch.tasks.send_mail": 5,
    "gridweb.usage.tasks.record_usage": 5,
    "gridweb.alerts.tasks.mail_alerts": 5,
    "gridweb.summaries.tasks.add_up": 5,
    "gridweb.exports.tasks.write_exports": 1,
    "gridweb.upkeep.tasks.keep_up": 5,
}
MODULES = sorted({name.rpartition(".")[0] for name in TICKS})

app = Celery("gridweb", broker="memory://localhost/", include=MODULES, fixups=[])
app.conf.update(
    task_ignore_result=True,
    worker_enable_remote_control=False,
    broker_transport_options={"polling_interval": 0.25},
    beat_schedule={
        name: {"task": name, "schedule": seconds, "options": {"expires": 2 * seconds}}
        for name, seconds in TICKS.items()
    },
)
