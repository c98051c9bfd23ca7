"""Who is let in: disabled users, other users' passwords, and the hosts' credentials."""

from django.http import HttpResponse
from django.views.decorators.http import require_GET, require_POST

from gridweb.dashboard.paging import paged
from gridweb.dashboard.responses import Visit, page, redirect
from gridweb.services import access, sign_in

PAGE = "/account/access"


@require_GET
def access_page(request: Visit) -> HttpResponse:
    hosts, pager = paged(access.host_credentials(request.caller), request.GET)
    context = {"hosts": hosts, "pager": pager, "disabled": access.disabled_users(request.caller)}
    return page(request, "admin/access.html", context | {"min_password": sign_in.MIN_PASSWORD})


@require_POST
def disable(request: Visit) -> HttpResponse:
    access.disable_user(request.caller, user := request.POST.get("user", "").strip())
    return redirect(request, PAGE, f"{user} is disabled.")


@require_POST
def enable(request: Visit) -> HttpResponse:
    access.enable_user(request.caller, user := request.GET.get("user", ""))
    return redirect(request, PAGE, f"{user} is enabled.")


@require_POST
def revoke_host(request: Visit, name: str) -> HttpResponse:
    access.revoke_host(request.caller, name)
    return redirect(request, PAGE, f"{name} is shut out.")
