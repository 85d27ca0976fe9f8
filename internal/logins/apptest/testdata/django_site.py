"""Serves Django's own admin: django_site.py FOLDER ADDRESS NAME:PASSWORD..."""

import sys
from pathlib import Path
from typing import Any

import django
from django.conf import settings
from django.contrib import admin
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.core.servers.basehttp import run
from django.core.wsgi import get_wsgi_application
from django.urls import URLResolver, path

urlpatterns: list[URLResolver] = []


def record_checks(log: Path) -> None:
    """Appends a line with the name and the password to log whenever Django checks one."""
    model = get_user_model()
    check = model.check_password

    def recorded(user: Any, password: str) -> bool:
        with log.open("a", encoding="utf-8") as file:
            file.write(f"{user.username} {password}\n")
        return bool(check(user, password))

    model.check_password = recorded


def serve(folder: str, address: str, *accounts: str) -> None:
    """Creates the database and the accounts, then runs the development server."""
    settings.configure(
        SECRET_KEY="for tests only",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        STATIC_URL="/static/",
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": Path(folder, "db")}},
        INSTALLED_APPS=[f"django.contrib.{app}" for app in ("admin", "auth", "contenttypes", "messages", "sessions")],
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
        ],
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],  # for speed
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {"context_processors": ["django.contrib.auth.context_processors.auth"]},
            }
        ],
    )
    django.setup()
    urlpatterns.append(path("admin/", admin.site.urls))
    call_command("migrate", verbosity=0, skip_checks=True)
    for account in accounts:
        name, password = account.split(":", 1)
        get_user_model().objects.create_superuser(name, password=password)

    record_checks(Path(folder, "checked"))
    host, port = address.rsplit(":", 1)
    run(host, int(port), get_wsgi_application(), threading=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
