"""The page that shows the OpenAPI document. It shares the dashboard's origin, so it has the dashboard's policy."""

from typing import Any

from drf_spectacular.views import SpectacularSwaggerSplitView

from gridweb.accounts.content_policy import WITH_INLINE_STYLES


class Reference(SpectacularSwaggerSplitView):
    def finalize_response(self, *args: Any, **kwargs: Any) -> Any:
        response = super().finalize_response(*args, **kwargs)
        response["Content-Security-Policy"] = WITH_INLINE_STYLES
        return response
