"""Discovery, the three hooks, and feedback."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel
from pydantic_core import to_json

from rxlucid.records.codes import Source
from rxlucid.service.cds import cards
from rxlucid.service.cds.calls import Feedback, OrderSelect, OrderSign, Outcome, PatientView
from rxlucid.service.cds.chart import FOR_ORDERS, FOR_RECOMMENDING, LABS, Need, gather_chart, order_needs
from rxlucid.service.cds.orders import draft_entries, order_cards
from rxlucid.service.cds.patient_view import recommendation_cards
from rxlucid.service.engine import Engine
from rxlucid.service.guard import body_of
from rxlucid.service.messages import Error, Shape, json_response, parse
from rxlucid.service.openapi import REFUSALS, takes

log = logging.getLogger("rxlucid.service")

Handler = Callable[[Request], Awaitable[Response]]

_INSTANCE = "0b0c8a52-7c1e-4a57-9b0e-3f1d2a6c4e88"
_CHECKING = (
    "Checks the {} for interactions, allergies and duplicates, and offers the direction in plain words."
)
_USAGE = "Prefetch every key, or name a FHIR R4 server that this service is configured to read."


class Service(BaseModel):
    hook: str
    id: str
    title: str
    description: str
    prefetch: dict[str, str] | None = None
    usageRequirements: str


class Discovery(BaseModel):
    services: list[Service]


def _service(hook: str, title: str, description: str, needs: Mapping[str, Need]) -> Service:
    prefetch = {key: need.template for key, need in needs.items()}
    return Service(
        hook=hook, id=hook, title=title, description=description, prefetch=prefetch, usageRequirements=_USAGE
    )


def _example(hook: str) -> dict[str, Any]:
    def order(own_id: str, status: str, drug: str) -> dict[str, Any]:
        return {
            "resourceType": "MedicationRequest",
            "id": own_id,
            "status": status,
            "intent": "order",
            "subject": {"reference": "Patient/1"},
            "medicationCodeableConcept": {"text": drug},
            "dosageInstruction": [{"text": "1 tab po daily"}],
        }

    def bundle(resource: dict[str, Any]) -> dict[str, Any]:
        return {"resourceType": "Bundle", "type": "collection", "entry": [{"resource": resource}]}

    context: dict[str, Any] = {"userId": "Practitioner/1", "patientId": "1"}
    prefetch: dict[str, Any] = {"medications": bundle(order("a", "active", "warfarin")), "allergies": None}
    if hook == "patient-view":
        code = {"coding": [{"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": "E11.9"}]}
        prefetch["conditions"] = bundle({"resourceType": "Condition", "code": code})
    else:
        context["draftOrders"] = bundle(order("b", "draft", "naproxen 500 mg tablet"))
    if hook == "order-select":
        context["selections"] = ["MedicationRequest/b"]
    return {"hook": hook, "hookInstance": _INSTANCE, "context": context, "prefetch": prefetch}


def cds_routes(engine: Engine) -> APIRouter:
    router = APIRouter(prefix="/cds-services", tags=["CDS Hooks"], responses=REFUSALS)
    settings = engine.settings
    screen = partial(engine.screen, settings.min_severity)
    has_model = settings.model is not None
    view_needs = FOR_RECOMMENDING | (LABS if engine.recommender.model.vocabulary.has(Source.LAB) else {})
    viewing = (
        "Recommends drugs with their reasons, and drafts orders for those that pass the safety check."
        if has_model
        else "Gives no cards: the service was started without a model, and the demo's is simulated."
    )
    services = [
        _service("patient-view", "Medication recommendations", viewing, view_needs if has_model else {}),
        _service("order-select", "Medication safety", _CHECKING.format("selected drug orders"), FOR_ORDERS),
        _service("order-sign", "Medication safety", _CHECKING.format("drug orders to be signed"), FOR_ORDERS),
    ]

    async def read(request: Request, shape: type[Shape]) -> Shape:
        return await engine.lanes.hooks.run(partial(parse, shape, await body_of(request)))

    async def answered(make: Callable[[], list[cards.Card]]) -> Response:
        content = await engine.lanes.hooks.run(
            lambda: to_json(cards.response_of(make()), inf_nan_mode="strings")
        )
        return Response(content, media_type="application/json")

    async def check_orders(call: OrderSelect | OrderSign) -> Response:
        context, servers = call.context, settings.fhir_servers
        needs = order_needs(call, servers)
        chart = await gather_chart(call, context.patientId, needs, servers, draft_entries(context))
        return await answered(lambda: order_cards(context, chart, screen(), settings.locale))

    def hook(name: str, shape: type, **more: Any) -> Callable[[Handler], Handler]:
        return router.post(
            f"/{name}", response_model=cards.Cards, openapi_extra=takes(shape, _example(name)), **more
        )

    @router.get("", response_model=Discovery)
    async def discovery() -> Response:
        """The services, and the data that each would have prefetched."""
        return json_response(cards.without_empties(Discovery(services=services).model_dump()))

    @hook("patient-view", PatientView, responses={412: {"model": Error, "description": "Data is missing."}})
    async def patient_view(request: Request) -> Response:
        """Recommendations with reasons, as draft orders. Without `--model` there are none."""
        call = await read(request, PatientView)
        if not has_model:
            return json_response({"cards": []})
        chart = await gather_chart(call, call.context.patientId, view_needs, settings.fhir_servers)
        return await answered(lambda: recommendation_cards(call.context, chart, engine.recommender, screen()))

    @hook("order-select", OrderSelect)
    async def order_select(request: Request) -> Response:
        """The selected orders against the other drafts, the active drugs and the allergies."""
        return await check_orders(await read(request, OrderSelect))

    @hook("order-sign", OrderSign)
    async def order_sign(request: Request) -> Response:
        """Every draft order against the others, the active drugs and the allergies."""
        return await check_orders(await read(request, OrderSign))

    def add_feedback(service: str) -> None:
        example = {"card": _INSTANCE, "outcome": "overridden", "outcomeTimestamp": "2026-01-05T09:30:00Z"}
        extra = takes(Feedback, {"feedback": [example]})

        @router.post(
            f"/{service}/feedback", name=f"{service.replace('-', '_')}_feedback", openapi_extra=extra
        )
        async def feedback(request: Request) -> dict[str, int]:
            """What became of cards. Each outcome is logged with its card's topic, and with no comment."""
            outcomes = (await read(request, Feedback)).feedback
            for outcome in outcomes:
                log.info("feedback service=%s %s", service, _described(outcome))
            return {"received": len(outcomes)}

    for service in services:
        add_feedback(service.id)
    return router


def _described(outcome: Outcome) -> str:
    """Only words of our own, since whatever the client wrote may speak of the patient."""
    coding = outcome.overrideReason and outcome.overrideReason.reason
    reason = (coding.code if coding.code in cards.OVERRIDE_REASONS else "other") if coding else "none"
    topic = cards.Topic.of(outcome.card) or "unknown"
    return f"card={outcome.card} topic={topic} outcome={outcome.outcome} reason={reason}"
