"""What `gridweb doctor` prints."""

from django.http import HttpResponse
from django.views.decorators.http import require_GET

from gridweb.dashboard.responses import Visit, page
from gridweb.services import doctor


@require_GET
def doctor_page(request: Visit) -> HttpResponse:
    return page(request, "admin/doctor.html", {"faults": doctor.diagnose(request.caller)})
