from django.urls import path

from gridweb.dashboard.admin import access, account, changes, doctor, editor, hosts, objects, queues, scheduler

urlpatterns = [
    path("queues", queues.queue_list),
    path("queues/<name>", queues.queue_page),
    path("queue-states", queues.change_state),
    path("hosts", hosts.host_list),
    path("hosts/<name>", hosts.host_page),
    path("join-tokens", hosts.join_command),
    path("config", objects.kind_list),
    path("config/new/<key>", editor.edit),
    path("config/<key>", objects.object_list),
    path("config/<key>/<name>", editor.edit),
    path("config/<key>/<name>/delete", objects.delete),
    path("changes", changes.change_list),
    path("changes/<int:change_id>", changes.change_page),
    path("changes/<int:change_id>/revert", changes.revert),
    path("scheduler", scheduler.scheduler_page),
    path("scheduler/cycles/<int:microseconds>", scheduler.cycle_page),
    path("doctor", doctor.doctor_page),
    path("account", account.account_page),
    path("account/tokens", account.create_token),
    path("account/tokens/<int:token_id>/revoke", account.revoke_token),
    path("account/password", account.set_password),
    path("account/password/remove", account.remove_password),
    path("account/access", access.access_page),
    path("account/access/disable", access.disable),
    path("account/access/enable", access.enable),
    path("account/access/hosts/<name>/revoke", access.revoke_host),
]
