"""What `gridweb doctor` prints."""

from django.http import HttpResponse
from django.views.decorators.http import require_GET

from gridweb.dashboard.responses import Visit, page
from gridweb.services import diagnosis


@require_GET
def doctor_page(request: Visit) -> HttpResponse:
    return page(request, "admin/doctor.html", {"faults": diagnosis.diagnose(request.caller)})
