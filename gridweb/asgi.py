import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gridweb.settings")
django.setup(set_prefix=False)

from gridweb.server.application import build_application  # noqa: E402

application = build_application()
