from django.urls import path, re_path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from gridweb.api import accounts, agents, cluster, configuration, control, jobs
from gridweb.api.base import no_such_endpoint

urlpatterns = [
    *agents.urlpatterns,
    *jobs.urlpatterns,
    *control.urlpatterns,
    *cluster.urlpatterns,
    *configuration.urlpatterns,
    *accounts.urlpatterns,
    path("schema", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("docs", SpectacularSwaggerSplitView.as_view(url_name="api-schema"), name="api-docs"),
    re_path("", no_such_endpoint),
]
