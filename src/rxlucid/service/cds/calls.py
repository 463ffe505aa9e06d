"""What a CDS client sends. It is read leniently: keys that we do not use are passed over."""

from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import AwareDatetime, BaseModel, Field, field_validator, model_validator

from rxlucid.service import limits
from rxlucid.service.messages import Items

# It goes into the paths and queries of FHIR requests. Some EHRs' ids are longer than FHIR's 64 characters.
FhirId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-][A-Za-z0-9._-]{0,199}$")]


class FhirAuthorization(BaseModel):
    access_token: str = Field(pattern=r"^[!-~]+$", repr=False)


class PatientContext(BaseModel):
    userId: str = Field(min_length=1)
    patientId: FhirId
    encounterId: str | None = None

    @field_validator("patientId", mode="before")
    @classmethod
    def _is_bare(cls, given: Any) -> Any:
        if isinstance(given, str) and "/" in given:
            raise ValueError("must be a bare id: 123, and not Patient/123")
        return given


class SigningContext(PatientContext):
    draftOrders: dict[str, Any] = Field(description="A Bundle of every unsigned order.")


class SelectingContext(SigningContext):
    selections: Items[str] = Field(description="The orders to advise on, such as `MedicationRequest/103`.")


class Call(BaseModel):
    hookInstance: str = Field(min_length=1)
    prefetch: dict[str, dict[str, Any] | None] | None = None
    fhirServer: str | None = None
    fhirAuthorization: FhirAuthorization | None = None

    @model_validator(mode="after")
    def _token_has_a_server(self) -> Self:
        if self.fhirAuthorization and not self.fhirServer:
            raise ValueError("fhirAuthorization needs fhirServer")
        return self


class PatientView(Call):
    hook: Literal["patient-view"]
    context: PatientContext


class OrderSelect(Call):
    hook: Literal["order-select"]
    context: SelectingContext


class OrderSign(Call):
    hook: Literal["order-sign"]
    context: SigningContext


class AcceptedSuggestion(BaseModel):
    id: str


class ReasonCoding(BaseModel):
    code: str | None = None
    system: str | None = None


class OverrideReason(BaseModel):
    reason: ReasonCoding | None = None
    userComment: str | None = Field(None, description="Never kept, since it may speak of the patient.")


class Outcome(BaseModel):
    card: UUID
    outcome: Literal["accepted", "overridden"]
    outcomeTimestamp: AwareDatetime
    acceptedSuggestions: Items[AcceptedSuggestion] | None = None
    overrideReason: OverrideReason | None = None

    @model_validator(mode="after")
    def _names_what_was_accepted(self) -> Self:
        if self.outcome == "accepted" and not self.acceptedSuggestions:
            raise ValueError("an accepted card needs acceptedSuggestions")
        return self


class Feedback(BaseModel):
    feedback: Items[Outcome] = Field(max_length=limits.PATIENTS)
