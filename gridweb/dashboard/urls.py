from django.urls import include, path

from gridweb.dashboard import (
    alter,
    history,
    inspection,
    job_actions,
    job_list,
    job_page,
    output,
    overview,
    picker,
    sessions,
    sharing,
    submit,
    terminal,
)

urlpatterns = [
    path("", overview.overview_page),
    path("alerts/dismiss", overview.dismiss),
    path("alerts/<int:alert_id>/dismiss", overview.dismiss),
    path("sign-in/password", sessions.by_password),
    path("sign-in/oidc", sessions.leave_for_provider),
    path("sign-in/oidc/return", sessions.return_from_provider),
    path("sign-in/<secret>", sessions.by_link),
    path("sign-out", sessions.sign_out),
    path("jobs", job_list.job_list),
    path("jobs/find", job_list.find),
    path("jobs/act", job_actions.act),
    path("jobs/<int:job_id>", job_page.job_page),
    path("jobs/<int:job_id>/rerun", job_actions.rerun),
    *(
        path(f"jobs/<int:job_id>/{stream}{ending}", view, {"stream": stream})
        for stream in ("stdout", "stderr")
        for ending, view in (("", output.download), ("/piece", output.piece))
    ),
    path("jobs/<int:job_id>/change", alter.alter_page),
    path("submit", submit.submit_page),
    path("submit/check", submit.check),
    path("submit/directories", picker.directories),
    path("submit/save", submit.save_template),
    path("submit/forget", submit.delete_template),
    path("sharing", sharing.sharing_page),
    path("jobs/<int:job_id>/shell", terminal.start_shell),
    path("jobs/<int:job_id>/inspect", inspection.inspection_page),
    path("jobs/<int:job_id>/inspect/result", inspection.result),
    path("terminal", terminal.choose),
    path("terminal/start", terminal.start_job),
    path("terminal/exchange", terminal.exchange),
    path("terminal/<int:job_id>", terminal.screen),
    path("history", history.history_page),
    path("history/totals.csv", history.totals_csv),
    path("history/runs.csv", history.runs_csv),
    path("", include("gridweb.dashboard.admin.urls")),
]
