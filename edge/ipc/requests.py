"""Every request that the loop takes, each with its response. None can start the feeder."""

from collections.abc import Callable
from typing import Any, Generic, Literal, Protocol, TypeVar

from pydantic import Field

from crabcore.progress import Progress
from edge.ipc.model import IpcModel, ProblemField
from edge.ipc.status import LoopIdentity, LoopStatus


class Response(IpcModel):
    """The answer to a request."""

    payload: bytes = Field(default=b"", exclude=True, repr=False)
    """Bulk data, which is sent as raw bytes after the JSON."""


ResponseT = TypeVar("ResponseT", bound=Response)


class Request(IpcModel, Generic[ResponseT]):
    """A request to the loop. Its type argument is the type of its response."""

    @classmethod
    def response_type(cls) -> type[ResponseT]:
        parent: Any = cls.__base__
        return parent.__pydantic_generic_metadata__["args"][0]


class StatusResponse(Response):
    """A loop's identity and its status."""

    identity: LoopIdentity
    status: LoopStatus | None
    """None while it starts."""


class StatusRequest(Request[StatusResponse]):
    """The request for the status, which is the only one that any local user may make."""

    ask: Literal["status"] = "status"


class TrackResponse(Response):
    """The boat's track since the loop began."""

    lon_lat: list[tuple[float, float]]


class TrackRequest(Request[TrackResponse]):
    """The request for the boat's track."""

    ask: Literal["track"] = "track"


class PictureHeader(IpcModel):
    """The size, time and boxes of a picture."""

    seen_s: float
    """On the monotonic clock."""
    shape: tuple[int, int, int]
    boxes: list[tuple[float, float, float, float, float]] | None
    """Left, top, right, bottom and score. None if the picture was not searched."""


class PictureResponse(Response):
    """A camera's latest picture. The payload is its pixels, in BGR."""

    header: PictureHeader | None
    """None if the camera has sent nothing."""


class PictureRequest(Request[PictureResponse]):
    """The request for a camera's latest picture."""

    ask: Literal["picture"] = "picture"
    camera: str


class BoatStateResponse(Response):
    """The boat's time, place and motion, with the fields of `edge.nav.estimator.BoatState`."""

    utc_s: float | None
    place: tuple[float, float] | None
    moving_m_s: float
    has_autopilot: bool
    in_auto: bool


class BoatStateRequest(Request[BoatStateResponse]):
    """The request for what the receiver or autopilot says of the boat."""

    ask: Literal["boat"] = "boat"
    to_upload: bool
    """Whether an upload is to follow, which makes a silent link an error."""


class ParametersResponse(Response):
    """The autopilot's parameters that do not suit a feeding."""

    wrong: tuple[ProblemField, ...] | None
    """None if no ArduPilot is on the link."""


class ParametersRequest(Request[ParametersResponse]):
    """The request to check the autopilot's parameters."""

    ask: Literal["parameters"] = "parameters"


class UploadResponse(Response):
    """The outcome of an upload."""

    item_count: int
    fenced: bool
    saved_fence: str | None
    """The file that holds the fence which the autopilot had, if that was not crabmap's."""
    advice: tuple[ProblemField, ...]


class UploadRequest(Request[UploadResponse]):
    """The request to send a plan's mission and fence to the autopilot.

    It carries a plan and no mission, so it can hold no servo command.
    """

    ask: Literal["upload"] = "upload"
    plan_json: str
    first_item: int = Field(ge=1)


AnyRequest = StatusRequest | TrackRequest | PictureRequest | BoatStateRequest | ParametersRequest | UploadRequest


class Ask(Protocol):
    """A function that answers requests, from the running loop or within this process."""

    def __call__(self, request: Request[ResponseT], /) -> ResponseT: ...


class Router:
    """A table of handlers by the type of their request."""

    def __init__(self) -> None:
        self._handlers: dict[type, Callable[[Any, Progress], Any]] = {}

    def add(self, kind: type[Request[ResponseT]], handler: Callable[[Any, Progress], ResponseT]) -> None:
        self._handlers[kind] = handler

    def answer(self, request: Request[ResponseT], progress: Progress) -> ResponseT:
        return self._handlers[type(request)](request, progress)
