"""The two set-ups, as running processes: `serve` alone, and the services of docker/compose.yaml without containers."""

import json
import os
import re
import runpy
import secrets
import shutil
import sqlite3
import ssl
import subprocess
import sys
import sysconfig
import time
from contextlib import closing, redirect_stdout, suppress
from importlib.metadata import packages_distributions
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import httpx
import psycopg

from tests.support.programs import caddy, compose, eventually, free_port
from tests.support.servers import ObjectStore, Postgres, Redis, Service

CHECKOUT = Path(__file__).parents[2]
DOCKER = CHECKOUT / "docker"


def compose_config(variables, *overrides):
    files = [part for name in ("compose.yaml", *overrides) for part in ("--file", DOCKER / name)]
    command = [*compose(), "--env-file", DOCKER / "env.example", *files, "config", "--format", "json"]
    done = subprocess.run(command, env={"PATH": os.environ["PATH"]} | variables, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr)
    return json.loads(done.stdout)


def python_of_web_image(folder):
    """This Python, less the libraries that the web image leaves out."""
    with patch("sys.argv", ["", "web"]), redirect_stdout(StringIO()):
        left_out = runpy.run_path(str(DOCKER / "requirements.py"))["ONLY_FOR_TRAINING"]
    modules = {
        name for name, owners in packages_distributions().items() if {o.replace("_", "-") for o in owners} & left_out
    }
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (libraries,) = folder.glob("lib/*/site-packages")
    for library in Path(sysconfig.get_path("purelib")).iterdir():
        if library.name not in modules - {"__pycache__"}:
            (libraries / library.name).symlink_to(library)
    return folder / "bin/python"


class Deployment:
    """Its state is on `disk`, and its logs are in `folder`."""

    def __init__(self, folder, disk, variables):
        self.folder, self.disk, self.services = Path(folder), Path(disk), {}
        self.password, self.trust = secrets.token_hex(12), ssl.create_default_context()
        self.variables = {name: value for name, value in os.environ.items() if not name.startswith("DJANGO_")}
        self.variables |= {"NO_PROXY": "127.0.0.1,localhost", "no_proxy": "127.0.0.1,localhost"} | variables

    def add_fechner(self, name, arguments, variables, python=sys.executable, port=None):
        environment = (
            self.variables | variables | {"FECHNER_HOME": str(self.disk / name), "FECHNER_PORT": str(port or 1)}
        )
        command = [python, "-P", "-m", "fechner", *arguments]
        self.services[name] = Service(command, self.folder / f"{name}.log", environment, cwd=self.folder)
        return self.services[name]

    def __enter__(self):
        try:
            self.start()
            self.client = httpx.Client(base_url=self.url, trust_env=False, verify=self.trust, timeout=60)
            self.client.headers["authorization"] = f"Bearer {self._new_token()}"
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        if proxy := self.services.get("proxy"):
            proxy.kill()
        ours = [service for service in self.services.values() if "fechner" in service.command and service.process]
        for service in ours:
            service.process.terminate()
        for service in ours:
            with suppress(subprocess.TimeoutExpired):
                service.process.wait(20)
        for service in reversed(self.services.values()):
            service.stop()
        for name, service in self.services.items():
            if error and error[0] and service.log.exists():
                print(f"==> {name} <==\n{service.log.read_text()[-3000:]}", file=sys.stderr)

    def wait_for(self, service):
        def is_healthy():
            assert service.process.poll() is None, service.log.read_text()
            with suppress(httpx.TransportError):
                address = f"http://127.0.0.1:{service.environment['FECHNER_PORT']}/healthz"
                return httpx.get(address, trust_env=False, verify=False).is_success

        eventually(is_healthy, 90)

    def _new_token(self):
        with httpx.Client(
            base_url=self.url, trust_env=False, verify=self.trust, headers={"origin": self.url}
        ) as person:

            def post(address, **fields):
                (csrf, *_) = re.findall(r'name="csrfmiddlewaretoken" value="(\w+)"', person.get(address).text)
                return person.post(address, data=fields | {"csrfmiddlewaretoken": csrf}, follow_redirects=True).text

            post("/dashboard/login/", username="admin", password=self.password)
            self.cookies = person.cookies
            return re.search(r"fechner_[\w-]{43}", post("/dashboard/account/", do="token", name="tests"))[0]

    def run(self, *arguments, on=None, **variables):
        """A command, on the host of that service."""
        service = self.services[on or self.web[0]]
        command = [*service.command[:4], *map(str, arguments)]
        return subprocess.run(
            command, env=service.environment | variables, cwd=self.folder, capture_output=True, text=True, timeout=600
        )

    def revive(self):
        for service in self.services.values():
            service.revive()

    def until(self, condition, timeout_s=90):
        """Meanwhile, whatever dies is started again, and an outage only counts as not yet."""

        def tried():
            self.revive()
            with suppress(httpx.HTTPError, psycopg.OperationalError, sqlite3.OperationalError):
                return condition()

        return eventually(tried, timeout_s, lambda _: time.sleep(0.25))

    def api(self, path, **request):
        method = "POST" if request else "GET"
        return self.client.request(method, f"/api/v1/{path}", **request).raise_for_status().json()

    def ended(self, path):
        return self.until(lambda: (job := self.api(path))["status"] not in ("queued", "running") and job, 180)

    def open_study(self, images, design):
        archive = Path(shutil.make_archive(self.folder / "images", "zip", images))
        files = {"experiment": ("study.toml", design), "images": ("images.zip", archive.read_bytes())}
        draft = self.ended(f"drafts/{self.api('studies', data={'project': 1}, files=files)['id']}")
        assert draft["status"] == "done", draft
        return self.api(f"studies/{draft['study']}")

    def export(self, study):
        dataset = self.ended(f"datasets/{self.api(f'studies/{study}/export', json={})['id']}")
        assert dataset["status"] == "done", dataset
        return dataset

    def logs(self):
        return "".join(service.log.read_text() for service in self.services.values())


class Embedded(Deployment):
    web = workers = ("serve",)

    def __init__(self, folder, disk, **variables):
        super().__init__(folder, disk, variables)
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        self.add_fechner("serve", ["serve"], {"FECHNER_ADMIN_PASSWORD": self.password}, port=port)

    def start(self):
        self.wait_for(self.services["serve"].start())

    def query(self, sql):
        with closing(sqlite3.connect(self.disk / "serve/fechner.sqlite3", timeout=20)) as database, database:
            return database.execute(sql).fetchall()


class Scaled(Deployment):
    """Each of Fechner's processes has a folder of its own."""

    has_small_disk = True

    def __init__(self, folder, disk, web=("web-a", "web-b"), trainers=("trainer-a", "trainer-b"), **variables):
        super().__init__(folder, disk, {})
        self.web, self.workers, self.overrides = web, trainers, variables
        self.url = f"https://localhost:{free_port()}"

    def start(self):
        folder, services = self.folder, self.services
        services["bucket"] = self.bucket = ObjectStore(self.disk, folder / "bucket.log").start()
        self.secrets = {
            name: secrets.token_hex(32) for name in ("FECHNER_SECRET_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD")
        }
        self.secrets["FECHNER_ADMIN_PASSWORD"] = self.password
        domain = {"FECHNER_DOMAIN": self.url.removeprefix("https://")}
        described = compose_config(self.secrets | self.bucket.variables | domain | self.overrides)["services"]

        services["redis"] = Redis(folder / "redis.log", described["redis"]["command"][1:]).start()
        options = described["postgres"]["command"][1:]
        self.postgres = Postgres(self.disk, folder / "postgres.log", options=options, compact=self.has_small_disk)
        services["postgres"] = self.postgres.start()
        self.database = self.postgres.wait().new_database("fechner")
        self.bucket.wait()

        def variables_of(name):
            text = json.dumps({key: value for key, value in described[name]["environment"].items() if value})
            for host, port in (("postgres", 5432), ("redis", 6379)):
                text = text.replace(f"@{host}:{port}", f"@127.0.0.1:{services[host].port}")
            return json.loads(text) | self.overrides

        def add(name, service, **options):
            python = self.slim if described[service]["build"]["target"] == "web" else sys.executable
            return self.add_fechner(
                name, described[service]["command"], variables_of(service), python, **options
            ).start()

        self.slim, ports = python_of_web_image(folder / "web-image"), {name: free_port() for name in self.web}
        for name, port in ports.items():
            add(name, "web", port=port)
        self._start_proxy(variables_of("proxy"), ports.values())
        for name in self.web:
            self.wait_for(services[name])
        add("exports", "exports")
        for name in self.workers:
            add(name, "trainer")
        (root,) = eventually(lambda: list(folder.glob("caddy/pki/authorities/local/root.crt")))
        self.trust, self.certificate = ssl.create_default_context(cafile=root), root
        eventually(lambda: any(folder.glob("caddy/certificates/local/localhost/*.json")))

    def _start_proxy(self, variables, ports):
        on_loopback = (
            f"default_bind 127.0.0.1\nhttp_port {free_port()}\nskip_install_trust\nservers {{\nprotocols h1 h2\n}}"
        )
        variables |= {"PROXY_OPTIONS": on_loopback, "PROXY_UPSTREAMS": " ".join(f"127.0.0.1:{port}" for port in ports)}
        variables |= dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(self.folder))
        command = [caddy(), "run", "--config", DOCKER / "Caddyfile"]
        self.services["proxy"] = Service(command, self.folder / "proxy.log", variables).start()

    def query(self, sql):
        with psycopg.connect(self.database, connect_timeout=3) as database:
            return database.execute(sql).fetchall()
