"""Advance reservations."""

from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from gridweb.api.base import Endpoint, body, reply
from gridweb.api.schema import documented
from gridweb.dispatch.advance import AdvanceReservation
from gridweb.services import advance


class Reservations(Endpoint):
    @documented("list_advance_reservations", list[AdvanceReservation])
    def get(self, request: Request) -> HttpResponse:
        """All that have not ended."""
        return reply(advance.reservations())

    @documented("reserve_in_advance", AdvanceReservation, advance.AdvanceRequest, status=201)
    def post(self, request: Request) -> HttpResponse:
        """Set room aside. For managers and members of the access list `arusers`."""
        return reply(advance.reserve(self.caller, body(request, advance.AdvanceRequest)), 201)


class Reservation(Endpoint):
    @documented("delete_advance_reservation", status=204)
    def delete(self, request: Request, id: int) -> HttpResponse:
        """Delete it, and its jobs."""
        advance.delete(self.caller, [id])
        return HttpResponse(status=204)


urlpatterns = [
    path("advance-reservations", Reservations.as_view()),
    path("advance-reservations/<int:id>", Reservation.as_view()),
]
