"""The closer looks that some pages give: at one task, and at one queue."""

import msgspec
from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from gridweb.api.base import Endpoint, reply
from gridweb.api.schema import documented
from gridweb.services import occupancy, queues
from gridweb.services.tasks import TaskDetail, task_detail


class InstanceDetail(msgspec.Struct):
    instance: queues.QueueInfo
    consumables: list[occupancy.Stock]


class Task(Endpoint):
    @documented("get_task", TaskDetail)
    def get(self, request: Request, job: int, task: int) -> HttpResponse:
        """A task's state, holds and last attempt. A job that is no array has the one task 1."""
        return reply(task_detail(job, task))


class Queue(Endpoint):
    @documented("get_queue_instances", list[InstanceDetail])
    def get(self, request: Request, name: str) -> HttpResponse:
        """A queue's instances, with what their consumables have left."""
        instances = queues.instances_of(name)
        stocks = occupancy.stocks([(info.queue, info.host) for info in instances])
        return reply(list(map(InstanceDetail, instances, stocks)))


class Consumables(Endpoint):
    @documented("list_cluster_consumables", list[occupancy.Stock])
    def get(self, request: Request) -> HttpResponse:
        """What is left of the consumables of the whole cluster, such as licences."""
        return reply(occupancy.stocks([(None, None)])[0])


urlpatterns = [
    path("jobs/<int:job>/tasks/<int:task>", Task.as_view()),
    path("queues/<str:name>/instances", Queue.as_view()),
    path("consumables", Consumables.as_view()),
]
