"""Who I am, my password, and API tokens."""

import msgspec
from django.http import HttpResponse
from django.views.decorators.http import require_GET, require_POST

from gridweb.cluster.kinds.people import MANAGER, OPERATOR
from gridweb.dashboard.paging import paged
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Visit, page, redirect
from gridweb.dashboard.sessions import COOKIE, offered_ways
from gridweb.language.errors import Invalid
from gridweb.services import accounts, configuration, sign_in


class NewToken(msgspec.Struct):
    label: str = ""
    days: int | None = None


@require_GET
def account_page(request: Visit) -> HttpResponse:
    return _show(request)


@require_POST
def create_token(request: Visit) -> HttpResponse:
    wanted = asked(request.POST, NewToken)
    return _show(request, accounts.create_token(request.caller, wanted.label, wanted.days))


@require_POST
def revoke_token(request: Visit, token_id: int) -> HttpResponse:
    accounts.revoke_token(request.caller, token_id)
    return redirect(request, "/account", "The token is revoked.")


@require_POST
def set_password(request: Visit) -> HttpResponse:
    user, password = request.POST.get("user", request.caller.name).strip(), request.POST.get("password", "")
    if password != request.POST.get("again"):
        raise Invalid("the two passwords differ", "again")
    sign_in.set_password(request.caller, user, password, request.COOKIES[COOKIE])
    return redirect(request, "/account/access" if "user" in request.POST else "/account", f"{user}'s password is set.")


@require_POST
def remove_password(request: Visit) -> HttpResponse:
    sign_in.remove_password(request.caller, request.caller.name, request.COOKIES[COOKIE])
    return redirect(request, "/account", "Your password is removed.")


def _show(request: Visit, made: accounts.TokenInfo | None = None) -> HttpResponse:
    own_first = sorted(accounts.list_tokens(request.caller), key=lambda t: (t.owner != request.caller.name, -t.id))
    tokens, pager = paged(own_first, request.GET)
    roles = [(kind, list(configuration.list_objects(kind))) for kind in (MANAGER, OPERATOR)]
    context = {
        "tokens": tokens,
        "pager": pager,
        "made": made,
        "roles": roles,
        "max_label": accounts.MAX_LABEL,
        "me": accounts.who_am_i(request.caller),
        "min_password": sign_in.MIN_PASSWORD,
        "keeps_passwords": offered_ways()[0].passwords,
    }
    return page(request, "admin/account.html", context)
