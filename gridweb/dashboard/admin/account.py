"""Who I am, and API tokens."""

import msgspec
from django.http import HttpResponse
from django.views.decorators.http import require_GET, require_POST

from gridweb.cluster.kinds.people import MANAGER, OPERATOR
from gridweb.dashboard.admin.paging import paged
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Visit, page, redirect
from gridweb.services import accounts, configuration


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


def _show(request: Visit, made: accounts.TokenInfo | None = None) -> HttpResponse:
    own_first = sorted(accounts.list_tokens(request.caller), key=lambda t: (t.owner != request.caller.name, -t.id))
    tokens, pager = paged(own_first, request.GET)
    roles = [(kind, list(configuration.list_objects(kind))) for kind in (MANAGER, OPERATOR)]
    context = {"tokens": tokens, "pager": pager, "made": made, "roles": roles, "max_label": accounts.MAX_LABEL}
    return page(request, "admin/account.html", context)
