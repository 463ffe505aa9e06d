"""`rxlucid serve`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from rxlucid.cli.model_options import limit_threads
from rxlucid.cli.output import note
from rxlucid.core.files import open_text

FileOption = Path | None


def serve(
    model: Annotated[
        FileOption, typer.Option("--model", metavar="MODEL", help="A trained model; else the simulated demo.")
    ] = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs a token or --trust.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes, each with its own model.")] = 1,
    token_file: Annotated[
        FileOption, typer.Option(metavar="FILE", help="Holds the bearer token; or set RXLUCID_TOKEN.")
    ] = None,
    trust: Annotated[FileOption, typer.Option(metavar="FILE", help="JWT issuers and their keys.")] = None,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The address that callers use, as behind a proxy.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A site whose pages may call; repeatable.")
    ] = None,
    fhir_server: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A FHIR base that may be read; repeatable.")
    ] = None,
    tls_cert: Annotated[
        FileOption, typer.Option(metavar="FILE", help="A PEM certificate, for HTTPS.")
    ] = None,
    tls_key: Annotated[FileOption, typer.Option(metavar="FILE", help="Its key.")] = None,
    min_severity: Annotated[str, typer.Option(help="Leave milder alerts out of CDS Hooks cards.")] = "minor",
    locale: Annotated[str, typer.Option(help="us or uk, for directions that name none.")] = "us",
    access_log: Annotated[bool, typer.Option("--access-log", help="Log route, status and time.")] = False,
) -> None:
    """Serve the web page, the REST API and CDS Hooks.

    Example: rxlucid serve --model model --fhir-server https://ehr.example.org/fhir
    """
    limit_threads(1)  # Requests are small, so cores are better spent on --workers.
    from rxlucid.service.server import run
    from rxlucid.service.settings import Settings

    token = os.environ.get("RXLUCID_TOKEN")
    if token_file:
        with open_text(token_file) as stream:
            token = stream.read()
    settings = Settings(
        model=model,
        host=host,
        port=port,
        workers=workers,
        token=token and token.strip(),
        trust=trust,
        public_url=public_url,
        origins=allow_origin or [],
        fhir_servers=fhir_server or [],
        tls_cert=tls_cert,
        tls_key=tls_key,
        min_severity=min_severity,
        locale=locale,
        access_log=access_log,
    )
    run(settings, note)


def register(app: typer.Typer) -> None:
    app.command()(serve)
